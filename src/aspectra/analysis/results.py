"""Running all analyses on one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.analysis.alerts import AlertPeriods, detect_alerts
from aspectra.analysis.comparison import compare_complaints, compare_ratings, summarize_sides
from aspectra.analysis.complaints import (
    Complaints,
    compute_complaint_totals,
    compute_period_shares,
    compute_segment_shares,
    split_by_kind,
)
from aspectra.analysis.dataset import AnalysisDataset
from aspectra.analysis.drivers import compute_drivers
from aspectra.analysis.duplicates import Duplicates
from aspectra.analysis.facts import Fact, select_facts
from aspectra.analysis.masking import mask_dataset, mask_sides
from aspectra.analysis.overview import compute_distribution, compute_overview
from aspectra.analysis.periods import Periods
from aspectra.analysis.segments import compare_segments, group_by_segment
from aspectra.analysis.sides import Sides
from aspectra.analysis.suppression import select_visible_groups
from aspectra.analysis.themes import ThemeNamer, Themes, ThemeState, compute_coverage, find_themes, rename_themes
from aspectra.analysis.trends import classify_trends, compute_trends, detect_changes
from aspectra.inference.sentence_encoder import SentenceEncoder

# In the order of the workbook's sheets.
TABLE_NAMES = (
    *("overview", "distribution", "drivers", "trends", "changes", "segments", "themes", "coverage"),
    *("complaint_totals", "complaints", "theme_complaints", "segment_complaints", "theme_segment_complaints", "alerts"),
    *("comparison", "comparison_ratings", "comparison_sides", "duplicates"),
)


@dataclass(frozen=True)
class AnalysisResults:
    """The output of `run_analyses`.

    Attributes:
        dataset: The reviews that were analysed, with their identifiers masked.
        tables: Those of TABLE_NAMES that apply.
        facts: The findings for a summary.
        periods: The periods of the trends; None without dates.
        themes: The themes and their members; None if the report contains no review text.
        sides: The sides of the comparison, if any.
        duplicate_groups: (reviews,) each review's `group` in the table `duplicates`, or -1.
        alert_periods: The periods that each alert counts, as in `Alerts.period_indices`.
    """

    dataset: AnalysisDataset
    tables: dict[str, pl.DataFrame]
    facts: tuple[Fact, ...]
    periods: Periods | None
    themes: Themes | None
    sides: Sides | None
    duplicate_groups: np.ndarray
    alert_periods: AlertPeriods


def run_analyses(
    dataset: AnalysisDataset,
    encoder: SentenceEncoder | None,
    theme_state: ThemeState | None = None,
    *,
    theme_namer: ThemeNamer | None = None,
    period: str | None = None,
    sides: Sides | None = None,
    duplicates: Duplicates | None = None,
) -> AnalysisResults:
    """Run every analysis that applies to the dataset, with identifiers masked and small groups suppressed.

    Args:
        dataset: The rated reviews.
        encoder: Embeds the clauses for the themes. If None, themes are skipped and no table contains review text.
        theme_state: The themes of an earlier run, whose ids and names are kept.
        theme_namer: Names the themes that still have their default names.
        period: The unit of the periods. By default, it depends on the dates.
        sides: The two sets of reviews to compare.
        duplicates: The repeated submissions among the reviews.

    Returns:
        The tables, with the periods, themes and sides that they were computed from.
    """
    dataset, sides = mask_dataset(dataset), mask_sides(sides) if sides else None
    themes = find_themes(dataset, encoder, theme_state) if encoder else None
    if themes and theme_namer:
        themes = rename_themes(themes, theme_namer)
    complaints = Complaints.from_dataset(dataset, themes)
    periods = Periods.from_dates(dataset.dates, period) if dataset.dates is not None and dataset.dates.count() else None
    totals, no_trend = compute_complaint_totals(complaints), pl.lit(None, pl.String)
    undated_shares = totals.select(
        "kind", "name", "theme", period=pl.lit(None, pl.Date), label=pl.lit(None, pl.String)
    ).hstack(totals.drop(complaints.subjects.columns))
    tables = {
        "overview": compute_overview(dataset).with_columns(trend=no_trend),
        "distribution": compute_distribution(dataset),
        "drivers": compute_drivers(dataset),
        "coverage": compute_coverage(dataset, themes),
        "complaint_totals": totals.with_columns(trend=no_trend),
        "complaints": split_by_kind(undated_shares)[0],
    }
    if themes:
        tables["themes"] = themes.table
    if duplicates and duplicates.groups.height:
        tables["duplicates"] = duplicates.to_frame(dataset.texts if themes else None)

    visible_groups = _select_visible_groups(dataset, sides, periods)
    if sides:
        tables |= _build_comparison_tables(dataset, complaints, sides, visible_groups.pop(0))
    alert_periods = {}
    if periods:
        visible = visible_groups.pop()
        alerts = detect_alerts(complaints, periods, visible.shares, duplicates.is_repeat if duplicates else None)
        tables |= _build_period_tables(dataset, complaints, periods, visible) | {"alerts": alerts.table}
        trends = classify_trends(dataset.measures, periods, visible.means, tables["changes"])
        tables["overview"] = tables["overview"].with_columns(trend=pl.Series(trends))
        tables["complaint_totals"] = totals.with_columns(trend=pl.Series(alerts.trends, dtype=pl.String))
        alert_periods = alerts.period_indices
    if dataset.segments:
        tables |= _build_segment_tables(dataset, complaints, visible_groups)

    tables = {name: tables[name] for name in TABLE_NAMES if name in tables and (themes or "theme" not in name)}
    duplicate_groups = duplicates.group_indices if duplicates else np.full(len(dataset), -1)
    facts = select_facts(dataset, tables, periods)
    return AnalysisResults(dataset, tables, facts, periods, themes, sides, duplicate_groups, alert_periods)


@dataclass(frozen=True)
class _VisibleGroups:
    """The groups of one grouping whose complaint `shares` may be shown, and whose `means` may, for each measure."""

    shares: np.ndarray
    means: Sequence[np.ndarray]


def _select_visible_groups(
    dataset: AnalysisDataset, sides: Sides | None, periods: Periods | None
) -> list[_VisibleGroups]:
    """Return the visible groups of the sides, of each segment column and of the periods, in that order."""
    groupings = [*([sides.grouping] if sides else []), *map(group_by_segment, dataset.segments)]
    groupings += [periods.grouping] if periods else []
    # A complaint share is the mean of a value that every review has. Alerts need the periods, so for shares those
    # take priority over the segments.
    priority = list(range(len(groupings)))
    if periods:
        priority.insert(int(sides is not None), priority.pop())
    share_masks = select_visible_groups(np.ones(len(dataset)), [groupings[index] for index in priority])
    mean_masks = zip(*(select_visible_groups(measure.values, groupings) for measure in dataset.measures), strict=True)
    return [_VisibleGroups(share_masks[priority.index(index)], masks) for index, masks in enumerate(mean_masks)]


def _build_comparison_tables(
    dataset: AnalysisDataset, complaints: Complaints, sides: Sides, visible: _VisibleGroups
) -> dict[str, pl.DataFrame]:
    assert visible.shares.all(), "The sides, and the reviews on neither, must each be large enough to show."
    stars = dataset.overall.ratings if dataset.overall and visible.means[0].all() else None
    return {
        "comparison": compare_complaints(complaints, sides, stars),
        "comparison_ratings": compare_ratings(dataset.measures, sides, visible.means),
        "comparison_sides": summarize_sides(dataset, sides),
    }


def _build_period_tables(
    dataset: AnalysisDataset, complaints: Complaints, periods: Periods, visible: _VisibleGroups
) -> dict[str, pl.DataFrame]:
    aspect_shares, theme_shares = split_by_kind(compute_period_shares(complaints, periods, visible.shares))
    return {
        "trends": compute_trends(dataset.measures, periods, visible.means),
        "changes": detect_changes(dataset.measures, periods, visible.means),
        "complaints": aspect_shares,
        "theme_complaints": theme_shares,
    }


def _build_segment_tables(
    dataset: AnalysisDataset, complaints: Complaints, visible_groups: Sequence[_VisibleGroups]
) -> dict[str, pl.DataFrame]:
    columns = list(zip(dataset.segments, visible_groups, strict=True))
    shares = pl.concat(compute_segment_shares(complaints, column, visible.shares) for column, visible in columns)
    aspect_shares, theme_shares = split_by_kind(shares)
    return {
        "segments": pl.concat(compare_segments(dataset.measures, column, visible.means) for column, visible in columns),
        "segment_complaints": aspect_shares,
        "theme_segment_complaints": theme_shares,
    }
