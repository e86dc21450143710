"""Detecting the dialect of a delimited file, and splitting its lines into cells with the `csv` module."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aspectra.errors import AspectraError

# In a single-column file a comma is part of the review, so the rows are split on a control character instead.
SINGLE_COLUMN_SEPARATOR = "\x1f"
SEPARATOR_DIRECTIVE = re.compile(r"sep=(.)\r?\n?")  # Excel's optional first line

_CANDIDATE_SEPARATORS = ",;\t|"
# Text rarely contains these separators, so files that use them are often written without quoting.
_UNQUOTED_SEPARATORS = ("\t", "|", SINGLE_COLUMN_SEPARATOR)
# With more columns than this, a line of a quoted cell does not have a whole row's separators by chance.
_MAX_AMBIGUOUS_COLUMNS = 3


@dataclass(frozen=True)
class Dialect:
    """How a file's lines are split into cells.

    Attributes:
        separator: The character between cells.
        has_padding: True if a space follows each separator, and is not part of the cell.
        may_be_unquoted: True if a double quote at the start of a cell may be part of its text.
    """

    separator: str
    has_padding: bool = False
    may_be_unquoted: bool = False


def detect_dialect(lines: list[str], separator: str | None) -> Dialect:
    """Detect the dialect of a file from its first `lines`.

    Args:
        lines: The sample; its last line may be truncated.
        separator: The cell separator. If None, it comes from a `sep=` line or is detected.

    Returns:
        The dialect.

    Raises:
        AspectraError: `separator` is invalid.
    """
    if directive := SEPARATOR_DIRECTIVE.fullmatch(lines[0]) if lines else None:
        lines, separator = lines[1:], directive[1] if separator is None else separator
    separator = _detect_separator(lines) if separator is None else _parse_separator(separator)
    has_padding = _has_padding(lines, separator)
    has_quoted_header = bool(lines) and lines[0].startswith('"') and lines[0].rstrip().endswith('"')
    return Dialect(separator, has_padding, separator in _UNQUOTED_SEPARATORS and not has_quoted_header)


def iter_rows(
    lines: Iterator[str], dialect: Dialect, file_name: str, first_row_number: int = 1, column_count: int | None = None
) -> Iterator[list[str]]:
    """Yield each row's cells. No line beyond the row is consumed, unless the row has a literal opening quote.

    Args:
        lines: The remaining lines of the file.
        dialect: The file's dialect.
        file_name: Identifies the file in messages.
        first_row_number: The number of the next row, for messages.
        column_count: The number of columns, if the header has been read.

    Raises:
        AspectraError: A quoted cell is malformed.
    """
    row_lines: list[str] = []
    pushback_lines: deque[str] = deque()

    def read_line() -> str:
        row_lines.append(pushback_lines.popleft() if pushback_lines else next(lines, ""))
        return row_lines[-1]

    def create_reader() -> Iterator[list[str]]:
        source = iter(read_line, "")
        return csv.reader(source, delimiter=dialect.separator, skipinitialspace=dialect.has_padding, strict=True)

    reader = create_reader()
    for row_number in itertools.count(first_row_number):
        row_lines.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if dialect.separator not in _UNQUOTED_SEPARATORS:
                raise AspectraError(
                    f"{file_name}, row {row_number} has a quoted cell that is not terminated correctly ({error}). "
                    'Close the quote and double any inside it (""), or check that the file is not truncated.'
                ) from error
        else:
            if not (dialect.may_be_unquoted and _has_literal_quotes(row_lines, cells, dialect.separator, column_count)):
                yield cells
                continue
        yield row_lines[0].rstrip("\r\n").split(dialect.separator)
        pushback_lines.extendleft(reversed(row_lines[1:]))
        reader = create_reader()


def _has_literal_quotes(lines: Sequence[str], cells: Sequence[str], separator: str, column_count: int | None) -> bool:
    """Return True if `lines`, which parse to the one row `cells`, are whole rows whose quotes pair up by chance."""
    if len(lines) == 1 and column_count in (None, len(cells)):
        return False
    rows = [line.split(separator) for line in lines if line.strip("\r\n")]
    if not rows or len(rows[0]) == 1:
        return False
    column_count = column_count or len(rows[0])
    if any(len(row) != column_count for row in rows):
        return False
    if len(cells) != column_count or column_count > _MAX_AMBIGUOUS_COLUMNS:
        return True
    # Both parses have the correct width. An indented paragraph differs from a row in its first cell.
    return len({(not row[0], row[0].isdigit()) for row in rows}) == 1


def _has_padding(lines: list[str], separator: str) -> bool:
    """Return True if every unquoted cell but a row's first starts with a space."""
    # The header must be padded too; otherwise the spaces may follow the commas of unquoted sentences.
    if len(lines) < 2 or f"{separator} " not in lines[0]:
        return False
    text = re.sub('"[^"]*"', '"', "".join(lines))
    return not re.search(f'{re.escape(separator)}[^ "\r\n{re.escape(separator)}]', text)


def _parse_separator(separator: str) -> str:
    character = "\t" if separator.lower() in ("\\t", "tab") else separator
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise AspectraError(f"{separator!r} cannot separate cells. Give one character, such as ';', or 'tab'.")
    return character


def _detect_separator(lines: list[str]) -> str:
    """Return the separator of the sample `lines`.

    CleverCSV takes longer to import and run than a small file takes to rate, so it only resolves ambiguous cases.
    """
    row_widths = {
        separator: [len(row) for row in csv.reader(lines, delimiter=separator) if row]
        for separator in _CANDIDATE_SEPARATORS
    }
    candidates = [separator for separator, widths in row_widths.items() if max(widths, default=0) > 1]
    # The last row of the sample may be truncated, so its width is ignored.
    consistent_candidates = [
        separator for separator, widths in row_widths.items() if widths and widths[0] > 1 and len(set(widths[:-1])) <= 1
    ]
    if len(consistent_candidates) == 1 or len(candidates) <= 1:
        return (consistent_candidates or candidates or [","])[0]
    from clevercsv import Detector

    dialect = Detector().detect("".join(lines).replace("\0", ""), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]
