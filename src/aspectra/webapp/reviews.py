"""A project's reviews: its files, merged into one table."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from aspectra.atomic_write import write_atomically
from aspectra.errors import AspectraError
from aspectra.progress import set_callback
from aspectra.schema.aspects import normalize_name
from aspectra.server.messages import MessageCollector
from aspectra.webapp.columns import detect_columns, drop_missing_columns, summarize_table
from aspectra.webapp.merging import append_new_rows
from aspectra.webapp.records import Columns, Project, ReviewFile, TableSummary
from aspectra.webapp.stored_rows import StoredRows
from aspectra.webapp.workspace import ProjectDirectory
from aspectra.workflows.inspect import inspect_table
from aspectra.workflows.keyword_matches import sample_sentences

TABLE_NAME = "The table"

_SENTENCES_FILE = "sentences.parquet"


@dataclass(frozen=True)
class MergedReviews:
    """The fields of a Project that `merge_files` computes."""

    files: tuple[ReviewFile, ...]
    summary: TableSummary | None
    columns: Columns | None


def merge_files(directory: ProjectDirectory, files: Sequence[ReviewFile], columns: Columns | None) -> MergedReviews:
    """Merge a project's readable files, and save them as a new version of its table.

    Args:
        directory: The project's directory.
        files: Its files, the oldest first.
        columns: Its choices. They are detected on the largest file, unless they are confirmed and fit some file.

    Returns:
        The files with their counts and messages, the table's summary, and the columns.
    """
    rows_by_id = {file.id: StoredRows.load(directory.get_file_directory(file.id)) for file in files if not file.error}
    if not rows_by_id:
        return MergedReviews(tuple(files), None, columns)
    inspection = None
    if not (columns and columns.is_confirmed and any(_has_text(rows, columns) for rows in rows_by_id.values())):
        table = max(rows_by_id.values(), key=lambda rows: rows.frame.height).to_table(TABLE_NAME)
        inspection = inspect_table(table)
        columns = detect_columns(table, inspection)

    merged, merged_files = None, []
    for file in files:
        collector, skipped_count = MessageCollector(), 0
        if file.id in rows_by_id:
            old_row_count = merged.frame.height if merged else 0
            try:
                with set_callback(collector):
                    merged = append_new_rows(merged, rows_by_id[file.id], file.name, columns)
                skipped_count = old_row_count + file.row_count - merged.frame.height
            except AspectraError as error:
                collector.messages.append({"level": "error", "text": str(error)})
        fields = {"skipped_count": skipped_count, "merge_messages": tuple(collector.messages)}
        merged_files.append(file.model_copy(update=fields))
    assert merged is not None

    table = merged.to_table(TABLE_NAME)
    summary = summarize_table(merged.frame, inspection if inspection and len(rows_by_id) == 1 else inspect_table(table))
    table_directory = directory.get_table_directory(summary.version)
    merged.save(table_directory)
    if columns.text:
        with write_atomically(table_directory / _SENTENCES_FILE) as path:
            sample_sentences(table.read(columns.text).get_texts(columns.text)).write_parquet(path)
    return MergedReviews(tuple(merged_files), summary, drop_missing_columns(columns, table.columns))


def load_reviews(directory: ProjectDirectory, summary: TableSummary | None) -> StoredRows:
    """Return the merged reviews that `summary` describes.

    Raises:
        AspectraError: `summary` is None.
    """
    return StoredRows.load(_get_table_directory(directory, summary))


def load_sentences(directory: ProjectDirectory, summary: TableSummary | None) -> pl.DataFrame:
    """Return the sample of sentences in which keywords are matched. The errors are as in `load_reviews`."""
    path = _get_table_directory(directory, summary) / _SENTENCES_FILE
    if not path.exists():
        raise AspectraError("There is no review text. Add a column under `text`.", text=None)
    return pl.read_parquet(path.read_bytes())


def delete_unused_files(directory: ProjectDirectory, project: Project) -> None:
    """Delete the uploads and the versions of the table that `project` does not refer to."""
    used_paths = {directory.get_file_directory(file.id) for file in project.files}
    used_paths |= {directory.get_table_directory(project.summary.version)} if project.summary else set()
    for path in {
        *directory.get_file_directory("").glob("*"),
        *directory.get_table_directory("").glob("*"),
    } - used_paths:
        shutil.rmtree(path, ignore_errors=True)


def _get_table_directory(directory: ProjectDirectory, summary: TableSummary | None) -> Path:
    if summary is None:
        raise AspectraError("This project has no reviews. Add a file under “Data”.")
    return directory.get_table_directory(summary.version)


def _has_text(rows: StoredRows, columns: Columns) -> bool:
    return set(map(normalize_name, columns.text)) <= set(map(normalize_name, rows.frame.columns))
