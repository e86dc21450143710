"""What the routes share."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi import Path as PathParameter

from aspectra.progress import set_callback
from aspectra.server.messages import MessageCollector
from aspectra.server.workers import wrap_base_exceptions
from aspectra.webapp.inputs import ProjectInputs
from aspectra.webapp.job_runner import JobRunner
from aspectra.webapp.jobs import load_latest_job
from aspectra.webapp.projects import NotFoundError, load_project
from aspectra.webapp.records import Project
from aspectra.webapp.workspace import Workspace


@dataclass(frozen=True)
class AppContext:
    """The `workspace`, its `job_runner`, and `max_mb`, the limit on a request."""

    workspace: Workspace
    job_runner: JobRunner
    max_mb: int
    _locks: defaultdict[int, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def load_project(self, project_id: int, expected_revision: int | None = None) -> Project:
        """As `load_project`, in a transaction of its own."""
        with self.workspace.open_transaction() as connection:
            return load_project(connection, project_id, expected_revision)

    @contextmanager
    def lock_project(self, project_id: int, expected_revision: int | None = None) -> Iterator[Project]:
        """Yield a project, whose files and settings no other request changes during the block.

        The library's messages in the block quote cells, so they are kept from the terminal.
        """
        with self._locks[project_id], set_callback(MessageCollector()), wrap_base_exceptions():
            yield self.load_project(project_id, expected_revision)

    def get_result_path(self, project: Project, name: str) -> Path:
        """Return the file `name` of the result of `project`.

        Raises:
            NotFoundError: It has no result.
        """
        if project.result is None:
            raise NotFoundError("This project has no report yet.")
        return self.workspace.get_project_directory(project.id).get_result_directory(project.result.job_id) / name

    def describe_project(self, project_id: int) -> dict[str, Any]:
        """Return all that the pages need to know of a project, apart from its sentences and themes."""
        with self.workspace.open_transaction() as connection:
            inputs, job = ProjectInputs.load(connection, project_id), load_latest_job(connection, project_id)
        return dict(inputs.project) | {
            "job": job and dict(job) | {"elapsed_seconds": time.time() - job.created_at},
            "changes": inputs.list_changes(),
            "correction_count": len(inputs.corrections),
            "theme_edit_ids": list(inputs.theme_edits),
        }


async def _get_context(request: Request) -> AppContext:
    return request.app.state.context


Context = Annotated[AppContext, Depends(_get_context)]
RowId = Annotated[int, PathParameter(ge=0, lt=2**63)]
