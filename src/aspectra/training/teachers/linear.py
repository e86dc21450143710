"""A linear teacher on review vectors.

It needs far fewer ratings than a network, because it finds each aspect's clauses by keywords, and shares one sentiment
direction among all aspects. That direction can also be fitted to the overall stars, or to sentences labelled by a
pretrained model, which is how aspects without ratings are learned.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.schema.opinions import NEGATIVE, POSITIVE
from aspectra.schema.scale import normalize_level_indices
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples, LabeledReviews
from aspectra.training.seeds import SeedKey
from aspectra.training.teachers.base import SoftLabels, Teacher
from aspectra.training.teachers.features import MAX_FEATURE_ELEMENTS, FeatureExtractor, ReviewFeatures
from aspectra.training.teachers.regressors import RatedAspectRegressor, SentimentDirection, UnratedAspectRegressor
from aspectra.training.teachers.soft_labels import build_distribution_grid, build_soft_labels
from aspectra.training.training_data import TrainingData

_MAX_SENTIMENT_REVIEWS = 30_000  # to fit the sentiment direction on
_UNRATED_STANDARD_ERROR = 0.4  # assumed for an aspect that has no ratings to measure it on
_TRAINING_ERROR_INFLATION = 1.05  # the error on training reviews understates that on new ones


@dataclass(frozen=True)
class LinearTeacher(Teacher):
    """Predicts each aspect's rating by linear regression, and spreads it over the levels by its standard error."""

    extractor: FeatureExtractor
    has_ratings: np.ndarray  # (aspects,) which aspects `rated_regressor` predicts; `unrated_regressor` has the rest
    rated_regressor: RatedAspectRegressor | None
    unrated_regressor: UnratedAspectRegressor | None
    distribution_grids: list[np.ndarray]  # for each aspect, (distributions, levels)
    overall_level_count: int

    @classmethod
    def fit(
        cls,
        extractor: FeatureExtractor,
        config: TrainingConfig,
        data: TrainingData,
        context: TrainingContext,
        clause_labels: ClauseLabels | None = None,
    ) -> "LinearTeacher":
        """Fit a teacher for the aspects of `config` to `data`, on the features of `extractor`.

        `clause_labels` give the sentiment where there are no ratings, stars or sentiment model.
        """
        level_counts = config.level_counts
        max_review_count = MAX_FEATURE_ELEMENTS // (len(level_counts) * extractor.dimensions)
        unrated_regressor = None
        if data.find_unrated_aspects().any():
            direction = _fit_sentiment_direction(extractor, config, data, context, clause_labels)
            sample_corpus = data.sample.take_first(max_review_count).get_word_corpus()
            unrated_regressor = UnratedAspectRegressor(extractor.extract_features(sample_corpus), direction)

        rated = data.rated.take_first(max_review_count)
        normalized_ratings = rated.get_normalized_ratings(level_counts)
        has_ratings = ~np.isnan(normalized_ratings).all(0)
        standard_errors = np.full(len(level_counts), _UNRATED_STANDARD_ERROR)
        rated_regressor = None
        if has_ratings.any():
            features = extractor.extract_features(rated.get_word_corpus())
            rated_regressor = RatedAspectRegressor(features, normalized_ratings)
            residuals = rated_regressor.predict_ratings(features) - normalized_ratings
            standard_errors[has_ratings] = np.nanstd(residuals[:, has_ratings], 0) * _TRAINING_ERROR_INFLATION

        rating_counts = rated.targets.sum(0, dtype=float)  # (aspects, levels)
        grids = [
            build_distribution_grid(rating_counts[index, :level_count], standard_errors[index])
            for index, level_count in enumerate(level_counts)
        ]
        return cls(extractor, has_ratings, rated_regressor, unrated_regressor, grids, config.overall_level_count)

    def predict_soft_labels(self, reviews: LabeledReviews, examples: Examples) -> SoftLabels:
        overall = normalize_level_indices(reviews.overall_indices[examples.row_indices], self.overall_level_count)
        probabilities = np.zeros(examples.targets.shape, np.float16)
        batch_count = 1 + len(examples) * len(self.has_ratings) * self.extractor.dimensions // MAX_FEATURE_ELEMENTS
        for indices in np.array_split(np.arange(len(examples)), batch_count):
            batch_corpus = examples.take(indices).get_word_corpus()
            normalized_ratings = self._predict_ratings(self.extractor.extract_features(batch_corpus), overall[indices])
            probabilities[indices] = build_soft_labels(normalized_ratings, self.distribution_grids)
        return SoftLabels(review_probabilities=probabilities)

    def _predict_ratings(self, features: ReviewFeatures, overall: np.ndarray) -> np.ndarray:
        from_ratings = self.rated_regressor.predict_ratings(features) if self.rated_regressor else 0.0
        from_sentiment = self.unrated_regressor.predict_ratings(features, overall) if self.unrated_regressor else 0.0
        return np.nan_to_num(np.where(self.has_ratings, from_ratings, from_sentiment))


def _fit_sentiment_direction(
    extractor: FeatureExtractor,
    config: TrainingConfig,
    data: TrainingData,
    context: TrainingContext,
    clause_labels: ClauseLabels | None,
) -> SentimentDirection:
    """Fit sentiment to the unrated aspects' supervision: a model's labels, the overall stars or the other aspects."""
    if config.sentiment_model:
        texts = data.reviews.texts[data.sample.row_indices]
        corpus, sentiment = config.sentiment_model.label_sentences(texts, data.vocabulary, context)
    elif any(aspect.supervision == "overall stars" for aspect in config.aspects):
        overall_indices = data.reviews.overall_indices
        eligible_rows = np.flatnonzero((overall_indices >= 0) & (data.corpus.lengths > 0))
        row_indices = context.create_rng(SeedKey.OVERALL_SAMPLE).permutation(eligible_rows)[:_MAX_SENTIMENT_REVIEWS]
        corpus = data.corpus.take(row_indices)
        sentiment = normalize_level_indices(overall_indices[row_indices], config.overall_level_count)
    elif clause_labels is not None and not len(data.rated):
        labels = clause_labels[np.flatnonzero(clause_labels.polarities[:, -1].any(1))]
        corpus = data.vocabulary.encode(pl.DataFrame({"text": labels.texts.tolist()}))
        sentiment = labels.polarities[:, -1, POSITIVE] - labels.polarities[:, -1, NEGATIVE]
    else:
        rated = data.rated.take_first(_MAX_SENTIMENT_REVIEWS)
        corpus = rated.get_word_corpus()
        sentiment = np.nanmean(rated.get_normalized_ratings(config.level_counts), 1)
    return SentimentDirection.fit(extractor.embed_reviews(corpus), sentiment)
