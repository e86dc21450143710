"""Running a pretrained transformer on token ids. On either backend, an output does not depend on the other inputs."""

import os
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from aspectra.errors import AspectraError
from aspectra.training.hub import load_model
from aspectra.training.pretrained.catalog import Quantization
from aspectra.training.pretrained.files import ModelFiles
from aspectra.training.pretrained.graph import INPUT_NAME, build_graph

if TYPE_CHECKING:
    import torch

_REVISION = 1  # increment when a change to a backend or the graph alters outputs, to invalidate the cached ones
_BATCH_TOKENS = 4096
_LENGTH_MULTIPLE = 16


class Backend(Protocol):
    """Computes a classifier's logits, or an encoder's mean token vector."""

    def run(self, sequences: Sequence[list[int]]) -> Generator[tuple[int, np.ndarray], None, None]:
        """Yield the index and the float32 output of each of `sequences`, in any order."""
        ...


def describe_backend(device: "torch.device", quantization: Quantization) -> str:
    """Return a string that differs between backends whose outputs may differ."""
    if device.type != "cuda":
        return f"{_REVISION} onnxruntime {version('onnxruntime')} {quantization}"
    import torch

    return f"{_REVISION} torch {torch.__version__} {torch.cuda.get_device_name(device)}"


def load_backend(files: ModelFiles, device: "torch.device", quantization: Quantization) -> Backend:
    """Load a model into PyTorch if `device` is a CUDA device, or else into ONNX Runtime with `quantization`."""
    return TorchBackend(files, device) if device.type == "cuda" else OnnxBackend(files, quantization)


class OnnxBackend:
    """Runs one single-threaded call for each sequence, since dynamic quantization shares its scale within a call."""

    def __init__(self, files: ModelFiles, quantization: Quantization) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        weights = files.map_weights()
        graph = build_graph(files.read_json("config.json"), weights, quantization)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._embeddings = next(weight for name, weight in weights.items() if name.endswith("word_embeddings.weight"))

    def run(self, sequences: Sequence[list[int]]) -> Generator[tuple[int, np.ndarray], None, None]:
        executor = ThreadPoolExecutor(pl.thread_pool_size())
        try:
            yield from enumerate(executor.map(self._run_sequence, sequences))
        finally:
            executor.shutdown(cancel_futures=True)

    def _run_sequence(self, ids: list[int]) -> np.ndarray:
        # The copy releases the output's memory to ONNX Runtime's arena.
        return self._session.run(None, {INPUT_NAME: self._embeddings[ids].astype(np.float32)})[0][0].copy()


class TorchBackend:
    """Runs batches whose shape depends only on a sequence's own length, so that it always meets the same kernels."""

    def __init__(self, files: ModelFiles, device: "torch.device") -> None:
        self._is_classifier = files.read_json("config.json")["model_type"] == "deberta-v2"
        class_name = "AutoModelForSequenceClassification" if self._is_classifier else "AutoModel"
        try:
            self._model = load_model(files.directory, class_name).to(device)
        except OSError as error:
            raise AspectraError(f"Cannot load {files.directory}: {error}. Download the model again.") from error
        self._device = device

    def run(self, sequences: Sequence[list[int]]) -> Generator[tuple[int, np.ndarray], None, None]:
        indices_by_length = defaultdict(list)
        for index, ids in enumerate(sequences):
            indices_by_length[len(ids) + -len(ids) % _LENGTH_MULTIPLE].append(index)
        for length, indices in sorted(indices_by_length.items()):
            batch_size = _BATCH_TOKENS // length
            for start in range(0, len(indices), batch_size):
                batch_indices = indices[start : start + batch_size]
                padded_ids = np.full((batch_size, length), -1)
                for row, index in enumerate(batch_indices):
                    padded_ids[row, : len(sequences[index])] = sequences[index]
                yield from zip(batch_indices, self._run_batch(padded_ids), strict=False)

    def _run_batch(self, padded_ids: np.ndarray) -> np.ndarray:
        import torch

        ids = torch.from_numpy(padded_ids).to(self._device)
        mask = ids >= 0
        mask[:, 0] = True  # a row that only fills the batch must attend to something
        with torch.inference_mode():
            outputs = self._model(input_ids=ids.clamp(min=0), attention_mask=mask.long())[0]
            if not self._is_classifier:
                outputs = (outputs * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        return outputs.cpu().numpy()
