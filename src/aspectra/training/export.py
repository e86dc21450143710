"""Serializing a trained network for `ModelArtifacts`, and reading its weights back."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from aspectra.networks.base import ModelInputs, Network
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.manifest import Manifest, RatingMetadata
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.packing import ONNX_CLAUSE_INPUT_NAMES, ONNX_INPUT_NAMES, pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.tracing import trace_network


class ExportedNetwork(NamedTuple):
    """A serialized network."""

    weights: bytes  # safetensors, for further training
    graph: bytes  # ONNX, for inference


def export_network(network: Network, extra_weights: dict[str, Tensor] | None = None) -> ExportedNetwork:
    """Serialize `network`, with `extra_weights` stored among its weights. It is left on the CPU in evaluation mode."""
    network.cpu().eval()
    weights = safetensors.torch.save(network.export_weights() | (extra_weights or {}))
    convert_network = trace_network if network.is_traceable else _run_exporter
    graph = convert_network(network, _create_example_inputs(network), ONNX_INPUT_NAMES + ONNX_CLAUSE_INPUT_NAMES)
    return ExportedNetwork(weights, graph)


def build_manifest(
    network: Network, corpus: Corpus, text_columns: tuple[str, ...], seed: int, rating: RatingMetadata | None = None
) -> Manifest:
    """Describe a `network` trained with `seed` on the `corpus` of `text_columns`. Only a rater has `rating`."""
    token_counts = [np.count_nonzero(corpus.column_indices == index) for index in range(len(text_columns))]
    return Manifest(
        network=network.name,
        settings=network.settings.model_dump(),
        packing=network.packing,
        text=text_columns,
        main_text=int(np.argmax(token_counts)),
        seed=seed,
        reviews=int(np.count_nonzero(corpus.lengths)),
        rating=rating,
    )


def load_weights(artifacts: ModelArtifacts) -> dict[str, Tensor]:
    """Return the weights in `artifacts` by their stored keys."""
    with artifacts.translate_errors():
        return safetensors.torch.load(artifacts.weights)


def _run_exporter(network: Network, inputs: ModelInputs, input_names: Sequence[str]) -> bytes:
    """As `trace_network`, for any network that `torch.onnx.export` supports."""
    tensors = tuple(tensor for tensor in inputs if tensor is not None)
    with _suppress_exporter_logs(), torch.no_grad():
        program = torch.onnx.export(
            _ExportWrapper(network).eval(),
            tensors,
            input_names=input_names[: len(tensors)],
            output_names=list(network.compute_outputs(inputs)),
            dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in tensors),),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which contain local paths
    return program.model_proto.SerializeToString()


class _ExportWrapper(nn.Module):
    """Gives a network the positional inputs and outputs that the ONNX exporter requires."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.compute_outputs(ModelInputs(*inputs)).values())


@contextmanager
def _suppress_exporter_logs() -> Iterator[None]:
    """Hide the exporter's warnings and logs about its internals."""
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _create_example_inputs(network: Network) -> ModelInputs:
    """Return a batch with no dimension of size 1, which the exporter would treat as static."""
    offsets = np.array([0, 100, 200, 500])
    token_count = int(offsets[-1])
    ids = np.ones((token_count, 3) if network.uses_ngrams else token_count, np.int32)
    boundaries = SENTENCE * (np.arange(token_count) % 50 == 0)
    corpus = Corpus(ids, np.zeros(token_count, np.uint8), boundaries, offsets)
    return to_model_inputs(pack_corpus(corpus, network.packing), torch.device("cpu"))
