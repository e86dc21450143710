"""Build a report from a model and a table of reviews."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aspectra.analysis.dataset import AnalysisDataset, Measure
from aspectra.analysis.results import AnalysisResults, run_analyses
from aspectra.analysis.selection import DateLimit, RowFilter
from aspectra.analysis.sides import Comparison
from aspectra.analysis.themes import ThemeNamer, ThemeState
from aspectra.atomic_write import check_output_is_not_input, write_atomically
from aspectra.data import RowBatch, Source, Table, open_table
from aspectra.data.columns import match_aspect_columns, match_rating_columns
from aspectra.data.rating_reader import read_ratings
from aspectra.data.scale_detection import infer_overall_scale
from aspectra.errors import AspectraError
from aspectra.inference.model import ColumnNames
from aspectra.inference.predictions import Predictions
from aspectra.inference.rater import Rater
from aspectra.progress import ProgressCallback, report_info, set_callback
from aspectra.report.files import is_report_file
from aspectra.report.page import ReportHeader, render_report
from aspectra.report.workbook import write_report_workbook
from aspectra.schema.aspects import OVERALL, Aspect
from aspectra.schema.manifest import LearnedAspect
from aspectra.text.redaction import mask_text
from aspectra.workflows.report_scope import ScopeOptions, format_count_notes, select_scope


@dataclass(frozen=True, repr=False)
class Report:
    """The analysis of a table of reviews, available as Polars `tables`, as a page and as a workbook.

    Attributes:
        findings: The tables, and the reviews that they count.
        heading: The title, and notes on which reviews the figures cover.
        rater: The model.
        source: The table of reviews.
        keep_mask: (rows of `source`,) False for a row that a filter or `deduplicate` left out.
    """

    findings: AnalysisResults
    heading: ReportHeader
    rater: Rater
    source: Table
    keep_mask: np.ndarray

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that apply, by name, such as `drivers`, `themes`, `complaints`, `alerts` and `comparison`."""
        return self.findings.tables

    @property
    def theme_state(self) -> ThemeState | None:
        """The themes' ids and names, for the `theme_state` of a later report; None without quotes."""
        return self.findings.themes.state if self.findings.themes else None

    @property
    def review_themes(self) -> pl.Series | None:
        """The list of theme names for each row of `source`, or null if it was left out; None without quotes."""
        if self.findings.themes is None:
            return None
        review_indices = pl.Series(self.keep_mask.cumsum() - 1).set(pl.Series(~self.keep_mask), None)
        return self.findings.themes.list_review_themes(len(self.findings.dataset)).gather(review_indices)

    def html(self) -> str:
        """Return the page, which needs no other file and no network."""
        return render_report(self.findings, self.heading, self.rater.manifest)

    def save(self, path: str | Path) -> None:
        """Write the page if `path` ends in .html, or the tables if it ends in .xlsx.

        Raises:
            AspectraError: `path` has another suffix, is an input file, or exists and is not a report.
        """
        check_report_path(path, self.source)
        if Path(path).suffix.lower() == ".xlsx":
            write_report_workbook(path, self.findings, self.heading)
        else:
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(self.html().encode(errors="replace"))


def check_report_path(path: str | Path, source: Table) -> None:
    """Raise AspectraError unless `path` has the suffix of a page or a workbook, and may be replaced.

    A report or an empty file may be replaced, unless it is a file of `source`.
    """
    if Path(path).suffix.lower() not in (".html", ".htm", ".xlsx"):
        raise AspectraError(f"Cannot infer the report format of {path}. End its name with .html or .xlsx.")
    check_output_is_not_input(path, *source.paths)
    is_file = os.path.isfile(path)  # noqa: PTH113, Path.is_file raises where access is denied
    if is_file and Path(path).stat().st_size and not is_report_file(Path(path)):
        raise AspectraError(
            f"{path} exists and is not a report as Aspectra wrote it, so it is not replaced. "
            "Choose another name, or delete the file."
        )


def check_report_options(table: Table, text_columns: Sequence[str], **options: Any) -> None:
    """Raise, without a model, the errors that `analyse` would for `table`, `text_columns` and the ScopeOptions."""
    scope_options = ScopeOptions(**options)
    select_scope(table.read(scope_options.list_columns(table, text_columns)), text_columns, scope_options)


