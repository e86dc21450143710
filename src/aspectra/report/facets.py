"""The review browser's filters: an index of all reviews, and the URLs that select from it. filters.js reads both."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np
import polars as pl

from aspectra.analysis.dataset import AnalysisDataset, Measure
from aspectra.analysis.queries import ReviewQuery
from aspectra.analysis.results import AnalysisResults
from aspectra.analysis.segments import group_by_segment
from aspectra.analysis.themes import get_coverage_rows
from aspectra.report.formatting import format_name

POLARITY_LABELS = {"negative": "Complaints", "neutral": "Neutral", "positive": "Praise"}  # ordered as in filters.js
POLARITY_DTYPE = pl.Enum(list(POLARITY_LABELS))
_SIDES = ("a", "b")
_COVERAGE_LABELS = {
    "low_star_reviews": "Low stars",
    "with_complaint": "Low stars, with a complaint",
    "with_theme": "Low stars, with a complaint theme",
    "sentiment_only": "Low stars, with no cause given",
    "complaining_reviews": "Any complaint",
    "complaining_with_theme": "Any complaint theme",
    "complaining_sentiment_only": "Complaints with no cause given",
}


@dataclass(frozen=True)
class Facet:
    """A filter of the review browser.

    Attributes:
        key: The name of its URL parameter.
        label: Its name for readers.
        options: The URL value and the label of each option.
        rows: The sorted review indices of each option. Empty for `aspect` and `polarity`, which share `opinion`'s.
        has_control: False if only a link sets it.
        max_rating: The top of the scale, if the options are ratings.
    """

    key: str
    label: str
    options: Sequence[tuple[str, str]]
    rows: Sequence[np.ndarray] = ()
    has_control: bool = True
    max_rating: float | None = None


def has_reportable_mean(measure: Measure) -> bool:
    """Return False if the mean of `measure` is an estimate among mentions, which is not the aspect's rating."""
    return measure.uses_ratings or not np.isfinite(measure.mentioned).any()


def get_rating_key(measure: Measure) -> str:
    """Return the key of the facet with the ratings of `measure`."""
    return f"rating.{measure.name}"


def build_facets(results: AnalysisResults) -> list[Facet]:
    """Return every filter that applies to `results`. They cover all reviews, so their counts are exact."""
    dataset = results.dataset
    facets = _build_opinion_facets(dataset)
    if themes := results.themes:
        theme_ids = themes.table["theme"]
        options = [(str(theme_id), name) for theme_id, name in themes.table["theme", "name"].rows()]
        theme_indices = themes.members["theme"].replace_strict(theme_ids, range(len(theme_ids)), return_dtype=pl.Int64)
        rows = _group_rows(theme_indices.to_numpy(), len(options), themes.members["row"].to_numpy())
        facets.append(Facet("theme", "Theme", options, rows))
    if periods := results.periods:
        options = [(str(start), label) for start, label in periods.table["start", "period"].rows()]
        indices = np.where(periods.indices < 0, len(options), periods.indices)
        options += [("none", "No date")] * bool((periods.indices < 0).any())
        facets.append(Facet("period", "Period", options, _group_rows(indices, len(options))))
    for column in dataset.segments:
        options = [(name, name) for name in _list_segments(column)]
        rows = _group_rows(group_by_segment(column).indices, len(options))
        facets.append(Facet(f"segment.{column.name}", format_name(column.name), options, rows))
    if sides := results.sides:
        options = list(zip(_SIDES, sides.labels, strict=True))
        facets.append(Facet("side", "Compared", options, _group_rows(sides.indices, len(options))))
    facets += filter(None, map(_build_rating_facet, dataset.measures))
    if (duplicates := results.tables.get("duplicates")) is not None:
        groups = duplicates["group"].to_list()
        group_rows = _group_rows(results.duplicate_groups, max(groups) + 1)
        options = [(str(group), f"no. {rank}") for rank, group in enumerate(groups, 1)]
        rows = [group_rows[group] for group in groups]
        facets.append(Facet("duplicate", "Repeated review", options, rows, has_control=False))
    coverage_rows = get_coverage_rows(dataset, results.themes)
    options = [(key, _COVERAGE_LABELS[key]) for key in coverage_rows]
    return [*facets, Facet("coverage", "Coverage", options, list(coverage_rows.values()), has_control=False)]


