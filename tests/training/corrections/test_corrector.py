import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from aspectra.arrays import l2_normalize
from aspectra.schema.opinions import NEGATIVE, POSITIVE
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.corrections.corrector import assign_clause_labels, correct_clause_labels
from aspectra.training.corrections.kernel import ClauseFeatures
from aspectra.training.corrections.labels import SentenceLabels

TOPICS = np.arange(60) % 3  # of each clause, which is a sentence of its own


def correct_first_clause(opinions, is_covered=(True, True)):
    """Label the first of clauses that all praise aspect 0, and return the new (clauses, aspects, 3) probabilities."""
    vectors = l2_normalize(np.eye(16)[TOPICS] + np.random.default_rng(0).normal(0, 0.05, (len(TOPICS), 16)))
    vectors, identity = vectors.astype(np.float32), np.eye(3, dtype=np.float32)
    features = ClauseFeatures(vectors, vectors, sparse.csr_array(identity[TOPICS]), identity)
    mentions, polarities = np.float32([[0.95, 0.02]] * len(TOPICS)), np.float32([[[0.1, 0.05, 0.85]] * 3] * len(TOPICS))
    clauses = ClauseLabels(TOPICS.astype(str), TOPICS * 0, TOPICS >= 0, mentions, polarities)
    mask = np.zeros((1, 2, 3), bool)
    for aspect, polarity in opinions:
        mask[0, aspect, polarity] = True
    labels = SentenceLabels(clauses.texts[:1], np.zeros(1, np.uint64), mask, np.array(is_covered))
    corrected = correct_clause_labels(clauses, features, np.zeros(1, int), np.zeros(1, int), labels)
    return corrected.mentions[..., None] * corrected.polarities[:, :-1]


@pytest.mark.parametrize("opinions", [[], [(0, NEGATIVE)], [(1, POSITIVE)]])
def test_label_spreads_to_its_own_topic_only(opinions):
    is_predicted = correct_first_clause(opinions) > 0.5
    for topic, mask in zip(TOPICS, is_predicted, strict=True):
        assert list(map(tuple, np.argwhere(mask))) == (opinions if topic == 0 else [(0, POSITIVE)])


def test_uncovered_aspect_keeps_its_probabilities():
    probabilities = correct_first_clause([(1, POSITIVE)], is_covered=(False, True))
    np.testing.assert_allclose(probabilities[:, 0, POSITIVE], 0.95 * 0.85, rtol=1e-6)
    assert probabilities[0, 1, POSITIVE] == 1


@given(st.lists(st.integers(2, 4), min_size=1, max_size=6), st.integers(0, 1000))
def test_assigned_clauses_give_exactly_the_labelled_opinions(clause_counts, seed):
    rng, sentence_indices = np.random.default_rng(seed), np.repeat(np.arange(len(clause_counts)), clause_counts)
    y_true = rng.random((len(clause_counts), 3, 3)) < 0.3
    mentions, polarities = assign_clause_labels(
        rng.uniform(0.01, 0.99, (len(sentence_indices), 3)),
        rng.dirichlet(np.ones(3), (len(sentence_indices), 4)),
        sentence_indices,
        y_true & ~y_true.all(2, keepdims=True),  # two clauses cannot hold three polarities
    )
    probabilities = np.zeros(y_true.shape)
    np.maximum.at(probabilities, sentence_indices, mentions[..., None] * polarities[:, :-1])
    assert (probabilities == (y_true & ~y_true.all(2, keepdims=True))).all()
