"""Calibration error, ROC AUC, aspect contrast and bootstrap confidence intervals."""

from itertools import combinations

import numpy as np

CALIBRATION_BIN_COUNT = 10
BOOTSTRAP_POOL_SIZE = 20_000  # the maximum number of reviews that `compute_bootstrap_margins` draws from

_MAX_RESAMPLE_SIZE = 5000
_RESAMPLE_COUNT = 1000
_INTERVAL_QUANTILES = (0.025, 0.975)
_TIE_TOLERANCE = 1e-9


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error of `confidence` against `is_correct`, over bins of equal width."""
    return compute_binned_error(*compute_calibration_bins(confidence, is_correct))


def compute_calibration_bins(confidence: np.ndarray, is_correct: np.ndarray) -> np.ndarray:
    """Return each bin's sum of `confidence - is_correct` and its count, as (2, bins). They add up over batches."""
    bin_indices = np.minimum((confidence * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    residual_sums = np.bincount(bin_indices, confidence - is_correct, CALIBRATION_BIN_COUNT)
    return np.stack([residual_sums, np.bincount(bin_indices, minlength=CALIBRATION_BIN_COUNT)])


def compute_binned_error(residual_sums: np.ndarray, counts: np.ndarray) -> float:
    """Return the expected calibration error from the `residual_sums` and `counts` of `compute_calibration_bins`."""
    return float(np.abs(residual_sums).sum() / counts.sum())


def compute_roc_auc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Return the ROC AUC of `scores` for the labels `is_positive`, with ties counted as half."""
    negative_scores = np.sort(scores[~is_positive])
    left_ranks, right_ranks = (
        np.searchsorted(negative_scores, scores[is_positive], side) for side in ("left", "right")
    )
    return float((left_ranks + right_ranks).mean() / (2 * len(negative_scores)))


def compute_contrasts(y_true: np.ndarray, y_expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of aspects, measure how well the predicted difference identifies the one that was rated higher.

    Args:
        y_true: (reviews, aspects) ratings on a common scale; NaN where not rated.
        y_expected: (reviews, aspects) expected values of the predicted distributions, on the same scale.

    Returns:
        Two symmetric (aspects, aspects) matrices: the ROC AUC over the reviews whose two ratings differ, and the count
        of those reviews. Both are 0 where the AUC is undefined.
    """
    aspect_count = y_true.shape[1]
    aucs, counts = np.zeros((2, aspect_count, aspect_count))
    for i, j in combinations(range(aspect_count), 2):
        differences = y_true[:, i] - y_true[:, j]
        is_different = np.abs(differences) > _TIE_TOLERANCE
        is_higher = differences[is_different] > 0
        if is_higher.any() and not is_higher.all():
            aucs[i, j] = compute_roc_auc(y_expected[is_different, i] - y_expected[is_different, j], is_higher)
            counts[i, j] = len(is_higher)
    return aucs + aucs.T, counts + counts.T


def compute_bootstrap_margins(sums: np.ndarray, counts: np.ndarray, review_count: int) -> np.ndarray:
    """Estimate 95% confidence intervals of the metrics `sums.sum(0) / counts.sum(0)`.

    Whole reviews are resampled, because the errors within a review are correlated. To bound the time, a resample has
    at most `_MAX_RESAMPLE_SIZE` reviews, and the margins are scaled to `review_count`.

    Args:
        sums: (sampled reviews, metrics) each review's contribution to the numerators.
        counts: (sampled reviews, metrics) each review's contribution to the denominators.
        review_count: The number of reviews of which the rows are a random sample, or all.

    Returns:
        (2, metrics) signed offsets from each metric to its lower and upper bound.
    """
    rng, resample_size = np.random.default_rng(0), min(len(sums), _MAX_RESAMPLE_SIZE)
    pool_indices = rng.permutation(len(sums))[:BOOTSTRAP_POOL_SIZE]
    pool = np.hstack([sums[pool_indices], counts[pool_indices]]).astype(np.float32)
    totals = np.stack(
        [pool.take(rng.integers(len(pool), size=resample_size), 0).sum(0) for _ in range(_RESAMPLE_COUNT)]
    )
    with np.errstate(invalid="ignore"):
        resampled_metrics = np.ma.masked_invalid(np.divide(*np.hsplit(totals, 2)))
        point_estimates = np.divide(*np.hsplit(pool.sum(0), 2))
        bounds = np.quantile(resampled_metrics.filled(point_estimates), _INTERVAL_QUANTILES, axis=0)
        return (bounds - point_estimates) * np.sqrt(resample_size / review_count)


def compute_multinomial_margins(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Estimate 95% bootstrap intervals of the mean of independent observations that are grouped by category.

    Args:
        values: (categories, metrics) the values of one observation of each category.
        counts: (categories,) the number of observations.

    Returns:
        (2, metrics) signed offsets from each mean to its lower and upper bound.
    """
    proportions = counts / counts.sum()
    resampled = np.random.default_rng(0).multinomial(counts.sum(), proportions, _RESAMPLE_COUNT) / counts.sum()
    return np.quantile((resampled - proportions) @ values, _INTERVAL_QUANTILES, axis=0)
