"""Parsing dates in the formats that exports use: numeric, with month names, serial numbers and timestamps."""

import calendar
import datetime
import re
from contextlib import suppress
from typing import Literal, get_args

import polars as pl

from aspectra.data.batch import RowBatch
from aspectra.data.columns import quote_value
from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.ratings import MISSING_MARKERS
from aspectra.errors import AspectraError, get_choice
from aspectra.progress import report_warning

DateOrder = Literal["dmy", "mdy", "ymd"]
DateRange = tuple[datetime.date, datetime.date]  # both ends inclusive

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_UNIX_EPOCH = datetime.date(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_MIN_YEAR, _MAX_YEAR = 1902, 2200  # dates outside these years are placeholders
_CENTURY_PIVOT = 70  # two-digit years below this are 20xx, and the others 19xx
_MAX_CELL_LENGTH = 80
_MAX_INVALID_SHARE = 0.01  # up to this share of invalid cells is treated as typing errors
_DETECTION_SAMPLE_SIZE = 200
_MIN_DATE_SHARE = 0.8  # of non-null cells, for a column to be detected as dates
_FORMAT_HINT = "Write dates such as 2024-03-31, 31 March 2024 or Mar-24."

# Regular expressions and their replacements, applied in order to lowercase text.
_NORMALIZATION_RULES = (
    (r"(?:t|,? +(?:at )?)\d{1,2}:\d\d.*?( \d{4})?$", "$1"),  # the time, which some exports put before the year
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\b(?:the|of)\b", ""),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"^(\d*)([a-z]{3,9})(\d+)$", "$1 $2 $3"),  # 19NOV2023
    (r"^(\d{4,})\.(?:0|\d{3,})$|^(\d{5,})\.\d+$", "$1$2"),  # the fractional part of a serial number
    (r"[\s,./'’年月日년월일-]+", " "),
)
# Normalized text that has the form of a date. A single number does not.
_DATE_PATTERN = (
    r"^(?:\d{1,4} \d{1,2} \d{1,4}|\d{1,2} \p{L}+ \d{2,4}|\p{L}+ (?:\d{1,2} )?\d{2,4}|\d{4} \d\d|\d\d \d{4})$"
)


def detect_dates(cells: pl.Series) -> pl.Series | None:
    """Return `cells` as a Date series, or None if they are not a column of dates.

    The date order is the one that parses most cells, and day-first on a tie. That suffices to detect a date column and
    sort its rows approximately; use `parse_dates` for dates that are reported.
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(pl.Date)
    if cells.dtype not in (pl.String, pl.Categorical):
        return None
    sample = _normalize_cells(cells.drop_nulls().head(_DETECTION_SAMPLE_SIZE)).drop_nulls()
    if sample.is_empty() or int(sample.str.contains(_DATE_PATTERN).sum()) < _MIN_DATE_SHARE * len(sample):
        return None
    normalized = _normalize_cells(cells)
    dates = max(_parse_cells(normalized, "dmy"), _parse_cells(normalized, "mdy"), key=pl.Series.count)
    return dates if dates.count() >= _MIN_DATE_SHARE * normalized.count() else None


def parse_dates(batch: RowBatch, column: str, date_order: str | None = None) -> pl.Series:
    """Parse a column of dates. A month or a year gives its first day.

    Args:
        batch: All rows of the table, since any cell may determine the date order.
        column: The name of the date column.
        date_order: How to read 01/02/03: "dmy", "mdy" or "ymd". None infers "dmy" or "mdy" from the cells.

    Returns:
        A Date series, null where a cell is missing, invalid or a placeholder such as 1970-01-01.

    Raises:
        AspectraError: `date_order` is unknown, or is None and cannot be inferred, or over 1% of the cells are invalid.
    """
    cells = batch.get_column(column)
    normalized = _normalize_cells(cells)

    def describe_first_cell(mask: pl.Series) -> str:
        row_index = mask.arg_true()[0]
        return f"{batch.describe_row(row_index)}, column {cells.name!r}: {quote_value(cast_to_text(cells)[row_index])}"

    candidates = (_parse_cells(normalized, order) for order in _get_candidate_orders(date_order))
    dates, alternative_dates = sorted(candidates, key=pl.Series.null_count)
    if dates.count() == alternative_dates.count() and (ambiguous_mask := dates != alternative_dates).any():
        raise AspectraError(
            f"{describe_first_cell(ambiguous_mask)} could start with the day or the month. "
            "Give `date_order='dmy'` or `date_order='mdy'`.",
            date_order=date_order,
        )
    invalid_mask = dates.is_null() & normalized.is_not_null()
    if invalid_count := invalid_mask.sum():
        problem = f"{describe_first_cell(invalid_mask)} is not a date ({invalid_count:,} such cell(s) in all)."
        if invalid_count > _MAX_INVALID_SHARE * len(dates):
            raise AspectraError(f"{problem} {_FORMAT_HINT} Keep to one order of day and month.")
        report_warning(f"{problem} They count as having no date.")
    placeholder_mask = (dates == _UNIX_EPOCH) | ~dates.dt.year().is_between(_MIN_YEAR, _MAX_YEAR)
    return dates.set(placeholder_mask.fill_null(False), None)


def parse_date_range(value: str | datetime.date, date_order: str | None = None) -> DateRange:
    """Return the first and the last day of `value`, which is a day, a month or a year.

    Raises:
        AspectraError: `value` is not a date, or is ambiguous and `date_order` (see `parse_dates`) is None.
    """
    text = _normalize_cells(pl.Series([str(value)]))[0] or ""
    ranges = {date_range for order in _get_candidate_orders(date_order) if (date_range := _parse_range(text, order))}
    if len(ranges) != 1:
        raise AspectraError(f"{quote_value(value)} is {'ambiguous' if ranges else 'not a date'}. {_FORMAT_HINT}")
    return ranges.pop()


def _get_candidate_orders(date_order: str | None) -> tuple[DateOrder, DateOrder]:
    """Return the two orders to compare, which are both `date_order` if that is given."""
    if date_order is None:
        return "dmy", "mdy"
    order = get_choice("date_order", date_order, {name: name for name in get_args(DateOrder)})
    return order, order


def _normalize_cells(cells: pl.Series) -> pl.Series:
    """Reduce `cells` to their space-separated day, month and year fields. Missing markers and zeros become null."""
    text = cast_to_text(cells).str.head(_MAX_CELL_LENGTH).str.strip_chars().str.to_lowercase()
    text = text.set(text.is_in([*MISSING_MARKERS, "nat"]) | text.str.contains(r"^[0\s:./-]+$").fill_null(True), None)
    for pattern, replacement in _NORMALIZATION_RULES:
        text = text.str.replace_all(pattern, replacement)
    return text.str.strip_chars()


def _parse_cells(normalized: pl.Series, order: DateOrder) -> pl.Series:
    """Return the first day of each `normalized` cell, or null if it is invalid. Each unique string is parsed once."""
    unique_cells = normalized.drop_nulls().unique()
    first_days = [date_range[0] if (date_range := _parse_range(text, order)) else None for text in unique_cells]
    dates = pl.Series(first_days, dtype=pl.Date)
    return normalized.replace_strict(unique_cells, dates, default=None, return_dtype=pl.Date)


def _parse_range(text: str, order: DateOrder) -> DateRange | None:
    """Return the days that normalized `text` covers, or None if it is not a date."""
    with suppress(ValueError):
        year, month, day = _parse_fields(text.split(), order)
        if day is not None and month is not None:
            return (datetime.date(year, month, day),) * 2
        first_month, last_month = (1, 12) if month is None else (month, month)
        last_day = calendar.monthrange(year, last_month)[1]
        return datetime.date(year, first_month, 1), datetime.date(year, last_month, last_day)
    return None


def _parse_fields(fields: list[str], order: DateOrder) -> tuple[int, int | None, int | None]:
    """Return the year, month and day in `fields`, or raise ValueError. The day, or both day and month, may be None."""
    numbers = [field for field in fields if re.fullmatch(r"\d{1,13}", field)]
    named_months = [
        month for field in fields for month, name in enumerate(_MONTHS, 1) if len(field) > 2 and name.startswith(field)
    ]
    if len(numbers) + len(named_months) != len(fields) or len(named_months) > 1 or not numbers:
        raise ValueError
    if len(fields) == 1 and len(numbers[0]) != 4:
        return _parse_integer_date(numbers[0]).timetuple()[:3]
    is_year_first = len(numbers[0]) == 4 or (order == "ymd" and len(numbers[-1]) != 4)
    year = numbers.pop(0 if is_year_first else -1)
    is_month_before_day = is_year_first or order == "mdy"
    month_and_day = named_months + [int(number) for number in (numbers if is_month_before_day else numbers[::-1])]
    lacks_year = len(fields) == 2 and len(year) != 4 and fields[0].isdigit()  # 15-Aug and 3/15
    if len(year) not in (2, 4) or len(month_and_day) > 2 or lacks_year or max(month_and_day, default=0) > 31:
        raise ValueError
    month, day = [*month_and_day, None, None][:2]
    century = 0 if len(year) == 4 else 2000 if int(year) < _CENTURY_PIVOT else 1900
    return century + int(year), month, day


def _parse_integer_date(digits: str) -> datetime.date:
    """Parse `digits` as a spreadsheet serial number, YYYYMMDD, or Unix seconds or milliseconds, or raise ValueError."""
    if len(digits) == 5 and 20_000 < int(digits) < 70_000:  # 1954 to 2091
        return _SPREADSHEET_EPOCH + datetime.timedelta(int(digits))
    if len(digits) == 8:
        return datetime.date.fromisoformat(digits)
    if len(digits) in (9, 10, 12, 13):
        return _UNIX_EPOCH + datetime.timedelta(seconds=int(digits) // (1000 if len(digits) > 10 else 1))
    raise ValueError
