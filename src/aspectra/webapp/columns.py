"""Detecting, describing and validating the columns of a project."""

import secrets
from contextlib import suppress

import polars as pl

from aspectra.analysis.segments import format_segment_names
from aspectra.data import Table, infer_scale
from aspectra.errors import AspectraError
from aspectra.progress import set_callback
from aspectra.schema.aspects import OVERALL, Aspect
from aspectra.server.messages import CONTROL_LABELS, MessageCollector
from aspectra.server.table_preview import format_preview_cells
from aspectra.webapp.records import ColumnPreview, Columns, ReportOptions, TableSummary
from aspectra.workflows.aspect_config import parse_missing, parse_scale
from aspectra.workflows.column_choice import ColumnOptions, choose_columns
from aspectra.workflows.inspect import Inspection
from aspectra.workflows.report import check_report_options

_MAX_LISTED_VALUES = 200  # of a column, for the report's filters
# An id is taken for the review's own only if its name has no other subject, as `user_id` and `product_id` do.
_REVIEW_ID_PATTERN = r"(?i)^[\W_]*(review|response|comment|feedback|record|submission|entry)?[\W_]*(id|uuid|guid)$"


def detect_columns(table: Table, inspection: Inspection) -> Columns:
    """Return the roles that `analyse_file` would give the columns of `table`, and its id column."""
    options = ColumnOptions()
    with set_callback(MessageCollector()), suppress(AspectraError):  # the page asks for the text if none is found
        options = choose_columns(table, inspection, options, options, ())
    used_names = {*(options.text or ()), options.overall, options.date, *(options.by or ())}
    names = pl.Series([name for name in table.columns if name not in used_names], dtype=pl.String)
    return Columns(
        text=options.text or (),
        overall=options.overall or None,
        date=options.date or next(iter(inspection.dates), None),  # if it is ambiguous, the page asks for the order
        by=options.by or (),
        aspects=tuple(name for name in inspection.aspects if name not in used_names),
        missing=inspection.missing,
        scale=inspection.scale and f"{inspection.scale.low:g}:{inspection.scale.high:g}",
        id=next(
            (name for name in names.filter(names.str.contains(_REVIEW_ID_PATTERN)) if _is_unique(table, name)), None
        ),
    )


def drop_missing_columns(columns: Columns, names: list[str]) -> Columns:
    """Return `columns` without the choices that are not among `names`."""
    single_choices = {role: None for role in ("overall", "date", "id") if getattr(columns, role) not in names}
    lists = {role: tuple(name for name in getattr(columns, role) if name in names) for role in ("by", "aspects")}
    return columns.model_copy(update=single_choices | lists)


def summarize_table(frame: pl.DataFrame, inspection: Inspection) -> TableSummary:
    """Return what the pages show of `frame`, under a new version."""
    previews = []
    for column in inspection.columns:
        cells, values = frame.get_column(column.name), []
        if column.role in ("group", "overall", "rating") or column.name in inspection.segments:
            counts = format_segment_names(cells).alias("value").value_counts()
            values = counts.sort("count", "value", descending=[True, False])["value"].head(_MAX_LISTED_VALUES).to_list()
        previews.append(
            ColumnPreview(name=column.name, role=column.role, cells=format_preview_cells(cells), values=values)
        )
    collector = MessageCollector(replacements={"The command": "Aspectra"})
    for problem in inspection.problems:
        (collector.on_warning if problem in inspection.rating_problems else collector.on_info)(problem)
    notes = [{"level": "info", "text": note} for note in inspection.notes]
    return TableSummary(
        version=secrets.token_hex(8), row_count=frame.height, columns=previews, messages=(*collector.messages, *notes)
    )


def check_columns(table: Table, columns: Columns, options: ReportOptions) -> None:
    """Raise now the AspectraError that an analysis of `table` with these `columns` and report `options` would."""
    if not columns.text:
        raise AspectraError("There is no review text. Add a column under `text`.", text=None)
    roles: dict[str, str] = {}
    for role in ("text", "overall", "date", "aspects"):
        value = getattr(columns, role)
        for name in [value] if isinstance(value, str) else value or ():
            if roles.setdefault(table.find_column(name), role) != role:
                raise AspectraError(
                    f"{name!r} is chosen for both “{CONTROL_LABELS[roles[name]]}” and “{CONTROL_LABELS[role]}”. "
                    "Give it one role."
                )
    missing, scale = parse_missing(columns.missing), parse_scale(columns.scale)
    ratings = [Aspect(name=name, column=name, missing=missing, scale=scale) for name in columns.aspects]
    ratings += [Aspect(name=OVERALL, column=columns.overall)] * bool(columns.overall)
    for aspect in ratings:
        infer_scale(table.read([str(aspect.column)]), aspect)
    check_scope(table, columns, options)


def check_scope(table: Table, columns: Columns, options: ReportOptions) -> None:
    """Raise AspectraError if the dates, the segments or the report's `options` do not fit `table`."""
    check_report_options(
        table, columns.text, date=columns.date, date_order=columns.date_order, by=columns.by or None, **dict(options)
    )


def _is_unique(table: Table, name: str) -> bool:
    """Return whether the column `name` tells reviews apart. An export may repeat a few rows."""
    cells = table.read([name]).frame.to_series().drop_nulls()
    return cells.n_unique() > 0.9 * len(cells)
