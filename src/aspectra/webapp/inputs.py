"""All that a job reads from the database, and how it differs from what the project's result was made from."""

import hashlib
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, Self

from pydantic_core import to_json

from aspectra.errors import AspectraError
from aspectra.webapp.corrections import list_corrections
from aspectra.webapp.projects import load_project
from aspectra.webapp.records import Columns, Project, ThemeEdit
from aspectra.webapp.theme_edits import list_theme_edits


@dataclass(frozen=True)
class ProjectInputs:
    """A consistent snapshot of a `project`, with its `corrections` and its pending `theme_edits`."""

    project: Project
    corrections: list[dict[str, Any]]
    theme_edits: dict[int, ThemeEdit]

    @classmethod
    def load(cls, connection: Connection, project_id: int) -> Self:
        """Read the inputs of a project. The errors are as in `load_project`."""
        project = load_project(connection, project_id)
        return cls(project, list_corrections(connection, project_id), list_theme_edits(connection, project_id))

    def require_columns(self) -> Columns:
        """Return the project's columns.

        Raises:
            AspectraError: They are not confirmed, or a file is unusable, whose rows a job would leave out.
        """
        if unusable_names := [file.name for file in self.project.files if not file.is_usable]:
            raise AspectraError(f"{unusable_names[0]} cannot be used. Correct or remove it under “Data”.")
        if not (self.project.summary and self.project.columns and self.project.columns.is_confirmed):
            raise AspectraError("Add a file and confirm its columns under “Data” first.")
        return self.project.columns

    def compute_checksums(self) -> dict[str, str]:
        """Return a checksum of each input, by the name under which the page reports a change."""
        parts = {
            "reviews": [(file.id, file.options) for file in self.project.files if file.is_usable],
            "columns": self.project.columns and self.project.columns.model_dump(exclude={"aspects"}),
            "aspects": self.project.aspects,
            "corrections": [(correction["text"], correction["opinions"]) for correction in self.corrections],
            "filters": self.project.report_options,
        }
        return {name: hashlib.sha256(to_json(part)).hexdigest() for name, part in parts.items()}

    def list_changes(self) -> list[str]:
        """Return the names of the inputs that have changed since the project's result; none without a result."""
        if not (result := self.project.result):
            return []
        changes = [name for name, value in self.compute_checksums().items() if value != result.checksums.get(name)]
        return changes + ["themes"] * bool(self.theme_edits)
