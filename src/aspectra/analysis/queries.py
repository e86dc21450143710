"""The exact set of reviews behind each count in a report's tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from aspectra.analysis.alerts import get_alert_key
from aspectra.analysis.results import AnalysisResults
from aspectra.analysis.segments import group_by_segment
from aspectra.analysis.themes import get_coverage_rows

Row = Mapping[str, Any]

_SHARE_COUNTS = ("reviews", "complaints")
# The columns of each table that count reviews. Every column of `coverage` does too.
COUNT_COLUMNS = {
    "overview": ("n", "complaints", "praise"),
    "distribution": ("n",),
    "drivers": ("n",),
    "trends": ("n",),
    "changes": ("n_before", "n_after"),
    "segments": ("reviews", "n"),
    "themes": ("reviews",),
    "complaint_totals": _SHARE_COUNTS,
    "complaints": _SHARE_COUNTS,
    "theme_complaints": _SHARE_COUNTS,
    "segment_complaints": _SHARE_COUNTS,
    "theme_segment_complaints": _SHARE_COUNTS,
    "alerts": (*_SHARE_COUNTS, "baseline_reviews", "baseline_complaints"),
    "comparison": ("complaints_a", "complaints_b"),
    "comparison_ratings": ("n_a", "n_b"),
    "comparison_sides": _SHARE_COUNTS,
    "duplicates": ("reviews",),
}
_SIDE_INDICES = {"a": 0, "b": 1}


@dataclass(frozen=True)
class ReviewQuery:
    """Conditions that a review must all meet. None is no condition.

    Attributes:
        topic: It has a span about this index of `dataset.topic_names`.
        polarity: It has a span of this polarity; with `topic`, the same span.
        theme: It is in the theme with this id.
        rated: It has a value for each of these indices of `dataset.measures`.
        level: Its value for each of `rated` is at this level.
        periods: It is in one of these rows of `periods.table`.
        segment: In this index of `dataset.segments`, it has this category index.
        side: It is on this side of the comparison: 0 for a, 1 for b.
        duplicate_group: It is in this group of repeated submissions.
        coverage: It is counted by this column of the table `coverage`.
    """

    topic: int | None = None
    polarity: str | None = None
    theme: int | None = None
    rated: tuple[int, ...] = ()
    level: float | None = None
    periods: tuple[int, ...] | None = None
    segment: tuple[int, int] | None = None
    side: int | None = None
    duplicate_group: int | None = None
    coverage: str | None = None


def build_query(results: AnalysisResults, table_name: str, row: Row, column: str) -> ReviewQuery:
    """Return the query for the reviews that `row[column]` counts, for a `row` of `results.tables[table_name]`.

    Raises:
        ValueError: `column` is not one of the table's COUNT_COLUMNS.
    """
    if table_name == "coverage":
        return ReviewQuery(coverage=column)
    if column not in COUNT_COLUMNS.get(table_name, ()):
        raise ValueError(f"The column {column!r} of the table {table_name!r} does not count reviews.")
    dataset = results.dataset
    side_name = row.get("side", column.rpartition("_")[2])
    query = ReviewQuery(
        periods=_find_periods(results, table_name, row, column),
        segment=_find_segment(results, row) if "segment" in row else None,
        side=_SIDE_INDICES.get(side_name),
        duplicate_group=row.get("group"),
    )
    if table_name == "themes" or ("complaints" in column and row.get("theme") is not None):
        return replace(query, theme=row["theme"])
    if column.endswith("reviews"):
        return query
    name = row.get("aspect", row.get("name"))
    if "complaints" in column or column == "praise":
        topic = None if name is None else dataset.topic_names.index(name)
        return replace(query, topic=topic, polarity="positive" if column == "praise" else "negative")
    if row.get("method") == "complaint":
        return replace(query, topic=dataset.topic_names.index(name), polarity="negative", rated=(0,))
    measure_index = [measure.name for measure in dataset.measures].index(name)
    rated = (0, measure_index) if table_name == "drivers" else (measure_index,)  # the overall stars are measure 0
    return replace(query, rated=rated, level=row.get("rating"))


def select_rows(results: AnalysisResults, query: ReviewQuery) -> np.ndarray:
    """Return a (reviews,) mask of the reviews in `results.dataset` that match `query`."""
    dataset = results.dataset
    mask, row_sets = np.ones(len(dataset), bool), []
    conditions = {"aspect": query.topic, "polarity": query.polarity}
    if predicates := [pl.col(name) == value for name, value in conditions.items() if value is not None]:
        row_sets.append(dataset.evidence.filter(predicates)["row"].to_numpy())
    if query.theme is not None and results.themes:
        row_sets.append(results.themes.members.filter(theme=query.theme)["row"].to_numpy())
    if query.coverage is not None:
        row_sets.append(get_coverage_rows(dataset, results.themes)[query.coverage])
    for rows in row_sets:
        mask &= np.bincount(rows, minlength=len(dataset)) > 0
    for measure in (dataset.measures[index] for index in query.rated):
        mask &= np.isfinite(measure.values)
        if query.level is not None:
            level_index = measure.scale.to_level_indices(np.array([query.level]))
            mask &= measure.scale.to_level_indices(measure.levels) == level_index
    if query.periods is not None and results.periods:
        mask &= np.isin(results.periods.indices, query.periods)
    if query.segment is not None:
        mask &= group_by_segment(dataset.segments[query.segment[0]]).indices == query.segment[1]
    if query.side is not None and results.sides:
        mask &= results.sides.indices == query.side
    if query.duplicate_group is not None:
        mask &= results.duplicate_groups == query.duplicate_group
    return mask


def _find_segment(results: AnalysisResults, row: Row) -> tuple[int, int]:
    column_index = [column.name for column in results.dataset.segments].index(row["column"])
    names = results.dataset.segments[column_index].dtype.categories  # type: ignore[attr-defined]
    return column_index, names.index_of(row["segment"])


def _find_periods(results: AnalysisResults, table_name: str, row: Row, column: str) -> tuple[int, ...] | None:
    start = row.get("start", row.get("period"))
    if results.periods is None or start is None:
        return None
    if table_name == "alerts":
        return tuple(results.alert_periods[get_alert_key(row)][column.startswith("baseline")])
    if table_name != "changes":
        return (results.periods.table["start"].search_sorted(start),)
    # A change's means cover the visible periods, up to the measure's previous or next change.
    boundaries = results.tables["changes"].filter(aspect=row["aspect"])["start"]
    trend = results.tables["trends"].filter(aspect=row["aspect"])
    interval_indices = boundaries.search_sorted(trend["start"], side="right")
    interval_index = boundaries.search_sorted(start) + (column == "n_after")
    return tuple(((interval_indices == interval_index) & trend["mean"].is_not_null()).arg_true())
