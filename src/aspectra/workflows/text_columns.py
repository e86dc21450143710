"""Resolve the text columns of a table that a model is trained on."""

from aspectra.data import Table
from aspectra.errors import AspectraError
from aspectra.inference.model import ColumnNames

MAX_TEXT_COLUMNS = 64


def resolve_text_columns(table: Table, text: ColumnNames, default: tuple[str, ...] = ()) -> list[str]:
    """Return the text columns, as `table` spells them.

    Args:
        table: The training table. If it has one column, `text` is optional.
        text: The names that the caller gave.
        default: The names to use if `text` is empty and `table` has named columns.

    Raises:
        AspectraError: No column is named, too many are, or one is missing.
    """
    names = [text] if isinstance(text, str) else list(text or (() if table.is_text_only else default))
    if not names and len(table.columns) > 1:
        raise AspectraError(
            f"Name the text columns of {table.name} with `text`. `aspectra inspect` suggests them.", text=text
        )
    if len(names) > MAX_TEXT_COLUMNS:
        raise AspectraError(
            f"`text` names {len(names)} columns; a model takes at most {MAX_TEXT_COLUMNS}. Join some.", text=text
        )
    return [table.find_column(name) for name in names] or table.columns
