"""The table `theme_edits`. The next analysis applies the edits to the last result's themes, and then deletes them."""

from collections.abc import Iterable
from contextlib import suppress
from sqlite3 import Connection

from aspectra.analysis.themes.state import ThemeState
from aspectra.errors import AspectraError
from aspectra.webapp.records import ThemeEdit


def add_theme_edit(connection: Connection, project_id: int, edit: ThemeEdit) -> None:
    """Append an edit."""
    connection.execute("INSERT INTO theme_edits (project_id, edit) VALUES (?, ?)", (project_id, edit.model_dump_json()))


def list_theme_edits(connection: Connection, project_id: int) -> dict[int, ThemeEdit]:
    """Return the pending edits by id, the oldest first."""
    rows = connection.execute("SELECT id, edit FROM theme_edits WHERE project_id = ? ORDER BY id", (project_id,))
    return {edit_id: ThemeEdit.model_validate_json(edit) for edit_id, edit in rows}


def delete_theme_edits(connection: Connection, project_id: int, edit_ids: Iterable[int]) -> None:
    """Delete the edits `edit_ids` of a project."""
    query = "DELETE FROM theme_edits WHERE project_id = ? AND id = ?"
    connection.executemany(query, [(project_id, edit_id) for edit_id in edit_ids])


def apply_theme_edit(state: ThemeState, edit: ThemeEdit) -> ThemeState:
    """Return `state` with `edit` made.

    Raises:
        AspectraError: The edit does not fit `state`.
    """
    if edit.action == "merge":
        return state.merge(edit.theme_ids)
    if edit.action == "rename":
        return state.rename(edit.theme_ids[0], edit.name or "")
    return state.hide(edit.theme_ids[0], edit.action == "hide")


def apply_theme_edits(state: ThemeState, edits: Iterable[ThemeEdit]) -> ThemeState:
    """Return `state` with each of `edits` that still fits it. A job that ran meanwhile may have taken a name."""
    for edit in edits:
        with suppress(AspectraError):
            state = apply_theme_edit(state, edit)
    return state
