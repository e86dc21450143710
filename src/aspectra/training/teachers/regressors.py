"""The linear teacher's models, which predict normalized ratings (-1..1) from features."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold

from aspectra.training.teachers.features import ReviewFeatures, compute_pooling_divisor

_EPSILON = 1e-6
_SENTIMENT_RIDGE_ALPHAS = np.logspace(-1, 2, 7)
# The best alpha is the ratio of noise to prior variance, which does not depend on the number of reviews.
_MAX_ALPHA_SEARCH_REVIEWS = 4000

_FOLD_COUNT = 5
_RATING_RIDGE_ALPHA = 3
# Scales of the design matrix's columns. Ridge regression shrinks a larger column less, so the two sentiment scores are
# the least regularized, and the many dimensions of the unit vectors the most.
_SENTIMENT_SCALE = 2
_CLAUSE_COUNT_SCALE = 0.4
_SECONDARY_SENTIMENT_SCALE = 0.2  # of every aspect's sentiment, and of the squared review sentiment
_ASPECT_VECTOR_SCALE = 0.7

# For an aspect without ratings, the weights of the review's sentiment and of the sentiment of the aspect's clauses.
_REVIEW_SENTIMENT_WEIGHT = 0.93
_ASPECT_SENTIMENT_WEIGHT = 0.3


@dataclass(frozen=True)
class SentimentScores:
    """Projections of reviews onto a sentiment direction, as normalized ratings."""

    review: np.ndarray  # (reviews,)
    aspects: np.ndarray  # (reviews, aspects) 0 where no clause is about the aspect


@dataclass(frozen=True)
class SentimentDirection:
    """A linear model of sentiment in the space of review vectors, shared by all aspects."""

    coefficients: np.ndarray  # (dimensions,)
    intercept: float
    alpha: float  # the ridge penalty

    @classmethod
    def fit(
        cls, review_vectors: np.ndarray, normalized_ratings: np.ndarray, alpha: float | None = None
    ) -> "SentimentDirection":
        """Regress (reviews,) `normalized_ratings` on (reviews, dimensions) `review_vectors`.

        Without `alpha`, it is chosen by cross-validation, which takes several times as long as the regression.
        """
        if alpha is None:
            stride = math.ceil(len(review_vectors) / _MAX_ALPHA_SEARCH_REVIEWS)
            alpha = RidgeCV(_SENTIMENT_RIDGE_ALPHAS).fit(review_vectors[::stride], normalized_ratings[::stride]).alpha_
        ridge = Ridge(alpha).fit(review_vectors, normalized_ratings)
        return cls(ridge.coef_.astype(np.float32), float(ridge.intercept_), float(alpha))

    def score_features(self, features: ReviewFeatures) -> SentimentScores:
        """Return the sentiment of each review in `features`, and of its clauses about each aspect."""
        return SentimentScores(
            features.review_vectors @ self.coefficients + self.intercept, features.aspect_vectors @ self.coefficients
        )


class RatedAspectRegressor:
    """One ridge regression for each aspect that has ratings, fitted on construction.

    Args:
        features: The features of the rated reviews.
        normalized_ratings: (reviews, aspects) their ratings; NaN where not rated.
    """

    def __init__(self, features: ReviewFeatures, normalized_ratings: np.ndarray) -> None:
        aspect_indices = np.flatnonzero(~np.isnan(normalized_ratings).all(0)).tolist()
        ratings = normalized_ratings[:, aspect_indices]
        review_sentiment = np.nanmean(ratings - np.nanmean(ratings, 0), 1)
        self._direction = SentimentDirection.fit(features.review_vectors, review_sentiment)

        # The regressions must weigh sentiment scores as they will be for new reviews, so they fit out-of-fold scores.
        scores = self._direction.score_features(features)
        for train_indices, test_indices in KFold(_FOLD_COUNT).split(review_sentiment):
            direction = SentimentDirection.fit(
                features.review_vectors[train_indices], review_sentiment[train_indices], self._direction.alpha
            )
            fold_scores = direction.score_features(features[test_indices])
            scores.review[test_indices], scores.aspects[test_indices] = fold_scores.review, fold_scores.aspects
        self._review_std = scores.review.std() + _EPSILON
        self._aspect_std = scores.aspects.std() + _EPSILON

        self._ridges: dict[int, Ridge] = {}
        for aspect_index in aspect_indices:
            is_rated = ~np.isnan(normalized_ratings[:, aspect_index])
            self._ridges[aspect_index] = Ridge(_RATING_RIDGE_ALPHA).fit(
                self._build_design_matrix(features, scores, aspect_index)[is_rated],
                normalized_ratings[is_rated, aspect_index],
            )

    def predict_ratings(self, features: ReviewFeatures) -> np.ndarray:
        """Return (reviews, aspects) normalized ratings for `features`; NaN for an aspect that had no ratings."""
        predictions = np.full(features.clause_counts.shape, np.nan)
        scores = self._direction.score_features(features)
        for aspect_index, ridge in self._ridges.items():
            predictions[:, aspect_index] = ridge.predict(self._build_design_matrix(features, scores, aspect_index))
        return predictions

    def _build_design_matrix(self, features: ReviewFeatures, scores: SentimentScores, aspect_index: int) -> np.ndarray:
        review_scores, aspect_scores = scores.review / self._review_std, scores.aspects / self._aspect_std
        return np.column_stack(
            [
                _SENTIMENT_SCALE * review_scores,
                _SENTIMENT_SCALE * aspect_scores[:, aspect_index],
                _CLAUSE_COUNT_SCALE * np.log1p(features.clause_counts[:, aspect_index]),
                _SECONDARY_SENTIMENT_SCALE * aspect_scores,
                _SECONDARY_SENTIMENT_SCALE * review_scores**2,
                features.review_vectors,
                _ASPECT_VECTOR_SCALE * features.aspect_vectors[:, aspect_index],
            ]
        )


class UnratedAspectRegressor:
    """Rates aspects that have no ratings, from the sentiment of the review and of the aspect's own clauses.

    Args:
        features: The features of a sample of reviews, on which the scores are standardized.
        direction: The sentiment model.
    """

    def __init__(self, features: ReviewFeatures, direction: SentimentDirection) -> None:
        self._direction = direction
        scores = direction.score_features(features)
        self._review_mean, self._review_std = scores.review.mean(), scores.review.std()
        pooled_counts = features.clause_counts / compute_pooling_divisor(features.clause_counts)
        self._mean_clause_score = scores.aspects.sum() / (pooled_counts.sum() + _EPSILON)
        self._aspect_std = self._center_aspect_scores(features, scores).std() + _EPSILON

    def predict_ratings(self, features: ReviewFeatures, normalized_overall: np.ndarray) -> np.ndarray:
        """Predict every aspect's rating.

        Args:
            features: The reviews.
            normalized_overall: (reviews,) their overall stars, or NaN. Where given, they are half of the review's
                sentiment.

        Returns:
            (reviews, aspects) normalized ratings.
        """
        scores = self._direction.score_features(features)
        review_scores = np.where(np.isnan(normalized_overall), scores.review, (scores.review + normalized_overall) / 2)
        aspect_scores = self._center_aspect_scores(features, scores) * self._review_std / self._aspect_std
        # Where overall stars are polarized, single aspects are rated less extremely than the review.
        review_weight = _REVIEW_SENTIMENT_WEIGHT / (1 + self._review_std)
        return (
            self._review_mean
            + review_weight * (review_scores - self._review_mean)[:, None]
            + _ASPECT_SENTIMENT_WEIGHT * aspect_scores
        )

    def _center_aspect_scores(self, features: ReviewFeatures, scores: SentimentScores) -> np.ndarray:
        """Subtract from each aspect's score what as many clauses of average sentiment would give."""
        clause_counts = features.clause_counts
        return scores.aspects - self._mean_clause_score * clause_counts / compute_pooling_divisor(clause_counts)
