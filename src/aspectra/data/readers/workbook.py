"""Reading Excel workbooks. A sheet is loaded entirely, so size limits bound the memory use."""

import datetime
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aspectra.data.columns import format_names
from aspectra.data.readers.archive import ZIP_ERRORS
from aspectra.data.readers.base import BATCH_ROWS, Partition
from aspectra.data.readers.grid import Row, filter_rows, get_row_width
from aspectra.data.readers.header import SAMPLE_ROWS, build_column_names, find_header, map_column_labels
from aspectra.data.readers.sheet_bounds import read_bounded_workbook
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import normalize_name

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

# The dtype of a column whose cells all have one of these Python types. Any other column is text.
_DTYPES: dict[tuple[type, ...], pl.DataType] = {
    (str,): pl.String(),
    (int, float): pl.Float64(),
    (bool,): pl.Boolean(),
    (datetime.date,): pl.Date(),
    (datetime.date, datetime.datetime): pl.Datetime("ms"),
    (datetime.time,): pl.Time(),
    (datetime.timedelta,): pl.Duration("ms"),
}
_INT64_LIMIT = 2.0**63
# A sheet is taken for notes or a summary if the largest sheet's sample has at least this many times its text.
_MIN_SHEET_SIZE_RATIO = 5


def open_workbook(path: Path, name: str, sheet: str | None) -> Partition:
    """Load one sheet of a workbook.

    Args:
        path: The workbook.
        name: Identifies the workbook in messages.
        sheet: The name of the sheet, ignoring case. If None, the sheet that contains the table is detected.

    Returns:
        A partition over the loaded sheet.

    Raises:
        AspectraError: The workbook is corrupt or too large, `sheet` is not in it, or several sheets contain tables.
    """
    from python_calamine import CalamineError, load_workbook

    try:
        bounded = read_bounded_workbook(path, name)
        # Given bytes, calamine detects the format from the content. Spooled standard input has no suffix.
        workbook = load_workbook(io.BytesIO(bounded.content))
        sheet = _detect_sheet(workbook, name) if sheet is None else _find_sheet(workbook.sheet_names, sheet, name)
        partition_name = f"{name}, sheet {sheet!r}" if len(workbook.sheet_names) > 1 else name
        return _read_sheet(_load_sheet(workbook, sheet), partition_name, bounded.row_numbers)
    except (CalamineError, *ZIP_ERRORS) as error:
        reason = str(error).partition("\n")[0]
        raise AspectraError(
            f"{name} cannot be read as a workbook or a zip archive ({reason}). Copy it again, or save it as xlsx or "
            "CSV without a password."
        ) from error


def _find_sheet(sheet_names: Sequence[str], requested_sheet: str, workbook_name: str) -> str:
    for sheet in sheet_names:
        if normalize_name(sheet) == normalize_name(requested_sheet):
            return sheet
    raise AspectraError(f"{workbook_name} has no sheet {requested_sheet!r}. Choose from: {format_names(sheet_names)}.")


def _load_sheet(workbook: "CalamineWorkbook", sheet_name: str) -> "CalamineSheet":
    return workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)


def _iter_rows(sheet: "CalamineSheet") -> Iterator[list[Any]]:
    """Yield the rows from the sheet's first, with the cells from its first non-empty column."""
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else iter(())


def _read_sample(sheet: "CalamineSheet") -> list[Row]:
    """Return the first SAMPLE_ROWS rows of `sheet` as text."""
    return [list(map(_format_cell, row)) for row in itertools.islice(_iter_rows(sheet), SAMPLE_ROWS)]


