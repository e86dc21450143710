"""The options, result types and batch limits that all readers share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl

BATCH_ROWS = 8192
BATCH_BYTES = 16 << 20

# Each row's position in its source, as messages show it: a spreadsheet row, a line number or a 0-based index.
RowNumbers: TypeAlias = range | np.ndarray
Chunk: TypeAlias = tuple[pl.DataFrame, RowNumbers]


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a file. Each one that is None is detected from the file.

    Attributes:
        encoding: The Python codec name of a text file.
        sheet: The name of the sheet to read from a workbook, or the key of the array to read from a JSON document.
        separator: The cell separator of a delimited file: one ASCII character, or "tab".
    """

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None


@dataclass(frozen=True)
class Partition:
    """One file, sheet or in-memory frame of a table.

    Attributes:
        name: Identifies the partition in messages.
        format: "csv", "jsonl" (any JSON), "parquet", "xlsx" (any workbook) or "memory".
        schema: The dtype of each column.
        read_chunks: Takes column names and reads from the first row. Each chunk has at least those columns.
        row_count: None if it is unknown until the partition is read.
        row_label: The template that formats a row number for messages.
        has_bom: True if the file starts with a byte-order mark.
        column_labels: The question text of each column, for a survey export whose column names are codes.
        is_archive_member: True if the file was extracted from a zip archive, so that it has no path of its own.
    """

    name: str
    format: str
    schema: dict[str, pl.DataType]
    read_chunks: Callable[[Sequence[str]], Iterable[Chunk]]
    row_count: int | None = None
    row_label: str = "row {}"
    has_bom: bool = False
    column_labels: dict[str, str] = field(default_factory=dict)
    is_archive_member: bool = False
