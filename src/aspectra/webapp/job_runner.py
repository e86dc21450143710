"""Running queued jobs, one at a time, each in a process of its own."""

import multiprocessing
import threading
from multiprocessing.process import BaseProcess

from aspectra.webapp.jobs import finish_job, interrupt_active_jobs, load_latest_job, start_next_job
from aspectra.webapp.records import Job
from aspectra.webapp.worker import run_job
from aspectra.webapp.workspace import Workspace


class JobRunner:
    """Runs the jobs of `workspace` from `start` until `stop`. Only one may exist for a workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._condition = threading.Condition()  # guards the two attributes below
        self._running: tuple[Job, BaseProcess] | None = None
        self._is_stopped = False
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)

    def start(self) -> None:
        """Mark the jobs that an earlier server left as interrupted, and start waiting for new ones."""
        with self._workspace.open_transaction(is_write=True) as connection:
            interrupt_active_jobs(connection)
        self._thread.start()

    def stop(self) -> None:
        """Kill the running job, which then counts as interrupted."""
        with self._condition:
            self._is_stopped = True
            if self._running:
                self._running[1].kill()
            self._condition.notify_all()
        self._thread.join()

    def notify(self) -> None:
        """Signal that a job was queued."""
        with self._condition:
            self._condition.notify_all()

    def cancel(self, project_id: int) -> None:
        """Cancel a project's active job, if any, and wait until its process has ended.

        The process is killed, since a stage may not poll for minutes. All of its writes are atomic.
        """
        with self._condition:
            with self._workspace.open_transaction(is_write=True) as connection:
                if job := load_latest_job(connection, project_id):
                    finish_job(connection, job.id, "cancelled")
            if (running := self._running) and running[0].project_id == project_id:
                running[1].kill()
                self._condition.wait_for(lambda: self._running is not running)

    def _run_jobs(self) -> None:
        while running := self._start_next_process():
            job, process = running
            process.join()
            with self._condition:
                self._running = None
                self._condition.notify_all()
                # A job that ended by itself, or was cancelled, already has its status.
                with self._workspace.open_transaction(is_write=True) as connection:
                    finish_job(connection, job.id, "interrupted")

    def _start_next_process(self) -> tuple[Job, BaseProcess] | None:
        """Wait for a queued job and start it. Return None once the runner is stopped."""
        with self._condition:
            while not self._is_stopped:
                with self._workspace.open_transaction(is_write=True) as connection:
                    job = start_next_job(connection)
                if job is None:
                    self._condition.wait()
                    continue
                # A forked process would inherit the locks of the server's threads.
                process = multiprocessing.get_context("spawn").Process(target=run_job, args=(self._workspace, job))
                try:
                    process.start()
                except OSError as error:
                    with self._workspace.open_transaction(is_write=True) as connection:
                        finish_job(connection, job.id, "failed", f"Cannot start a process: {error.strerror}.")
                    continue
                self._running = (job, process)
                return self._running
        return None
