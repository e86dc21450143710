import time

import numpy as np
import pytest

from aspectra.arrays import compute_offsets
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.context import TrainingContext
from aspectra.training.word_vectors import start_skipgram_training

VOCABULARY_SIZE = 64
FIRST_WORD_ID = 4
TOPIC_COUNT, TOPIC_SIZE = 6, 10


def build_corpus(reviews):
    ids = np.concatenate([np.zeros(0, np.int32), *reviews]).astype(np.int32)
    zeros = np.zeros(len(ids), np.uint8)
    return Corpus(ids, zeros, zeros, compute_offsets(np.array([len(review) for review in reviews])))


def start_word_vectors(reviews, seed=0):
    vocabulary = Vocabulary([f"word{index}" for index in range(VOCABULARY_SIZE)], np.ones(VOCABULARY_SIZE))
    return start_skipgram_training(build_corpus(reviews), vocabulary, 16, TrainingContext(seed))


def train_word_vectors(reviews, seed=0):
    with start_word_vectors(reviews, seed) as wait_for_vectors:
        return wait_for_vectors().vectors


def sample_topic_reviews(review_count, length, seed=0):
    """Each review has words of one topic. The reviews are sorted by topic."""
    rng = np.random.default_rng(seed)
    topics = np.sort(rng.integers(TOPIC_COUNT, size=review_count))
    return list(FIRST_WORD_ID + TOPIC_SIZE * topics[:, None] + rng.integers(TOPIC_SIZE, size=(review_count, length)))


@pytest.mark.parametrize(("review_count", "length", "seed"), [(4000, 5, 0), (600, 20, 1), (40, 300, 2)])
def test_words_of_one_topic_are_nearest(review_count, length, seed):
    vectors = train_word_vectors(sample_topic_reviews(review_count, length, seed), seed)
    assert vectors.dtype == np.float32
    assert not vectors[:FIRST_WORD_ID].any()
    cosines = vectors[FIRST_WORD_ID:] @ vectors[FIRST_WORD_ID:].T
    np.testing.assert_allclose(cosines.diagonal(), 1, atol=1e-5)
    is_same_topic = np.kron(np.eye(TOPIC_COUNT), np.ones((TOPIC_SIZE, TOPIC_SIZE))) > 0
    assert cosines[is_same_topic].min() > 0.8
    assert cosines[~is_same_topic].max() < 0.3


def test_vectors_depend_only_on_seed():
    reviews = sample_topic_reviews(60, 20)
    first, repeated, other = (train_word_vectors(reviews, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    "reviews",
    [[[], []], [[5]], [[5]] * 50, [[], [5, 6], []], [[5] * 150_000], [[5, 6, 7]] * 10_000],
    ids=["no tokens", "one token", "no pairs", "empty reviews", "one giant review", "duplicates"],
)
def test_degenerate_corpus_gives_finite_vectors(reviews):
    vectors = train_word_vectors(reviews)
    assert vectors.shape == (VOCABULARY_SIZE, 16)
    assert np.isfinite(vectors).all()


def test_leaving_block_stops_training():
    reviews = sample_topic_reviews(5000, 200)
    start_time = time.process_time()
    with start_word_vectors(reviews):
        pass
    assert time.process_time() - start_time < 1