def _detect_sheet(workbook: "CalamineWorkbook", name: str) -> str:
    """Return the only sheet with a table of reviews. The others may be hidden, empty, or short notes and summaries."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if len(workbook.sheet_names) == 1:
        return workbook.sheet_names[0]
    character_counts, headers = {}, {}
    for metadata in workbook.sheets_metadata:
        if metadata.visible != SheetVisibleEnum.Visible or metadata.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = metadata.name
        rows = _read_sample(_load_sheet(workbook, sheet))
        if any(map(get_row_width, rows)):
            character_counts[sheet] = sum(len(cell) for row in rows for cell in row if cell)
            headers[sheet] = {normalize_name(cell) for cell in find_header(rows, name).names if cell}
    if not character_counts:
        return _find_sheet(workbook.sheet_names, next(iter(workbook.sheet_names), ""), name)
    largest_sheet = max(character_counts, key=character_counts.__getitem__)
    largest_header = headers[largest_sheet]
    # A candidate is comparable in size to the largest sheet, or has more than half of its column names.
    candidates = [
        sheet
        for sheet, character_count in character_counts.items()
        if _MIN_SHEET_SIZE_RATIO * character_count > character_counts[largest_sheet]
        or 2 * len(headers[sheet] & largest_header) > len(largest_header)
    ]
    if len(candidates) > 1:
        raise AspectraError(
            f"{name} has tables on several sheets: {format_names(candidates)}. Choose one with `sheet`.", sheet=None
        )
    if len(character_counts) > 1:
        report_info(f"Reading the sheet {largest_sheet!r} of {name}. For another, give `sheet`.", sheet=None)
    return largest_sheet


def _read_sheet(sheet: "CalamineSheet", name: str, row_numbers: np.ndarray | None) -> Partition:
    """Convert `sheet` to a partition. `row_numbers` are the original ones, if empty rows were removed from it."""
    sample_rows = _read_sample(sheet)
    header = find_header(sample_rows, name)
    body, error_counts = _read_body(sheet, header.stop)
    # This synthetic row marks the non-empty columns, so that an unnamed one with values below the sample is retained.
    occupancy_row = ["x" if column.count() else None for column in body]
    columns = build_column_names([*sample_rows, occupancy_row], header, name)
    if error_columns := [column for column, count in zip(columns, error_counts, strict=False) if count]:
        report_warning(
            f"{name}: {sum(error_counts):,} cell(s) with an error such as #NAME? are read as empty, in "
            f"{format_names(error_columns)}."
        )
    frame = pl.DataFrame([_cast_integers(cells).alias(column) for column, cells in zip(columns, body, strict=False)])
    row_indices = np.arange(header.stop, header.stop + frame.height)
    body_chunk = (frame, row_indices + 1 if row_numbers is None else row_numbers[row_indices])
    chunks = list(filter_rows([body_chunk], header.stop + 1, name))
    row_count, labels = sum(len(numbers) for _, numbers in chunks), map_column_labels(columns, header)
    return Partition(name, "xlsx", dict(frame.schema), lambda _: chunks, row_count, column_labels=labels)


def _read_body(sheet: "CalamineSheet", first_row_index: int) -> tuple[list[pl.Series], list[int]]:
    """Return the columns from `first_row_index` down, and the number of error cells in each, which become null.

    The first pass finds each column's types, so that only one batch of cells exists as Python objects at a time.
    """
    from python_calamine import CellError

    def iter_column_batches() -> Iterator[tuple[int, tuple[Any, ...]]]:
        rows = itertools.islice(_iter_rows(sheet), first_row_index, None)
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            yield from enumerate(zip(*batch, strict=True))

    column_types: list[set[type]] = [set() for _ in range(sheet.width)]
    for index, cells in iter_column_batches():
        column_types[index].update(map(type, cells))
    value_types = [types - {type(None), CellError} for types in column_types]
    dtypes = [next((dtype for key, dtype in _DTYPES.items() if types <= set(key)), None) for types in value_types]
    columns, error_counts = [pl.Series(dtype=dtype or pl.String) for dtype in dtypes], [0] * sheet.width
    for index, cells in iter_column_batches():
        values = list(cells)
        if CellError in column_types[index]:
            values = [None if isinstance(cell, CellError) else cell for cell in cells]
            error_counts[index] += values.count(None) - cells.count(None)
        if dtypes[index] is None:
            values = list(map(_format_cell, values))
        columns[index].append(pl.Series(values=values, dtype=columns[index].dtype, strict=False))
    return columns, error_counts


def _format_cell(value: Any) -> str | None:
    """Return a cell as text, or None if it is empty or an error. Excel stores 4 as 4.0."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < _INT64_LIMIT:
        return str(int(value))
    is_value = isinstance(value, str | int | float | datetime.date | datetime.time | datetime.timedelta)
    return str(value) if is_value else None


def _cast_integers(column: pl.Series) -> pl.Series:
    is_integral = column.dtype.is_float() and ((column == column.round()) & (column.abs() < _INT64_LIMIT)).all()
    return column.cast(pl.Int64) if is_integral else column
