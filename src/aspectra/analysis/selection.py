"""Filtering a table's rows by column values and dates."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.segments import format_segment_names
from aspectra.data import RowBatch
from aspectra.data.columns import format_names
from aspectra.data.parsing.dates import parse_date_range
from aspectra.errors import AspectraError
from aspectra.schema.aspects import normalize_name

RowFilter = Mapping[str, object]
DateLimit = str | datetime.date | None

_MAX_LISTED_VALUES = 12  # in an error message


@dataclass(frozen=True)
class Selection:
    """The result of `select_reviews`.

    Attributes:
        keep_mask: (rows,) True for each selected row.
        conditions: A description of each filter, for display.
        undated_count: The number of rows that were excluded only because they have no date.
    """

    keep_mask: np.ndarray
    conditions: tuple[str, ...]
    undated_count: int


def select_reviews(
    batch: RowBatch,
    where: RowFilter,
    dates: pl.Series | None,
    since: DateLimit,
    until: DateLimit,
    date_order: str | None,
) -> Selection:
    """Select the rows that match all filters.

    Args:
        batch: All rows of the table.
        where: Maps a column to the value, or collection of values, that a row must have in it.
        dates: The date of each row; None if the table has no date column.
        since: The first day, month or year to include; None for no limit.
        until: The last day, month or year to include; None for no limit.
        date_order: The order of day, month and year in `since` and `until`, if it is ambiguous.

    Returns:
        The selected rows, and a description of the filters.

    Raises:
        AspectraError: A value of `where` does not occur in its column, a date limit is given without `dates`, or fewer
            than MIN_GROUP_SIZE rows match.
    """
    keep_mask, conditions = np.ones(batch.frame.height, bool), []
    values_by_column: dict[str, list[object]] = {}
    for column, value in where.items():
        values_by_column.setdefault(batch.get_column(column).name, []).extend(
            value if isinstance(value, list | tuple | set) else [value]
        )
    for column, values in values_by_column.items():
        names = format_segment_names(batch.get_column(column))
        matching_names = find_matching_names(names, values, batch.table_name)
        keep_mask &= names.is_in(matching_names).to_numpy()
        conditions.append(f"{column} is {' or '.join(matching_names)}")

    undated_count = 0
    for parameter, limit in (("since", since), ("until", until)):
        if limit is None:
            continue
        if dates is None:
            raise AspectraError(
                f"`{parameter}` needs the reviews' dates. Name their column with `date`.",
                date=None,
                **{parameter: limit},
            )
        first_day, last_day = parse_date_range(limit, date_order)
        day, is_in_range = (first_day, dates >= first_day) if parameter == "since" else (last_day, dates <= last_day)
        undated_count += int((keep_mask & dates.is_null().to_numpy()).sum())
        keep_mask &= is_in_range.fill_null(False).to_numpy()
        conditions.append(f"{parameter} {day}")

    if (review_count := int(keep_mask.sum())) < MIN_GROUP_SIZE:
        count_text = f"only {review_count} review{'s' if review_count > 1 else ''}" if review_count else "no reviews"
        scope = f" for: {'; '.join(conditions)}" if conditions else ""
        remedy = "Widen the filters" if conditions and len(keep_mask) >= MIN_GROUP_SIZE else "Give a larger table"
        raise AspectraError(
            f"{batch.table_name} has {count_text}{scope}. A report needs at least {MIN_GROUP_SIZE}, so that it does "
            f"not reveal individuals' ratings. {remedy}."
        )
    return Selection(keep_mask, tuple(conditions), undated_count)


def find_matching_names(names: pl.Series, values: Sequence[object], table_name: str) -> list[str]:
    """Return the distinct `names` that equal one of `values`, ignoring case and surrounding whitespace.

    Raises:
        AspectraError: One of `values` does not occur. The message names the table as `table_name`.
    """
    distinct_names = names.unique(maintain_order=True).to_list()
    matching_names = []
    for value in values:
        normalized_value = normalize_name(format_segment_names(pl.Series([value]))[0])
        if not (matches := [name for name in distinct_names if normalize_name(name) == normalized_value]):
            raise AspectraError(
                f"No row of {table_name} has {value!r} in {names.name!r}. "
                f"It has: {format_names(distinct_names, _MAX_LISTED_VALUES)}."
            )
        matching_names += matches
    return list(dict.fromkeys(matching_names))
