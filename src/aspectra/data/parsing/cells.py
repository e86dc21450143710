"""Converting cells of any type to text."""

import base64
import json
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

# Up to this many cells, as in a request to the server, a Python loop is faster than the fixed cost of Polars calls.
MAX_PYTHON_LOOP_CELLS = 64


def cast_to_text(cells: pl.Series) -> pl.Series:
    """Return `cells` as a String series: numbers and dates formatted, NaN as null, lists and structs as JSON."""
    dtype = cells.dtype
    if dtype == pl.String:
        return cells
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String)
    if is_opaque_dtype(dtype):
        return _format_values(cells.name, cells.to_list())
    if dtype.is_nested():
        # Polars encodes only structs as JSON, so wrap each cell in one and strip the wrapper.
        wrapped = cells.alias("v").to_frame().select(pl.struct("v").struct.json_encode()).to_series()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
        return text.set(cells.is_null(), None).alias(cells.name)
    if dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String)


def is_opaque_dtype(dtype: Any) -> bool:
    """Return whether `dtype` contains, at any depth, bytes or Python objects, which Polars cannot cast to text."""
    if isinstance(dtype, pl.Struct):
        return any(is_opaque_dtype(field.dtype) for field in dtype.fields)
    return is_opaque_dtype(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype in (pl.Object, pl.Binary)


def is_missing(value: Any) -> bool:
    """Return whether `value` represents an empty cell: None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def format_value(value: Any) -> str | None:
    """Return one Python `value` as text, or None if it is missing.

    Containers become JSON, bytes that are not UTF-8 become base64, and an unpaired surrogate becomes U+FFFD.
    """
    if is_missing(value):
        return None
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, bool | list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=format_value)
    text = str(value)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def build_text_series(name: str, values: list[Any]) -> pl.Series:
    """Return a String series called `name` of arbitrary Python `values`, converted as by `format_value`."""
    if set(map(type, values)) <= {str, type(None)}:
        with suppress(UnicodeError):  # unpaired surrogates need the slow path
            return pl.Series(name, values, dtype=pl.String)
    return _format_values(name, values)


def _format_values(name: str, values: list[Any]) -> pl.Series:
    return pl.Series(name, [format_value(value) for value in values], dtype=pl.String)
