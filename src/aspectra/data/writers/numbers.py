"""Finding the columns of a CSV input that a workbook can store as numbers without changing any cell."""

import polars as pl

from aspectra.data.table import Table
from aspectra.errors import Message
from aspectra.progress import ProgressCallback, set_callback

# No plus sign, exponent, or leading or trailing zero. A spreadsheet shows an integer of over 11 digits with an
# exponent, and other programs a fraction below 0.0001.
_NUMBER_PATTERN = r"^(?:0|-?[1-9][0-9]{0,10}(?:\.[0-9]*[1-9])?|-?0\.0{0,3}[1-9](?:[0-9]*[1-9])?)$"
_MAX_DIGITS = 15  # a spreadsheet's precision


def find_numeric_columns(table: Table) -> list[str]:
    """Return the String columns of `table` in which every cell is empty or a number that reads back exactly.

    This reads `table` once more, since a cell in the last batch can decide a column.
    """
    names = [name for name, dtype in table.schema.items() if dtype == pl.String]
    with set_callback(_SilentCallback()):
        for batch in table.iter_batches(names):
            names = [name for name in names if _has_only_exact_numbers(batch.frame[name])]
            if not names:
                break
    return names


def _has_only_exact_numbers(cells: pl.Series) -> bool:
    if not cells.str.contains(_NUMBER_PATTERN).all():
        return False
    return bool((cells.str.strip_chars_start("-0.").str.count_matches("[0-9]") <= _MAX_DIGITS).all())


class _SilentCallback(ProgressCallback):
    """Drops the reader's messages, which the main pass reports."""

    def on_info(self, message: Message) -> None:
        pass

    def on_warning(self, message: Message) -> None:
        pass
