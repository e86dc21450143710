"""After a kill, Ctrl-C or a full disk, the previous model or output is intact, and no partial file looks complete."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from aspectra import AspectraError, atomic_write
from aspectra.training import loop

TRAIN_OPTIONS = ["--text", "review", "--aspects", "rooms,food", "--no-pretrained"]

# Runs the command line, and sends itself the signal in its first argument before the fourth batch.
SIGNAL_SCRIPT = """
import itertools, os, signal, sys
from aspectra.cli import main
from aspectra.data import table
from aspectra.inference.rater import Rater

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores SIGINT for background jobs
table.BATCH_ROWS = 100
signal_number, predict_batch, call_counter = int(sys.argv.pop(1)), Rater.predict_batch, itertools.count()

def predict_until_signal(*args, **kwargs):
    if next(call_counter) == 3:
        os.kill(os.getpid(), signal_number)
    return predict_batch(*args, **kwargs)

Rater.predict_batch = predict_until_signal
main()
"""


def read_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@contextmanager
def call_before_each_line(module, hook):
    def handle_trace_event(frame, event, _):
        if frame.f_code.co_filename != module.__file__:
            return None
        if event == "line":
            hook()
        return handle_trace_event

    previous_tracer = sys.gettrace()
    sys.settrace(handle_trace_event)
    try:
        yield
    finally:
        sys.settrace(previous_tracer)


@contextmanager
def simulate_full_disk(max_file_bytes):
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


@pytest.fixture
def existing_model(model, tmp_path):
    """The directory of a model other than `rater`, which is the only entry of its parent."""
    return shutil.copytree(model / "vectors", tmp_path / "out" / "model")


@pytest.fixture
def input_path(unseen, tmp_path):
    unseen.write_csv(tmp_path / "in.csv")
    return tmp_path / "in.csv"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux swaps two directories atomically.")
def test_model_is_complete_at_every_line_of_save(rater, model, existing_model):
    versions, observed_indices = [read_tree(existing_model), read_tree(model)], []
    with call_before_each_line(
        atomic_write, lambda: observed_indices.append(versions.index(read_tree(existing_model)))
    ):
        rater.save(existing_model)
    assert observed_indices == sorted(observed_indices)
    assert set(observed_indices) == {0, 1}
    assert list(existing_model.parent.iterdir()) == [existing_model]


@pytest.mark.parametrize("can_swap", [True, False])
def test_interrupt_at_any_line_of_save_leaves_a_complete_model(rater, model, existing_model, monkeypatch, can_swap):
    if not can_swap:
        monkeypatch.setattr(atomic_write, "_swap_directories", lambda *_: False)
    old_files, new_files = read_tree(existing_model), read_tree(model)
    for interrupt_index in itertools.count():
        line_counter = itertools.count()

        def raise_interrupt(interrupt_index=interrupt_index, line_counter=line_counter):
            if next(line_counter) == interrupt_index:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt), call_before_each_line(atomic_write, raise_interrupt):
            rater.save(existing_model)
        assert [path.name for path in existing_model.parent.glob("[!.]*")] == ["model"]
        if read_tree(existing_model) != old_files:
            break
    assert read_tree(existing_model) == new_files


def test_full_disk_in_save_keeps_existing_model(rater, existing_model):
    files_before = read_tree(existing_model.parent)
    with simulate_full_disk(50_000), pytest.raises(AspectraError, match="free space"):
        rater.save(existing_model)
    assert read_tree(existing_model.parent) == files_before


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_full_disk_in_rate_keeps_existing_output(cli, model, input_path, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    output.write_text("previous")
    files_before = read_tree(tmp_path)
    with simulate_full_disk(5000):
        result = cli("rate", model, input_path, "-o", output)
    assert (result.returncode, read_tree(tmp_path)) == (2, files_before)
    assert "Cannot write" in result.stderr


def test_full_disk_in_train_keeps_existing_model(cli, input_path, existing_model):
    files_before = read_tree(existing_model.parent)
    with simulate_full_disk(5000):
        result = cli("train", input_path, "-o", existing_model, *TRAIN_OPTIONS)
    assert (result.returncode, read_tree(existing_model.parent)) == (2, files_before)
    assert "Cannot write" in result.stderr


def test_interrupt_in_train_keeps_existing_model(cli, input_path, existing_model, monkeypatch):
    monkeypatch.setattr(
        loop._TrainerState, "apply_gradients", lambda *_: signal.default_int_handler(signal.SIGINT, None)
    )
    files_before = read_tree(existing_model.parent)
    assert cli("train", input_path, "-o", existing_model, *TRAIN_OPTIONS).returncode == 130
    assert read_tree(existing_model.parent) == files_before


@pytest.mark.parametrize(
    ("signal_number", "exit_code", "suffix"),
    [(signal.SIGKILL, -9, ".parquet"), (signal.SIGTERM, 143, ".csv"), (signal.SIGINT, 130, ".parquet")],
)
def test_signal_in_rate_keeps_existing_output(model, input_path, tmp_path, signal_number, exit_code, suffix):
    output = tmp_path / f"out{suffix}"
    output.write_text("previous")
    command = [sys.executable, "-c", SIGNAL_SCRIPT, str(int(signal_number)), "rate", model, input_path, "-o", output]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr, output.read_text()) == (exit_code, "", "previous")
    temporary_names = {path.name for path in tmp_path.iterdir()} - {input_path.name, output.name}
    assert bool(temporary_names) == (signal_number == signal.SIGKILL)
    assert all(name.startswith(".") and ".part" in name for name in temporary_names)


@pytest.mark.parametrize("arguments", [["rate", "-o", "-"], ["evaluate", "--json"]])
def test_closed_or_full_stdout_exits_without_traceback(model, input_path, arguments):
    def run_command(stdout):
        command = [sys.executable, "-m", "aspectra", *arguments, model, input_path]
        environment = os.environ | {"PYTHONUNBUFFERED": ""}
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment, check=False)

    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as closed_pipe:
        result = run_command(closed_pipe)
    assert result.returncode == 1
    assert "Error" not in result.stderr
    if sys.platform == "linux":
        with open("/dev/full", "wb") as full_device:  # noqa: PTH123
            result = run_command(full_device)
        assert (result.returncode, result.stderr.count("Error"), result.stderr.count("No space")) == (2, 1, 1)
