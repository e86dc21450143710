"""Evaluation of predicted ratings against true ratings, in bounded memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectra.errors import AspectraError
from aspectra.evaluation import metrics
from aspectra.schema.manifest import LearnedAspect
from aspectra.schema.scale import to_unit_interval
from aspectra.schema.scores import AspectScores, Evaluation

_MAX_SAMPLE_PAIRS = 2_000_000  # the capacity of the reservoir sample, in (review, aspect) pairs


def evaluate_predictions(
    aspects: Sequence[LearnedAspect],
    y_true: np.ndarray,
    y_pred: np.ndarray,
    y_expected: np.ndarray,
    confidence: np.ndarray,
    is_seen: np.ndarray,
    table_name: str,
) -> Evaluation:
    """Return the scores of a single batch. `MetricsAccumulator` and its methods describe the arguments and errors."""
    accumulator = MetricsAccumulator(aspects)
    accumulator.add_batch(y_true, y_pred, y_expected, confidence, is_seen)
    return accumulator.compute_scores(table_name)


class MetricsAccumulator:
    """Streaming metrics: exact from counts, except contrast and intervals, which use a reservoir sample of reviews.

    Args:
        aspects: The model's aspects, in the column order of the arrays.
    """

    def __init__(self, aspects: Sequence[LearnedAspect]) -> None:
        self._aspects = aspects
        self._confusion_matrices = [np.zeros((aspect.scale.level_count,) * 2, int) for aspect in aspects]
        self._calibration_bins = np.zeros((len(aspects), 2, metrics.CALIBRATION_BIN_COUNT))
        self._scored_count = self._seen_count = self._empty_text_count = 0
        self._rng = np.random.default_rng(0)
        self._sample = np.zeros((0, 3, len(aspects)))  # each review's y_true, y_pred and y_expected
        self._sample_keys = np.zeros(0)  # uniform random; the reviews with the lowest keys stay in the sample

    def add_batch(
        self,
        y_true: np.ndarray,
        y_pred: np.ndarray,
        y_expected: np.ndarray,
        confidence: np.ndarray,
        is_seen: np.ndarray,
    ) -> None:
        """Accumulate one batch of reviews.

        Args:
            y_true: (reviews, aspects) true ratings; NaN where not rated.
            y_pred: (reviews, aspects) predicted ratings; NaN for a review without text.
            y_expected: (reviews, aspects) expected values of the predicted distributions.
            confidence: (reviews, aspects) the probability of each prediction; NaN if it is unavailable.
            is_seen: (reviews,) True for the reviews in the training set, which are excluded from the scores.
        """
        is_rated, is_empty = ~np.isnan(y_true).all(1), np.isnan(y_pred[:, 0])
        review_mask = is_rated & ~is_seen & ~is_empty
        self._scored_count += int(review_mask.sum())
        self._seen_count += int((is_rated & is_seen).sum())
        self._empty_text_count += int((is_rated & ~is_seen & is_empty).sum())
        for index, aspect in enumerate(self._aspects):
            mask = review_mask & ~np.isnan(y_true[:, index])
            true_indices = aspect.scale.to_level_indices(y_true[mask, index])
            predicted_indices = aspect.scale.to_level_indices(y_pred[mask, index])
            np.add.at(self._confusion_matrices[index], (true_indices, predicted_indices), 1)
            aspect_confidence, is_correct = confidence[mask, index], true_indices == predicted_indices
            has_confidence = ~np.isnan(aspect_confidence)
            self._calibration_bins[index] += metrics.compute_calibration_bins(
                aspect_confidence[has_confidence], is_correct[has_confidence]
            )
        self._update_sample(np.stack([y_true[review_mask], y_pred[review_mask], y_expected[review_mask]], 1))

    def compute_scores(self, table_name: str) -> Evaluation:
        """Return the pooled and per-aspect scores of the batches so far.

        Raises:
            AspectraError: No review could be scored. The message refers to the data as `table_name`.
        """
        if not self._scored_count:
            reason = "has no review with both text and a rating"
            if self._seen_count:
                reason = (
                    f"has no rated review that the model has not seen: it was trained on {self._seen_count:,} of them"
                )
            raise AspectraError(f"{table_name} {reason}. Evaluate on other rated reviews.")
        y_true, _, y_expected = self._sample.transpose(1, 0, 2)
        scales = [aspect.scale for aspect in self._aspects]
        aucs, contrast_counts = metrics.compute_contrasts(
            to_unit_interval(y_true, scales), to_unit_interval(y_expected, scales)
        )
        cell_metrics = list(map(_compute_cell_metrics, self._aspects))
        metric_sums = np.array(  # (aspects, metrics)
            [(cells * counts).sum((1, 2)) for cells, counts in zip(cell_metrics, self._confusion_matrices, strict=True)]
        )
        margins = self._compute_margins(cell_metrics)

        def pool_scores(indices: list[int], margin_index: int) -> dict[str, Any]:
            """Return the fields of `Scores`, pooled over the aspects at `indices`."""
            pair_count = sum(self._confusion_matrices[index].sum() for index in indices)
            accuracy, mse, mae, within_one, majority_accuracy, majority_mse = metric_sums[indices].sum(0) / pair_count
            residual_sums, bin_counts = self._calibration_bins[indices].sum(0)
            auc_weights = contrast_counts[indices]
            return {
                "accuracy": accuracy,
                "mse": mse,
                "n": pair_count,
                "mae": mae,
                "within_one": within_one,
                "accuracy_interval": tuple(accuracy + margins[:, 0, margin_index]),
                "mse_interval": tuple(mse + margins[:, 1, margin_index]),
                "calibration_error": (
                    metrics.compute_binned_error(residual_sums, bin_counts) if bin_counts.any() else None
                ),
                "contrast": 100 * np.average(aucs[indices], weights=auc_weights) if auc_weights.any() else None,
                "majority_accuracy": None if np.isnan(majority_mse) else majority_accuracy,
                "majority_mse": None if np.isnan(majority_mse) else majority_mse,
            }

        rated_indices = [index for index, counts in enumerate(self._confusion_matrices) if counts.any()]
        return Evaluation(
            **pool_scores(rated_indices, -1),
            aspects={
                self._aspects[index].name: AspectScores(
                    **pool_scores([index], index),
                    levels=scales[index].level_values,
                    confusion=self._confusion_matrices[index].tolist(),
                )
                for index in rated_indices
            },
            reviews=self._scored_count,
            left_out=self._seen_count,
            without_text=self._empty_text_count,
        )

    def _update_sample(self, reviews: np.ndarray) -> None:
        """Offer (reviews, 3, aspects) rows to the reservoir sample."""
        capacity, keys = _MAX_SAMPLE_PAIRS // len(self._aspects), self._rng.random(len(reviews))
        append_count = min(capacity - len(self._sample_keys), len(keys))
        if append_count:
            self._sample = np.concatenate([self._sample, reviews[:append_count]])
            self._sample_keys = np.append(self._sample_keys, keys[:append_count])
        candidates, candidate_keys = reviews[append_count:], keys[append_count:]
        if len(candidates):
            keep_mask = np.zeros(capacity + len(candidates), bool)
            keep_mask[np.argpartition(np.append(self._sample_keys, candidate_keys), capacity)[:capacity]] = True
            is_evicted, is_admitted = ~keep_mask[:capacity], keep_mask[capacity:]
            self._sample[is_evicted] = candidates[is_admitted]
            self._sample_keys[is_evicted] = candidate_keys[is_admitted]

    def _compute_margins(self, cell_metrics: list[np.ndarray]) -> np.ndarray:
        """Return the intervals' offsets, as (lower and upper, accuracy and MSE, each aspect and then pooled)."""
        y_true, y_pred, _ = self._sample.transpose(1, 0, 2)
        is_rated, errors = ~np.isnan(y_true), np.nan_to_num(np.abs(y_pred - y_true))
        is_correct = is_rated & (errors < np.array([aspect.scale.step for aspect in self._aspects]) / 2)

        def append_row_totals(values: np.ndarray) -> np.ndarray:
            return np.column_stack([values, values.sum(1)])

        sums = np.hstack([append_row_totals(100.0 * is_correct), append_row_totals(errors**2)])
        counts = np.tile(append_row_totals(is_rated), 2)
        margins = metrics.compute_bootstrap_margins(sums, counts, self._scored_count).reshape(2, 2, -1)
        # A subsample may miss a rarely rated aspect, so each aspect's margins then come from its exact counts.
        if self._scored_count > min(metrics.BOOTSTRAP_POOL_SIZE, len(y_true)):
            for index, confusion in enumerate(self._confusion_matrices):
                if confusion.any():
                    margins[..., index] = metrics.compute_multinomial_margins(
                        cell_metrics[index][:2, confusion > 0].T, confusion[confusion > 0]
                    )
        return margins


def _compute_cell_metrics(aspect: LearnedAspect) -> np.ndarray:
    """Return the (6, levels, levels) metrics of one observation in each cell of the confusion matrix.

    The metrics are accuracy, MSE, MAE, accuracy within one level, and the majority baseline's accuracy and MSE.
    """
    level_values, step = np.array(aspect.scale.level_values), aspect.scale.step
    errors = np.abs(level_values[:, None] - level_values)
    majority_errors = np.abs(level_values[:, None] - np.full(len(level_values), aspect.majority, float))
    is_correct, is_within_one, is_majority_correct = errors < step / 2, errors < 1.5 * step, majority_errors < step / 2
    return np.stack(
        [100 * is_correct, errors**2, errors, 100 * is_within_one, 100 * is_majority_correct, majority_errors**2]
    )
