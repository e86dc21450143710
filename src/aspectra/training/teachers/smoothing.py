"""Spreading noisy labels over similar clauses, and over the neighboring clauses of a review."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from aspectra.arrays import compute_offsets, l2_normalize
from aspectra.training.pretrained.models import PretrainedModels

_NEIGHBOR_COUNT = 2  # on each side, within a review
_WORD_PRIOR_COUNT = 10  # the weight, in occurrences, of what a word's vector suggests
_MAX_WORD_WEIGHT, _WORD_PENALTY = 30, 20  # of the ridge regression on word vectors


def index_words(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct lowercase words of `texts`, each occurrence's index in them, and each text's offset."""
    # A text without letters yields its first character, so that no segment is empty.
    text_words = pl.Series(texts.tolist(), dtype=pl.String).str.to_lowercase().str.extract_all(r"\w+|^.?")
    words, word_indices = np.unique(text_words.explode().to_numpy(), return_inverse=True)
    return words, word_indices, compute_offsets(text_words.list.len().to_numpy())


def build_word_matrix(texts: np.ndarray) -> tuple[np.ndarray, csr_array]:
    """Return the distinct lowercase words of `texts`, and a (texts, words) matrix that is 1 where a text has a word."""
    words, word_indices, offsets = index_words(texts)
    counts = csr_array((np.ones(len(word_indices), np.float32), word_indices, offsets), (len(texts), len(words)))
    counts.sum_duplicates()
    return words, counts.sign()


def compute_clause_vectors(texts: np.ndarray, models: PretrainedModels) -> np.ndarray:
    """Return each text's sentence vector, beside the direction of its words' features, which also know tone."""
    has_word, word_features = _find_words(texts, models)
    return np.hstack([models.embed_texts(texts.tolist(), "Embedding clauses"), l2_normalize(has_word @ word_features)])


def score_best_words(texts: np.ndarray, labels: np.ndarray, models: PretrainedModels) -> np.ndarray:
    """Return, for each of the (texts, columns) `labels`, the most that one of the text's words raises it on average.

    A sentence vector dilutes a telling word in a long clause, and this does not. A rare word borrows from similar ones.
    """
    has_word, word_features = _find_words(texts, models)
    counts = has_word.sum(0)[:, None]
    gains = has_word.T @ labels / counts - labels.mean(0)
    weighted_features = word_features * np.minimum(counts, _MAX_WORD_WEIGHT)
    gram = weighted_features.T @ word_features + _WORD_PENALTY * np.eye(word_features.shape[1], dtype=np.float32)
    estimates = word_features @ np.linalg.solve(gram, weighted_features.T @ gains)
    gains = (counts * gains + _WORD_PRIOR_COUNT * estimates) / (counts + _WORD_PRIOR_COUNT)
    return np.maximum.reduceat(gains[has_word.indices], has_word.indptr[:-1])


def _find_words(texts: np.ndarray, models: PretrainedModels) -> tuple[csr_array, np.ndarray]:
    """Return the matrix of `build_word_matrix`, and the words' pretrained features."""
    words, has_word = build_word_matrix(texts)
    return has_word, models.compute_word_features(words.tolist())


def smooth_labels(
    vectors: np.ndarray, labels: np.ndarray, penalty: float, is_labelled: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Fit a ridge regression from `vectors` to `labels` on the rows `is_labelled`, and predict all rows."""
    inputs, targets = vectors[is_labelled], labels[is_labelled]
    if not len(inputs):
        return np.zeros_like(labels)
    input_mean, target_mean = inputs.mean(0), targets.mean(0)
    inputs = inputs - input_mean
    weights = np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ (targets - target_mean))
    return (vectors - input_mean) @ weights.astype(np.float32) + target_mean


def average_neighbors(values: np.ndarray, review_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of `values` over each clause's neighbors in its review, and a mask of those that have any."""
    sums, counts = np.zeros_like(values), np.zeros((len(values), 1), np.float32)
    for distance in range(1, _NEIGHBOR_COUNT + 1):
        is_same_review = (review_indices[distance:] == review_indices[:-distance])[:, None]
        sums[distance:] += values[:-distance] * is_same_review
        sums[:-distance] += values[distance:] * is_same_review
        counts[distance:] += is_same_review
        counts[:-distance] += is_same_review
    return sums / np.maximum(counts, 1), counts[:, 0] > 0
