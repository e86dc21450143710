"""A model saved by any release must load in every later release and give the same output.

Each format's directory contains a tiny model of each network, trained on the synthetic sample, and `expected.json`
with their output for `REVIEWS`. Never regenerate a released format: `generate.py` writes a new format's directory.
"""

import json
from pathlib import Path

import polars as pl
import pytest
import safetensors.torch
import torch
from polars.testing import assert_frame_equal

from aspectra import Embedder, Rater, train, train_vectors
from aspectra.data.synthetic import sample_reviews
from aspectra.schema.manifest import FORMAT_VERSION
from aspectra.training.loop import train_network
from aspectra.training.rater import RATING_NETWORKS
from aspectra.training.vectors import VECTOR_NETWORKS

MODEL_PATHS = sorted(path.parent for path in Path(__file__).parent.glob("format-*/*/model.json"))
REVIEWS = [
    {
        "title": "Mixed feelings",
        "review": "Lovely staff, tiny room.<br />The caf&eacute;'s coffee was cold 😀",
        "stars": 3,
    },
    {"title": None, "review": "Such a fair price", "stars": None},
    {"title": "", "review": "N/A", "stars": 5},
]

parametrize_models = pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: f"{path.parent.name}/{path.name}")


def get_network_name(path):
    return path.name.removesuffix("-opinions")


def compute_output(path):
    is_rater = get_network_name(path) in RATING_NETWORKS
    table = Rater.load(path).rate(REVIEWS, evidence=True) if is_rater else pl.DataFrame(REVIEWS)
    return Embedder.load(path).embed(table).drop(REVIEWS[0])


def find_changed_keys(weights, saved_weights):
    """Return the keys of the tensors that differ, ignoring the rows added for new tokens."""
    return [
        key
        for key, tensor in weights.items()
        if not torch.equal(tensor[: len(saved_weights[key])].float(), saved_weights[key].float())
    ]


@pytest.fixture
def initial_weights(monkeypatch):
    """A list that receives a copy of the network's weights at the start of each training stage."""
    snapshots = []

    def record_and_train(network, *arguments):
        snapshots.append({key: tensor.cpu().clone() for key, tensor in network.export_weights().items()})
        return train_network(network, *arguments)

    for module in ("stages", "vectors"):
        monkeypatch.setattr(f"aspectra.training.{module}.train_network", record_and_train)
    return snapshots


def test_every_network_has_a_model_in_the_current_format():
    saved_networks = {path.name for path in MODEL_PATHS if path.parent.name == f"format-{FORMAT_VERSION}"}
    with_opinion_head = {f"{name}-opinions" for name, network in RATING_NETWORKS.items() if network.supports_opinions}
    assert saved_networks == {*RATING_NETWORKS, *VECTOR_NETWORKS, *with_opinion_head}


@parametrize_models
def test_saved_model_matches_expected_output(path):
    output = compute_output(path)
    expected = json.loads((path.parent / "expected.json").read_text(encoding="utf-8"))[path.name]
    assert_frame_equal(output, pl.DataFrame(expected, output.schema), abs_tol=1e-4)


@parametrize_models
def test_further_training_starts_from_saved_weights_and_changes_them(path, initial_weights):
    train_model = train if get_network_name(path) in RATING_NETWORKS else train_vectors
    trained_model = train_model(sample_reviews(40, seed=9), init=path, epochs=1)
    assert trained_model.manifest.network == get_network_name(path)

    saved_weights = safetensors.torch.load((path / "weights.safetensors").read_bytes())
    trained_weights = safetensors.torch.load(trained_model.artifacts.weights)
    assert find_changed_keys(initial_weights[0], saved_weights) == []
    assert find_changed_keys({key: trained_weights[key] for key in initial_weights[0]}, saved_weights)
