"""The progress callback of a job, which stores its stages and warnings for the pages."""

import time

from aspectra.errors import Message
from aspectra.server.messages import MessageCollector
from aspectra.webapp.jobs import save_progress
from aspectra.webapp.records import Job, JobProgress, Stage
from aspectra.webapp.workspace import Workspace

_SAVE_INTERVAL_SECONDS = 0.5


class JobCallback(MessageCollector):
    """Saves the progress of `job` in the database of `workspace`."""

    def __init__(self, workspace: Workspace, job: Job) -> None:
        super().__init__()
        self._workspace = workspace
        self._job = job
        self._stages: dict[str, Stage] = {}
        self._next_save_time = 0.0

    def on_stage_start(self, stage: str, total: int | None, completed: int) -> None:
        self._stages.pop(stage, None)  # a stage that runs again moves to the end
        self._stages[stage] = Stage(name=stage, total=total, completed=completed)
        self._save()

    def on_steps(self, stage: str, count: int) -> None:
        self._update_stage(stage, completed=self._stages[stage].completed + int(count))
        if time.monotonic() >= self._next_save_time:
            self._save()

    def on_stage_end(self, stage: str) -> None:
        self._update_stage(stage, is_finished=True)
        self._save()

    def on_info(self, message: Message) -> None:
        """Ignore a fact: the pages or the report's notes show those that concern the user."""

    def on_warning(self, message: Message) -> None:
        super().on_warning(message)
        self._save()

    def _update_stage(self, stage: str, **fields: object) -> None:
        self._stages[stage] = self._stages[stage].model_copy(update=fields)

    def _save(self) -> None:
        progress = JobProgress(stages=tuple(self._stages.values()), messages=tuple(self.messages))
        with self._workspace.open_transaction(is_write=True) as connection:
            save_progress(connection, self._job.id, progress)
        self._next_save_time = time.monotonic() + _SAVE_INTERVAL_SECONDS
