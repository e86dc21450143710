import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aspectra import AspectraError, Rater, train
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.networks import transformer
from aspectra.networks.rating import DataSpec, PretrainedEncoder
from aspectra.networks.transformer import TransformerNetwork, TransformerSettings
from aspectra.schema.packing import Packing
from aspectra.text.corpus import CLAUSE
from aspectra.text.packing import pack_corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.batches import to_model_inputs
from aspectra.training.encoder import HubEncoder

FRAGMENTS = ["room", "rooms", " ", ", ", ". ", "\r\n", "<br />", "&amp;", "İ", "😀", "很好", "[SEP]", "but ", "\ufffd"]
CELLS = st.none() | st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)
VOCABULARY = Vocabulary.from_texts(sample_reviews(50)[["review"]])


@pytest.fixture(scope="module")
def hub_encoder(encoder):
    return HubEncoder.from_pretrained(str(encoder))


@pytest.fixture
def network(encoder):
    hub_encoder = HubEncoder.from_pretrained(str(encoder))  # a separate instance, because the network modifies it
    affinity = hub_encoder.compute_affinity([["room"]])
    pretrained = PretrainedEncoder(hub_encoder.model, hub_encoder.tokenizer.special_token_ids, affinity)
    return TransformerNetwork(TransformerSettings(dropout=0), DataSpec(9, 1, (5,), 0, None, pretrained))


@pytest.fixture
def inputs(hub_encoder):
    corpus = hub_encoder.encode_texts(pl.DataFrame({"text": ["The rooms, <b>tiny</b>."]}), VOCABULARY)
    return to_model_inputs(pack_corpus(corpus, TransformerNetwork.packing), torch.device("cpu"))


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4))
def test_subwords_preserve_clauses_and_windows_preserve_subwords(hub_encoder, rows):
    texts = pl.DataFrame(rows, {"a": pl.String, "b": pl.String}, orient="row")
    words, subwords = VOCABULARY.encode(texts), hub_encoder.encode_texts(texts, VOCABULARY)
    word_starts, subword_starts = words.find_starts(CLAUSE), subwords.find_starts(CLAUSE)
    np.testing.assert_array_equal(subwords.find_review_indices(subword_starts), words.find_review_indices(word_starts))
    np.testing.assert_array_equal(subwords.column_indices[subword_starts], words.column_indices[word_starts])
    if len(subwords.ids):
        packed = pack_corpus(subwords.slice_nonempty(0, len(subwords)), Packing("window", block=5))
        np.testing.assert_array_equal(packed.ids[packed.ids > 0], subwords.ids)
        assert len(packed.block_to_unit) == len(packed.unit_to_review)


def test_windows_end_at_clause_boundaries(hub_encoder):
    texts = pl.DataFrame({"text": ["the room, the bed. the staff was very rude", "bed"]})
    packed = pack_corpus(hub_encoder.encode_texts(texts, VOCABULARY), Packing("window", block=4))
    assert (packed.ids > 0).sum(1).tolist() == [3, 3, 4, 1, 1]
    assert packed.unit_to_review.tolist() == [0, 0, 0, 0, 1]


def test_window_encoding_matches_transformers_library(encoder, network, inputs):
    from transformers import AutoModel, AutoTokenizer

    library_inputs = AutoTokenizer.from_pretrained(encoder)("The rooms, tiny .", return_tensors="pt")
    expected = AutoModel.from_pretrained(encoder)(**library_inputs)[0][0, 1:-1]
    actual = network._encode_windows(inputs.ids)[0, : len(expected)]
    torch.testing.assert_close(2 * actual, expected, atol=5e-3, rtol=0)


def test_activation_checkpointing_preserves_gradients(network, inputs, monkeypatch):
    weight = network.pretrained.encoder.layer[1].output.dense.weight
    (expected,) = torch.autograd.grad(network.train()(inputs).pooled_polarity.sum(), weight)
    monkeypatch.setattr(transformer, "_CHECKPOINT_THRESHOLD", 0)
    (actual,) = torch.autograd.grad(network(inputs).pooled_polarity.sum(), weight)
    torch.testing.assert_close(actual, expected)


def test_invalid_encoder_argument_raises(tmp_path):
    with pytest.raises(AspectraError, match=r"Cannot load the model .* `encoder`"):
        train(sample_reviews(60), "review", ASPECTS, encoder=tmp_path)
    with pytest.raises(AspectraError, match="Cannot set encoder"):
        train(sample_reviews(60), "review", ASPECTS, network="fast", encoder=tmp_path)


def test_hub_encoder_trains_and_rates_without_pytorch(cli, unseen, tmp_path):
    sample_reviews(600).write_csv(tmp_path / "in.csv")
    options = ["--network", "transformer", "--encoder", "google/bert_uncased_L-2_H-128_A-2"]
    options += ["--text", "review", "--aspects", ",".join(ASPECTS), "--epochs", 3, "--no-pretrained"]
    result = cli("train", tmp_path / "in.csv", "-o", tmp_path / "model", *options)
    assert "Training will take about" in result.stderr
    rater = Rater.load(tmp_path / "model")
    assert rater.evaluate(unseen[:150]).contrast > 65
    # The opinion is in the last of many windows, and "employees" is not in the training text.
    prefix = "We came by train. " * 100
    texts = [f"{prefix}The employees were {adjective}." for adjective in ("friendly", "rude")]
    positive, negative = rater.rate(texts, evidence=True).to_dicts()
    assert positive["service_expected"] > negative["service_expected"]
    assert negative["service_evidence"][-1]["text"] == "The employees were rude."

    code = "import sys, aspectra; aspectra.Rater.load(sys.argv[1]).rate(['Good']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).split()
    assert not {"torch", "transformers", "huggingface_hub"} & set(modules)
