"""A project's themes, and their edits."""

import json
from typing import Any

from fastapi import APIRouter

from aspectra.analysis.themes.state import ThemeState
from aspectra.webapp.inputs import ProjectInputs
from aspectra.webapp.records import ThemeEdit
from aspectra.webapp.results import THEME_ROWS_FILE
from aspectra.webapp.routes.context import Context, RowId
from aspectra.webapp.theme_edits import add_theme_edit, apply_theme_edit, apply_theme_edits, delete_theme_edits
from aspectra.workflows.analysis_directory import THEMES_FILE

_EXAMPLE_COUNT = 3

router = APIRouter(prefix="/projects/{project_id}")


@router.get("/themes")
def list_themes(context: Context, project_id: RowId) -> list[dict[str, Any]]:
    """Return the report's themes and the edited ones, with the pending edits made. The counts are the report's."""
    with context.workspace.open_transaction() as connection:
        inputs = ProjectInputs.load(connection, project_id)
    rows = json.loads(context.get_result_path(inputs.project, THEME_ROWS_FILE).read_bytes())
    rows_by_id = {row["theme"]: row for row in rows}
    edited_ids = {theme_id for edit in inputs.theme_edits.values() for theme_id in edit.theme_ids}
    merged_ids = {
        theme_id for edit in inputs.theme_edits.values() if edit.action == "merge" for theme_id in edit.theme_ids
    }
    themes = []
    for theme in _load_state(context, inputs).themes:
        row = rows_by_id.get(theme.id, {})
        if theme.merged_into is None and (row or theme.is_hidden or theme.id in edited_ids):
            themes.append(
                theme.model_dump(include={"id", "name", "polarity", "is_hidden"})
                | {key: row.get(key) for key in ("aspect", "reviews", "share")}
                | {"quotes": (row.get("quotes") or [])[:_EXAMPLE_COUNT]}
                | {"is_merged": theme.id in merged_ids}
            )
    return sorted(themes, key=lambda theme: -(theme["reviews"] or 0))


@router.post("/theme-edits")
def edit_themes(context: Context, project_id: RowId, edit: ThemeEdit) -> dict[str, Any]:
    """Record an edit, if it fits the themes."""
    with context.workspace.open_transaction(is_write=True) as connection:
        apply_theme_edit(_load_state(context, ProjectInputs.load(connection, project_id)), edit)
        add_theme_edit(connection, project_id, edit)
    return context.describe_project(project_id)


@router.delete("/theme-edits/{edit_id}")
def undo_theme_edit(context: Context, project_id: RowId, edit_id: RowId) -> dict[str, Any]:
    """Discard a pending edit."""
    with context.workspace.open_transaction(is_write=True) as connection:
        delete_theme_edits(connection, project_id, [edit_id])
    return context.describe_project(project_id)


def _load_state(context: Context, inputs: ProjectInputs) -> ThemeState:
    state = ThemeState.load(context.get_result_path(inputs.project, THEMES_FILE))
    return apply_theme_edits(state, inputs.theme_edits.values())
