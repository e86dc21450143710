"""Reading CSV and TSV files. Every cell is read as a string, so `007` stays `007`.

Polars parses the blocks that conform to RFC 4180. It rejects or alters other input (a bare CR, the quote in
`5" screen`) and reports no row number, so the slower `csv` module parses from the first nonconforming block onwards.
"""

import csv
import io
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import polars as pl

from aspectra.data.columns import quote_value
from aspectra.data.readers.base import BATCH_BYTES, BATCH_ROWS, Chunk, Partition
from aspectra.data.readers.dialect import (
    SEPARATOR_DIRECTIVE,
    SINGLE_COLUMN_SEPARATOR,
    Dialect,
    detect_dialect,
    iter_rows,
)
from aspectra.data.readers.grid import filter_rows, get_row_width
from aspectra.data.readers.header import SAMPLE_ROWS, build_column_names, find_header, map_column_labels
from aspectra.data.readers.stream import MAX_ROW_CHARACTERS, TextFile
from aspectra.errors import AspectraError

BLOCK_CHARACTERS = 8 << 20

_SNIFF_CHARACTERS = 50_000
_MAX_PATTERN_COLUMNS = 500  # the pattern that validates a block grows with the columns


def open_delimited(file: TextFile, separator: str | None) -> Partition:
    """Detect the separator and header of a delimited file.

    Args:
        file: The file to read.
        separator: The cell separator. If None, it comes from a `sep=` line or is detected from the first rows.

    Returns:
        A partition whose columns are all strings.

    Raises:
        AspectraError: `separator` is invalid, the file is empty, or its first rows are malformed.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    with file.open() as stream:
        sample_lines = io.StringIO(stream.read(_SNIFF_CHARACTERS), newline="").readlines()[:SAMPLE_ROWS]
    dialect = detect_dialect(sample_lines, separator)

    def iter_first_rows(stream: IO[str], row_count: int) -> Iterator[list[str]]:
        return itertools.islice(iter_rows(file.iter_lines(stream), dialect, file.name), row_count)

    with file.open() as stream:
        sample_rows = list(iter_first_rows(stream, SAMPLE_ROWS))
    if sample_lines and SEPARATOR_DIRECTIVE.fullmatch(sample_lines[0]):
        sample_rows[0] = []
    header = find_header(sample_rows, file.name)
    columns = build_column_names(sample_rows, header, file.name)
    is_single_column = len(header.names) == 1 and separator is None
    body_dialect = Dialect(SINGLE_COLUMN_SEPARATOR) if is_single_column else dialect

    def read_chunks(_: object) -> Iterator[Chunk]:
        with file.open() as stream:
            deque(iter_first_rows(stream, header.stop), maxlen=0)  # skips the titles and the header
            chunks = _iter_chunks(file, stream, body_dialect, columns, header.stop + 1)
            yield from filter_rows(chunks, header.stop + 1, file.name)

    labels = map_column_labels(columns, header)
    return Partition(
        file.name, "csv", dict.fromkeys(columns, pl.String()), read_chunks, has_bom=file.has_bom, column_labels=labels
    )


def _iter_chunks(
    file: TextFile, stream: IO[str], dialect: Dialect, columns: list[str], row_number: int
) -> Iterator[Chunk]:
    """Parse the rest of `stream`, whose next row is `row_number`, with Polars until a block does not conform."""
    lines = file.iter_lines(stream)
    while block := _read_block(stream, lines):
        frames: Iterable[pl.DataFrame]
        if (frame := _parse_rfc4180_block(block, dialect, columns)) is not None:
            frames = [frame]
        else:
            remaining_lines = itertools.chain(io.StringIO(block, newline=""), lines)
            rows = iter_rows(remaining_lines, dialect, file.name, row_number, len(columns))
            frames = _collate_rows(rows, columns, file.name, row_number)
        for frame in frames:
            yield frame, np.arange(row_number, row_number + frame.height)
            row_number += frame.height


def _read_block(stream: IO[str], lines: Iterator[str]) -> str:
    """Read complete lines of about BLOCK_CHARACTERS, and up to as much again to end outside a quoted cell."""
    fragments = [stream.read(BLOCK_CHARACTERS), next(lines, "")]
    quote_count = sum(fragment.count('"') for fragment in fragments)
    extra_characters = 0
    while quote_count % 2 and extra_characters < BLOCK_CHARACTERS and (line := next(lines, "")):
        fragments.append(line)
        quote_count += line.count('"')
        extra_characters += len(line)
    return "".join(fragments)


def _parse_rfc4180_block(block: str, dialect: Dialect, columns: list[str]) -> pl.DataFrame | None:
    """Parse `block` with Polars. Return None if it does not conform to RFC 4180, or its quotes may be literal."""
    if dialect.has_padding or len(columns) > _MAX_PATTERN_COLUMNS:
        return None
    separator = dialect.separator
    separator_pattern = rf"\x{ord(separator):02x}"
    cell_pattern = rf'(?:"(?:[^"]|"")*"|[^"{separator_pattern}\r\n]*)'
    # The pattern counts each row's cells, because Polars would pad a short row with nulls.
    row_pattern = rf"(?:{cell_pattern}(?:{separator_pattern}{cell_pattern}){{{len(columns) - 1}}})?"
    if pl.Series([block]).str.contains(rf"\A(?:{row_pattern}\r?\n)*{row_pattern}\z").item():
        # A synthetic header fixes the column count, which Polars would otherwise take from the block's first row.
        header = separator.join(f'"{index}"' for index in range(len(columns)))
        with suppress(pl.exceptions.PolarsError):
            content = f"{header}\n{block}".encode()
            frame = pl.read_csv(content, separator=separator, infer_schema=False, null_values=[""])
            frame.columns = columns
            # A literal quote that merges rows leaves their separators inside a cell.
            has_separator = (column.str.contains(separator, literal=True).any() for column in frame)
            return None if dialect.may_be_unquoted and '"' in block and any(has_separator) else frame
    return None


def _collate_rows(
    rows: Iterable[list[str]], columns: list[str], file_name: str, first_row_number: int
) -> Iterator[pl.DataFrame]:
    """Group `rows` into frames of bounded size. A non-empty row with too many or too few cells raises."""
    schema, column_count = dict.fromkeys(columns, pl.String), len(columns)
    buffer: list[list[str | None]] = []
    buffer_size = 0
    for row_number, cells in enumerate(rows, first_row_number):
        if (width := get_row_width(cells)) > column_count:
            raise AspectraError(
                f"{file_name}, row {row_number} has {width} cells, but there are {column_count} column names. "
                "Put double quotes around a cell that contains the separator, or set the correct one with `separator`.",
                separator=None,
            )
        if width and len(cells) < column_count:
            raise AspectraError(
                f"{file_name}, row {row_number} has only {len(cells)} of {column_count} cells, and ends with "
                f"{quote_value(cells[width - 1])}. Put double quotes around a cell that contains a line break, add a "
                "separator for each empty cell, or check that the file is not truncated."
            )
        buffer.append([cell or None for cell in cells[:column_count]] + [None] * (column_count - len(cells)))
        buffer_size += sum(map(len, cells))
        if len(buffer) == BATCH_ROWS or buffer_size > BATCH_BYTES:
            yield pl.DataFrame(buffer, schema, orient="row")
            buffer, buffer_size = [], 0
    yield pl.DataFrame(buffer, schema, orient="row")
