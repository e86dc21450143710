"""A project's corrections, and the sentences that are picked for checking."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import FileResponse

from aspectra.webapp import corrections
from aspectra.webapp.projects import load_project
from aspectra.webapp.records import LabelledSentence
from aspectra.webapp.results import PICKS_FILE
from aspectra.webapp.routes.context import Context, RowId

router = APIRouter(prefix="/projects/{project_id}")


@router.get("/picks")
def get_picks(context: Context, project_id: RowId) -> FileResponse:
    """Return the sentences to check, with the model's guesses."""
    return FileResponse(context.get_result_path(context.load_project(project_id), PICKS_FILE))


@router.get("/corrections")
def list_corrections(context: Context, project_id: RowId) -> list[dict[str, Any]]:
    """Return each corrected sentence, the oldest first."""
    with context.workspace.open_transaction() as connection:
        return corrections.list_corrections(connection, load_project(connection, project_id).id)


@router.post("/corrections")
def add_correction(context: Context, project_id: RowId, sentence: LabelledSentence) -> list[dict[str, Any]]:
    """Label a sentence, and return all corrections."""
    with context.workspace.open_transaction(is_write=True) as connection:
        corrections.add_correction(connection, load_project(connection, project_id).id, sentence)
        return corrections.list_corrections(connection, project_id)


@router.delete("/corrections/{correction_id}")
def undo_correction(context: Context, project_id: RowId, correction_id: RowId) -> list[dict[str, Any]]:
    """Undo one correction, and return all corrections."""
    with context.workspace.open_transaction(is_write=True) as connection:
        corrections.delete_correction(connection, load_project(connection, project_id).id, correction_id)
        return corrections.list_corrections(connection, project_id)
