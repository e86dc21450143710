"""Invariants of every network."""

import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import polars as pl
import pytest
import safetensors.torch
import torch

from aspectra import Embedder, Rater, train, train_vectors
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.networks.base import Network, StageConfig
from aspectra.networks.rating import DataSpec, PretrainedEncoder
from aspectra.persistence import keys
from aspectra.persistence.model_directory import load_artifacts
from aspectra.text.ngrams import NgramVocabulary
from aspectra.text.packing import pack_corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training import rater, vectors
from aspectra.training.batches import to_model_inputs
from aspectra.training.checkpoints import CheckpointStore
from aspectra.training.clause_labels import ClauseExamples, ClauseLabels
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples, encode_one_hot
from aspectra.training.encoder import HubEncoder
from aspectra.training.export import export_network
from aspectra.training.loop import Objective, train_network
from aspectra.training.losses import create_rating_objective
from aspectra.training.opinion_losses import add_opinion_loss
from aspectra.training.prediction import predict_logits
from aspectra.training.rater import RATING_NETWORKS
from aspectra.training.seeds import Stage
from aspectra.training.vectors import VECTOR_NETWORKS

NETWORKS = RATING_NETWORKS | VECTOR_NETWORKS
SMALL_SETTINGS = {
    "fast": {"width": 32},
    "comprehension": {"width": 32, "word_hops": 2},
    "transformer": {"layers": 1},
    "ngram": {},
    "sentence-cnn": {"width": 32},
}
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
TEXT_COLUMNS = ["title", "review"]
CPU_CONTEXT = TrainingContext(device=torch.device("cpu"))
STAGE = Stage("test", "Test")
TASK_ROWS = np.arange(16)
EDGE_CASE_REVIEWS = pl.DataFrame(
    {
        "title": ["Room", None, "A good stay", "zzz room", "!"],
        "review": [None, "staff", "tiny room " * 400, "Rude staff. Cold food. " * 90, "Fair price"],
        "stars": [1, None, 3, 5, 2],
    }
)


class Variant(NamedTuple):
    network_name: str
    has_opinion_head: bool = False

    def __str__(self):
        return self.network_name + "-opinions" * self.has_opinion_head

    def load_oldest_artifacts(self):
        """Return the saved model of the first format that has this variant."""
        return load_artifacts(min(SAVED_DIRECTORY.glob(f"format-*/{self}")))


VARIANTS = [
    *map(Variant, NETWORKS),
    *(Variant(name, True) for name, network_class in RATING_NETWORKS.items() if network_class.supports_opinions),
]

pytestmark = pytest.mark.parametrize("variant", VARIANTS, scope="module", ids=str)


class Task(NamedTuple):
    network: Network
    objective: Objective
    examples: Examples | None = None  # only for a rating network
    clause_examples: ClauseExamples | None = None  # only with an opinion head


@pytest.fixture(scope="module")
def model_and_network(variant, encoder):
    """A trained model, and the PyTorch network that it was exported from."""
    network_name, exported_networks = variant.network_name, []

    def record_and_export(network, *arguments):
        exported_networks.append(network)
        return export_network(network, *arguments)

    options = {"network": network_name, "settings": SMALL_SETTINGS[network_name], "epochs": 1}
    if network_name == "transformer":
        options["encoder"] = encoder
    with pytest.MonkeyPatch.context() as patch:
        if network_name in RATING_NETWORKS:
            patch.setattr(rater, "export_network", record_and_export)
            options["pretrained"] = variant.has_opinion_head
            model = train(sample_reviews(100), TEXT_COLUMNS, ASPECTS, overall="stars", **options)
        else:
            patch.setattr(vectors, "export_network", record_and_export)
            model = train_vectors(sample_reviews(100), TEXT_COLUMNS, **options)
    return model, exported_networks[0]


@pytest.fixture(scope="module")
def trained_model(model_and_network):
    return model_and_network[0]


def predict_array(model, table):
    if isinstance(model, Embedder):
        return model.embed(table)["vector"].to_numpy()
    return model.rate(table).select(pl.col("^.*_expected$")).to_numpy()


def encode_reviews(model, table):
    """Return the text of `table` as the input corpus of the network of `model`."""
    texts, artifacts = table[TEXT_COLUMNS], model.artifacts
    corpus, spans = artifacts.vocabulary.encode_with_spans(texts)
    if artifacts.subword_tokenizer:
        return artifacts.subword_tokenizer.encode(texts, corpus, spans)
    return artifacts.ngrams.encode(corpus) if artifacts.ngrams else corpus


