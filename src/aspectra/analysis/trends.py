"""Mean ratings over time, and change-point detection on them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import ndtri

from aspectra.analysis.dataset import MIN_GROUP_SIZE, Measure
from aspectra.analysis.means import DETECTABLE_RELATIVE_DIFFERENCE, Z_80_PERCENT_POWER, GroupMoments, compare_means
from aspectra.analysis.periods import Periods

_FAMILY_WISE_ERROR_RATE = 0.04  # bounds the probability of any detected change in a report on stationary ratings
_MIN_INTERVAL_RATINGS = 2 * MIN_GROUP_SIZE  # on each side of a change point
_CHANGES_SCHEMA = {"aspect": pl.String, "start": pl.Date, "period": pl.String} | {
    "before": pl.Float64,
    "after": pl.Float64,
    "change": pl.Float64,
    "n_before": pl.Int64,
    "n_after": pl.Int64,
    "source": pl.String,
}


def compute_trends(
    measures: tuple[Measure, ...], periods: Periods, visible_masks: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Return a row for each of `measures` in each of `periods`, with its mean and 95% interval.

    Those are null where the measure's mask in `visible_masks`, from `select_visible_groups`, is False.
    """
    return pl.concat(
        periods.table.select(pl.lit(measure.name).alias("aspect"), pl.all())
        .hstack(_compute_moments(measure, periods).to_frame(is_visible))
        .with_columns(source=pl.lit(measure.source))
        for measure, is_visible in zip(measures, visible_masks, strict=True)
    )


def detect_changes(
    measures: tuple[Measure, ...], periods: Periods, visible_masks: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Return a row for each of `periods` at which one of `measures` shifts, with the means before and after.

    Only the periods in the measure's mask in `visible_masks` count, so that the means reveal no suppressed period.
    """
    rows = []
    for measure, is_visible in zip(measures, visible_masks, strict=True):
        cumulative, visible_periods = (
            _accumulate_moments(measure, periods, is_visible),
            periods.table.filter(is_visible),
        )
        boundaries = _find_boundaries(cumulative, _FAMILY_WISE_ERROR_RATE / len(measures))
        intervals = _sum_intervals(cumulative, boundaries[:-1], boundaries[1:])
        for index, boundary in enumerate(boundaries[1:-1]):
            before, after = intervals.mean[index : index + 2]
            counts = intervals.count[index : index + 2].astype(int)
            period = visible_periods.row(boundary)
            rows.append((measure.name, *period, before, after, after - before, *counts, measure.source))
    return pl.DataFrame(rows, _CHANGES_SCHEMA, orient="row")


def classify_trends(
    measures: tuple[Measure, ...], periods: Periods, visible_masks: Sequence[np.ndarray], changes: pl.DataFrame
) -> list[str]:
    """Return the trend of each of `measures`, over those of `periods` that are in its mask in `visible_masks`.

    It is "alert" if the measure has a row in `changes`, "steady" if a lasting shift of DETECTABLE_RELATIVE_DIFFERENCE
    would probably have been detected, and "too_few" otherwise.
    """
    trends = []
    for measure, is_visible in zip(measures, visible_masks, strict=True):
        cumulative = _accumulate_moments(measure, periods, is_visible)
        splits = np.arange(1, is_visible.sum())
        before = _sum_intervals(cumulative, np.zeros_like(splits), splits)
        after = _sum_intervals(cumulative, splits, np.full_like(splits, -1))
        alpha = _FAMILY_WISE_ERROR_RATE / len(measures) / 2 / max(len(splits), 1)
        min_shifts = (Z_80_PERCENT_POWER - ndtri(alpha / 2)) * np.hypot(before.standard_error, after.standard_error)
        is_testable = (min_shifts < DETECTABLE_RELATIVE_DIFFERENCE * measure.scale.span).any()
        trends.append("alert" if measure.name in changes["aspect"] else "steady" if is_testable else "too_few")
    return trends


def _compute_moments(measure: Measure, periods: Periods) -> GroupMoments:
    return GroupMoments.from_values(measure.values, measure.scale, periods.indices, periods.table.height)


def _accumulate_moments(measure: Measure, periods: Periods, is_visible: np.ndarray) -> GroupMoments:
    """Return the (3, visible periods + 1) cumulative moments, starting at zero."""
    moments = _compute_moments(measure, periods).moments[:, is_visible]
    return GroupMoments(np.pad(moments.cumsum(1), ((0, 0), (1, 0))), measure.scale)


def _sum_intervals(
    cumulative: GroupMoments, starts: list[int] | np.ndarray, ends: list[int] | np.ndarray
) -> GroupMoments:
    return GroupMoments(cumulative.moments[:, ends] - cumulative.moments[:, starts], cumulative.scale)


def _find_boundaries(cumulative: GroupMoments, alpha: float) -> list[int]:
    """Return the period indices that bound the intervals of constant mean, including 0 and the period count.

    Uses circular binary segmentation (Olshen et al. 2004), which detects a temporary shift as well as a step.
    """
    period_count = cumulative.moments.shape[1] - 1
    boundaries = [0, *_find_change_points(cumulative, 0, period_count, alpha), period_count]
    # An interval that differs from the rest may have only one significant boundary, so prune the others.
    while len(boundaries) > 2:
        before = _sum_intervals(cumulative, boundaries[:-2], boundaries[1:-1])
        after = _sum_intervals(cumulative, boundaries[1:-1], boundaries[2:])
        t_statistics, p_values = compare_means(before, after, _MIN_INTERVAL_RATINGS)
        if p_values.max() < alpha / 2:
            break
        del boundaries[1 + int(np.abs(t_statistics).argmin())]
    return boundaries


def _find_change_points(cumulative: GroupMoments, start: int, end: int, alpha: float) -> list[int]:
    """Split the periods from `start` to `end` at the sub-interval that differs most from the rest, recursively."""
    starts, ends = (start + indices for indices in np.triu_indices(end - start, 1))
    if not len(starts):
        return []
    inside = _sum_intervals(cumulative, starts, ends)
    outside = GroupMoments(_sum_intervals(cumulative, [start], [end]).moments - inside.moments, cumulative.scale)
    t_statistics, p_values = compare_means(inside, outside, _MIN_INTERVAL_RATINGS)
    # Bonferroni correction, with half of `alpha` for the steps and half for the far more numerous temporary shifts.
    is_step = starts == start
    is_significant = p_values * 2 * np.where(is_step, is_step.sum(), (~is_step).sum()) < alpha
    if not is_significant.any():
        return []
    scores = t_statistics**2 - 2 * np.log(end - start) * ~is_step  # penalizes a temporary shift's second boundary
    best_index = int(np.where(is_significant, scores, -np.inf).argmax())
    boundaries = sorted({start, int(starts[best_index]), int(ends[best_index]), end})
    nested = [point for interval in pairwise(boundaries) for point in _find_change_points(cumulative, *interval, alpha)]
    return sorted(boundaries[1:-1] + nested)
