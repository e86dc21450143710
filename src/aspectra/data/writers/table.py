"""Writing a table atomically, in the format of the output's suffix."""

import errno
import gzip
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import polars as pl

from aspectra.atomic_write import check_output_is_not_input, write_atomically
from aspectra.data.parsing.cells import cast_to_text, is_opaque_dtype
from aspectra.data.table import Table
from aspectra.data.writers.delimited import format_delimited
from aspectra.data.writers.numbers import find_numeric_columns
from aspectra.data.writers.parquet import write_parquet
from aspectra.data.writers.workbook import write_sheets
from aspectra.errors import AspectraError

_TEXT_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_FORMATS = {
    **_TEXT_FORMATS,
    **{f"{suffix}.gz": output_format for suffix, output_format in _TEXT_FORMATS.items()},
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}


def write_table(
    path: str | Path, frames: Iterable[pl.DataFrame], *, source: Table | None = None, raw: bool = False
) -> int:
    """Stream frames to a file or to standard output.

    Args:
        path: The output file, whose suffix selects the format. `-` is standard output, which gets JSON Lines if
            `source` is JSON Lines, and otherwise CSV.
        frames: Frames with one schema, consumed one at a time.
        source: The input table that `frames` derive from, if any. If it is CSV or TSV, its columns of plain numbers
            are written to a workbook as numbers.
        raw: If False, CSV and TSV text that a spreadsheet would run as a formula gets a leading `'`.

    Returns:
        The number of rows written.

    Raises:
        AspectraError: The suffix is unknown or `path` is a file of `source` (both checked before `frames` is
            consumed), the table exceeds a workbook's limits, or the write fails.
    """
    partitions = source.partitions if source else []
    source_formats = {partition.format for partition in partitions}
    row_count = 0

    def iter_frames() -> Iterator[pl.DataFrame]:
        """Yield `frames`, or one empty frame if there are none, and count the rows."""
        nonlocal row_count
        frame = None
        for frame in frames:
            row_count += frame.height
            yield frame
        if frame is None:
            yield pl.DataFrame()

    def write_text(file: IO[bytes] | gzip.GzipFile, text_format: str, *, include_bom: bool = False) -> None:
        if text_format == "jsonl":
            blocks: Iterator[str] = map(_format_jsonl, iter_frames())
        else:
            separator = "\t" if text_format == "tsv" else ","
            blocks = format_delimited(iter_frames(), separator, raw=raw, include_bom=include_bom)
        for block in blocks:
            _write_fully(file, block.encode())

    if str(path) == "-":
        try:
            write_text(sys.stdout.buffer, "jsonl" if source_formats == {"jsonl"} else "csv")
        except BrokenPipeError:
            raise  # the consumer closed the pipe, which is not a user error
        except OSError as error:
            raise AspectraError(f"Cannot write to standard output: {error.strerror}. Check its destination.") from error
        return row_count

    output_format = _get_output_format(path)
    check_output_is_not_input(path, *(source.paths if source else []))
    with write_atomically(path) as temporary_file:
        if output_format == "parquet":
            write_parquet(temporary_file, iter_frames())
        elif output_format == "xlsx":
            numeric_columns = find_numeric_columns(source) if source and "csv" in source_formats else []
            sheet_frames = (_cast_to_numbers(frame, numeric_columns) for frame in iter_frames())
            write_sheets(temporary_file, str(path), {"Reviews": sheet_frames})
        else:
            with temporary_file.open("wb") as file:
                if str(path).lower().endswith(".gz"):
                    with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed_file:
                        write_text(compressed_file, output_format)
                else:
                    # Excel decodes UTF-8 only after a byte-order mark, so the output keeps the input's.
                    write_text(file, output_format, include_bom=any(partition.has_bom for partition in partitions))
    return row_count


def write_workbook(
    path: str | Path, sheets: Mapping[str, pl.DataFrame], number_formats: Mapping[str, Mapping[str, str]] | None = None
) -> None:
    """Write an xlsx workbook.

    Args:
        path: The file to write.
        sheets: The frame of each sheet, by title.
        number_formats: Excel number formats, such as `0.0%`, by sheet title and column name.

    Raises:
        AspectraError: `path` does not end in .xlsx, a frame exceeds a sheet's limits, or the write fails.
    """
    if Path(path).suffix.lower() != ".xlsx":
        raise AspectraError(f"{path} must be a workbook. End its name with .xlsx.")
    with write_atomically(path) as temporary_file:
        write_sheets(temporary_file, str(path), {title: [frame] for title, frame in sheets.items()}, number_formats)


def _write_fully(file: IO[bytes] | gzip.GzipFile, data: bytes) -> None:
    """Write and flush all of `data`. An unbuffered `file`, as with PYTHONUNBUFFERED, may accept only part at a time."""
    remainder = memoryview(data)
    while remainder:
        if not (byte_count := file.write(remainder)):  # a non-blocking file is full
            raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        remainder = remainder[byte_count:]
    file.flush()


def _cast_to_numbers(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([cells.cast(pl.Float64) if cells.name in names else cells for cells in frame])


def _get_output_format(path: str | Path) -> str:
    for suffix, output_format in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return output_format
    raise AspectraError(
        f"Cannot tell which format to write {path} in. End its name with .csv, .tsv, .parquet, .jsonl or .xlsx, "
        "or give - for standard output."
    )


def _format_jsonl(frame: pl.DataFrame) -> str:
    columns = [cast_to_text(cells) if is_opaque_dtype(cells.dtype) else cells for cells in frame]
    return pl.DataFrame(columns).write_ndjson()