def predict_opinions(model, table):
    """Return each clause's probabilities of mentions and polarities as one row."""
    batches = model._session.run_batches(
        encode_reviews(model, table), [keys.MENTIONS_OUTPUT, keys.CLAUSE_POLARITIES_OUTPUT]
    )
    outputs = [batch.outputs for batch in batches]
    return np.vstack([np.c_[mentions, polarities.reshape(len(mentions), -1)] for mentions, polarities in outputs])


def build_inputs(corpus, network, context=CPU_CONTEXT, overall=None):
    return to_model_inputs(pack_corpus(corpus, network.packing), context.device, overall)


def create_clause_labels(texts):
    """Return random labels for two aspects, on 6 sentences of two clauses from the reviews of `texts`."""
    clauses = texts["review"].str.extract_all(r"\w[^.,]+").explode().drop_nulls().unique(maintain_order=True)[:12]
    rng = np.random.default_rng(0)
    mentions, polarities = rng.integers(2, size=(12, 2)).astype(np.float32), np.eye(3)[rng.integers(3, size=(12, 3))]
    return ClauseLabels(clauses.to_numpy(), np.ones(12, np.uint8), np.arange(12) % 2 == 0, mentions, polarities)


def create_task(variant, context, encoder):
    """Return an untrained network and an objective on 16 reviews. The ratings are random, so fitting is memorizing."""
    network_name, texts = variant.network_name, sample_reviews(len(TASK_ROWS))[TEXT_COLUMNS]
    vocabulary = Vocabulary.from_texts(texts, keywords=pl.concat(texts.get_columns()).drop_nulls().to_list())
    corpus, network_class = vocabulary.encode(texts), NETWORKS[network_name]
    settings = network_class.settings_class.parse(SMALL_SETTINGS[network_name])

    if network_name in VECTOR_NETWORKS:
        ngrams = NgramVocabulary.from_corpus(corpus, settings.ngrams) if network_class.uses_ngrams else None
        input_corpus = ngrams.encode(corpus) if ngrams else corpus
        with context.seed_torch("vectors"):
            network = network_class(settings, ngrams.frequencies if ngrams else len(vocabulary)).to(context.device)

        def compute_loss(rows):
            return network.compute_loss(build_inputs(input_corpus.take(rows), network, context))

        return Task(network, Objective(TASK_ROWS, compute_loss))

    pretrained, subword_corpus, encode_texts = None, None, vocabulary.encode
    if network_name == "transformer":
        hub_encoder = HubEncoder.from_pretrained(str(encoder))
        affinity = hub_encoder.compute_affinity([["room"], []])
        pretrained = PretrainedEncoder(hub_encoder.model, hub_encoder.tokenizer.special_token_ids, affinity)
        encode_texts = partial(hub_encoder.encode_texts, vocabulary=vocabulary)
        subword_corpus = encode_texts(texts)
    data_spec = DataSpec(
        len(vocabulary), 2, (5, 3), 0, np.array([[20, 21], [0, 0]]), pretrained, variant.has_opinion_head
    )
    with context.seed_torch("start"):
        network = network_class(settings, data_spec)
        if variant.has_opinion_head and not pretrained:
            network.attach_pretrained_vectors(torch.randn(len(vocabulary), 8) / 8)
    network.to(context.device)
    targets = encode_one_hot(np.random.default_rng(0).integers([5, 3], size=(len(TASK_ROWS), 2)), 5)
    examples = Examples(corpus, TASK_ROWS, targets, np.zeros(len(TASK_ROWS), np.int64), subword_corpus)
    objective = create_rating_objective(network, examples, examples, context)
    if not variant.has_opinion_head:
        return Task(network, objective, examples)
    clause_examples = create_clause_labels(texts).encode(encode_texts)
    return Task(network, add_opinion_loss(objective, network, clause_examples, 1.0, context), examples, clause_examples)


