"""Choose the text, stars, date and segment columns of an analysis: as given, as in the last run, or as detected."""

from collections.abc import Sequence
from typing import Any, Literal

from aspectra.data import Table
from aspectra.data.parsing.dates import parse_dates
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning
from aspectra.schema.base import FrozenModel
from aspectra.workflows.inspect import Inspection

_MAX_DETECTED_SEGMENTS = 3  # each further column hides more small groups
_ROLE_LABELS = {"Text:": "text", "Stars:": "overall", "Date:": "date", "Segments:": "by"}


class ColumnOptions(FrozenModel):
    """The parameters of `analyse_file` that name columns. None is not given or not found, and False is turned off."""

    text: tuple[str, ...] | None = None
    overall: str | Literal[False] | None = None
    date: str | Literal[False] | None = None
    date_order: str | None = None
    by: tuple[str, ...] | Literal[False] | None = None


def choose_columns(
    table: Table,
    inspection: Inspection,
    requested: ColumnOptions,
    previous: ColumnOptions,
    rating_columns: Sequence[str],
) -> ColumnOptions:
    """Fill in the columns that the caller did not name.

    Args:
        table: The reviews.
        inspection: The detected roles of its columns.
        requested: The caller's choices, which take precedence.
        previous: The last run's choices, each of which is kept if `table` has its columns.
        rating_columns: The columns that are known to rate aspects, and so get no other role.

    Returns:
        The choices, as `table` spells them.

    Raises:
        AspectraError: A requested column is missing, or no column holds text.
    """
    choices: dict[str, Any] = {"date_order": requested.date_order or previous.date_order}
    used_columns = {table.find_column(name) for name in rating_columns if table.has_column(name)}
    for options in (requested, previous):
        for role in _ROLE_LABELS.values():
            value = getattr(options, role)
            if role in choices or value is None:
                continue
            names = [value] if isinstance(value, str) else value or []
            if options is previous and not all(_is_available(table, name, used_columns) for name in names):
                continue
            columns = tuple(map(table.find_column, names))
            choices[role] = columns[0] if isinstance(value, str) else columns or False
            used_columns.update(columns)

    def list_unused(columns: Sequence[str | None]) -> tuple[str, ...]:
        return tuple(name for name in columns if name is not None and name not in used_columns)

    detected_text = tuple(table.columns) if len(table.columns) == 1 else list_unused(inspection.text)
    if not choices.setdefault("text", detected_text):
        raise AspectraError(
            f"No column of {table.name} looks like review text. Name one with `text`; `aspectra inspect` lists them.",
            text=None,
        )
    # A table's only column of ratings holds the stars, whatever its name or language.
    overall_candidates = [inspection.overall, *(inspection.aspects if len(inspection.aspects) == 1 else ())]
    if "overall" not in choices:
        choices["overall"] = next(iter(list_unused(overall_candidates)), None)
    if "date" not in choices:
        choices["date"] = _find_readable_date(table, list_unused(inspection.dates), choices["date_order"])
    choices.setdefault("by", list_unused(inspection.segments)[:_MAX_DETECTED_SEGMENTS] or None)
    return ColumnOptions(**choices)


def report_columns(inspection: Inspection, columns: ColumnOptions) -> None:
    """Send the callback a line for each of the chosen `columns`, with the parameter that changes it."""
    report_info(f"{inspection.name} has {inspection.row_count:,} rows. Its columns, and the option to change each:")
    for label, parameter in _ROLE_LABELS.items():
        value = getattr(columns, parameter)
        names = value if isinstance(value, str) else ", ".join(value or ["none"])
        report_info(f"  {label:<9} {names}  (`{parameter}`)", **{parameter: value})


def _is_available(table: Table, name: str, used_columns: set[str]) -> bool:
    return table.has_column(name) and table.find_column(name) not in used_columns


def _find_readable_date(table: Table, candidates: Sequence[str], date_order: str | None) -> str | None:
    """Return the first of `candidates` if all its dates can be read. Otherwise warn, since none was asked for."""
    if not candidates:
        return None
    try:
        parse_dates(table.read(candidates[:1]), candidates[0], date_order)
    except AspectraError as error:
        report_warning(f"{error} Until then, the report has no trends.", **error.parameters)
        return None
    return candidates[0]
