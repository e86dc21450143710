"""Bounding the memory that an xlsx workbook needs.

Calamine allocates a sheet's dense bounding box, so one distant cell in a small file can exhaust memory. A sparse
workbook is therefore rewritten without its empty rows and columns before it is loaded.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectra.data.readers.archive import MAX_UNCOMPRESSED_BYTES, get_uncompressed_size
from aspectra.data.readers.header import SAMPLE_ROWS
from aspectra.errors import AspectraError

MAX_CELLS = 50_000_000

# A sheet is sparse if its bounding box has this many cells, and compaction would divide them by this ratio.
_MIN_SPARSE_CELLS = 1_000_000
_MIN_SPARSE_RATIO = 2
# The column letters and row number in a cell's opening tag. An empty cell's tag is self-closing, and does not match.
_NONEMPTY_CELL_TAG = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"(?=[^<>/]{0,200}>)')
_XML_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class BoundedWorkbook:
    """A workbook that is safe to load.

    Attributes:
        content: The bytes of the workbook.
        row_numbers: The original number of each row, if empty rows were removed; otherwise None.
    """

    content: bytes
    row_numbers: np.ndarray | None = None


@dataclass(frozen=True)
class _Occupancy:
    """The column letters and the row numbers in which a sheet has values."""

    columns: set[bytes]
    rows: set[int]

    @property
    def is_sparse(self) -> bool:
        cell_count = max(self.rows) * max(map(_parse_column_letters, self.columns))
        return cell_count > max(_MIN_SPARSE_CELLS, _MIN_SPARSE_RATIO * len(self.rows) * len(self.columns))


def read_bounded_workbook(path: Path, name: str) -> BoundedWorkbook:
    """Read the workbook at `path`, and compact it if a sheet is sparse. `name` identifies it in messages.

    Raises:
        AspectraError: The workbook exceeds MAX_UNCOMPRESSED_BYTES, or a sheet exceeds MAX_CELLS.
    """
    if not zipfile.is_zipfile(path):  # an xls sheet has at most 65,536 rows and 256 columns
        return BoundedWorkbook(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        if (size := get_uncompressed_size(archive)) > MAX_UNCOMPRESSED_BYTES:
            raise AspectraError(
                f"{name} unpacks to {size >> 20:,} MB; the limit for a workbook is "
                f"{MAX_UNCOMPRESSED_BYTES >> 20:,} MB. Save it as CSV, which has no limit."
            )
        sheets = {member: cells for member in archive.namelist() if (cells := _scan_cells(archive, member)).rows}
        if not any(sheet.is_sparse for sheet in sheets.values()):
            for sheet in sheets.values():
                _check_cell_count(max(sheet.rows), max(map(_parse_column_letters, sheet.columns)), name)
            return BoundedWorkbook(path.read_bytes())
        return _compact_sheets(archive, sheets, name)


def _check_cell_count(row_count: int, column_count: int, name: str) -> None:
    if row_count * column_count > MAX_CELLS:
        raise AspectraError(
            f"{name} has a sheet of {row_count:,} rows and {column_count:,} columns; the limit is {MAX_CELLS:,} "
            "cells. Delete the rows and columns beyond the table, or save it as CSV."
        )


def _iter_xml_blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Yield the content of `member` in blocks that do not end inside a tag."""
    remainder = b""
    with archive.open(member) as xml:
        while block := xml.read(_XML_BLOCK_BYTES):
            split_index = index if (index := block.rfind(b"<")) >= 0 else len(block)
            yield remainder + block[:split_index]
            remainder = block[split_index:]
    yield remainder


def _scan_cells(archive: zipfile.ZipFile, member: str) -> _Occupancy:
    """Find the cells that have a value. A sheet's declared dimension may be missing or include formatted cells."""
    occupancy = _Occupancy(set(), set())
    for block in _iter_xml_blocks(archive, member):
        if cells := _NONEMPTY_CELL_TAG.findall(block):
            columns, rows = zip(*cells, strict=True)
            occupancy.columns.update(columns)
            occupancy.rows.update(map(int, set(rows)))
    return occupancy


def _compact_sheets(archive: zipfile.ZipFile, sheets: dict[str, _Occupancy], name: str) -> BoundedWorkbook:
    """Renumber the cells of all `sheets` alike. The first rows keep their numbers, which header detection uses."""
    from xlsxwriter.utility import xl_col_to_name

    row_numbers = sorted(set(range(1, SAMPLE_ROWS + 1)).union(*(sheet.rows for sheet in sheets.values())))
    columns = sorted({letters for sheet in sheets.values() for letters in sheet.columns}, key=_parse_column_letters)
    new_rows = {row_number: index + 1 for index, row_number in enumerate(row_numbers)}
    new_columns = {letters: xl_col_to_name(index).encode() for index, letters in enumerate(columns)}
    for sheet in sheets.values():
        last_column = new_columns[max(sheet.columns, key=_parse_column_letters)]
        _check_cell_count(new_rows[max(sheet.rows)], _parse_column_letters(last_column), name)

    def renumber_cell(match: re.Match[bytes]) -> bytes:
        return b' r="%b%d"' % (new_columns[match[1]], new_rows[int(match[2])])

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as compacted:
        for member in dict.fromkeys(archive.namelist()):
            with compacted.open(member, "w") as target:
                for block in _iter_xml_blocks(archive, member):
                    target.write(_NONEMPTY_CELL_TAG.sub(renumber_cell, block))
    return BoundedWorkbook(content.getvalue(), np.array(row_numbers))


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based column number for `letters`: 1 for A, 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**exponent for exponent, letter in enumerate(reversed(letters)))
