"""A model's graph in ONNX Runtime, run on chunks of text in parallel."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from aspectra.errors import AspectraError, OutOfMemoryError, find_allocation_failure
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.corpus import Corpus
from aspectra.text.packing import PackedBatch, iter_batch_rows, pack_corpus
from aspectra.text.vocabulary import iter_chunks

Result = TypeVar("Result")

_BATCH_TOKENS = 16_000  # large enough to amortize the call overhead, and small enough for the CPU cache
_BATCH_NGRAM_POSITIONS = 2500  # the same for n-gram rows, which are three for each position, and wider
_CHUNK_BYTES = 600_000  # of text in one thread's task
_ARENA_SHRINK_TOKENS = 50_000  # after a larger batch, memory is released instead of being kept for the next


class BatchOutput(NamedTuple):
    """One call of the graph."""

    rows: np.ndarray  # the indices of the batch's reviews in the input corpus
    corpus: Corpus  # those reviews
    packed: PackedBatch
    outputs: list[np.ndarray]


class OnnxSession:
    """Runs one graph. Each thread processes whole chunks, so results do not depend on the number of threads.

    Args:
        artifacts: The model.
        threads: The number of threads in `map_chunks`. Defaults to the number of cores available to the process.

    Raises:
        AspectraError: The graph is invalid or refers to external data.
    """

    def __init__(self, artifacts: ModelArtifacts, threads: int | None) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # Memory planning gains nothing when batch shapes vary, and doubles the peak memory of a very long review.
        options.enable_mem_pattern = options.enable_mem_reuse = False
        # For a graph loaded from bytes, ONNX Runtime resolves external data against the working directory by default.
        # A regular file has no entries, so with one as the base directory every such reference fails.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", onnxruntime.__file__)
        self._default_run_options = onnxruntime.RunOptions()
        self._default_run_options.only_execute_path_to_fetches = True
        self._shrink_run_options = onnxruntime.RunOptions()
        self._shrink_run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        graph = artifacts.graph
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            if find_allocation_failure(error):
                raise OutOfMemoryError(
                    f"Memory ran out while loading the model {artifacts.name}. Allow more."
                ) from error
            raise AspectraError(f"The model {artifacts.name} cannot be loaded: {error}") from error
        self._input_names = [node.name for node in self._session.get_inputs()]
        self.output_names = [node.name for node in self._session.get_outputs()]
        self._model_name = artifacts.name
        self._packing = artifacts.manifest.packing
        self._thread_count = threads or pl.thread_pool_size()

    def run_batches(
        self, corpus: Corpus, output_names: Sequence[str], overall: np.ndarray | None = None
    ) -> Iterator[BatchOutput]:
        """Run the graph on the reviews that have tokens.

        Args:
            corpus: The reviews, encoded as the network requires.
            output_names: The graph outputs to compute.
            overall: (reviews,) the level index of the overall stars plus one, or 0 where there are none.

        Yields:
            The outputs of each batch, in row order.

        Raises:
            AspectraError: ONNX Runtime failed, for lack of memory or because the graph is invalid.
        """
        for rows in iter_batch_rows(corpus, _BATCH_TOKENS if corpus.ids.ndim == 1 else _BATCH_NGRAM_POSITIONS):
            batch = corpus.slice_nonempty(rows[0], rows[-1] + 1)
            packed = pack_corpus(batch, self._packing)
            inputs = packed.to_model_inputs(None if overall is None else overall[rows])
            options = self._shrink_run_options if len(batch.ids) > _ARENA_SHRINK_TOKENS else self._default_run_options
            try:
                outputs = self._session.run(output_names, {name: inputs[name] for name in self._input_names}, options)
            except Exception as error:
                description = f"a batch whose longest review has {batch.lengths.max():,} tokens"
                if find_allocation_failure(error):
                    raise OutOfMemoryError(
                        f"Memory ran out on {description}. Allow more, or split that review."
                    ) from error
                raise AspectraError(
                    f"The model {self._model_name} failed on {description} ({str(error).strip()[-200:]}). "
                    "Copy the model again."
                ) from error
            yield BatchOutput(rows, batch, packed, outputs)

    def map_chunks(self, function: Callable[[pl.DataFrame, int], Result], texts: pl.DataFrame) -> list[Result]:
        """Call `function(chunk, first_row)` on each chunk of `texts` in parallel, and return the results in order."""
        chunks = list(iter_chunks(texts, _CHUNK_BYTES))
        first_rows = np.cumsum([0, *map(len, chunks[:-1])]).tolist()
        if self._thread_count == 1 or len(chunks) == 1:
            return list(map(function, chunks, first_rows))
        with ThreadPoolExecutor(self._thread_count) as executor:
            return list(executor.map(function, chunks, first_rows))
