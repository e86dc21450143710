"""Inferring an aspect's scale from its ratings, and detecting a scale that changes within a column."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from aspectra.data.batch import RowBatch
from aspectra.data.parsing.dates import detect_dates
from aspectra.data.parsing.labels import LabelCounts, detect_labels
from aspectra.data.parsing.ratings import has_decimal_scores, is_frequent, parse_ratings
from aspectra.errors import AspectraError
from aspectra.progress import report_warning
from aspectra.schema.aspects import OVERALL, Aspect
from aspectra.schema.scale import Scale

# Inferring the scale.
_MAX_OUTLIER_SHARE_ABOVE_TEN = 0.1  # up to this share of ratings that would imply a maximum of 20 are typing errors
_MAX_STARS = 5  # on a scale up to this maximum, 0 stars means "not given"
_NONSTANDARD_MAXIMA = (3, 4, 6, 7)
_NONSTANDARD_MIN_RATINGS = 100
_NONSTANDARD_MIN_SHARE = 0.05  # of the ratings must equal a nonstandard maximum

# Detecting a change of scale: a run of ratings on a shorter scale at one end of the table.
_SHORTER_MAXIMA = (5, 10, 20)
_MIN_RUN_LENGTH = 20
_MIN_REMAINDER_LENGTH = 10
_CHANGE_WINDOW = 100  # ratings after the run, from which the share of higher ratings is estimated
_MIN_HIGHER_SHARE = 0.25
_MAX_RUN_PROBABILITY = 1e-6  # of the run occurring by chance at that share
_MIN_SHARE_AT_MAXIMUM = 0.08  # within the run
_MAX_TREND_CORRELATION = 0.6  # between position and rating, within the run
_MIN_LOWER_SHARE = 0.02  # of the remainder must be within the shorter scale


# For each date column, the indices of the rows that have a date, in chronological order.
DateOrderings = dict[str, np.ndarray]


def sort_rows_by_dates(columns: Iterable[pl.Series]) -> DateOrderings:
    """Return the chronological order of the rows for each of `columns` that holds dates."""
    orderings = {}
    for cells in columns:
        if (dates := detect_dates(cells)) is not None:
            days = dates.to_physical().to_numpy()
            orderings[cells.name] = np.argsort(days, kind="stable")[: dates.count()]  # NaN sorts last
    return orderings


def infer_scale(batch: RowBatch, aspect: Aspect, date_orderings: DateOrderings | None = None) -> Aspect:
    """Infer an aspect's scale from its ratings, and validate them against it.

    Args:
        batch: All rows with ratings of `aspect`.
        aspect: If it has a scale, that is kept, but a step of 1 becomes 0.5 if the ratings have half steps.
        date_orderings: The row orders in which to detect a change of scale, besides the table's. By default, those of
            the date columns in `batch`. Give them to avoid detecting the dates again for each aspect.

    Returns:
        A copy of `aspect` with its `scale`, `labels` and `continuous`, or `aspect` itself if it has no column.

    Raises:
        AspectraError: A rating is off the scale. If `aspect` has no scale, also: the column has no ratings, has zero
            or negative ones, or changes range in row order or date order.
    """
    if aspect.column is None:
        return aspect
    cells = batch.get_column(aspect.column)
    if not aspect.labels:
        label_counts = LabelCounts.from_cells(cells, parse_ratings(cells, aspect.missing))
        aspect = aspect.model_copy(update={"labels": detect_labels(label_counts, aspect.scale)})
    parsed, column = batch.parse_numbers(aspect), cells.name
    ratings = parsed.values[~np.isnan(parsed.values)]
    scale = aspect.scale or _infer_scale_from_labels(aspect, ratings)
    if scale is None:
        if not ratings.size:
            raise AspectraError(
                f"Column {column!r} of {batch.table_name} has no ratings. Fill some in, leave it out, "
                "or give it `column = false` in aspects.toml."
            )
        _check_positive(batch, aspect, column, parsed.values)
        scale = Scale(low=1, high=_infer_maximum(ratings, parsed.denominators))
    if is_frequent(ratings % 1 == 0.5) and scale.is_integer and scale.step == 1 and not is_frequent(ratings % 0.5 != 0):
        scale = Scale(low=0.5 if aspect.scale is None and 0.5 in ratings else scale.low, high=scale.high, step=0.5)
    is_continuous = aspect.continuous or has_decimal_scores(ratings, scale)
    scaled_aspect = aspect.model_copy(update={"scale": scale, "continuous": is_continuous})
    if change := _detect_range_change(batch, column, batch.parse_ratings(scaled_aspect), scale, date_orderings):
        if aspect.scale is None:
            raise AspectraError(
                f"{change} Put its ratings on one scale, or keep one part. If it is one scale, state it with "
                f"{_format_scale_hint(aspect, scale.low, scale.high)}.",
                **{"config" if aspect.name == OVERALL else "scale": None},
            )
        report_warning(f"{change} It is read as {scale} throughout.")
    return scaled_aspect


def infer_overall_scale(batch: RowBatch, overall: Aspect) -> Aspect:
    """Return `infer_scale`'s result for the `overall` stars of a report, for `RatingReader` to read.

    Zeros among up to five stars are left for the reader to count as not given. On a longer scale they are ambiguous.
    """
    assert overall.column is not None
    values = parse_ratings(batch.get_column(overall.column)).values
    missing = () if (values > _MAX_STARS).any() else (0,)
    return infer_scale(batch, overall.model_copy(update={"missing": missing})).model_copy(update={"missing": ()})


def _infer_scale_from_labels(aspect: Aspect, ratings: np.ndarray) -> Scale | None:
    """Return the range of the aspect's labels, or None if they have none or `ratings` exceed it."""
    values = sorted({value for _, value in aspect.labels if value is not None and value not in aspect.missing})
    if len(values) < 2 or not ratings.size or ratings.min() < values[0] or ratings.max() > values[-1]:
        return None
    step = 1 if all(value % 1 == 0 for value in values) else float(np.diff(values).min().round(9))
    # Numbered labels, such as "2 - Poor", may lack the lowest level.
    return Scale(low=min(values[0], 1) if step == 1 else values[0], high=values[-1], step=step)


