"""Comparing two sides: their ratings, and the complaints that account for the gap between them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtr, stdtrit

from aspectra.analysis.complaints import Complaints
from aspectra.analysis.dataset import MIN_GROUP_SIZE, AnalysisDataset, Measure
from aspectra.analysis.means import DETECTABLE_RELATIVE_DIFFERENCE, UPPER_QUANTILE, Z_95, GroupMoments, compare_means
from aspectra.analysis.segments import label_differences
from aspectra.analysis.shares import (
    DETECTABLE_LOG_ODDS_RATIO,
    build_share_frame,
    compare_shares,
    compute_difference_interval,
    compute_log_odds,
    select_discoveries,
)
from aspectra.analysis.sides import Sides

_RATINGS_SCHEMA = {"aspect": pl.String, "n_a": pl.Int64, "n_b": pl.Int64} | {
    **dict.fromkeys(("mean_a", "mean_b", "difference", "low", "high"), pl.Float64),
    "verdict": pl.String,
}


def summarize_sides(dataset: AnalysisDataset, sides: Sides) -> pl.DataFrame:
    """Return a row for each of `sides`, with its dates and the share of its reviews that have any complaint."""
    complaining_rows = dataset.evidence.filter(polarity="negative")["row"].unique().to_numpy()
    counts = np.bincount(sides.indices[complaining_rows] + 1, minlength=3)[1:]
    dates = pl.Series([None] * len(dataset), dtype=pl.Date) if dataset.dates is None else dataset.dates
    side_dates = [dates.filter(sides.indices == side) for side in range(2)]
    labels = {
        "side": ["a", "b"],
        "label": list(sides.labels),
        "first_date": pl.Series([values.min() for values in side_dates], dtype=pl.Date),
        "last_date": pl.Series([values.max() for values in side_dates], dtype=pl.Date),
    }
    return pl.DataFrame(labels).hstack(build_share_frame(counts, sides.sizes))


def compare_ratings(measures: Sequence[Measure], sides: Sides, visible_masks: Sequence[np.ndarray]) -> pl.DataFrame:
    """Compare the reviewers' own ratings. Estimates are left out, since each side mentions an aspect at its own rate.

    Args:
        measures: The measures of the dataset.
        sides: The sides.
        visible_masks: For each measure, the sides whose mean may be shown, from `select_visible_groups`.

    Returns:
        A row for each measure with ratings: the means, their `difference` (b less a) with its 95% interval, and the
        `verdict` on side b: "higher", "lower", "similar" or "too_few". The means are null unless both are visible.
    """
    rows, p_values = [], []
    for measure, is_visible in zip(measures, visible_masks, strict=True):
        if not measure.uses_ratings:
            continue
        groups = GroupMoments.from_values(measure.ratings, measure.scale, sides.indices, 2)
        row = {"aspect": measure.name, "n_a": int(groups.count[0]), "n_b": int(groups.count[1]), "verdict": "too_few"}
        rows.append(row)
        p_values.append(1.0)
        if is_visible.all():
            difference = groups.mean[1] - groups.mean[0]
            margin = stdtrit(groups.count.min() - 1, UPPER_QUANTILE) * np.hypot(*groups.standard_error)
            row |= {"mean_a": groups.mean[0], "mean_b": groups.mean[1], "difference": difference}
            row |= {"low": difference - margin, "high": difference + margin}
            if abs(difference) + margin < DETECTABLE_RELATIVE_DIFFERENCE * measure.scale.span:
                row["verdict"] = "similar"
            p_values[-1] = compare_means(groups, groups.get_complement(), MIN_GROUP_SIZE)[1][0]
    table = pl.DataFrame(rows, _RATINGS_SCHEMA)
    directions = label_differences(table["difference"].to_numpy(), select_discoveries(np.array(p_values)))
    return table.with_columns(verdict=directions.fill_null(table["verdict"]))


def judge_share_differences(counts: np.ndarray, totals: np.ndarray) -> pl.Series:
    """Return the verdict on side b for each row of the (subjects, 2) `counts`, out of the (2,) `totals`.

    It is "higher" or "lower" if the difference is significant, allowing for the number of subjects; "similar" if the
    95% interval includes no difference and excludes a doubling of the odds; and "too_few" otherwise.
    """
    z_scores = compare_shares(counts[:, 1], totals[1], counts[:, 0], totals[0])
    is_testable, is_significant = counts.sum(1) >= MIN_GROUP_SIZE, np.zeros(len(counts), bool)
    is_significant[is_testable] = select_discoveries(2 * ndtr(-np.abs(z_scores[is_testable])))
    log_odds_ratios = np.abs(np.diff(compute_log_odds(counts, totals))[:, 0])
    margins = Z_95 * np.sqrt((1 / (counts + 0.5) + 1 / (totals - counts + 0.5)).sum(1))
    is_similar = (log_odds_ratios <= margins) & (log_odds_ratios + margins < DETECTABLE_LOG_ODDS_RATIO)
    fallbacks = pl.Series(["too_few", "similar"]).gather(is_similar.astype(int))
    return label_differences(z_scores, is_significant).fill_null(fallbacks)


def compare_complaints(complaints: Complaints, sides: Sides, stars: np.ndarray | None) -> pl.DataFrame:
    """Compare the complaint share of each aspect and theme.

    Args:
        complaints: The complaints.
        sides: The sides.
        stars: (reviews,) the overall stars, with NaN where missing; None if their means are not shown.

    Returns:
        A row for each subject, significant differences first and then by size. `difference` is b less a, with its 95%
        interval; `verdict` is from `judge_share_differences`; `stars_explained` is the part of the difference in mean
        stars that goes with the subject; and `quotes` are from the side with the larger share.
    """
    counts, totals = complaints.count_by_group(sides.grouping)
    shares, (low, high) = counts / totals, compute_difference_interval(counts, totals)
    differences = shares[:, 1] - shares[:, 0]
    kind_masks = (~complaints.is_theme, complaints.is_theme)
    star_effects = np.full(len(counts), np.nan)
    if stars is not None:
        star_effects = np.concatenate([_fit_effects(complaints.matrix[mask], sides, stars) for mask in kind_masks])
    quotes = [
        complaints.select_quotes(index, sides.indices == int(difference >= 0))
        for index, difference in enumerate(differences)
    ]
    table = complaints.subjects.with_columns(
        complaints_a=counts[:, 0],
        complaints_b=counts[:, 1],
        share_a=shares[:, 0],
        share_b=shares[:, 1],
        difference=differences,
        low=low,
        high=high,
        verdict=pl.concat(judge_share_differences(counts[mask], totals) for mask in kind_masks),
        stars_explained=pl.Series(star_effects * differences, nan_to_null=True),
        quotes=pl.Series(quotes, dtype=pl.List(pl.String)),
    )
    is_significant = pl.col("verdict").is_in(["higher", "lower"])
    return table.sort(is_significant, pl.col("difference").abs(), descending=True, maintain_order=True)


def _fit_effects(matrix: sparse.csr_array, sides: Sides, stars: np.ndarray) -> np.ndarray:
    """Return the change in stars with each complaint in `matrix`, for a pooled Oaxaca-Blinder decomposition.

    It is NaN for a subject with too few reviews with, or without, the complaint.
    """
    rows = np.flatnonzero((sides.indices >= 0) & np.isfinite(stars))
    matrix = matrix[:, rows]
    is_estimable = np.minimum(matrix.sum(1), len(rows) - matrix.sum(1)) >= MIN_GROUP_SIZE
    design = sparse.vstack([matrix[is_estimable], sparse.csr_array(np.eye(2)[:, sides.indices[rows]])])  # (terms, rows)
    effects = np.full(len(is_estimable), np.nan)
    effects[is_estimable] = np.linalg.lstsq((design @ design.T).toarray(), design @ stars[rows], rcond=None)[0][:-2]
    return effects
