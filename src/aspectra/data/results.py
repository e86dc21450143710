"""Appending result columns to the user's table, in that table's own library."""

import sys
from typing import Any

import polars as pl

from aspectra.data.readers.memory import TEXT_COLUMN, is_library_instance
from aspectra.data.sources import open_table
from aspectra.data.table import Table, check_column_conflicts


def append_columns(source: Any, new_columns: pl.DataFrame, table: Table | None = None) -> Any:
    """Return the columns of `source`, unchanged, followed by `new_columns`.

    Args:
        source: Anything that `open_table` accepts. A list or an unnamed series of texts becomes the column `text`.
        new_columns: One row for each row of `source`.
        table: `open_table(source)`, if the caller has it already.

    Returns:
        A pandas DataFrame, with the index and dtypes of `source`, for pandas input; an Arrow table or record batch for
        Arrow input; otherwise a Polars DataFrame.

    Raises:
        AspectraError: `source` already has one of `new_columns`.
    """
    table = table or open_table(source)
    check_column_conflicts(table, new_columns.columns)
    if is_library_instance(source, "pandas", "DataFrame", "Series"):
        pandas = sys.modules["pandas"]
        if isinstance(source, pandas.Series):
            source = source.to_frame(TEXT_COLUMN if source.name is None else source.name)
        arrays = {cells.name: _to_pandas_array(cells) for cells in new_columns}
        return pandas.concat([source, pandas.DataFrame(arrays, index=source.index)], axis=1)
    if is_library_instance(source, "pyarrow", "Table", "RecordBatch"):
        for cells in new_columns.rechunk():
            source = source.append_column(cells.name, cells.to_arrow())
        return source
    result = table.read().frame.hstack(new_columns)
    return result.to_arrow() if is_library_instance(source, "pyarrow", "Array", "ChunkedArray") else result


def _to_pandas_array(cells: pl.Series) -> Any:
    """Convert `cells` for pandas. Integers and booleans get nullable dtypes, so the dtype does not depend on nulls."""
    pandas = sys.modules["pandas"]
    if cells.dtype.is_float():
        return cells.to_numpy()
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return pandas.array(cells.to_list(), dtype="boolean" if cells.dtype == pl.Boolean else str(cells.dtype))
    if cells.dtype == pl.Array and not cells.has_nulls():
        return pandas.Series(list(cells.to_numpy()), dtype=object).array
    return pandas.Series(cells.to_list(), dtype=object if cells.dtype.is_nested() else None).array
