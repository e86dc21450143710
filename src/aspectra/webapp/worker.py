"""The entry point of a job's process."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback

from aspectra.errors import AspectraError, translate_memory_errors
from aspectra.progress import set_callback
from aspectra.webapp.inputs import ProjectInputs
from aspectra.webapp.job_progress import JobCallback
from aspectra.webapp.jobs import finish_job
from aspectra.webapp.records import Job
from aspectra.webapp.reviews import load_reviews
from aspectra.webapp.workspace import ProjectDirectory, Workspace


def run_job(workspace: Workspace, job: Job) -> None:
    """Run `job`, and store its outcome. The process ends early if the server's does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the server too, which stops this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    callback = JobCallback(workspace, job)
    try:
        with set_callback(callback), translate_memory_errors():
            directory = workspace.get_project_directory(job.project_id)
            _isolate_files(directory)
            from aspectra.webapp.tasks import run_analysis, run_proposal

            # The read lock keeps a request from replacing the table, and deleting this version, in between.
            with workspace.open_transaction() as connection:
                inputs = ProjectInputs.load(connection, job.project_id)
                rows = load_reviews(directory, inputs.project.summary)
            if job.kind == "propose":
                run_proposal(workspace, job, inputs, rows)
            else:
                run_analysis(workspace, job, inputs, rows, callback.messages)
        return
    except AspectraError as error:
        error_text = callback.format_message(error)
    except OSError as error:
        error_text = f"{error}. Check the disk's free space and permissions."
    except BaseException as error:  # noqa: BLE001  (a Polars panic is not an Exception)
        # The message may quote a review, so it goes to the page and not to the terminal.
        print(f"{''.join(traceback.format_tb(error.__traceback__))}{type(error).__name__}", file=sys.stderr)
        error_text = f"Internal error ({type(error).__name__}: {error}). Aspectra's terminal has the traceback."
    with workspace.open_transaction(is_write=True) as connection:
        finish_job(connection, job.id, "failed", error_text.encode(errors="replace").decode())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _isolate_files(directory: ProjectDirectory) -> None:
    """Keep caches and temporary files in `directory`, so that they go with the project, and clear a killed job's."""
    from aspectra.training.pretrained.cache import CACHE_VARIABLE

    for path in (directory.temporary, *directory.analysis.glob(".*.part")):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    directory.temporary.mkdir()
    tempfile.tempdir = str(directory.temporary)
    os.environ[CACHE_VARIABLE] = str(directory.cache)
