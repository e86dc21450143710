"""Converting records (JSON objects or dicts) to columns. A nested field becomes a column such as `review.body`."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import build_text_series, format_value, is_missing
from aspectra.errors import AspectraError

MAX_NESTING_DEPTH = 32
MAX_FIELDS = 4096
NESTING_ERROR = f"is nested more than {MAX_NESTING_DEPTH} levels deep. Keep only the fields that you need."

_SCALAR_DTYPES: dict[Any, pl.DataType] = {
    str: pl.String(),
    bool: pl.Boolean(),
    int: pl.Int64(),
    float: pl.Float64(),
    datetime.date: pl.Date(),
}
_MAX_EXACT_FLOAT_INTEGER = 1 << 53
_INT64_LIMIT = 1 << 63
# The type tag of an integer that fits Int64 but would lose precision in a Float64 column.
_LARGE_INTEGER = "large_integer"


def flatten_record(record: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Flatten the nested dicts of a record into dotted column names.

    Args:
        record: The record, or a dict nested in it.
        prefix: The dotted path of `record`, including the final dot.
        depth: The nesting depth of `record`.

    Returns:
        The value of each column. Tuples become lists, and NumPy scalars become Python scalars.

    Raises:
        AspectraError: The nesting exceeds MAX_NESTING_DEPTH, or two fields map to one column. The message omits its
            subject, so the caller must prepend the record's location.
    """
    if depth > MAX_NESTING_DEPTH:
        raise AspectraError(NESTING_ERROR)
    cells: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + (key if type(key) is str and key.isascii() else str(format_value(key)))
        if isinstance(value, dict):
            field_cells = flatten_record(value, f"{name}.", depth + 1)
        elif isinstance(value, list | tuple):
            _check_nesting(value, depth + 1)
            field_cells = {name: list(value)}
        else:
            field_cells = {name: value.item() if isinstance(value, np.number | np.bool_) else value}
        if duplicates := field_cells.keys() & cells.keys():
            raise AspectraError(f"has two fields that both make the column {min(duplicates)!r}. Rename one.")
        cells |= field_cells
    return cells


def infer_schema(records: Iterable[dict[str, Any]], source_name: str) -> dict[str, pl.DataType]:
    """Return, for each column of the flattened `records`, a dtype that stores all values losslessly, or else String.

    Raises:
        AspectraError: There are more than MAX_FIELDS columns. The message names `source_name`.
    """
    # The tag of a list item is (list, item's tag). (list, None) marks the column as a list even if that is empty.
    tags_by_column: dict[str, set[Any]] = {}
    for record in records:
        for column, value in record.items():
            tags = tags_by_column.setdefault(column, set())
            if type(value) is list:
                tags.add((list, None))
                tags.update((list, _get_type_tag(item)) for item in value)
            else:
                tags.add(_get_type_tag(value))
        if len(tags_by_column) > MAX_FIELDS:
            raise AspectraError(
                f"{source_name} has more than {MAX_FIELDS:,} different fields. Keep only those that you need."
            )
    return {column: _resolve_dtype(tags) for column, tags in tags_by_column.items()}


def build_frame(records: Sequence[dict[str, Any]], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Return the flattened `records` as a frame with the columns and dtypes of `schema`, from `infer_schema`."""
    return pl.DataFrame(
        [_build_series(name, [record.get(name) for record in records], dtype) for name, dtype in schema.items()]
    )


def _build_series(name: str, values: list[Any], dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String:
        return build_text_series(name, values)
    if dtype == pl.List(pl.String):
        values = [list(map(format_value, items)) if type(items) is list else None for items in values]
    return pl.Series(name, [None if is_missing(value) else value for value in values], dtype=dtype, strict=False)


def _get_type_tag(value: Any) -> Any:
    """Return the type of `value`; None for a null, and _LARGE_INTEGER or `object` for an integer beyond 53 bits."""
    if type(value) is not str and is_missing(value):
        return None
    if type(value) is int and abs(value) > _MAX_EXACT_FLOAT_INTEGER:
        return _LARGE_INTEGER if abs(value) < _INT64_LIMIT else object
    return type(value)


def _resolve_dtype(tags: set[Any]) -> pl.DataType:
    tags = tags - {None}
    if tags and all(isinstance(tag, tuple) for tag in tags):
        item_dtype = _resolve_scalar_dtype({item_tag for _, item_tag in tags} - {None})
        return pl.String() if item_dtype is None else pl.List(item_dtype)
    return _resolve_scalar_dtype(tags) or pl.String()


def _resolve_scalar_dtype(tags: set[Any]) -> pl.DataType | None:
    """Return the scalar dtype that stores values of all `tags` losslessly, or None if there is none."""
    if not tags:
        return pl.String()
    if tags <= {int, _LARGE_INTEGER}:
        return pl.Int64()
    if tags == {int, float}:
        return pl.Float64()
    return _SCALAR_DTYPES.get(next(iter(tags))) if len(tags) == 1 else None


def _check_nesting(value: Any, depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise AspectraError(NESTING_ERROR)
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, list | tuple | dict):
            _check_nesting(item, depth + 1)
