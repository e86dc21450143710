"""Behaviour that depends on the platform. Windows and macOS are simulated."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import typer.core

from aspectra import AspectraError, Rater
from aspectra import cli as cli_package
from aspectra.data import open_table
from aspectra.distributed.runner import _check_shard_directory
from aspectra.training.checkpoints import CheckpointStore
from aspectra.workflows import demo
from aspectra.workflows.training_context import start_training

SAVED_MODEL = Path(__file__).parent / "saved" / "format-1" / "fast"
SYSTEM_FILE_NAMES = [".DS_Store", "Thumbs.db", "desktop.ini", "Desktop.ini", "._model.json"]


def add_system_files(directory):
    directory.mkdir(exist_ok=True)
    for file_name in SYSTEM_FILE_NAMES:
        (directory / file_name).write_bytes(b"\0\5\26\7")
    return directory


def test_model_replaces_directory_with_system_files(tmp_path):
    model_directory = add_system_files(shutil.copytree(SAVED_MODEL, tmp_path / "model"))
    add_system_files(model_directory / "vectors")
    rater = Rater.load(model_directory)
    for output_directory in (model_directory, add_system_files(tmp_path / "empty")):
        with start_training(0, output_directory, False, []):
            rater.save(output_directory)
        assert Rater.load(output_directory).manifest == rater.manifest


@pytest.mark.parametrize("file_name", ["notes.txt", ".env", "._drafts/notes.txt"])
def test_user_file_beside_system_files_is_protected(tmp_path, file_name):
    path = add_system_files(tmp_path / "model") / file_name
    path.parent.mkdir(exist_ok=True)
    path.touch()
    with pytest.raises(AspectraError, match="not part of an Aspectra model"):
        Rater.load(SAVED_MODEL).save(tmp_path / "model")
    assert path.exists()


def test_demo_accepts_directory_with_system_files(tmp_path, monkeypatch):
    def stop_demo(*_, **__):
        raise AspectraError("Stopped before training.")

    monkeypatch.setattr(demo, "analyse_file", stop_demo)
    with pytest.raises(AspectraError, match="Stopped before training"):
        demo.run_demo(add_system_files(tmp_path))


def test_ray_accepts_directory_with_system_files(tmp_path):
    _check_shard_directory(add_system_files(tmp_path), open_table(["Clean room."]), "local")


@pytest.mark.parametrize("has_user_file", [False, True])
def test_checkpoint_directory_with_system_files_is_deleted(tmp_path, has_user_file):
    with start_training(0, tmp_path / "model", False, []) as context:
        context.checkpoints.save("stage", {"weights": torch.ones(4)}, {})
        add_system_files(context.checkpoints.directory)
        if has_user_file:
            (context.checkpoints.directory / "notes.txt").touch()
    assert context.checkpoints.directory.exists() == has_user_file


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the mappings from /proc.")
def test_loaded_checkpoint_is_not_mapped(tmp_path):
    store = CheckpointStore(tmp_path, "fingerprint")
    store.save("stage", {"weights": torch.ones(4096)}, {})
    checkpoint = store.load("stage")
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert checkpoint.tensors["weights"].sum() == 4096


def test_windows_glob_is_one_argument_and_home_is_expanded(cli, tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text("title,review\nGood,The room was clean.\n")
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(cli_package, "_IS_WINDOWS", True)
    result = cli("rate", SAVED_MODEL, "*.csv", "-o", "~/rated.jsonl")
    assert result.returncode == 0, result.stderr
    assert len((tmp_path / "rated.jsonl").read_text().splitlines()) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Needs a limit on file size.")
def test_unbuffered_output_reports_short_write(tmp_path):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5)); from aspectra import cli; "
        "cli.app.command('write')(lambda: print('more than five bytes', end='')); cli.main()"
    )
    with (tmp_path / "output").open("wb") as output_file:
        command = [sys.executable, "-u", "-B", "-c", script, "write"]
        result = subprocess.run(command, stdout=output_file, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 2
    assert "File too large" in result.stderr
