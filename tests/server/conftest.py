import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from ..report.conftest import chromium, markup_model, markup_names, open_page  # noqa: F401  (shared browser fixtures)

TIMEOUT_SECONDS = 120


@dataclass
class Server:
    url: str
    client: httpx.Client
    log_path: Path
    temporary_directory: Path  # also its working directory
    token: str | None


@contextmanager
def start_server(model, directory, token=None):
    """Run `aspectra serve` in a subprocess, on a free loopback port."""
    log_path, temporary_directory = directory / "log", directory / "tmp"
    temporary_directory.mkdir()
    command = [sys.executable, "-m", "aspectra", "serve", model, "--port", "0", "--max-mb", "2"]
    environment = {name: value for name, value in os.environ.items() if name != "ASPECTRA_TOKEN"}
    environment |= {"TMPDIR": str(temporary_directory)} | ({"ASPECTRA_TOKEN": token} if token else {})
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=temporary_directory) as process,
    ):
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not (url_match := re.search(r"at (http://\S+) ", log_path.read_text())):
                assert process.poll() is None, log_path.read_text()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            with httpx.Client(base_url=url_match[1], timeout=TIMEOUT_SECONDS, trust_env=False) as client:
                yield Server(url_match[1], client, log_path, temporary_directory, token)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def server(model, tmp_path_factory):
    with start_server(model, tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="session")
def token_server(markup_model, tmp_path_factory):  # noqa: F811
    with start_server(markup_model, tmp_path_factory.mktemp("token_server"), token="test-token") as server:
        yield server


@pytest.fixture
def vector_server(rater, tmp_path):
    rater.embedder.save(tmp_path / "vectors")
    with start_server(tmp_path / "vectors", tmp_path) as server:
        yield server
