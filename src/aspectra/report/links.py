"""Links from the figures to the reviews that they count."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aspectra.analysis.queries import build_query
from aspectra.analysis.results import AnalysisResults
from aspectra.report.facets import build_url


@dataclass(frozen=True)
class ReviewLink:
    """The `url` of `count` reviews. It is None if the report has no review text, or there are no reviews to open."""

    url: str | None
    count: int | None


def build_link(results: AnalysisResults, table_name: str, row: Mapping[str, Any], column: str) -> ReviewLink:
    """Return the link to the reviews that `row[column]` counts, for a `row` of `results.tables[table_name]`."""
    if results.themes is None or not row[column]:
        return ReviewLink(None, row[column])
    return ReviewLink(build_url(results, build_query(results, table_name, dict(row), column)), row[column])
