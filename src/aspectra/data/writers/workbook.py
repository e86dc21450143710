"""Writing xlsx workbooks. Text is never interpreted, and data past a sheet's limits is an error, never truncated."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.readers.grid import MAX_COLUMNS
from aspectra.errors import AspectraError

MAX_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767

_MAX_TITLE_LENGTH = 31
_EXACT_INTEGER_LIMIT = 10**15  # a spreadsheet keeps 15 significant digits
_WIDTH_SAMPLE_ROWS = 100
_MIN_TEXT_WIDTH, _COLUMN_PADDING, _MAX_COLUMN_WIDTH = 8, 2, 60  # in characters
_LIMIT_HINT = "Write CSV or Parquet instead."


def write_sheets(
    path: Path,
    name: str,
    sheets: Mapping[str, Iterable[pl.DataFrame]],
    number_formats: Mapping[str, Mapping[str, str]] | None = None,
) -> None:
    """Stream sheets to a workbook in constant memory.

    Args:
        path: The file to write.
        name: The file's name in messages, since `path` may be temporary.
        sheets: The frames of each sheet, by title. Titles are adjusted to Excel's rules.
        number_formats: Excel number formats, by sheet title and column name.

    Raises:
        AspectraError: A sheet has too many rows or columns, or a cell too many characters.
        OSError: The write fails.
    """
    import xlsxwriter

    with TemporaryDirectory(prefix="aspectra-") as temporary_directory:
        options = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        workbook = xlsxwriter.Workbook(path, options)
        header_format = workbook.add_format({"bold": True})
        date_formats = {
            datetime.date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        try:
            for valid_title, (title, frames) in zip(_make_valid_titles(sheets), sheets.items(), strict=True):
                column_formats = {
                    column: workbook.add_format({"num_format": number_format})
                    for column, number_format in (number_formats or {}).get(title, {}).items()
                }
                sheet = workbook.add_worksheet(valid_title)
                _write_sheet(sheet, frames, header_format, column_formats, date_formats, name)
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            for sheet in workbook.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()


def _make_valid_titles(requested_titles: Iterable[str]) -> list[str]:
    """Return `requested_titles` made unique, within Excel's length limit and without the characters that it forbids."""
    titles: list[str] = []
    for requested_title in requested_titles:
        title = stem = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", requested_title)[:_MAX_TITLE_LENGTH].strip("' ") or "Sheet"
        occurrence = 1
        while title.lower() in map(str.lower, titles):
            occurrence += 1
            title = f"{stem[: _MAX_TITLE_LENGTH - len(' (999)')]} ({occurrence})"
        titles.append(title)
    return titles


def _write_sheet(
    sheet: Any,
    frames: Iterable[pl.DataFrame],
    header_format: Any,
    column_formats: Mapping[str, Any],
    date_formats: Mapping[Any, Any],
    name: str,
) -> None:
    row_index = 0
    for frame in frames:
        if frame.width > MAX_COLUMNS or max(row_index, 1) + frame.height > MAX_ROWS:
            raise AspectraError(
                f"{name}: a sheet holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns, which is too few. "
                f"{_LIMIT_HINT}"
            )
        columns = frame.columns
        rows = pl.DataFrame([_cast_to_sheet_dtype(cells) for cells in frame]).rows()
        if row_index == 0:
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, header_format)
            for column_index, cells in enumerate(frame):
                column_format = column_formats.get(cells.name)
                width = _estimate_column_width(cells.clear() if column_format else cells)
                sheet.set_column(column_index, column_index, width, column_format)
            rows.insert(0, tuple(columns))
        for values in rows:
            for column_index, value in enumerate(values):
                # Excel counts UTF-16 code units, so an emoji is two characters.
                if isinstance(value, str) and (length := len(value.encode("utf-16-le")) // 2) > MAX_CELL_CHARACTERS:
                    raise AspectraError(
                        f"{name}, row {row_index + 1}, column {columns[column_index][:60]!r} would have {length:,} "
                        f"characters, and a workbook's cell holds {MAX_CELL_CHARACTERS:,}. {_LIMIT_HINT}"
                    )
                if value is not None:
                    _write_cell(sheet, row_index, column_index, value, date_formats)
            row_index += 1


def _estimate_column_width(cells: pl.Series) -> int:
    lengths = cast_to_text(cells.head(_WIDTH_SAMPLE_ROWS)).str.len_chars().drop_nulls().to_list()
    return min(max(len(cells.name), _MIN_TEXT_WIDTH, *lengths) + _COLUMN_PADDING, _MAX_COLUMN_WIDTH)


def _cast_to_sheet_dtype(cells: pl.Series) -> pl.Series:
    """Return `cells` as numbers, booleans or dates if a sheet can represent them, and otherwise as text."""
    dtype = cells.dtype
    if dtype == pl.Float32:
        return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)  # 0.1, not 0.10000000149
    if dtype.is_float():
        return cells.fill_nan(None)
    is_naive_datetime = isinstance(dtype, pl.Datetime) and dtype.time_zone is None
    is_supported_date = (is_naive_datetime or dtype == pl.Date) and cells.dt.year().is_between(1901, 9999).all()
    return cells if is_supported_date or dtype.is_integer() or dtype == pl.Boolean else cast_to_text(cells)


def _write_cell(sheet: Any, row_index: int, column_index: int, value: Any, date_formats: Mapping[Any, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row_index, column_index, value)
    elif isinstance(value, datetime.date):
        sheet.write_datetime(row_index, column_index, value, date_formats[type(value)])
    elif (isinstance(value, int) and abs(value) < _EXACT_INTEGER_LIMIT) or (
        isinstance(value, float) and math.isfinite(value)
    ):
        sheet.write_number(row_index, column_index, value)
    elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would treat this as its own rich-text markup, and write it unescaped.
        sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:])
    else:
        sheet.write_string(row_index, column_index, text)
