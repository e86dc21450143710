import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from aspectra.networks.ngram import _SparseEmbeddingBag, compute_document_loss, pool_sentences


def test_document_loss_matches_leave_one_out_reference():
    sentence_to_review, vectors = np.array([0, 0, 0, 1, 2, 2]), np.random.default_rng(0).normal(size=(6, 3))
    losses = []
    for row in (0, 1, 2, 4, 5):  # row 3 is its review's only sentence, so it has no positive
        candidates = [vectors[(sentence_to_review == index) & (np.arange(6) != row)].sum(0) for index in range(3)]
        cosines = candidates @ vectors[row] / np.linalg.norm(candidates, axis=1) / np.linalg.norm(vectors[row])
        losses.append(-log_softmax(cosines / 0.2)[sentence_to_review[row]])
    actual = compute_document_loss(torch.tensor(vectors), torch.tensor(sentence_to_review), 0.2)
    assert actual.item() == pytest.approx(sum(losses) / 6)


@pytest.mark.parametrize("sentence_counts", [[1], [3, 1, 8], [20_000, 2]])
def test_pooling_matches_reference_for_each_review(sentence_counts):
    rng = np.random.default_rng(0)
    reviews, expected = [rng.normal(size=(count, 4)) for count in sentence_counts], []
    for vectors in reviews:
        positions = (np.arange(len(vectors)) + 0.5) / len(vectors)
        total = (1 + 0.3 * (1 - positions) ** 4 + positions**4) / np.linalg.norm(vectors, axis=1) ** 0.5 @ vectors
        expected.append(total / np.linalg.norm(total))
    sentence_to_review = torch.repeat_interleave(torch.tensor(sentence_counts))
    actual = pool_sentences(torch.tensor(np.vstack(reviews)).float(), sentence_to_review, len(reviews))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_sentence_without_ngrams_adds_nothing():
    actual = pool_sentences(torch.tensor([[3.0, 4.0], [0.0, 0.0]]), torch.tensor([0, 0]), 1)
    np.testing.assert_allclose(actual, [[0.6, 0.8]], atol=1e-6)


def test_sparse_gradient_equals_dense_gradient():
    torch.manual_seed(0)
    table, weights = torch.randn(6, 3, requires_grad=True), torch.rand(5)
    rows, bag_indices = torch.tensor([4, 1, 4, 4, 2]), torch.tensor([0, 0, 0, 2, 2])
    actual = _SparseEmbeddingBag.apply(table, rows, weights, bag_indices, 4)
    expected = torch.zeros(4, 3).index_add(0, bag_indices, table[rows] * weights[:, None])
    torch.testing.assert_close(actual, expected)
    gradients = (torch.autograd.grad(sums.sin().sum(), table)[0].to_dense() for sums in (actual, expected))
    torch.testing.assert_close(*gradients)
