"""Finding a table's header in a cell grid: title rows, headers of several rows, and column names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median_low

from aspectra.data.columns import quote_value
from aspectra.data.readers.grid import MAX_COLUMNS, NUMERIC_CELL, Row, get_row_width
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning

SAMPLE_ROWS = 100

# A title row has at most this many non-empty cells, such as a label and its value.
_MAX_TITLE_CELLS = 2
_SENTENCE_CELL = re.compile(r".{100,}|.*\w[.!]\s*", re.DOTALL)
_DATA_CELL = re.compile(f"{NUMERIC_CELL.pattern}|{_SENTENCE_CELL.pattern}", re.DOTALL)
_COMMON_COLUMN_NAME = re.compile(r"id|date|title|text|body|(review|comment|rating|star|score)s?|feedback", re.I)
_MISSING_VALUE = re.compile(r"n/?a|nan|null|none|not applicable|", re.I)
_UNIT_CELL = re.compile(r"-|\([^()]{1,15}\)|\[[^\[\]]{1,15}\]")  # such as "(1-5)"
# Qualtrics writes a row of codes, a row of question texts and, in CSV only, a row of JSON objects.
_QUESTION_CODE = re.compile(r"Q\d+(\b|_).*")
_IMPORT_ID = re.compile(r'\{\s*"ImportId"\s*:.*', re.DOTALL)
# SurveyMonkey writes these below a question that has a single column.
_PLACEHOLDER_SUBHEADINGS = frozenset({"Response", "Open-Ended Response"})


@dataclass(frozen=True)
class Header:
    """The rows of a grid that name its columns.

    Attributes:
        start: The index of the header's first row.
        stop: The index of the first row below the header.
        names: The name that the header gives each column, which may be blank or repeated.
        labels: The question text of each column, if the header has both codes and texts; otherwise empty.
    """

    start: int
    stop: int
    names: Row
    labels: Row = ()


def find_header(rows: Sequence[Row], source_name: str) -> Header:
    """Find the header, which may follow titles and may have several rows.

    Args:
        rows: The first rows of the grid.
        source_name: Identifies the file or sheet in messages.

    Returns:
        The header.

    Raises:
        AspectraError: All `rows` are empty.
    """
    index = _find_name_row(rows, source_name)
    width = min(max(map(get_row_width, rows)), MAX_COLUMNS)
    grid = [[(cell or "").strip() for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    if label_row_count := _count_label_rows(grid[index:]):
        return Header(index, index + 1 + label_row_count, rows[index], grid[index + 1])
    # Complete and unique names need nothing from the row above them, which is then a title.
    needs_groups = len(set(grid[index]) - _PLACEHOLDER_SUBHEADINGS - {""}) < width
    for start in (index - 1, index) if index and needs_groups else (index,):
        if _has_subheadings(grid[start:]):
            return Header(start, start + 2, _merge_subheadings(grid[start], grid[start + 1]))
    return Header(index, index + 1 + _has_units(grid[index + 1 :]), rows[index])


def build_column_names(rows: Sequence[Row], header: Header, source_name: str) -> list[str]:
    """Build unique column names, and report the header's position and any renamed duplicates.

    Args:
        rows: The first rows of the grid.
        header: The result of `find_header`.
        source_name: Identifies the file or sheet in messages.

    Returns:
        A name for each column. A blank name becomes `column_3`, and a duplicate gets a suffix such as `_2`.

    Raises:
        AspectraError: There are more than MAX_COLUMNS columns.
    """
    column_count = min(len(header.names), max(map(get_row_width, rows[header.start :])))
    if (width := max(column_count, get_row_width(rows[header.start]))) > MAX_COLUMNS:
        raise AspectraError(
            f"{source_name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Give one review on each row."
        )
    _report_header(rows, header, source_name)
    names: dict[str, None] = {}  # an ordered set
    header_names = set(header.names)
    for column_number, cell in enumerate(header.names[:column_count], 1):
        base_name = cell if cell and cell.strip() else f"column_{column_number}"
        name, suffix = base_name, 1
        while name in names or (suffix > 1 and name in header_names):
            suffix += 1
            name = f"{base_name}_{suffix}"
        if suffix > 1:
            report_warning(
                f"{source_name} has more than one column {base_name!r}. Column {column_number} is read as {name!r}."
            )
        names[name] = None
    return list(names)


def map_column_labels(columns: Sequence[str], header: Header) -> dict[str, str]:
    """Return the question text of each of `columns` that has one in `header`."""
    return {column: label for column, label in zip(columns, header.labels, strict=False) if label}


def _report_header(rows: Sequence[Row], header: Header, source_name: str) -> None:
    title_count = sum(get_row_width(row) > 0 for row in rows[: header.start])
    has_several_rows = header.stop > header.start + 1
    if title_count or has_several_rows:
        position = f"rows {header.start + 1}-{header.stop}" if has_several_rows else f"row {header.stop}"
        titles = f"; skipped {title_count} title row(s)" if title_count else ""
        report_info(f"{source_name}: the column names are in {position}{titles}.")
    cells = _get_filled_cells(header.names)
    sentences = list(filter(_SENTENCE_CELL.fullmatch, cells))
    if sentences and not has_several_rows and (len(cells) == 1 or any(map(NUMERIC_CELL.fullmatch, cells))):
        report_warning(
            f"{source_name}, row {header.stop} is read as column names, but {quote_value(sentences[0])} looks like a "
            "review. If it is one, add a row of column names above it."
        )


def _get_filled_cells(row: Row) -> list[str]:
    return [cell for cell in row if cell and cell.strip()]


def _find_name_row(rows: Sequence[Row], source_name: str) -> int:
    """Return the index of the first non-empty row, unless that is a title and a row of names follows."""
    widths = [get_row_width(row) for row in rows]
    nonempty_indices = [index for index, width in enumerate(widths) if width]
    if not nonempty_indices:
        raise AspectraError(f"{source_name} is empty. It needs a row of column names, and then a review on each row.")
    # The second half of the sample is the least likely to contain titles.
    table_width = median_low(widths[index] for index in nonempty_indices[-max(len(nonempty_indices) // 2, 1) :])
    next_indices = dict(pairwise(nonempty_indices))
    for position, index in enumerate(nonempty_indices):
        cells, next_index = _get_filled_cells(rows[index]), next_indices.get(index, index)
        # A title precedes an empty row, or starts with a label such as "Exported:".
        is_title = len(cells) <= _MAX_TITLE_CELLS and (next_index > index + 1 or cells[0].endswith(":"))
        if is_title and widths[next_index] > widths[index] and table_width > 1:
            continue
        if _is_wide_title([rows[later_index] for later_index in nonempty_indices[position:]], table_width):
            continue
        if widths[index] >= table_width and (len(cells) > 1 or table_width <= 2):
            is_data = any(map(_DATA_CELL.fullmatch, cells)) or (
                _is_split_sentence(cells) and not _has_common_name(cells)
            )
            return nonempty_indices[0] if is_data else index
        if len(cells) > max(_MAX_TITLE_CELLS, table_width // 2):
            return index
    return nonempty_indices[0]


def _is_split_sentence(cells: Sequence[str]) -> bool:
    """Return True if `cells` look like a phrase that was split at its commas."""
    return any(cell[0] == " " and cell[-1] != " " for cell in cells[1:])


def _has_common_name(cells: Sequence[str]) -> bool:
    return any(_COMMON_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def _is_wide_title(rows: Sequence[Row], table_width: int) -> bool:
    """Return True if the first of the non-empty `rows` is a title of several cells, such as "Reviews, May 2024".

    Its width does not distinguish it from a header, so the decision needs two independent signs.
    """
    cells = _get_filled_cells(rows[0])
    if len(cells) < 2 or len(rows) < 2 or all(_has_common_name([cell]) for cell in cells):
        return False
    looks_like_title = _is_split_sentence(cells) or any(map(_DATA_CELL.fullmatch, cells))
    if looks_like_title and not _has_common_name(cells) and _is_title_before_names(rows[1:], table_width):
        return True
    name_index = 1
    while looks_like_title and name_index < len(rows) - 1 and get_row_width(rows[name_index]) < table_width:
        name_index += 1
    names = _get_filled_cells(rows[name_index])
    if len(names) < table_width or any(_DATA_CELL.fullmatch(name) or _MISSING_VALUE.fullmatch(name) for name in names):
        return False
    body = [row for row in rows[name_index + 1 :] if len(row) >= table_width]
    has_data_column = bool(body) and any(
        all(_DATA_CELL.fullmatch(row[index] or "") for row in body) for index in range(table_width)
    )
    has_common_name = _has_common_name(names)
    if _has_common_name(cells):
        return looks_like_title and has_common_name and not _is_split_sentence(names)
    return looks_like_title + has_common_name + has_data_column >= 2


def _is_title_before_names(rows: Sequence[Row], table_width: int) -> bool:
    """Return True if `rows` start with a wide title, directly above a row with a common column name."""
    return len(rows) > 1 and _has_common_name(_get_filled_cells(rows[1])) and _is_wide_title(rows, table_width)


def _find_numeric_columns(body: Sequence[list[str]]) -> list[int]:
    """Return the indices of the columns of `body` that have numbers or dates, and no other value."""
    columns = ([cell for cell in column if not _MISSING_VALUE.fullmatch(cell)] for column in zip(*body, strict=True))
    return [index for index, cells in enumerate(columns) if cells and all(map(NUMERIC_CELL.fullmatch, cells))]


def _is_heading(cell: str) -> bool:
    return not (_MISSING_VALUE.fullmatch(cell) or NUMERIC_CELL.fullmatch(cell))


def _count_label_rows(grid: Sequence[list[str]]) -> int:
    """Return how many rows below the names in `grid[0]` describe the columns, as in a Qualtrics export."""
    for index, row in enumerate(grid[1:3], 1):
        if any(map(_IMPORT_ID.fullmatch, row)):
            return index
    if len(grid) < 2 or len(grid[0]) < 2 or any(map(NUMERIC_CELL.fullmatch, grid[1])):
        return 0
    names, labels = grid[0], grid[1]
    if any(name and not label for name, label in zip(names, labels, strict=True)):
        return 0
    # Each sign is a label that restates its name ("StartDate", "Start Date"), or a text above a column of numbers.
    restated_count = sum(
        bool(name) and name.replace(" ", "").casefold() == label.replace(" ", "").casefold()
        for name, label in zip(names, labels, strict=True)
    )
    heading_count = sum(_is_heading(labels[index]) for index in _find_numeric_columns(grid[2:]))
    is_survey = restated_count > 0 or any(map(_QUESTION_CODE.fullmatch, names))
    return int(is_survey and restated_count + heading_count >= 2)


def _has_subheadings(grid: Sequence[list[str]]) -> bool:
    """Return True if `grid[0]` names questions or groups of columns, and `grid[1]` names the columns in each."""
    if len(grid) < 2 or len(_get_filled_cells(grid[0])) < 2:
        return False
    groups, subheadings = grid[0], grid[1]
    if "Open-Ended Response" in subheadings or ("Response" in subheadings and not subheadings[0]):
        return True
    has_span = any(subheading and not group for group, subheading in zip(groups[1:], subheadings[1:], strict=True))
    if not has_span or any(map(_DATA_CELL.fullmatch, subheadings)) or any(map(NUMERIC_CELL.fullmatch, groups)):
        return False
    # A row of data would have a number where all the following rows have one.
    body = [row for row in grid[2:] if any(row)]
    return any(
        _is_heading(subheadings[index]) or (index == 0 and not subheadings[0] and all(row[0] for row in body))
        for index in _find_numeric_columns(body)
    )


def _has_units(grid: Sequence[list[str]]) -> bool:
    """Return True if `grid[0]` has units above some columns of numbers, and is empty elsewhere."""
    indices = {index for index, cell in enumerate(grid[0]) if cell} if grid else set()
    if (
        not indices
        or len(indices) == len(grid[0])
        or not all(_UNIT_CELL.fullmatch(grid[0][index]) for index in indices)
    ):
        return False
    return indices <= set(_find_numeric_columns(grid[1:]))


def _merge_subheadings(groups: list[str], subheadings: list[str]) -> list[str]:
    """Name each column by its subheading, or else its group. A repeated or numeric subheading gets both."""
    spanned_groups: Iterable[str] = accumulate(groups, lambda previous, group: group or previous)
    names = [
        group if not subheading or subheading in _PLACEHOLDER_SUBHEADINGS else subheading
        for group, subheading in zip(groups, subheadings, strict=True)
    ]
    name_counts = Counter(names)
    return [
        f"{group} - {name}" if name and group not in ("", name) and (name_counts[name] > 1 or name.isdigit()) else name
        for group, name in zip(spanned_groups, names, strict=True)
    ]
