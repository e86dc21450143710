"""What the pages show of an uploaded table, and the limit on its size."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from fastapi import HTTPException

from aspectra.data import RowBatch, Table
from aspectra.data.parsing.cells import cast_to_text

MAX_DECOMPRESSION_RATIO = 10  # the limit on an upload's decompressed size, as a multiple of the request limit

_PREVIEW_ROWS = 5
_PREVIEW_CELL_CHARACTERS = 160


def iter_limited_batches(table: Table, max_request_mb: int) -> Iterator[RowBatch]:
    """Yield the batches of `table`.

    Raises:
        HTTPException: Status 413, as soon as they exceed MAX_DECOMPRESSION_RATIO times `max_request_mb`.
    """
    size_mb, max_mb = 0.0, MAX_DECOMPRESSION_RATIO * max_request_mb
    for batch in table.iter_batches():
        size_mb += batch.frame.estimated_size("mb")
        if size_mb > max_mb:
            raise HTTPException(413, f"The file decompresses to more than {max_mb:,} MB. Split it into smaller files.")
        yield batch


def format_preview_cells(cells: pl.Series) -> list[str]:
    """Return the first of `cells` as text. A long one ends in an ellipsis."""
    texts = cast_to_text(cells.head(_PREVIEW_ROWS)).fill_null("")
    return [text[:_PREVIEW_CELL_CHARACTERS] + "…" * (len(text) > _PREVIEW_CELL_CHARACTERS) for text in texts]


def describe_sheets(path: Path, table: Table | None) -> dict[str, Any]:
    """Return the `sheets` of the file at `path`, and the `sheet` that `table` was read from.

    Both are empty unless the file is a workbook. `table` is None if no sheet could be read.
    """
    from python_calamine import CalamineError, load_workbook

    try:
        with path.open("rb") as file:
            is_workbook = table is None or table.partitions[0].format == "xlsx"
            sheets = load_workbook(file).sheet_names if is_workbook else []
    except CalamineError:
        sheets = []
    partition_name = table.partitions[0].name if table else ""
    return {"sheets": sheets, "sheet": next((name for name in sheets if partition_name.endswith(f"{name!r}")), None)}
