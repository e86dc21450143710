"""The data directory: one database, and a directory for each project."""

import sqlite3
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from aspectra.webapp.database import DATABASE_FILE, open_transaction


@dataclass(frozen=True)
class ProjectDirectory:
    """The layout of the directory `path`, which holds every file that derives from a project's reviews."""

    path: Path

    @property
    def analysis(self) -> Path:
        """The `output` of `analyse_file`. Only jobs use it, so no page shows a half-finished run."""
        return self.path / "analysis"

    @property
    def cache(self) -> Path:
        """The teachers' outputs."""
        return self.path / "cache"

    @property
    def temporary(self) -> Path:
        """The temporary files of a job."""
        return self.path / "temporary"

    def get_file_directory(self, file_id: str) -> Path:
        """Return the directory of an upload and its parsed rows."""
        return self.path / "files" / file_id

    def get_table_directory(self, version: str) -> Path:
        """Return the directory of one version of the merged reviews."""
        return self.path / "tables" / version

    def get_result_directory(self, job_id: int) -> Path:
        """Return the directory of an analysis job's results, which never change once the project refers to them."""
        return self.path / "results" / str(job_id)


@dataclass(frozen=True)
class Workspace:
    """The data directory at `path`."""

    path: Path

    def open_transaction(self, *, is_write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        """As `open_transaction`, on this directory's database."""
        return open_transaction(self.path / DATABASE_FILE, is_write=is_write)

    def get_project_directory(self, project_id: int) -> ProjectDirectory:
        """Return the directory of a project."""
        return ProjectDirectory(self.path / "projects" / str(project_id))
