"""Rendering the report's HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.queries import build_query, select_rows
from aspectra.analysis.results import AnalysisResults
from aspectra.report.browser import sample_browser_reviews
from aspectra.report.charts import build_chart_series
from aspectra.report.facets import Facet, build_facets, get_rating_key, has_reportable_mean, serialize_index
from aspectra.report.formatting import format_date_range, format_name
from aspectra.report.links import build_link
from aspectra.report.segments import build_segment_grids
from aspectra.report.summary import build_summary, format_alert_period, format_subject
from aspectra.report.templating import environment, serialize_script_json
from aspectra.schema.manifest import Manifest

SCOPE_NOTE_PREFIX = "Narrowed from"
MAX_PAGE_BYTES = 14_000_000
_ASSET_BYTES = 100_000  # allowed for the styles and scripts
_MAX_OPEN_ROWS = 8  # of a ranked list; the others are collapsed
_MAX_DUPLICATE_ROWS = 10
_LISTED_TABLES = (
    *("overview", "distribution", "drivers", "changes", "themes", "coverage", "complaint_totals", "alerts"),
    *("comparison", "comparison_ratings", "comparison_sides", "duplicates"),
)


@dataclass(frozen=True)
class ReportHeader:
    """A report's `title`, and `notes` on which rows its figures cover."""

    title: str
    notes: tuple[str, ...] = ()

    @property
    def scope(self) -> str | None:
        """The note on the filters, if any. It stands beside the title, since it changes what every figure means."""
        return next((note for note in self.notes if note.startswith(SCOPE_NOTE_PREFIX)), None)


def render_report(results: AnalysisResults, header: ReportHeader, manifest: Manifest) -> str:
    """Render the report.

    Args:
        results: The tables to show. If it has no themes, the page holds no review text and no data of single reviews.
        header: The title and notes.
        manifest: The manifest of the model that rated the reviews.

    Returns:
        An HTML document with its styles, scripts and data inline. It holds the text of as many reviews as fit in
        MAX_PAGE_BYTES.
    """
    dataset = results.dataset
    tables = {name: results.tables[name].to_dicts() if name in results.tables else [] for name in _LISTED_TABLES}
    charted_rows = [*tables["themes"][:_MAX_OPEN_ROWS], *tables["alerts"]]
    series = build_chart_series(results, [row["theme"] for row in charted_rows])
    facets = build_facets(results) if results.themes else []
    figures = environment.get_template("figures.html").render(
        tables,
        header=header,
        manifest=manifest,
        dataset=dataset,
        periods=results.periods,
        sides=results.sides,
        facts={fact.type: fact for fact in results.facts},
        summary=build_summary(results),
        series=series,
        has_quotes=results.themes is not None,
        measures={measure.name: measure for measure in dataset.measures},
        rated_rows=[
            row
            for row, measure in zip(tables["overview"], dataset.measures, strict=True)
            if has_reportable_mean(measure)
        ],
        leading_alerts=_select_leading_alerts(tables["alerts"]),
        segment_grids=[(column, build_segment_grids(results, column.name)) for column in dataset.segments],
        build_link=partial(build_link, results),
        get_series_key=_get_series_key,
        format_subject=format_subject,
        format_alert_period=format_alert_period,
        format_date_range=format_date_range,
        min_group_size=MIN_GROUP_SIZE,
        max_open_rows=_MAX_OPEN_ROWS,
        max_duplicate_rows=_MAX_DUPLICATE_ROWS,
    )
    script_data = _build_script_data(results, series, facets)
    if results.themes:
        used_bytes = _ASSET_BYTES + len((figures + str(serialize_script_json(script_data))).encode(errors="replace"))
        groups = _list_required_groups(results, tables, facets)
        script_data["reviews"] = sample_browser_reviews(results, groups, MAX_PAGE_BYTES - used_bytes)
    return environment.get_template("report.html").render(
        header=header, figures=Markup(figures), facets=facets, script_data=script_data
    )


def _get_series_key(row: dict[str, Any]) -> str:
    """Return the key, as in `build_chart_series`, of the aspect or the theme in `row`."""
    return f"aspect {row['name']}" if row["theme"] is None else f"theme {row['theme']}"


def _select_leading_alerts(alerts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the first of `alerts` for each aspect and theme."""
    first_alerts: dict[str, dict[str, Any]] = {}
    for alert in alerts:
        first_alerts.setdefault(_get_series_key(alert), alert)
    return list(first_alerts.values())


def _build_script_data(
    results: AnalysisResults, series: dict[str, dict[str, Any]], facets: Sequence[Facet]
) -> dict[str, Any]:
    dataset, periods, themes = results.dataset, results.periods, results.themes
    plotted_periods = [point[0] for chart in series.values() for point in chart["points"]]
    period_columns = (pl.col("start").dt.epoch("d").alias("day"), pl.col("start").cast(pl.String), "period")
    theme_rows = themes.table["aspect", "polarity"].rows() if themes else []
    return {
        "total": len(dataset),
        "periods": periods.table.select(period_columns).rows() if periods else [],
        "periodRange": (min(plotted_periods, default=0), max(plotted_periods, default=0)),
        "series": series,
        "columns": list(map(format_name, dataset.texts.columns)),
        "modelAspects": [aspect.name for aspect in dataset.aspects],
        "starsKey": get_rating_key(dataset.overall) if dataset.overall else None,
        "themeLabels": [(format_name(aspect), polarity) for aspect, polarity in theme_rows],
        "facets": [
            {"key": facet.key, "label": facet.label, "options": facet.options, "max": facet.max_rating}
            for facet in facets
        ],
        "index": serialize_index(facets),
        "reviews": [],
    }


def _list_required_groups(
    results: AnalysisResults, tables: dict[str, list[dict[str, Any]]], facets: Sequence[Facet]
) -> list[np.ndarray]:
    """Return the review indices of each figure that must have reviews in a sample."""
    figures = [("alerts", row, "complaints") for row in tables["alerts"]]
    figures += [("duplicates", row, "reviews") for row in tables["duplicates"][:_MAX_DUPLICATE_ROWS]]
    figures += [
        ("comparison", row, column)
        for row in tables["comparison"]
        if row["verdict"] in ("higher", "lower")
        for column in ("complaints_a", "complaints_b")
    ]
    groups = [np.flatnonzero(select_rows(results, build_query(results, *figure))) for figure in figures]
    return groups + [rows for facet in facets if facet.key in ("theme", "opinion") for rows in facet.rows]
