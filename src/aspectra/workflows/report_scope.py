"""Choose and group the reviews of a report. This needs no model, so invalid options fail before training or rating."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.duplicates import Duplicates
from aspectra.analysis.periods import Periods, check_period_unit
from aspectra.analysis.segments import OTHER_SEGMENT, format_segment_names, merge_small_segments
from aspectra.analysis.selection import DateLimit, RowFilter, Selection, select_reviews
from aspectra.analysis.sides import (
    LAST_PERIOD,
    Comparison,
    Sides,
    get_compared_column,
    select_period_sides,
    select_value_sides,
)
from aspectra.data import RowBatch, Table
from aspectra.data.parsing.dates import parse_dates
from aspectra.errors import AspectraError


@dataclass(frozen=True)
class ScopeOptions:
    """The parameters of `analyse` that choose and group the reviews."""

    date: str | None = None
    date_order: str | None = None
    by: str | Sequence[str] | None = None
    where: RowFilter | None = None
    since: DateLimit = None
    until: DateLimit = None
    period: str | None = None
    compare: Comparison | None = None
    deduplicate: bool = False

    @property
    def segment_columns(self) -> list[str]:
        """The names in `by`."""
        return [self.by] if isinstance(self.by, str) else list(self.by or [])

    def list_columns(self, table: Table, text_columns: Sequence[str]) -> list[str]:
        """Return the columns of `table` that `select_scope` reads, including `text_columns`.

        Raises:
            AspectraError: `period` or `compare` is invalid, or a column is missing or holds review text.
        """
        check_period_unit(self.period)
        compared_column = get_compared_column(self.compare)
        columns = list(text_columns)
        for parameter, names in (("by", self.segment_columns), ("compare", [compared_column])):
            columns += (groupings := [table.find_column(name) for name in names if name is not None])
            if conflicts := set(groupings) & set(text_columns):
                raise AspectraError(
                    f"{min(conflicts)!r} holds review text, so it defines no segments. "
                    f"Give `{parameter}` another column.",
                    **{parameter: getattr(self, parameter)},
                )
        return [*columns, *(self.where or {}), *([] if self.date is None else [self.date])]


@dataclass(frozen=True)
class ReportScope:
    """The reviews of a report. All attributes but `keep_mask` have a row for each of them.

    Attributes:
        keep_mask: (rows of the table,) True for each review in the report.
        texts: The text columns.
        dates: The dates, if the table has them.
        segments: A column for each grouping, from `merge_small_segments`.
        sides: The sides of the comparison, if one was requested.
        duplicates: The repeated submissions.
        notes: Sentences on what was filtered, dropped, merged and compared. They are not masked yet.
    """

    keep_mask: np.ndarray
    texts: pl.DataFrame
    dates: pl.Series | None
    segments: tuple[pl.Series, ...]
    sides: Sides | None
    duplicates: Duplicates
    notes: tuple[str, ...]


def select_scope(batch: RowBatch, text_columns: Sequence[str], options: ScopeOptions) -> ReportScope:
    """Apply the filters, find the duplicates, and form the segments and the sides of the comparison.

    Args:
        batch: All rows of the table, with the columns from `options.list_columns`.
        text_columns: The names of the text columns.
        options: The options.

    Raises:
        AspectraError: A date cannot be parsed, an option does not fit the table, or too few reviews remain.
    """
    all_dates = None if options.date is None else parse_dates(batch, options.date, options.date_order)
    selection = select_reviews(batch, options.where or {}, all_dates, options.since, options.until, options.date_order)
    keep_mask, all_texts = selection.keep_mask.copy(), batch.get_texts(text_columns)
    dates = None if all_dates is None else all_dates.filter(keep_mask)
    duplicates = Duplicates.from_texts(all_texts.filter(keep_mask), dates)
    if options.deduplicate:
        keep_mask[selection.keep_mask] = ~duplicates.is_repeat
        dates = None if dates is None else dates.filter(~duplicates.is_repeat)
        duplicates = duplicates.drop_repeats()
        if keep_mask.sum() < MIN_GROUP_SIZE:
            raise AspectraError(
                f"`deduplicate` leaves only {keep_mask.sum()} of the reviews in {batch.table_name}. A report needs at "
                f"least {MIN_GROUP_SIZE}, so that it does not reveal individuals' ratings.",
                deduplicate=True,
            )

    def read_names(column: str) -> pl.Series:
        return format_segment_names(batch.get_column(column)).filter(keep_mask)

    sides = None
    if options.period is not None or options.compare == LAST_PERIOD:
        periods = _build_periods(dates, options)
        sides = select_period_sides(periods) if options.compare == LAST_PERIOD else None
    if options.compare is not None and not isinstance(options.compare, str):
        ((column, values),) = options.compare.items()
        table_name = batch.table_name + " within the filters" * bool(selection.conditions)
        sides = select_value_sides(read_names(column), values, dates, table_name)
    segment_names = list({names.name: names for names in map(read_names, options.segment_columns)}.values())
    segments = tuple(map(merge_small_segments, segment_names))
    notes = (
        *_build_selection_notes(selection, dates),
        *_build_duplicate_notes(duplicates, options.deduplicate),
        *_build_segment_notes(segment_names, segments),
        *([" ".join(sides.notes)] if sides else []),
    )
    return ReportScope(keep_mask, all_texts.filter(keep_mask), dates, segments, sides, duplicates, notes)


def format_count_notes(counts: dict[str, int]) -> list[str]:
    """Return "N reviews LABEL." for each label in `counts` whose count is positive."""
    return [f"{count:,} review{'s' if count > 1 else ''} {label}." for label, count in counts.items() if count]


def _build_periods(dates: pl.Series | None, options: ScopeOptions) -> Periods:
    if dates is not None and dates.count():
        return Periods.from_dates(dates, options.period)
    reference = "period" if options.compare != LAST_PERIOD else f"compare={LAST_PERIOD!r}"
    remedy = "Name their column with `date`" if dates is None else f"No review in the report has one in {dates.name!r}"
    raise AspectraError(
        f"`{reference}` needs the reviews' dates. {remedy}.",
        date=options.date,
        period=options.period,
        compare=options.compare,
    )


def _build_selection_notes(selection: Selection, dates: pl.Series | None) -> list[str]:
    counts = {
        "without a date left out by the limits on dates": selection.undated_count,
        "without a date: counted everywhere but in the trends": 0 if dates is None else dates.null_count(),
    }
    filter_note = f"Narrowed from {len(selection.keep_mask):,} reviews: {'; '.join(selection.conditions)}."
    return [filter_note] * bool(selection.conditions) + format_count_notes(counts)


def _build_duplicate_notes(duplicates: Duplicates, is_dropped: bool) -> list[str]:
    label = f"with the same long text as an earlier one: {'left out of' if is_dropped else 'counted in'} every figure"
    return format_count_notes({label: int(duplicates.groups["repeats"].sum())})


def _build_segment_notes(columns: Sequence[pl.Series], merged_columns: Sequence[pl.Series]) -> list[str]:
    """Return a note for each segment that was merged although it has at least MIN_GROUP_SIZE reviews."""
    return [
        f"In {names.name}, “{OTHER_SEGMENT}” includes {name}, to hide a group of under {MIN_GROUP_SIZE} reviews."
        for names, merged in zip(columns, merged_columns, strict=True)
        for name, count in names.filter(merged == OTHER_SEGMENT).alias("name").value_counts().rows()
        if count >= MIN_GROUP_SIZE and name != OTHER_SEGMENT
    ]
