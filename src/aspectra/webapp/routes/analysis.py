"""A project's jobs, and the report and downloads of its result."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse

from aspectra.webapp.aspects import build_aspects_config
from aspectra.webapp.columns import check_scope
from aspectra.webapp.inputs import ProjectInputs
from aspectra.webapp.jobs import create_job
from aspectra.webapp.projects import NotFoundError, update_project
from aspectra.webapp.records import JobKind, ReportOptions
from aspectra.webapp.results import DOWNLOADS
from aspectra.webapp.reviews import TABLE_NAME, load_reviews
from aspectra.webapp.routes.context import Context, RowId
from aspectra.workflows.analysis_directory import PAGE_FILE

# The report gets an opaque origin, so its scripts cannot call these routes.
_REPORT_POLICY = "sandbox allow-scripts allow-forms allow-modals; frame-ancestors 'self'"

router = APIRouter(prefix="/projects/{project_id}")


@router.post("/job")
def start_job(
    context: Context, project_id: RowId, kind: Annotated[JobKind, Body()], options: ReportOptions | None = None
) -> dict[str, Any]:
    """Queue a job. If `options` are given and fit the reviews, they become the project's."""
    with context.lock_project(project_id):
        with context.workspace.open_transaction() as connection:
            inputs = ProjectInputs.load(connection, project_id)
        project, columns = inputs.project, inputs.require_columns()
        if kind != "propose":
            build_aspects_config(project.aspects, columns)
        if options:
            rows = load_reviews(context.workspace.get_project_directory(project_id), project.summary)
            check_scope(rows.to_table(TABLE_NAME), columns, options)
        with context.workspace.open_transaction(is_write=True) as connection:
            create_job(connection, project_id, kind)
            if options:
                update_project(connection, project_id, report_options=options)
    context.job_runner.notify()
    return context.describe_project(project_id)


@router.delete("/job")
def cancel_job(context: Context, project_id: RowId) -> dict[str, Any]:
    """Cancel the project's active job."""
    context.job_runner.cancel(project_id)
    return context.describe_project(project_id)


@router.get("/report")
def get_report(context: Context, project_id: RowId) -> FileResponse:
    """Return the report's page, for a frame."""
    path = context.get_result_path(context.load_project(project_id), PAGE_FILE)
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.get("/downloads/{name}")
def get_download(context: Context, project_id: RowId, name: str) -> FileResponse:
    """Return one of DOWNLOADS, from the latest result."""
    if name not in DOWNLOADS:
        raise NotFoundError(f"There is no download called {name!r}.")
    path = context.get_result_path(context.load_project(project_id), name)
    return FileResponse(path, filename=name, media_type="application/octet-stream")