def create_untrained_copy(artifacts, weights):
    """Return a network with the architecture of a saved model's `artifacts` and `weights`, and random values."""
    manifest, network_class = artifacts.manifest, NETWORKS[artifacts.manifest.network]
    settings = network_class.settings_class.parse(manifest.settings)
    if manifest.rating is None:
        return network_class(settings, artifacts.ngrams.frequencies if artifacts.ngrams else len(artifacts.vocabulary))
    pretrained = None
    if manifest.uses_subwords:
        hub_encoder, affinity = HubEncoder.from_artifacts(artifacts), artifacts.arrays[keys.SUBWORD_AFFINITY]
        pretrained = PretrainedEncoder(hub_encoder.model, hub_encoder.tokenizer.special_token_ids, affinity)
    data_spec = DataSpec(
        vocabulary_size=len(artifacts.vocabulary),
        column_count=len(manifest.text),
        level_counts=tuple(aspect.scale.level_count for aspect in manifest.rating.aspects),
        overall_level_count=len(weights["stars"]) - 1,
        keyword_ids=artifacts.arrays[keys.QUESTIONS],
        encoder=pretrained,
        has_opinion_head=bool(manifest.rating.opinion_thresholds),
    )
    return network_class(settings, data_spec)


def test_stored_weight_keys_match_saved_model(variant):
    artifacts = variant.load_oldest_artifacts()
    expected = safetensors.torch.load(artifacts.weights)
    expected.pop(keys.WORD_VECTORS, None)  # stored with a rater's weights, but not part of its network
    network = create_untrained_copy(artifacts, expected)
    assert network.export_weights().keys() == expected.keys()
    network.load_weights(expected)
    torch.testing.assert_close(network.export_weights(), expected, rtol=0, atol=0, check_dtype=False)


def test_onnx_input_and_output_names_match_saved_model(variant, trained_model):
    def get_names(serialized_model):
        graph = onnx.load_from_string(serialized_model).graph
        return [value.name for value in graph.input], [value.name for value in graph.output]

    expected_graph = variant.load_oldest_artifacts().graph
    assert get_names(trained_model.artifacts.graph) == get_names(expected_graph)


def test_trained_array_and_weight_keys_match_saved_model(variant, trained_model):
    artifacts, expected = trained_model.artifacts, variant.load_oldest_artifacts()
    assert artifacts.arrays.keys() == expected.arrays.keys()
    # The layer counts differ, so only the first component of each key is compared.
    prefixes, expected_prefixes = (
        {key.partition(".")[0] for key in safetensors.torch.load(weights)}
        for weights in (artifacts.weights, expected.weights)
    )
    assert prefixes == expected_prefixes


def test_network_overfits_small_dataset(variant, encoder):
    context = TrainingContext()
    network, objective, examples, clause_examples = create_task(variant, context, encoder)
    initial_loss = objective.compute_loss(TASK_ROWS).item()
    config = StageConfig(120, 16, 0.02, 0.1, pretrained_learning_rate=0.003, early_stopping_epochs=120)
    train_network(network, objective, config, context, STAGE)
    assert objective.compute_loss(TASK_ROWS).item() < 0.75 * initial_loss
    if examples:
        assert (predict_logits(network, examples, context).argmax(2) == examples.targets.argmax(2)).all()
    if clause_examples:
        opinions = network.eval()(build_inputs(clause_examples.corpus, network, context)).opinions
        mentions, polarities = (values.detach().cpu().numpy() for values in opinions.compute_probabilities())
        np.testing.assert_array_equal(mentions > 0.5, clause_examples.mentions)
        is_scored = np.pad(mentions > 0.5, ((0, 0), (0, 1)), constant_values=True)
        np.testing.assert_array_equal(polarities.argmax(2)[is_scored], clause_examples.polarities.argmax(2)[is_scored])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_loss_matches_cpu_loss(variant, encoder):
    context = TrainingContext()
    gpu_network, gpu_objective, *_ = create_task(variant, context, encoder)
    train_network(gpu_network, gpu_objective, StageConfig(10, 16, 0.01, 0.1), context, STAGE)
    cpu_network, cpu_objective, *_ = create_task(variant, CPU_CONTEXT, encoder)
    cpu_network.load_state_dict(gpu_network.state_dict())
    cpu_network.eval()
    if variant.network_name == "ngram":  # its loss applies dropout in eval mode too
        gpu_network.settings = cpu_network.settings = cpu_network.settings.model_copy(update={"dropout": 0})

    def compute_loss(objective):
        with CPU_CONTEXT.seed_torch("loss"):  # the opinion loss draws its sentences at random
            return objective.compute_loss(TASK_ROWS).item()

    assert compute_loss(gpu_objective) == pytest.approx(compute_loss(cpu_objective), rel=2e-3)


