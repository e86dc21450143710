import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from aspectra.webapp.app import create_app
from aspectra.webapp.database import DATABASE_FILE, load_migrations, migrate_database
from aspectra.webapp.workspace import Workspace

from ..report.conftest import chromium  # noqa: F401  (the shared browser fixture)

# Written by schema version 1 from synthetic reviews, less the model and the report. Never regenerate it.
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved" / "app-1"
TIMEOUT_SECONDS = 600  # a job trains a model, on a machine that may be under load


def wait_until(get_value, interval_seconds=0.05):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := get_value()):
        assert time.monotonic() < deadline
        time.sleep(interval_seconds)
    return value


def create_client(directory, **options):
    """Return a client of an application in this process. It has no lifespan, so its jobs stay queued."""
    migrate_database(directory / DATABASE_FILE, load_migrations())
    return TestClient(create_app(Workspace(directory), max_mb=2, **options), base_url="http://localhost/api/")


@pytest.fixture
def client(tmp_path):
    return create_client(tmp_path)


def upload_files(client, contents_by_name, project=None):
    """Add files to `project`, or to a new one, and return its state."""
    path = f"projects/{project['id']}/files" if project else "projects"
    return client.post(path, files=[("files", item) for item in contents_by_name.items()]).raise_for_status().json()


def put_columns(client, project, **changes):
    body = {"columns": project["columns"] | changes, "revision": project["revision"]}
    return client.put(f"projects/{project['id']}/columns", json=body)


@dataclass
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen
    directory: Path

    def find_job_pid(self):
        """Return the process id of the running job, or None."""
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with suppress(OSError):  # a thread or a process has ended
                for pid in path.read_text().split():
                    if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes():
                        return int(pid)
        return None


@contextmanager
def start_server(directory, token=None, has_short_training=False):
    """Run `aspectra app` in a subprocess, on a free loopback port."""
    program = [Path(__file__).with_name("run_app.py")] if has_short_training else ["-m", "aspectra"]
    command = [sys.executable, *program, "app", directory, "--port", "0", "--no-browser", "--max-mb", "2"]
    environment = {name: value for name, value in os.environ.items() if name != "ASPECTRA_TOKEN"}
    log_path = directory.with_suffix(".log")
    with (
        log_path.open("w") as log,
        subprocess.Popen(command + ["--token", token] * bool(token), stderr=log, env=environment) as process,
    ):
        try:
            wait_until(lambda: "\n" in log_path.read_text() or process.poll() is not None)
            url_match = re.search(r"at (http://\S+) ", log_path.read_text())
            assert url_match, log_path.read_text()
            with httpx.Client(base_url=f"{url_match[1]}api/", timeout=TIMEOUT_SECONDS, trust_env=False) as client:
                yield Server(url_match[1], client, process, directory)
        finally:
            process.terminate()