def analyse(
    rater: Rater,
    reviews: Source,
    text: ColumnNames = None,
    *,
    overall: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    by: str | Sequence[str] | None = None,
    where: RowFilter | None = None,
    since: DateLimit = None,
    until: DateLimit = None,
    period: str | None = None,
    compare: Comparison | None = None,
    deduplicate: bool = False,
    quotes: bool = True,
    title: str | None = None,
    theme_state: ThemeState | None = None,
    theme_namer: ThemeNamer | None = None,
    callback: ProgressCallback | None = None,
) -> Report:
    """Rate reviews from their text alone, and compute complaint shares, themes, drivers, alerts and segments.

    The reviewers' ratings of an aspect are read from the column that the model was trained on or else, as in
    `Rater.evaluate`, from the column with the aspect's name. Email addresses, phone numbers and card or account
    numbers are masked, and no mean reveals a group of fewer than 10 reviews.

    Args:
        rater: The model.
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        text: The text columns, if they differ from the model's.
        overall: The column of overall stars, if it differs from the model's.
        date: The column of dates, which adds trends.
        date_order: "dmy", "mdy" or "ymd", for ambiguous dates.
        by: The columns to compare segments by.
        where: Maps each column to the value, or the list of values, that a row must have.
        since: The first day, month or year to include. Needs `date`.
        until: The last day, month or year to include. Needs `date`.
        period: "day", "week", "month", "quarter" or "year". By default, it depends on the dates. Needs `date`.
        compare: "last" for the last period against the one before, or `{column: [a, b]}` for two of a column's values.
            Versions are compared whole, with the earlier as side a; products, over the dates that both cover.
        deduplicate: If True, keep only the earliest of several reviews with the same long text.
        quotes: If False, leave out all review text.
        title: The page's title. By default, the file's name.
        theme_state: The `theme_state` of an earlier report, whose themes keep their ids, names and edits.
        theme_namer: A function that names the themes that nobody has renamed, in place of phrases from the reviews.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The report.

    Raises:
        AspectraError: A column is missing, a cell cannot be parsed, an option is invalid, or fewer than 10 reviews
            pass the filters or are on a side of the comparison.
        CancelledError: `callback` cancelled the workflow.
    """
    options = ScopeOptions(date, date_order, by, where, since, until, period, compare, deduplicate)
    with set_callback(callback):
        table = open_table(reviews)
        text_columns = rater.resolve_text_columns(table, text)
        reserved_columns = options.list_columns(table, text_columns.names)
        overall_aspect = _resolve_overall(rater, table, overall)
        if overall_aspect and overall_aspect.column:
            reserved_columns.append(overall_aspect.column)
        aspects = match_rating_columns(rater.aspects, table, reserved_columns=reserved_columns)
        batch = table.read([*reserved_columns, *(aspect.column for aspect in aspects if aspect.column)])

        scope = select_scope(batch, text_columns.names, options)
        keep_mask = scope.keep_mask
        # Ratings are parsed before inference, so that an invalid cell fails early.
        ratings = [read_ratings(batch, aspect)[keep_mask] for aspect in aspects]
        overall_measure = _build_overall_measure(batch, overall_aspect, keep_mask, aspects) if overall_aspect else None
        predictions = rater.predict_texts(scope.texts, text_columns, evidence=True, stage="Rating")
        assert predictions.evidence is not None

        notes = tuple(map(mask_text, (*scope.notes, *_build_prediction_notes(predictions))))
        for note in notes:
            report_info(note)
        if scope.duplicates.is_repeat.any():
            report_info("To count each repeated text once, use `deduplicate=True`.", deduplicate=deduplicate)
        measures = _build_aspect_measures(aspects, ratings, predictions)
        findings = run_analyses(
            AnalysisDataset(measures, overall_measure, scope.texts, predictions.evidence, scope.dates, scope.segments),
            rater.sentence_encoder if quotes else None,
            theme_state,
            theme_namer=theme_namer,
            period=period,
            sides=scope.sides,
            duplicates=scope.duplicates,
        )
        default_title = Path(table.name).name if table.paths else "Reviews"
        return Report(findings, ReportHeader(mask_text(title or default_title), notes), rater, table, keep_mask)


def _resolve_overall(rater: Rater, table: Table, overall: str | None) -> Aspect | None:
    """Return the overall stars: the model's, with their scale, unless `overall` names another column."""
    column = None if overall is None else table.find_column(overall)
    if rater.rating.overall:
        (model_overall,) = match_aspect_columns([rater.rating.overall], table.columns, table.name, by_name=False)
        if model_overall.column and column in (None, model_overall.column):
            return model_overall
    if column is None:
        report_info(
            "There are no overall stars to link the aspects to. If a column has them, name it with `overall`.",
            overall=None,
        )
        return None
    return Aspect(name=OVERALL, column=column)


def _build_overall_measure(
    batch: RowBatch, overall: Aspect, keep_mask: np.ndarray, aspects: Sequence[Aspect]
) -> Measure | None:
    """Return the selected rows' stars, under a name that none of `aspects` has, or None if no row has stars."""
    overall = overall if overall.scale else infer_overall_scale(batch, overall)
    assert overall.scale is not None
    name, ratings = "Overall stars", read_ratings(batch, overall)[keep_mask]
    while any(aspect.name == name for aspect in aspects):
        name += "*"
    return Measure.from_ratings(name, overall.scale, ratings) if np.isfinite(ratings).any() else None


def _build_aspect_measures(
    aspects: Sequence[LearnedAspect], ratings: Sequence[np.ndarray], predictions: Predictions
) -> tuple[Measure, ...]:
    return tuple(
        Measure(
            name=aspect.name,
            scale=aspect.scale,
            ratings=ratings[index],
            expected=predictions.expected[:, index],
            predicted=predictions.pred[:, index],
            mentioned=predictions.mentioned[:, index],
            supervision=aspect.supervision,
        )
        for index, aspect in enumerate(aspects)
    )


def _build_prediction_notes(predictions: Predictions) -> list[str]:
    counts = {
        "without text: only their own ratings count": np.isnan(predictions.pred[:, 0]).sum(),
        "in words mostly unknown to the model: their estimates are unreliable": predictions.is_ood.sum(),
    }
    return format_count_notes(counts)
