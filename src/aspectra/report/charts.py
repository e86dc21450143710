"""The data of the charts over time, which charts.js draws."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from aspectra.analysis.queries import ReviewQuery
from aspectra.analysis.results import AnalysisResults
from aspectra.report.facets import build_url, has_reportable_mean
from aspectra.report.formatting import format_name

_MAX_THEME_POINTS = 40_000  # over all themes, apart from those that the page requires
_DECIMALS = 6


def build_chart_series(results: AnalysisResults, required_theme_ids: Sequence[int]) -> dict[str, dict[str, Any]]:
    """Return a series for each mean rating, and for the complaint share of each aspect and of the largest themes.

    Args:
        results: The analysis.
        required_theme_ids: The themes that get a series however many periods there are.

    Returns:
        The series by "rating NAME", "aspect NAME" or "theme ID"; none without dates. Each has a `label`, the `url` of
        its reviews, its rating `scale` or None, `points` as [period index, value, low, high, count, denominator], and
        `events` as [first period index, last period index, "up" for worse or "down" for better].
    """
    if results.periods is None:
        return {}
    dataset, tables = results.dataset, results.tables
    starts = results.periods.table["start"]
    unit = results.periods.unit

    def get_period_index(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(starts, range(len(starts)), return_dtype=pl.Int64).alias(f"{column}_index")

    def build_series(label: str, query: ReviewQuery, points: pl.DataFrame, events: pl.DataFrame) -> dict[str, Any]:
        return {
            "label": f"{label}, by {unit}",
            "url": build_url(results, query) if results.themes else None,
            "scale": None,
            "points": points.drop_nulls().with_columns(pl.col(pl.Float64).round(_DECIMALS)).rows(),
            "events": events.rows(),
        }

    series = {}
    change_direction = pl.when(pl.col("change") < 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    for index, measure in enumerate(dataset.measures):
        if has_reportable_mean(measure):
            start_index = get_period_index("start")
            points = tables["trends"].filter(aspect=measure.name).select(start_index, "mean", "low", "high", "n")
            events = tables["changes"].filter(aspect=measure.name)
            events = events.select(start_index, start_index.alias("last"), change_direction)
            series[f"rating {measure.name}"] = build_series(
                f"Mean rating of {format_name(measure.name)}", ReviewQuery(rated=(index,)), points, events
            ) | {"scale": (measure.scale.low, measure.scale.high)}

    share_columns = (get_period_index("period"), "share", "low", "high", "complaints", "reviews")
    alert_columns = (get_period_index("period"), get_period_index("last_period"), "direction")
    for index, name in enumerate(dataset.topic_names):
        series[f"aspect {name}"] = build_series(
            f"Share of reviews that complain about {format_name(name)}",
            ReviewQuery(topic=index, polarity="negative"),
            tables["complaints"].filter(aspect=name).select(share_columns),
            tables["alerts"].filter(kind="aspect", name=name).select(alert_columns),
        )
    if "theme_complaints" in tables:
        theme_tables = tables["theme_complaints"].partition_by("theme", as_dict=True)
        for rank, ((theme_id,), table) in enumerate(theme_tables.items()):
            if theme_id in required_theme_ids or rank * len(starts) < _MAX_THEME_POINTS:
                series[f"theme {theme_id}"] = build_series(
                    f"Share of reviews that say “{table['name'][0]}”",
                    ReviewQuery(theme=theme_id),
                    table.select(share_columns),
                    tables["alerts"].filter(theme=theme_id).select(alert_columns),
                )
    return series
