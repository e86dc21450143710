import numpy as np
import onnxruntime
import pytest
import torch

from aspectra.networks.base import ModelInputs, Network
from aspectra.networks.fast import FastNetwork, FastSettings
from aspectra.networks.rating import DataSpec
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.packing import pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.export import export_network
from aspectra.training.tracing import trace_network

VOCABULARY_SIZE = 2000


def create_random_network(rng, has_opinion_head):
    """Return a `fast` network whose settings, data shape and weights are all drawn from `rng`."""
    settings = FastSettings(
        width=rng.integers(8, 40), convolutions=rng.integers(1, 4), values=rng.integers(4, 9), hidden=8, clause_width=5
    )
    level_counts = tuple(rng.integers(2, 7, rng.integers(1, 10)).tolist())
    keyword_ids = np.zeros((len(level_counts), 1), int)
    data_spec = DataSpec(
        VOCABULARY_SIZE, rng.integers(1, 3), level_counts, rng.choice([0, 5]), keyword_ids, None, has_opinion_head
    )
    network = FastNetwork(settings, data_spec)
    for parameter in network.parameters():
        parameter.data = torch.from_numpy(rng.normal(0, 0.2, parameter.shape)).float()
    return network


def create_random_corpus(rng, lengths, column_count):
    offsets = np.cumsum([0, *lengths])
    boundaries = rng.choice(3, offsets[-1], p=[0.7, 0.2, 0.1])
    boundaries[offsets[:-1]] = SENTENCE
    return Corpus(
        rng.integers(1, VOCABULARY_SIZE, offsets[-1]), rng.integers(column_count, size=offsets[-1]), boundaries, offsets
    )


@pytest.mark.parametrize("seed", range(12))
def test_graph_matches_pytorch_for_any_settings_and_batch_shape(seed):
    rng = np.random.default_rng(seed)
    network = create_random_network(rng, has_opinion_head=seed % 3 > 0)
    session = onnxruntime.InferenceSession(export_network(network).graph)
    for lengths in ([1], rng.integers(1, 70, 9)):
        packed = pack_corpus(create_random_corpus(rng, lengths, network.data_spec.column_count), network.packing)
        overall = rng.integers(network.data_spec.overall_level_count + 1, size=len(lengths))
        with torch.no_grad():
            expected = network.compute_outputs(to_model_inputs(packed, torch.device("cpu"), overall))
        outputs = session.run(list(expected), packed.to_model_inputs(overall))
        for output, expected_output in zip(outputs, expected.values(), strict=True):
            np.testing.assert_allclose(output, expected_output, rtol=1e-4, atol=1e-4)


def test_graph_stores_the_embeddings_once():
    exported = export_network(create_random_network(np.random.default_rng(0), has_opinion_head=True))
    assert len(exported.graph) < 1.2 * len(exported.weights)


@pytest.mark.parametrize(
    ("compute_output", "operation"),
    [
        (lambda ids: ids.cumsum(0), "cumsum"),
        (lambda ids: ids if ids.sum(0) else -ids, "__bool__"),
        (lambda ids: ids * len(ids), "__len__"),
        (lambda ids: ids * int(ids.shape[0]), "__int__"),
    ],
)
def test_operation_that_cannot_be_recorded_raises(compute_output, operation):
    network = Network()
    network.compute_outputs = lambda inputs: {"output": compute_output(inputs.ids)}
    with pytest.raises(NotImplementedError, match=operation):
        trace_network(network, ModelInputs(*torch.ones(5, 3, dtype=torch.long)), ["ids"])
