"""The rows of a spreadsheet's cell grid, and the removal of those that are not reviews."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from aspectra.data.readers.base import Chunk
from aspectra.progress import report_info

MAX_COLUMNS = 16_384  # the limit of xlsx
NUMERIC_CELL = re.compile(r"[\d\s.,:/+-]+|\d{4}-\d\d-\d\dT[\d:.+Z-]+|[\d/.-]+ [\d:]+ ?[AP]M")  # a number or a date

_TOTAL_LABEL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

Row = Sequence[str | None]


def get_row_width(row: Row) -> int:
    """Return the number of cells in `row` up to and including the last one that is not blank."""
    return next((width for width in range(len(row), 0, -1) if (row[width - 1] or "").strip()), 0)


def filter_rows(chunks: Iterable[Chunk], first_row_number: int, source_name: str) -> Iterator[Chunk]:
    """Remove the empty rows of a table's body and a final row of totals, and report both.

    A single-column table keeps all its rows, because there a blank row is an empty review.

    Args:
        chunks: The rows below the header. A gap in the row numbers counts as empty rows.
        first_row_number: The number of the first row below the header.
        source_name: Identifies the file or sheet in messages.

    Yields:
        The chunks that have any rows left.
    """
    pending_chunk: Chunk | None = None  # delayed by one, since only the last row can hold totals
    last_row_number, row_count = first_row_number - 1, 0
    for frame, row_numbers in chunks:
        last_row_number = int(row_numbers[-1]) if frame.height else last_row_number
        chunk = _drop_empty_rows(frame, np.asarray(row_numbers))
        if chunk[0].height:
            if pending_chunk:
                yield pending_chunk
            pending_chunk, row_count = chunk, row_count + chunk[0].height
    if pending_chunk:
        frame, row_numbers = pending_chunk
        if row_count > 1 and _is_total_row(frame.row(-1)):
            report_info(f"{source_name}: skipped the totals in row {row_numbers[-1]}.")
            frame, row_numbers = frame.head(-1), row_numbers[:-1]
        yield frame, row_numbers
    if empty_row_count := last_row_number - first_row_number + 1 - row_count:
        report_info(f"{source_name}: skipped {empty_row_count:,} row(s) with nothing in any cell.")


def _drop_empty_rows(frame: pl.DataFrame, row_numbers: np.ndarray) -> Chunk:
    if frame.width == 1:
        return frame, row_numbers
    keep_mask = np.zeros(frame.height, dtype=bool)
    for column in frame:
        has_value = column.str.contains(r"\S").fill_null(False) if column.dtype == pl.String else column.is_not_null()
        keep_mask |= has_value.to_numpy()
        if keep_mask.all():
            return frame, row_numbers
    return frame.filter(keep_mask), row_numbers[keep_mask]


def _is_total_row(row: Sequence[Any]) -> bool:
    """Return True if `row` has the label "Total", then numbers, and no text."""
    cells = [text for value in row if value is not None and (text := str(value).strip())]
    return len(cells) > 1 and bool(_TOTAL_LABEL.fullmatch(cells[0])) and all(map(NUMERIC_CELL.fullmatch, cells[1:]))
