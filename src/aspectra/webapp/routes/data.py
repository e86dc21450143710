"""A project's files and columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Body, UploadFile

from aspectra.data import ReadOptions
from aspectra.webapp.aspects import synchronize_rated_aspects
from aspectra.webapp.columns import check_columns
from aspectra.webapp.projects import NotFoundError, load_project, update_project
from aspectra.webapp.records import Columns, Project, ReportOptions, ReviewFile
from aspectra.webapp.reviews import TABLE_NAME, MergedReviews, delete_unused_files, load_reviews, merge_files
from aspectra.webapp.routes.context import Context, RowId
from aspectra.webapp.uploads import parse_upload, store_upload
from aspectra.webapp.workspace import ProjectDirectory

router = APIRouter(prefix="/projects/{project_id}")


@router.post("/files")
def add_files(context: Context, project_id: RowId, files: list[UploadFile]) -> dict[str, Any]:
    """Add `files`. One that cannot be used is kept with its error, so that its options can be changed."""
    with _edit_files(context, project_id) as (project, directory):
        stored_files = [store_upload(directory, file.file, file.filename or "") for file in files]
        new_files = [parse_upload(directory, file, ReadOptions(), context.max_mb) for file in stored_files]
        # A corrected file replaces the unusable one of the same name.
        new_names = {file.name for file in new_files}
        kept_files = [file for file in project.files if file.is_usable or file.name not in new_names]
        _save_reviews(context, project, merge_files(directory, [*kept_files, *new_files], project.columns))
    return context.describe_project(project_id)


@router.put("/files/{file_id}")
def set_read_options(context: Context, project_id: RowId, file_id: str, options: ReadOptions) -> dict[str, Any]:
    """Read a file again with `options`."""
    with _edit_files(context, project_id) as (project, directory):
        new_file = parse_upload(directory, _find_file(project.files, file_id), options, context.max_mb)
        files = [new_file if file.id == file_id else file for file in project.files]
        _save_reviews(context, project, merge_files(directory, files, project.columns))
    return context.describe_project(project_id)


@router.delete("/files/{file_id}")
def remove_file(context: Context, project_id: RowId, file_id: str) -> dict[str, Any]:
    """Delete a file, and its rows that no other file has."""
    with _edit_files(context, project_id) as (project, directory):
        files = [file for file in project.files if file is not _find_file(project.files, file_id)]
        _save_reviews(context, project, merge_files(directory, files, project.columns))
    return context.describe_project(project_id)


@router.put("/columns")
def set_columns(
    context: Context, project_id: RowId, columns: Columns, revision: Annotated[int, Body()]
) -> dict[str, Any]:
    """Validate and confirm the columns' roles."""
    columns = columns.model_copy(update={"is_confirmed": True})
    with _edit_files(context, project_id, revision) as (project, directory):
        table = load_reviews(directory, project.summary).to_table(TABLE_NAME)
        check_columns(table, columns, ReportOptions())
        assert project.columns is not None
        reviews = MergedReviews(project.files, project.summary, columns)
        if (columns.text, columns.id) != (project.columns.text, project.columns.id):
            reviews = merge_files(directory, project.files, columns)
        _save_reviews(context, project, reviews)
    return context.describe_project(project_id)


@contextmanager
def _edit_files(
    context: Context, project_id: int, revision: int | None = None
) -> Iterator[tuple[Project, ProjectDirectory]]:
    """Lock a project, and afterwards delete the files that it no longer uses, or that a failure left."""
    directory = context.workspace.get_project_directory(project_id)
    with context.lock_project(project_id, revision) as project:
        try:
            yield project, directory
        finally:
            delete_unused_files(directory, context.load_project(project_id))


def _find_file(files: Sequence[ReviewFile], file_id: str) -> ReviewFile:
    if file := next((file for file in files if file.id == file_id), None):
        return file
    raise NotFoundError("This file is not in the project. It may have been removed in another tab.")


def _save_reviews(context: Context, project: Project, reviews: MergedReviews) -> None:
    fields: dict[str, Any] = dict(vars(reviews))
    with context.workspace.open_transaction(is_write=True) as connection:
        if reviews.columns and reviews.columns.is_confirmed:
            aspects = load_project(connection, project.id).aspects  # a job may have added some
            fields["aspects"] = synchronize_rated_aspects(aspects, reviews.columns)
            if not reviews.columns.date:
                compare = None if project.report_options.compare == "last" else project.report_options.compare
                date_options = dict.fromkeys(("since", "until", "period")) | {"compare": compare}
                fields["report_options"] = project.report_options.model_copy(update=date_options)
        update_project(connection, project.id, **fields)