def _format_scale_hint(aspect: Aspect, low: float, high: float) -> str:
    """Return how to set the scale of `aspect`. The `scale` parameter does not apply to the overall stars."""
    if aspect.name == OVERALL:
        return f"`scale = [{low:g}, {high:g}]` under [overall] in `config`"
    return f"`scale='{low:g}:{high:g}'`"


def _check_positive(batch: RowBatch, aspect: Aspect, column: str, values: np.ndarray) -> None:
    """Raise AspectraError if any of `values` is zero or negative, which could be a rating or mean "not rated"."""
    ambiguous_mask = values <= 0
    if not ambiguous_mask.any():
        return
    ambiguous_values = np.unique(values[ambiguous_mask]) + 0.0  # the addition turns -0.0 into 0.0
    minimum = ambiguous_values[0]
    parameters: dict[str, object]
    if aspect.name == OVERALL:
        missing_hint, parameters = f"`missing = {minimum:g}` under [overall] in `config`", {"config": None}
    else:
        missing_hint, parameters = f"`missing={minimum:g}`", {"missing": aspect.missing or None, "scale": None}
    examples = ", ".join(f"{value:g}" for value in ambiguous_values[:5])
    raise AspectraError(
        f"Column {column!r} has {ambiguous_mask.sum():,} zero or negative value(s) ({examples}), "
        f"first in {batch.describe_row(int(ambiguous_mask.argmax()))}. "
        f"Many exports use those for 'not rated': if so, give {missing_hint}. "
        f"If they are ratings, give {_format_scale_hint(aspect, minimum, max(np.nanmax(values), 1))}.",
        **parameters,
    )


