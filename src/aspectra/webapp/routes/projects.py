"""Creating, listing, renaming and deleting projects."""

import io
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, UploadFile

from aspectra.data.synthetic import sample_reviews
from aspectra.webapp import projects
from aspectra.webapp.jobs import load_latest_job
from aspectra.webapp.records import MAX_NAME_CHARACTERS, Name
from aspectra.webapp.routes.context import Context, RowId
from aspectra.webapp.routes.data import add_files

router = APIRouter()


@router.get("/projects")
def list_projects(context: Context) -> list[dict[str, Any]]:
    """Return a line for each project."""
    with context.workspace.open_transaction() as connection:
        return [
            {
                "id": project.id,
                "name": project.name,
                "review_count": project.summary.row_count if project.summary else 0,
                "finished_at": project.result and project.result.finished_at,
                "status": (job := load_latest_job(connection, project.id)) and job.status,
            }
            for project in projects.list_projects(connection)
        ]


@router.post("/projects")
def create_project(context: Context, files: list[UploadFile]) -> dict[str, Any]:
    """Create a project from `files`, named after the first."""
    name = PureWindowsPath(files[0].filename or "").stem[:MAX_NAME_CHARACTERS].encode(errors="replace").decode()
    return _create_project(context, name.strip() or "Reviews", files)


@router.post("/sample")
def create_sample_project(context: Context) -> dict[str, Any]:
    """Create a project of synthetic reviews."""
    content = io.BytesIO(sample_reviews().write_csv().encode())
    file = UploadFile(content, filename="synthetic-reviews.csv")
    return _create_project(context, "A made-up hotel (synthetic reviews)", [file])


@router.get("/projects/{project_id}")
def get_project(context: Context, project_id: RowId) -> dict[str, Any]:
    """Return a project's state, which the pages poll."""
    return context.describe_project(project_id)


@router.put("/projects/{project_id}/name")
def rename_project(context: Context, project_id: RowId, name: Annotated[Name, Body(embed=True)]) -> dict[str, Any]:
    """Set the name, which is the title of the next report."""
    with context.workspace.open_transaction(is_write=True) as connection:
        projects.update_project(connection, project_id, name=name)
    return context.describe_project(project_id)


@router.delete("/projects/{project_id}")
def delete_project(context: Context, project_id: RowId) -> None:
    """Delete a project. Its files go first, so a deletion that fails stays listed and can be repeated."""
    with context.lock_project(project_id):
        context.job_runner.cancel(project_id)
        with suppress(FileNotFoundError):
            shutil.rmtree(context.workspace.get_project_directory(project_id).path)
        with context.workspace.open_transaction(is_write=True) as connection:
            projects.delete_project(connection, project_id)


def _create_project(context: Context, name: str, files: Sequence[UploadFile]) -> dict[str, Any]:
    with context.workspace.open_transaction(is_write=True) as connection:
        project_id = projects.create_project(connection, name).id
    try:
        return add_files(context, project_id, list(files))
    except Exception:
        delete_project(context, project_id)
        raise
