"""The results in an analysis directory: the rated table, the report and the themes."""

import os
from pathlib import Path

from aspectra.analysis.themes import ThemeState
from aspectra.atomic_write import check_output_is_not_input
from aspectra.data import Source, Table
from aspectra.data.columns import make_unique_name
from aspectra.errors import AspectraError
from aspectra.inference.rater import Rater
from aspectra.workflows.analysis_directory import PAGE_FILE, RATINGS_FILE, THEMES_FILE, WORKBOOK_FILE, AnalysisDirectory
from aspectra.workflows.column_choice import ColumnOptions
from aspectra.workflows.rate import rate_file
from aspectra.workflows.report import Report

_THEMES_COLUMN = "themes"
_RESULT_FILES = (RATINGS_FILE, PAGE_FILE, WORKBOOK_FILE)


def check_input_is_elsewhere(reviews: Source, directory: AnalysisDirectory) -> None:
    """Raise AspectraError if `reviews` is a directory that contains the analysis `directory`."""
    is_path = isinstance(reviews, str | os.PathLike)
    if (
        is_path
        and Path(str(reviews)).is_dir()
        and directory.path.resolve().is_relative_to(Path(str(reviews)).resolve())
    ):
        raise AspectraError(
            f"{directory.path} is within {reviews}, so the next run would read the results as reviews. "
            "Give `output` a directory outside it.",
            output=directory.path,
        )


def check_results_are_replaceable(directory: AnalysisDirectory, table: Table, has_themes: bool) -> None:
    """Fail before training if the results could not be written after it."""
    for name in _RESULT_FILES:
        check_output_is_not_input(directory.path / name, *table.paths)
    directory.check_replaceable(*_RESULT_FILES)
    if has_themes:
        load_theme_state(directory)


def load_theme_state(directory: AnalysisDirectory) -> ThemeState | None:
    """Return the themes of earlier runs, with any names that the user has edited."""
    if not directory.has_entry(THEMES_FILE):
        return None
    directory.accept_edits(THEMES_FILE)
    directory.check_replaceable(THEMES_FILE)
    return ThemeState.load(directory.path / THEMES_FILE)


def write_results(
    directory: AnalysisDirectory, table: Table, rater: Rater, report: Report, columns: ColumnOptions, raw: bool
) -> None:
    """Write the rated table, the report and the themes. A failure leaves those of the last run."""
    themes = report.review_themes
    if themes is not None:
        themes = themes.alias(make_unique_name(_THEMES_COLUMN, table.columns))
    with directory.write_outputs() as staging_directory:
        rate_file(
            rater, table, staging_directory / RATINGS_FILE, columns.text, evidence=True, raw=raw, extra_column=themes
        )
        report.save(staging_directory / PAGE_FILE)
        report.save(staging_directory / WORKBOOK_FILE)
        if report.theme_state is not None:
            report.theme_state.save(staging_directory / THEMES_FILE)
    directory.update_state(columns=columns)