def _infer_maximum(ratings: np.ndarray, denominators: np.ndarray) -> float:
    """Return the most frequent of `denominators`, or else the conventional maximum that covers most `ratings`."""
    stated_maxima, counts = np.unique(denominators[(denominators > 1) & (denominators <= 100)], return_counts=True)
    if stated_maxima.size:
        return float(np.ceil(stated_maxima[counts.argmax()]))
    if np.median(ratings) > 20:
        return 100
    if is_frequent((ratings > 10) & (ratings <= 20), _MAX_OUTLIER_SHARE_ABOVE_TEN):
        return 20
    # In a large sample, a frequent highest rating below 5 or 10 is the scale's maximum, as on a 1-7 questionnaire.
    highest = ratings.max()
    if (
        len(ratings) >= _NONSTANDARD_MIN_RATINGS
        and highest in _NONSTANDARD_MAXIMA
        and np.mean(ratings == highest) >= _NONSTANDARD_MIN_SHARE
    ):
        return float(highest)
    return 10 if is_frequent((ratings > 5) & (ratings <= 10)) else 5


def _detect_range_change(
    batch: RowBatch, column: str, ratings: np.ndarray, scale: Scale, date_orderings: DateOrderings | None
) -> str | None:
    """Describe a run of `ratings` on a scale shorter than `scale` at either end of `batch`, or return None."""
    maxima = [maximum for maximum in _SHORTER_MAXIMA if maximum < scale.high]
    if not maxima:
        return None
    if date_orderings is None:
        date_orderings = sort_rows_by_dates(batch.frame)
    for ordering, ordering_label in _iter_row_orderings(date_orderings, ~np.isnan(ratings)):
        for maximum in maxima:
            for row_indices, side in ((ordering, "before"), (ordering[::-1], "after")):
                if run_length := _measure_shorter_scale_run(ratings[row_indices], maximum):
                    boundary = batch.describe_row(int(row_indices[run_length]))
                    return (
                        f"Column {column!r} changes range: its {run_length:,} ratings {side} {boundary}"
                        f"{ordering_label} go up to {maximum}, and the others up to {np.nanmax(ratings):g}."
                    )
    return None


def _iter_row_orderings(date_orderings: DateOrderings, rated_mask: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    """Yield the indices of the rated rows in table order, then sorted by each date column, each with a label."""
    yield np.flatnonzero(rated_mask), ""
    for name, row_indices in date_orderings.items():
        yield row_indices[rated_mask[row_indices]], f" in order of {name!r}"


def _measure_shorter_scale_run(ratings: np.ndarray, maximum: float) -> int:
    """Return the number of leading `ratings` that are on a scale ending at `maximum`, or 0 if they are merely low."""
    higher_mask = ratings > maximum
    run_length = int(higher_mask.argmax()) if higher_mask.any() else 0
    run, remainder = ratings[:run_length], ratings[run_length:]
    if run_length < _MIN_RUN_LENGTH or len(remainder) < _MIN_REMAINDER_LENGTH:
        return 0
    # Higher ratings start abruptly, and are so frequent that the run cannot be due to chance.
    higher_share = higher_mask[run_length : run_length + _CHANGE_WINDOW].mean()
    is_abrupt = higher_share >= _MIN_HIGHER_SHARE and (1 - higher_share) ** run_length < _MAX_RUN_PROBABILITY
    # Reviewers use the maximum of a scale often.
    uses_maximum = np.mean(run == maximum) >= _MIN_SHARE_AT_MAXIMUM
    # A table sorted by rating, or by a correlated column, has a trend within the run.
    is_stationary = run.std() > 0 and abs(np.corrcoef(np.arange(run_length), run)[0, 1]) < _MAX_TREND_CORRELATION
    # A table grouped by sentiment has no low ratings after the run.
    has_lower_ratings = np.mean(remainder <= maximum) >= _MIN_LOWER_SHARE
    return run_length if is_abrupt and uses_maximum and is_stationary and has_lower_ratings else 0
