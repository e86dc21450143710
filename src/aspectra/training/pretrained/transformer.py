"""A pretrained transformer whose outputs are cached, and which is loaded only when one is missing."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from aspectra.progress import track_stage
from aspectra.training.pretrained.backends import Backend, describe_backend, load_backend
from aspectra.training.pretrained.cache import compute_key, open_cache
from aspectra.training.pretrained.catalog import Quantization
from aspectra.training.pretrained.files import ModelFiles
from aspectra.training.pretrained.graph import MAX_TOKENS
from aspectra.training.pretrained.symbols import replace_emoji

if TYPE_CHECKING:
    import torch

_CHUNK_SIZE = 8192  # inputs that are tokenized at once
_COMMIT_SIZE = 128  # outputs in one transaction, which an interruption can lose


class CachedTransformer:
    """Maps a text, or a pair of texts, to a vector of `output_size` values."""

    def __init__(self, files: ModelFiles, device: "torch.device", quantization: Quantization, output_size: int) -> None:
        self._files = files
        self._device = device
        self._quantization = quantization
        self._output_size = output_size

    def predict(self, inputs: Sequence[tuple[str, ...]], stage: str) -> np.ndarray:
        """Return the outputs, (inputs, output size), and report each distinct input as a step of `stage`.

        Raises:
            AspectraError: The cache cannot be used, or a model file is damaged.
            CancelledError: The progress callback asks to stop.
        """
        rows = {texts: row for row, texts in enumerate(dict.fromkeys(inputs))}
        distinct_inputs = [tuple(map(replace_emoji, texts)) for texts in rows]
        teacher_id = compute_key(*self._files.checksums, describe_backend(self._device, self._quantization)).hex()
        keys = [compute_key(teacher_id, *texts) for texts in distinct_inputs]
        outputs = np.empty((len(rows), self._output_size), np.float32)
        with open_cache() as cache:
            missing_rows = []
            for row, key in enumerate(keys):
                if (output := cache.read(key)) is None:
                    missing_rows.append(row)
                else:
                    outputs[row] = output
            with track_stage(stage, len(rows), len(rows) - len(missing_rows)) as report_steps:
                for start in range(0, len(missing_rows), _CHUNK_SIZE):
                    chunk = missing_rows[start : start + _CHUNK_SIZE]
                    sequences = [self._tokenizer.encode(*distinct_inputs[row]).ids for row in chunk]  # type: ignore[arg-type]
                    with closing(self._backend.run(sequences)) as results:
                        while batch := list(islice(results, _COMMIT_SIZE)):
                            cache.write((keys[chunk[index]], output) for index, output in batch)
                            for index, output in batch:
                                outputs[chunk[index]] = output
                            report_steps(len(batch))
        return outputs[[rows[texts] for texts in inputs]]

    @cached_property
    def _backend(self) -> Backend:
        return load_backend(self._files, self._device, self._quantization)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = self._files.load_tokenizer()
        # The longer text is shortened first, so a hypothesis of up to half the limit stays whole.
        tokenizer.enable_truncation(MAX_TOKENS, strategy="longest_first")
        return tokenizer