def serialize_index(facets: Sequence[Facet]) -> str:
    """Return the rows of each option of each of `facets`, as gaps between indices: JSON, deflated, in Base64."""
    row_gaps = [[np.diff(rows, prepend=0).tolist() for rows in facet.rows] for facet in facets]
    return base64.b64encode(zlib.compress(json.dumps(row_gaps, separators=(",", ":")).encode())).decode()


def build_url(results: AnalysisResults, query: ReviewQuery) -> str:
    """Return the URL fragment that opens the reviews of `results` that match `query`."""
    dataset = results.dataset
    parameters = {
        "aspect": None if query.topic is None else dataset.topic_names[query.topic],
        "polarity": query.polarity,
        "theme": query.theme,
        "side": None if query.side is None else _SIDES[query.side],
        "duplicate": query.duplicate_group,
        "coverage": query.coverage,
    }
    for measure_index in query.rated:
        parameters[get_rating_key(dataset.measures[measure_index])] = (
            "any" if query.level is None else _format_level(query.level)
        )
    if query.segment is not None:
        column = dataset.segments[query.segment[0]]
        parameters[f"segment.{column.name}"] = _list_segments(column)[query.segment[1]]
    if query.periods is not None:
        assert results.periods is not None
        indices, starts = np.sort(query.periods), results.periods.table["start"]
        runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
        parameters["period"] = ",".join(
            "..".join(str(starts[index]) for index in sorted({int(run[0]), int(run[-1])})) for run in runs
        )
    query_string = urlencode({name: value for name, value in parameters.items() if value is not None}, safe=",")
    return f"#reviews?{query_string}".removesuffix("?")


def _build_opinion_facets(dataset: AnalysisDataset) -> list[Facet]:
    polarity_index = pl.col("polarity").cast(POLARITY_DTYPE).to_physical()
    opinions = dataset.evidence.select("row", opinion=pl.col("aspect") * len(POLARITY_LABELS) + polarity_index)
    rows, opinion_indices = opinions.unique().sort("row").to_numpy().T
    opinion_rows = _group_rows(opinion_indices, len(dataset.topic_names) * len(POLARITY_LABELS), rows)
    return [
        Facet("polarity", "Opinion", list(POLARITY_LABELS.items())),
        Facet("aspect", "Aspect", [(name, format_name(name)) for name in dataset.topic_names]),
        Facet("opinion", "Opinion", [], opinion_rows, has_control=False),
    ]


def _build_rating_facet(measure: Measure) -> Facet | None:
    """Return a facet of the reviewers' own ratings, or of the estimates where the page shows their mean."""
    is_estimate = has_reportable_mean(measure) and not measure.uses_ratings
    levels = measure.levels if is_estimate else measure.ratings
    if not np.isfinite(levels).any():
        return None
    scale = measure.scale
    label = format_name(measure.name) + " (estimate)" * is_estimate
    options = [(_format_level(level),) * 2 for level in scale.level_values]
    rows = _group_rows(scale.to_level_indices(levels), scale.level_count)
    return Facet(get_rating_key(measure), label, options, rows, max_rating=scale.high)


def _format_level(level: float) -> str:
    return f"{level:g}"


def _list_segments(column: pl.Series) -> pl.Series:
    return column.dtype.categories  # type: ignore[attr-defined]


def _group_rows(option_indices: np.ndarray, option_count: int, rows: np.ndarray | None = None) -> list[np.ndarray]:
    """Split the sorted `rows` (by default, all) by their `option_indices`. A negative index is in no option."""
    order = np.argsort(option_indices, kind="stable")
    boundaries = np.searchsorted(option_indices[order], np.arange(option_count))
    return np.split(order if rows is None else rows[order], boundaries)[1:]
