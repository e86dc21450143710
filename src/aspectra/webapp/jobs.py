"""The table `jobs`. A job goes from queued to running, and then to one final status."""

import json
import sqlite3
import time

from aspectra.webapp.projects import ConflictError
from aspectra.webapp.records import Job, JobKind, JobProgress, JobStatus

_IS_ACTIVE = "status IN ('queued', 'running')"


def create_job(connection: sqlite3.Connection, project_id: int, kind: JobKind) -> None:
    """Queue a job, in place of the project's finished one.

    Raises:
        ConflictError: The project has an active job.
    """
    connection.execute(f"DELETE FROM jobs WHERE project_id = ? AND NOT {_IS_ACTIVE}", (project_id,))
    try:
        query = "INSERT INTO jobs (project_id, kind, created_at) VALUES (?, ?, ?)"
        connection.execute(query, (project_id, kind, time.time()))
    except sqlite3.IntegrityError as error:
        raise ConflictError("This project has a job in progress. Wait for it, or cancel it.") from error


def load_latest_job(connection: sqlite3.Connection, project_id: int) -> Job | None:
    """Return the project's last job, or None."""
    query = "SELECT * FROM jobs WHERE project_id = ? ORDER BY id DESC LIMIT 1"
    return _parse_rows(connection.execute(query, (project_id,)))


def start_next_job(connection: sqlite3.Connection) -> Job | None:
    """Mark the oldest queued job as running, and return it; or None."""
    query = (
        "UPDATE jobs SET status = 'running' WHERE id = (SELECT min(id) FROM jobs WHERE status = 'queued') RETURNING *"
    )
    return _parse_rows(connection.execute(query))


def save_progress(connection: sqlite3.Connection, job_id: int, progress: JobProgress) -> None:
    """Store a job's progress."""
    connection.execute("UPDATE jobs SET progress = ? WHERE id = ?", (progress.model_dump_json(), job_id))


def finish_job(connection: sqlite3.Connection, job_id: int, status: JobStatus, error: str | None = None) -> bool:
    """Give a job its final `status`, and return True; or return False if it already has one."""
    query = f"UPDATE jobs SET status = ?, error = ? WHERE id = ? AND {_IS_ACTIVE}"
    return connection.execute(query, (status, error, job_id)).rowcount > 0


def interrupt_active_jobs(connection: sqlite3.Connection) -> None:
    """Mark the jobs of an earlier server process as interrupted."""
    connection.execute(f"UPDATE jobs SET status = 'interrupted' WHERE {_IS_ACTIVE}")


def _parse_rows(cursor: sqlite3.Cursor) -> Job | None:
    rows = cursor.fetchall()
    return Job(**dict(rows[0]) | {"progress": json.loads(rows[0]["progress"])}) if rows else None