def test_onnx_outputs_match_pytorch(model_and_network):
    model, network = model_and_network
    corpus = encode_reviews(
        model, pl.concat([EDGE_CASE_REVIEWS[TEXT_COLUMNS], sample_reviews(9, seed=3)[TEXT_COLUMNS]])
    )
    overall = np.arange(len(corpus)) % 6
    for rows in (np.arange(len(corpus)), np.array([1])):
        batch = corpus.take(rows)
        with torch.no_grad():
            expected_outputs = network.compute_outputs(build_inputs(batch, network, overall=overall[rows]))
        (batch_output,) = model._session.run_batches(batch, list(expected_outputs), overall[rows])
        for actual, expected in zip(batch_output.outputs, expected_outputs.values(), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def test_reloaded_and_unpickled_models_give_identical_output(variant, trained_model, tmp_path):
    trained_model.save(tmp_path / "model")
    expected = predict_array(trained_model, EDGE_CASE_REVIEWS)
    for copy in (type(trained_model).load(tmp_path / "model"), pickle.loads(pickle.dumps(trained_model))):
        np.testing.assert_array_equal(predict_array(copy, EDGE_CASE_REVIEWS), expected)
        if variant.has_opinion_head:
            assert copy.rate(EDGE_CASE_REVIEWS, evidence=True).equals(
                trained_model.rate(EDGE_CASE_REVIEWS, evidence=True)
            )


def test_output_is_independent_of_batch_composition(variant, trained_model):
    table = pl.concat([EDGE_CASE_REVIEWS, sample_reviews(30, seed=2)[EDGE_CASE_REVIEWS.columns]])
    batched = predict_array(trained_model, table)
    assert np.isfinite(batched).all()
    assert batched.std(0).min() > 0
    np.testing.assert_allclose(predict_array(trained_model, table.reverse())[::-1], batched, atol=1e-5, rtol=1e-5)
    unbatched = np.concatenate([predict_array(trained_model, table[row]) for row in range(len(table))])
    np.testing.assert_allclose(unbatched, batched, atol=1e-5, rtol=1e-5)
    if variant.has_opinion_head:
        batched = predict_opinions(trained_model, table)
        assert batched.std(0).min() > 0
        unbatched = np.concatenate([predict_opinions(trained_model, table[row]) for row in range(len(table))])
        np.testing.assert_allclose(unbatched, batched, atol=1e-5, rtol=1e-5)


def test_review_without_words_gives_null(trained_model):
    predict = trained_model.rate if isinstance(trained_model, Rater) else trained_model.embed
    output_columns = predict([None, "", " N/A ", "?!"]).drop("text")
    assert set(output_columns.null_count().row(0)) == {4}


def test_resumed_run_equals_uninterrupted_run(variant, encoder, tmp_path):
    optimizer = "adadelta" if variant.network_name == "comprehension" else "muon"
    config = StageConfig(3, 6, 0.01, 0.05, optimizer=optimizer, pretrained_learning_rate=0.001)

    def run_training(context, interrupt_step=None):
        """Return the final weights, and the number of steps that this call ran."""
        network, objective, *_ = create_task(variant, context, encoder)
        batches = []

        def compute_loss(rows):
            checkpoint = context.checkpoints.load(STAGE.seed_key) if interrupt_step else None
            if checkpoint and checkpoint.metadata["step"] == interrupt_step:
                raise KeyboardInterrupt
            batches.append(rows)
            return objective.compute_loss(rows)

        train_network(network, replace(objective, compute_loss=compute_loss), config, context, STAGE)
        return network.state_dict(), len(batches)

    checkpoints = CheckpointStore(tmp_path, "fingerprint", interval_seconds=0)
    context = TrainingContext(checkpoints=checkpoints, device=CPU_CONTEXT.device)
    with pytest.raises(KeyboardInterrupt):
        run_training(context, interrupt_step=4)
    resumed_weights, resumed_step_count = run_training(context)
    expected_weights, _ = run_training(CPU_CONTEXT)
    assert resumed_step_count == 5
    torch.testing.assert_close(resumed_weights, expected_weights, rtol=0, atol=0)
