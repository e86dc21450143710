"""Laying out the segment tables as grids, with a row for each segment."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from aspectra.analysis.results import AnalysisResults
from aspectra.report.facets import has_reportable_mean

MAX_SEGMENT_CELLS = 6000  # over all grids of a page
_MAX_THEME_COLUMNS = 6


@dataclass(frozen=True)
class SegmentGrid:
    """One table of figures for the largest segments of a column.

    Attributes:
        table_name: The table that the cells are rows of.
        headings: The aspect's or the theme's name of each grid column.
        rows: For each segment, its row of `segments`, and its cells. A cell that the table lacks is None.
    """

    table_name: str
    headings: list[str]
    rows: list[tuple[dict[str, Any], list[dict[str, Any] | None]]]


def build_segment_grids(results: AnalysisResults, column: str) -> list[SegmentGrid]:
    """Return the grids of the segment `column`. Ratings lead if aspects have real ones, and otherwise complaints."""
    dataset, tables = results.dataset, results.tables
    measures = [measure.name for measure in dataset.measures if has_reportable_mean(measure)]
    topics = tables["complaint_totals"].filter(pl.col("kind") == "aspect", pl.col("complaints") > 0)
    layouts = [
        ("segments", "aspect", {name: name for name in measures}),
        ("segment_complaints", "aspect", {name: name for name in topics.sort("complaints", descending=True)["name"]}),
    ]
    if not any(aspect.uses_ratings for aspect in dataset.aspects):
        layouts.reverse()
    if "theme_segment_complaints" in tables:
        themes = tables["themes"].filter(polarity="negative").head(_MAX_THEME_COLUMNS)
        layouts.append(("theme_segment_complaints", "theme", dict(themes["theme", "name"].iter_rows())))

    heading_count = sum(len(headings) for _, _, headings in layouts)
    max_rows = max(MAX_SEGMENT_CELLS // max(heading_count, 1) // len(dataset.segments), 1)
    segments = tables["segments"].filter(column=column).unique("segment", keep="first", maintain_order=True)
    segments = segments.head(max_rows)
    grids = []
    for table_name, key, headings in layouts:
        table = tables[table_name].filter(pl.col("segment").is_in(segments["segment"].implode()), column=column)
        cells = {(cell["segment"], cell[key]): cell for cell in table.iter_rows(named=True)}
        rows = [(row, [cells.get((row["segment"], value)) for value in headings]) for row in segments.to_dicts()]
        grids.append(SegmentGrid(table_name, list(headings.values()), rows))
    return [grid for grid in grids if grid.headings]
