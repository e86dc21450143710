"""Compares the losses and the encoder with an unbatched reference implementation of the paper's equations."""

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import log_expit
from torch.nn import functional as F

from aspectra.networks import sentence_cnn
from aspectra.networks.sentence_cnn import SentenceCnnNetwork, SentenceCnnSettings
from aspectra.text.corpus import SENTENCE
from aspectra.text.packing import pack_corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.batches import to_model_inputs

SENTENCE_TO_REVIEW = np.array([0, 0, 0, 0, 0, 0, 1, 2, 2, 2])
CONTEXTS, CANDIDATES = np.random.default_rng(0).normal(size=(2, len(SENTENCE_TO_REVIEW), 4))
LOSS_INPUTS = tuple(map(torch.tensor, (CONTEXTS, CANDIDATES, SENTENCE_TO_REVIEW)))
ROWS_BY_REVIEW = [np.flatnonzero(index == SENTENCE_TO_REVIEW) for index in range(3)]


def compute_equation_1(query, target, negative_count):
    negatives = CANDIDATES[SENTENCE_TO_REVIEW[target] != SENTENCE_TO_REVIEW]
    return -log_expit(query @ CANDIDATES[target]) - negative_count * log_expit(-negatives @ query).mean()


def compute_equation_2(vectors):
    mean = vectors.mean(0)
    return mean / np.linalg.norm(mean) * np.linalg.norm(vectors, axis=1).mean()


def compute_equation_3(rows, radius, negative_count):
    def compute_context_mean(target):
        return CONTEXTS[[row for row in range(target - radius, target + radius + 1) if row != target]].mean(0)

    targets = rows[radius:-radius]
    losses = [compute_equation_1(compute_context_mean(target), target, negative_count) for target in targets]
    return np.mean(losses) if losses else 0


def compute_equation_4(rows, negative_count):
    return np.mean([compute_equation_1(compute_equation_2(CONTEXTS[rows]), target, negative_count) for target in rows])


def test_length_adjusted_mean_has_mean_norm():
    # The mean of (3, 4) and (-3, 4) is (0, 4), and both have norm 5.
    vectors = torch.tensor([[3.0, 4], [-3, 4], [1, 2]])
    actual = sentence_cnn.compute_length_adjusted_mean(vectors, torch.tensor([0, 0, 1]), 2)
    np.testing.assert_allclose(actual, [[0, 5], [1, 2]], atol=1e-6)


@pytest.mark.parametrize(("radius", "negative_count"), [(1, 1), (2, 3), (6, 1)])
def test_losses_match_equations_3_to_5(radius, negative_count):
    context_loss = sum(compute_equation_3(rows, radius, negative_count) for rows in ROWS_BY_REVIEW)
    document_loss = sum(compute_equation_4(rows, negative_count) for rows in ROWS_BY_REVIEW)
    assert sentence_cnn.compute_context_loss(*LOSS_INPUTS, radius, negative_count).item() == pytest.approx(context_loss)
    assert sentence_cnn.compute_document_loss(*LOSS_INPUTS, negative_count).item() == pytest.approx(document_loss)
    settings = SentenceCnnSettings(context=radius, negatives=negative_count)
    total_loss = sentence_cnn.compute_total_loss(*LOSS_INPUTS, settings)
    assert total_loss.item() == pytest.approx((0.7 * context_loss + 0.3 * document_loss) / 3)


def test_encoder_matches_table_1():
    texts = pl.DataFrame({"text": ["Good", "One two three four five six seven eight nine. Bad film"] * 2})
    vocabulary = Vocabulary.from_texts(texts, keywords=texts["text"].to_list())
    corpus = vocabulary.encode(texts)
    torch.manual_seed(0)
    network = SentenceCnnNetwork(SentenceCnnSettings(), len(vocabulary)).eval().requires_grad_(False)
    encoder = network.context_encoder

    def encode_sentence(ids):
        x = F.pad(network.word_embedding.weight[ids].T, (0, -len(ids) % 4))
        for depth, layer in enumerate(encoder.convolutions):
            x = F.conv1d(F.pad(x, (0, 1)), torch.stack(layer.weight.chunk(2, 1), 2), layer.bias).relu()
            x = F.max_pool1d(x, 2) if depth % 2 else x
        return encoder.output(encoder.hidden(x.mean(1)).relu()).numpy()

    actual = network(to_model_inputs(pack_corpus(corpus, network.packing), torch.device("cpu")))
    for review_index in (0, 1):
        review = corpus.take(np.array([review_index]))
        sentences = np.split(review.ids, review.find_starts(SENTENCE)[1:])
        expected = compute_equation_2(np.stack([encode_sentence(ids.tolist()) for ids in sentences]))
        np.testing.assert_allclose(actual[review_index], expected, atol=1e-5)
    layer_sizes = [layer.out_features for layer in (*encoder.convolutions, encoder.hidden, encoder.output)]
    assert layer_sizes == [128, 256, 256, 256, 1024, 100]
    assert not set(encoder.parameters()) & set(network.candidate_encoder.parameters())
