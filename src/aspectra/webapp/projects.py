"""The table `projects`."""

import json
from sqlite3 import Connection, Row
from typing import Any

from pydantic_core import to_json

from aspectra.errors import AspectraError
from aspectra.webapp.records import Project

_SCALAR_FIELDS = ("id", "revision", "name")


class NotFoundError(AspectraError):
    """A project or a part of it does not exist, or was deleted."""


class ConflictError(AspectraError):
    """A request is based on a state that has changed since."""


def create_project(connection: Connection, name: str) -> Project:
    """Insert a project without files, and return it."""
    return _parse_row(connection.execute("INSERT INTO projects (name) VALUES (?) RETURNING *", (name,)).fetchall()[0])


def list_projects(connection: Connection) -> list[Project]:
    """Return all projects, the newest first."""
    return list(map(_parse_row, connection.execute("SELECT * FROM projects ORDER BY id DESC")))


def load_project(connection: Connection, project_id: int, expected_revision: int | None = None) -> Project:
    """Return a project.

    Raises:
        NotFoundError: It does not exist.
        ConflictError: `expected_revision` is given, and is not its revision.
    """
    row = connection.execute("SELECT * FROM projects WHERE id = ?", (project_id,)).fetchone()
    if row is None:
        raise NotFoundError("This project does not exist. It may have been deleted in another tab.")
    if expected_revision not in (None, row["revision"]):
        raise ConflictError("This project was changed in another tab or by a job, so your change is not saved.")
    return _parse_row(row)


def update_project(connection: Connection, project_id: int, **fields: Any) -> None:
    """Set `fields` of a project. Any but `name` and `result` increases its revision."""
    assignments = ", ".join(f"{name} = ?" for name in fields)
    values = [value if name in _SCALAR_FIELDS else to_json(value).decode() for name, value in fields.items()]
    increment = bool(fields.keys() - {"name", "result"})
    query = f"UPDATE projects SET {assignments}, revision = revision + ? WHERE id = ?"
    connection.execute(query, (*values, increment, project_id))


def delete_project(connection: Connection, project_id: int) -> None:
    """Delete a project with its jobs, corrections and theme edits."""
    connection.execute("DELETE FROM projects WHERE id = ?", (project_id,))


def _parse_row(row: Row) -> Project:
    return Project(
        **{name: value if name in _SCALAR_FIELDS else json.loads(value) for name, value in dict(row).items()}
    )
