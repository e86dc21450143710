"""Matching names and aspects to a table's columns, and formatting names for messages."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.labels import LabelCounts, detect_labels
from aspectra.data.parsing.ratings import parse_ratings
from aspectra.errors import AspectraError
from aspectra.progress import report_warning
from aspectra.schema.aspects import Aspect, normalize_name

if TYPE_CHECKING:
    from aspectra.data.table import Table

AspectT = TypeVar("AspectT", bound=Aspect)

_MAX_QUOTED_LENGTH = 60
_MAX_TYPING_ERROR_SHARE = 0.2  # of a column's filled cells; with more invalid cells, it does not hold ratings


def find_matching_columns(name: str, columns: Sequence[str]) -> list[str]:
    """Return the `columns` that `name` may refer to.

    An exact match takes precedence, then matches after `normalize_name`, then nested fields that end in `.name`.
    """
    if name in columns:
        return [name]
    normalized_name = normalize_name(name)
    matches = [column for column in columns if normalize_name(column) == normalized_name]
    return matches or [column for column in columns if normalize_name(column).endswith(f".{normalized_name}")]


def find_column(name: str, columns: Sequence[str], table_name: str) -> str:
    """Return the one of `columns` that `name` refers to, as `find_matching_columns` defines it.

    Raises:
        AspectraError: No column or several match. The message names `table_name` and suggests the closest column.
    """
    matches = find_matching_columns(name, columns)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise AspectraError(
            f"{table_name} has several columns like {name!r}: {format_names(matches)}. Name one of them exactly."
        )
    normalized_name = normalize_name(name)
    candidates = {normalize_name(column): column for column in columns}
    suggestions = difflib.get_close_matches(normalized_name, candidates, n=1)
    suggestions = suggestions or [candidate for candidate in candidates if normalized_name in candidate]
    hint = f"Did you mean {candidates[suggestions[0]]!r}? Its columns are" if suggestions else "Choose from"
    raise AspectraError(f"{table_name} has no column {name!r}. {hint}: {format_names(columns)}.")


def match_aspect_columns(
    aspects: Iterable[AspectT],
    columns: Sequence[str],
    table_name: str,
    *,
    by_name: bool = True,
    reserved_columns: Iterable[str] = (),
) -> tuple[AspectT, ...]:
    """Find the rating column of each of a model's aspects in a table: its stored column, or else its name.

    Args:
        aspects: The aspects, with the columns that they were trained on.
        columns: The table's columns.
        table_name: The table's name in messages.
        by_name: If False, match only the stored column, so an aspect without one stays unrated.
        reserved_columns: Columns with another role, such as review text or segments. An aspect's name does not match
            them.

    Returns:
        A copy of each aspect whose `column` is spelled as in `columns`, or is None if the table has no match.

    Raises:
        AspectraError: A stored column or a name matches several columns.
    """
    reserved = {column for name in reserved_columns for column in find_matching_columns(name, columns)}

    def find_rating_column(aspect: Aspect) -> str | None:
        if aspect.column and find_matching_columns(aspect.column, columns):
            return find_column(aspect.column, columns, table_name)
        if by_name and set(find_matching_columns(aspect.name, columns)) - reserved:
            return find_column(aspect.name, columns, table_name)
        return None

    return tuple(aspect.model_copy(update={"column": find_rating_column(aspect)}) for aspect in aspects)


def match_rating_columns(
    aspects: Sequence[AspectT], table: "Table", *, reserved_columns: Iterable[str] = (), keep_mostly_valid: bool = False
) -> tuple[AspectT, ...]:
    """Match a model's aspects to columns as `match_aspect_columns` does, but by name only if the values fit the scale.

    A column that has an aspect's name may hold something else, such as amounts of money under `price`. It is left out
    with a warning.

    Args:
        aspects: The aspects, with their scales and the columns that they were trained on.
        table: The table. The columns that match by name alone are read.
        reserved_columns: As in `match_aspect_columns`.
        keep_mostly_valid: If True, keep a column with only a few invalid cells, so that reading it raises an error
            for the first. For workflows that exist to use the ratings.

    Returns:
        A copy of each aspect whose `column` is spelled as in `table`, or is None if the table has no ratings of it.

    Raises:
        AspectraError: A stored column matches several columns, or the table cannot be read.
    """
    matched_aspects = list(match_aspect_columns(aspects, table.columns, table.name, by_name=False))
    reserved = {column for name in reserved_columns for column in find_matching_columns(name, table.columns)}
    candidates = {
        index: columns
        for index, aspect in enumerate(matched_aspects)
        if aspect.column is None
        and (columns := [name for name in find_matching_columns(aspect.name, table.columns) if name not in reserved])
    }
    if not candidates:
        return tuple(matched_aspects)
    batch = table.read([column for columns in candidates.values() for column in columns])
    for index, columns in candidates.items():
        aspect, fitting_columns = matched_aspects[index], []
        for cells in batch.frame[columns]:
            invalid_mask, filled_count = _find_invalid_ratings(cells, aspect)
            if invalid_mask.sum() <= (_MAX_TYPING_ERROR_SHARE * filled_count if keep_mostly_valid else 0):
                fitting_columns.append(cells.name)
                continue
            row_index = int(invalid_mask.argmax())
            report_warning(
                f"Column {cells.name!r} is not read as ratings of the aspect {aspect.name!r}: "
                f"{invalid_mask.sum():,} of its {filled_count:,} values are not on the scale {aspect.scale}, "
                f"first {quote_value(cast_to_text(cells[row_index : row_index + 1])[0])} "
                f"in {batch.describe_row(row_index)}."
            )
        if fitting_columns:
            column = find_column(aspect.name, fitting_columns, table.name)
            matched_aspects[index] = aspect.model_copy(update={"column": column})
    return tuple(matched_aspects)


def _find_invalid_ratings(cells: pl.Series, aspect: Aspect) -> tuple[np.ndarray, int]:
    """Return a mask of the `cells` that are not ratings on the scale of `aspect`, and the number of filled cells."""
    scale = aspect.scale
    assert scale is not None
    parsed = parse_ratings(cells, aspect.missing, aspect.labels)
    if not aspect.labels and (
        labels := detect_labels(LabelCounts.from_cells(cells, parsed), scale, require_unique=True)
    ):
        parsed = parse_ratings(cells, aspect.missing, labels)
    off_scale_mask = scale.round_to_levels(parsed.values)[1]
    if aspect.continuous:
        off_scale_mask &= ~scale.is_in_range(parsed.values)
    off_scale_mask |= np.abs(parsed.denominators - scale.high) > 0
    filled_count = int((parsed.invalid_mask | ~np.isnan(parsed.values)).sum())
    return parsed.invalid_mask | off_scale_mask, filled_count


def make_unique_name(name: str, columns: Sequence[str]) -> str:
    """Return `name` with underscores appended until it matches none of `columns`."""
    while find_matching_columns(name, columns):
        name += "_"
    return name


def format_names(names: Sequence[str], max_count: int = 30) -> str:
    """Return the first `max_count` of `names`, quoted for a message, and a count of the rest."""
    text = ", ".join(map(quote_value, names[:max_count]))
    return f"{text} and {len(names) - max_count:,} more" if len(names) > max_count else text


def quote_value(value: object) -> str:
    """Return `value` quoted for a message, and truncated if it is long."""
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")
