"""Reading in-memory sources: texts, records, and Polars, pandas and Arrow tables."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from aspectra.data.columns import format_names, quote_value
from aspectra.data.parsing.cells import build_text_series, cast_to_text
from aspectra.data.readers.base import Chunk, Partition
from aspectra.data.readers.records import build_frame, flatten_record, infer_schema
from aspectra.data.table import Table
from aspectra.errors import AspectraError

# The name of the only column of a source that is a sequence of texts.
TEXT_COLUMN = "text"

_TABLE_NAME = "the table"
_ROW_LABEL = "row {} (counting from 0)"
_DTYPES_BY_NUMPY_KIND = {"b": pl.Boolean, "i": pl.Int64, "u": pl.UInt64, "f": pl.Float64}


def open_in_memory(source: Any) -> Table:
    """Return a Table over `source`: a sequence of texts or records, or a Polars, pandas or Arrow table or column.

    Raises:
        AspectraError: `source` has another type, mixes texts with records, or has duplicate column names.
    """
    if isinstance(source, list | tuple):
        return _open_sequence(source)
    if isinstance(source, np.ndarray) and source.ndim == 1:
        return _open_sequence(source.tolist())
    if isinstance(source, pl.DataFrame):
        return _open_frame(source)
    if isinstance(source, pl.Series):
        if source.dtype == pl.Struct:
            return _open_frame(source.struct.unnest())
        return _open_texts(cast_to_text(source))
    if is_library_instance(source, "pandas", "DataFrame"):
        return _open_pandas_frame(source)
    if is_library_instance(source, "pandas", "Series", "Index"):
        return _open_sequence(_convert_to_list(source))
    if is_library_instance(source, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return open_in_memory(pl.from_arrow(source))
    is_array = isinstance(source, np.ndarray)
    description = f"an array of shape {source.shape}" if is_array else f"a {type(source).__name__}"
    raise AspectraError(
        f"Cannot read reviews from {description}. Give a path, a list of texts or of records, "
        "or a Polars, pandas or Arrow table."
    )


def is_library_instance(value: Any, module_name: str, *class_names: str) -> bool:
    """Return True if `value` is an instance of one of `class_names` in `module_name`, without importing that module.

    If the module has not been imported, no instance of its classes can exist.
    """
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in class_names))


def _open_frame(frame: pl.DataFrame, *, is_text_only: bool = False) -> Table:
    chunks = [(frame, range(frame.height))]
    partition = Partition(_TABLE_NAME, "memory", dict(frame.schema), lambda _: chunks, frame.height, _ROW_LABEL)
    return Table(_TABLE_NAME, [partition], is_text_only=is_text_only)


def _open_texts(texts: pl.Series) -> Table:
    return _open_frame(texts.to_frame(TEXT_COLUMN), is_text_only=True)


def _open_sequence(items: Sequence[Any]) -> Table:
    """Open `items` as records if the first that is not None is a mapping, and otherwise as texts."""
    if isinstance(next((item for item in items if item is not None), ""), Mapping):
        return _open_records(items)
    for index, item in enumerate(items):
        # Testing for str first avoids the slow check against the abstract class Mapping.
        if not isinstance(item, str | None) and isinstance(item, Mapping | list | tuple | set | np.ndarray):
            raise _build_item_type_error(index, item)
    return _open_texts(build_text_series(TEXT_COLUMN, list(items)))


def _open_records(items: Sequence[Any]) -> Table:
    records = []
    for index, item in enumerate(items):
        if not isinstance(item, Mapping | None):
            raise _build_item_type_error(index, item)
        try:
            records.append(flatten_record(item or {}))
        except AspectraError as error:
            raise error.with_context(f"Record {index} (counting from 0) ") from error
    if not (schema := infer_schema(records, "The list")):
        raise AspectraError("The records have no fields. Give each review's text under its column's name.")
    return _open_frame(build_frame(records, schema))


def _build_item_type_error(index: int, item: Any) -> AspectraError:
    return AspectraError(
        f"Item {index} (counting from 0) is a {type(item).__name__}: {quote_value(item)}. "
        "Give only texts, or only dicts."
    )


def _open_pandas_frame(source: Any) -> Table:
    """Open a pandas DataFrame. Columns are converted on demand, so pass-through columns may contain any objects."""
    names = [str(name) for name in source.columns]
    if duplicates := sorted({name for name in names if names.count(name) > 1}):
        raise AspectraError(f"The table has more than one column named {format_names(duplicates)}. Rename them.")

    def convert_columns(columns: Sequence[str], frame: Any) -> pl.DataFrame:
        return pl.DataFrame([_convert_pandas_series(name, frame.iloc[:, names.index(name)]) for name in columns])

    def read_chunks(columns: Sequence[str]) -> list[Chunk]:
        return [(convert_columns(columns, source), range(len(source)))]

    schema = dict(convert_columns(names, source.iloc[:0]).schema)
    return Table(_TABLE_NAME, [Partition(_TABLE_NAME, "memory", schema, read_chunks, len(source), _ROW_LABEL)])


def _convert_pandas_series(name: str, series: Any) -> pl.Series:
    """Convert `series` to Polars. `pl.from_pandas` requires pyarrow for strings, and rejects mixed types."""
    dtype_kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype) and dtype_kind in _DTYPES_BY_NUMPY_KIND:
        return pl.Series(name, series.to_numpy(), nan_to_null=True)
    if dtype_kind == "M" and str(series.dtype).startswith(("datetime64", "timestamp")):
        return pl.Series(name, series.dt.tz_localize(None).to_numpy(dtype="datetime64[us]"))
    values = _convert_to_list(series)
    if dtype_kind in _DTYPES_BY_NUMPY_KIND:
        return pl.Series(name, values, dtype=_DTYPES_BY_NUMPY_KIND[dtype_kind])
    return build_text_series(name, values)


def _convert_to_list(series: Any) -> list[Any]:
    """Return the values of a pandas Series or Index, with None for each missing value."""
    return [None if is_na else value for value, is_na in zip(series.tolist(), series.isna().tolist(), strict=True)]
