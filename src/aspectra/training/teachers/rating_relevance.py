"""What the aspect ratings say about the clauses: whose sentiment moves one aspect's rating and not the others'."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.arrays import l2_normalize
from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.datasets import Examples
from aspectra.training.teachers.smoothing import build_word_matrix

_MAX_TOKENS = 2_500_000  # of rated reviews; bounds the memory of their clause vectors
_MAX_REPEATS = 10  # identical clauses together weigh at most as much as this many
_MIN_RATING_COUNT = 200
# Ridge penalties, relative to the mean sum of squares of a feature.
_SENTIMENT_PENALTY = 0.05
_RELEVANCE_PENALTY = 3
_AGREEMENT_RANGE = (0.3, 0.8)  # over this correlation between two halves of the reviews, an aspect's weight rises to 1
_SCORE_RANGE = (-1, 4)  # in standard deviations
# Of a word that stands for one aspect: its clauses, their mean score, and that score's lead over the next aspect's.
_MIN_WORD_CLAUSES, _MIN_WORD_SCORE, _MIN_WORD_MARGIN = 15, 0.5, 1.5
_BORDERLINE_SCORE = 1.0  # of a typical doubtful mention, which the ratings then move neither way


@dataclass(frozen=True)
class RatingRelevance:
    """A linear score of each clause's static vector for each aspect. It is 0 where the ratings cannot tell."""

    vocabulary: Vocabulary
    word_vectors: np.ndarray  # (vocabulary, dimensions)
    mean_vector: np.ndarray  # (dimensions,) of a clause
    directions: np.ndarray  # (dimensions, aspects)

    @classmethod
    def fit(
        cls, rated: Examples, level_counts: np.ndarray, vocabulary: Vocabulary, word_vectors: np.ndarray
    ) -> "RatingRelevance":
        """Regress what the other aspects leave unexplained in each rating on the review's sentiment-weighted clauses.

        Args:
            rated: Shuffled reviews with aspect ratings; at least one.
            level_counts: (aspects,) the size of each scale.
            vocabulary: The vocabulary of `rated`.
            word_vectors: Its static vectors.
        """
        rated = rated.take_first(
            1 + int(np.searchsorted(rated.corpus.lengths[rated.row_indices].cumsum(), _MAX_TOKENS))
        )
        corpus, ratings = rated.get_word_corpus(), rated.get_normalized_ratings(level_counts)
        is_rated = ~np.isnan(ratings)
        ratings = np.nan_to_num(ratings - np.nansum(ratings, 0) / np.maximum(is_rated.sum(0), 1))
        clause_starts = corpus.find_starts(CLAUSE)
        vectors = _embed_clauses(corpus.split(CLAUSE), word_vectors)
        mean_vector = vectors.mean(0)
        vectors -= mean_vector
        offsets = np.searchsorted(clause_starts, corpus.offsets)

        def pool_clauses(weights: np.ndarray) -> np.ndarray:
            sums = sparse.csr_array((weights.astype(np.float32), np.arange(len(weights)), offsets)) @ vectors
            return sums / np.sqrt(np.diff(offsets) + 1)[:, None]

        review_means = ratings.sum(1) / is_rated.sum(1)
        sentiment = vectors @ _fit_ridge(pool_clauses(np.ones(len(vectors))), review_means, _SENTIMENT_PENALTY)
        sentiment = np.tanh(sentiment / (sentiment.std() + 1e-9))
        # A stock phrase, such as a default title, marks a source or period whose ratings differ for other reasons.
        _, clause_ids, repeat_counts = np.unique(vectors[:, 0], return_inverse=True, return_counts=True)
        sentiment *= np.minimum(1, _MAX_REPEATS / repeat_counts[clause_ids])
        features, covariance = pool_clauses(sentiment), vectors.T @ vectors / len(vectors)
        # Clauses of strong sentiment move every rating, so the direction towards them is removed.
        intensity = _fit_ridge(vectors[:50_000], np.abs(sentiment[:50_000]), _SENTIMENT_PENALTY)
        intensity /= np.sqrt(intensity @ covariance @ intensity) + 1e-9

        directions = np.zeros((vectors.shape[1], len(level_counts)), np.float32)
        for index in range(len(level_counts)):
            rows = is_rated[:, index] & (is_rated.sum(1) > 1)
            if rows.sum() < _MIN_RATING_COUNT:
                continue
            other_means = (ratings[rows].sum(1) - ratings[rows, index]) / (is_rated[rows].sum(1) - 1)
            design = np.column_stack([np.ones(len(other_means)), other_means])
            residuals = np.column_stack([features[rows], ratings[rows, index]])
            residuals -= design @ np.linalg.lstsq(design, residuals)[0]
            halves = np.array(
                [_fit_ridge(half[:, :-1], half[:, -1], _RELEVANCE_PENALTY) for half in np.array_split(residuals, 2)]
            )
            halves -= np.outer(halves @ covariance @ intensity, intensity)
            products = halves @ covariance @ halves.T + 1e-12 * np.eye(2)
            agreement = products[0, 1] / np.sqrt(products[0, 0] * products[1, 1])
            directions[:, index] = (
                halves.sum(0) / np.sqrt(products.sum()) * np.interp(agreement, _AGREEMENT_RANGE, (0, 1))
            )
        return cls(vocabulary, word_vectors, mean_vector, directions)

    def score_clauses(self, texts: np.ndarray) -> np.ndarray:
        """Return the (clauses, aspects) relevance of `texts`, in standard deviations."""
        clauses = self.vocabulary.encode(pl.DataFrame({"text": texts.tolist()}, {"text": pl.String}))
        scores = (_embed_clauses(clauses, self.word_vectors) - self.mean_vector) @ self.directions
        return scores.clip(*_SCORE_RANGE) - _BORDERLINE_SCORE * scores.std(0)


def find_rating_word_clauses(texts: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """Return a (clauses, aspects) mask of the `texts` with a word that the ratings tie to that aspect alone.

    Args:
        texts: The clauses.
        relevance: (clauses, aspects) from `RatingRelevance.score_clauses`. A mild opinion scores low there, but the
            mean over all of a word's clauses still shows its aspect.
    """
    _, has_word = build_word_matrix(texts)
    counts = has_word.sum(0)[:, None]
    means = has_word.T @ relevance / counts
    rival_means = np.sort(means, 1)[:, -2:][:, :1]
    is_tied = (counts >= _MIN_WORD_CLAUSES) & (means > _MIN_WORD_SCORE) & (means - rival_means > _MIN_WORD_MARGIN)
    return has_word @ is_tied.astype(np.float32) > 0


def _embed_clauses(clauses: Corpus, word_vectors: np.ndarray) -> np.ndarray:
    shape = (len(clauses), len(word_vectors))
    bags = sparse.csr_array((np.ones(len(clauses.ids), np.float32), clauses.ids, clauses.offsets), shape)
    return l2_normalize(bags @ word_vectors)


def _fit_ridge(inputs: np.ndarray, targets: np.ndarray, relative_penalty: float) -> np.ndarray:
    inputs = inputs - inputs.mean(0)
    gram = inputs.T @ inputs
    penalty = relative_penalty * gram.diagonal().mean() + 1e-9
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), inputs.T @ (targets - targets.mean())).astype(np.float32)
