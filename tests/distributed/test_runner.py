"""Tests on real Ray clusters. Each is started under `restrict_to_loopback`, which the address `local` implies."""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import polars as pl
import pytest
import ray
from polars.testing import assert_frame_equal
from ray.cluster_utils import Cluster

from aspectra.data import open_table
from aspectra.distributed import runner, shards
from aspectra.distributed.runner import run_on_ray
from aspectra.distributed.session import restrict_to_loopback
from aspectra.distributed.shards import SHARD_FILE_NAME
from aspectra.errors import AspectraError
from aspectra.progress import ProgressCallback, report_warning, set_callback
from aspectra.workflows.rate import rate_file


@pytest.fixture
def input_directory(unseen, tmp_path, monkeypatch):
    """Three files that differ in column order and types. The first spans several shards, and the second is empty."""
    monkeypatch.setattr(shards, "BATCH_ROWS", 50)
    (directory := tmp_path / "in").mkdir()
    unseen[:330].write_parquet(directory / "a.parquet", row_group_size=70)
    unseen[:0].write_parquet(directory / "b.parquet")
    unseen[330:].cast({"stars": pl.Int8}).select(reversed(unseen.columns)).write_parquet(directory / "c.parquet")
    return directory


@contextmanager
def start_cluster(**system_config):
    """Yield a cluster of one node with one CPU."""
    with restrict_to_loopback():
        cluster = Cluster()
        try:
            cluster.add_node(
                include_dashboard=False, include_log_monitor=False, no_monitor=True, _system_config=system_config
            )
            yield cluster
        finally:
            cluster.shutdown()


def assert_parquet_equal(path, expected):
    assert_frame_equal(pl.read_parquet(path), expected, abs_tol=1e-5)


def test_local_cluster_embeds_into_one_file(cli, rater, model, unseen, input_directory, tmp_path):
    output = tmp_path / "out.parquet"
    result = cli("vectors", "embed", model, input_directory, "-o", output, "--ray", "local", "--threads", 1)
    assert result.returncode == 0, result.stderr
    assert_parquet_equal(output, rater.embedder.embed(unseen))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.parquet"]


def test_worker_and_node_failures_lose_and_duplicate_no_rows(rater, unseen, input_directory, tmp_path):
    """A worker is killed in mid-shard. Then a node is killed after it writes a shard, but before it returns."""
    worker_killed, shard_written, output = tmp_path / "worker_killed", tmp_path / "shard_written", tmp_path / "out"
    output.mkdir()
    (output / SHARD_FILE_NAME.format(99)).write_text("previous")
    with start_cluster(health_check_initial_delay_ms=0, health_check_period_ms=500) as cluster:
        second_node = cluster.add_node()
        second_node_id, driver_pid = second_node.node_id, os.getpid()

        def rate_with_failures(model, table, path):
            if os.getpid() == driver_pid:
                return rate_file(model, table, path, evidence=True)
            is_second_node = ray.get_runtime_context().get_node_id() == second_node_id
            if not is_second_node and not worker_killed.exists():
                worker_killed.touch()
                model.predict_batch = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
            row_count = rate_file(model, table, path, evidence=True)
            assert "predict_batch" not in vars(model), "The worker was not killed."
            if is_second_node:
                shard_written.touch()
            while is_second_node or not shard_written.exists():
                time.sleep(0.1)
            return row_count

        def kill_second_node():
            while not (shard_written.exists() and worker_killed.exists()) and cluster.head_node:
                time.sleep(0.1)
            cluster.remove_node(second_node, allow_graceful=False)

        node_removal = (pool := ThreadPoolExecutor(1)).submit(kill_second_node)
        row_count = run_on_ray(rate_with_failures, rater, open_table(input_directory), output, cluster.address)
        node_removal.result()
        pool.shutdown()
    assert row_count == len(unseen)
    assert_parquet_equal(output, rater.rate(unseen, evidence=True))
    assert sorted(path.name for path in output.iterdir()) == [SHARD_FILE_NAME.format(index) for index in range(9)]


def test_shard_that_kills_its_workers_fails_after_max_retries(rater, input_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "MAX_RETRIES", 1)
    (attempts := tmp_path / "attempts").mkdir()

    def kill_worker(model, table, path):
        if table.row_count:
            (attempts / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rate_file(model, table, path)

    with pytest.raises(AspectraError, match=r"failed on rows 1-100 of .*a\.parquet.*worker died"):
        run_on_ray(kill_worker, rater, open_table(input_directory), tmp_path / "out", "local", worker_count=1)
    assert len(list(attempts.iterdir())) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["attempts", "in"]


@pytest.mark.skipif(sys.platform != "linux", reason="Ray's memory monitor runs only on Linux.")
def test_out_of_memory_kills_are_not_retried_indefinitely(rater, input_directory, tmp_path, monkeypatch):
    """The cluster's threshold is so low that the memory monitor kills every worker."""
    monkeypatch.setattr(runner, "MAX_RETRIES", 1)
    with (
        start_cluster(memory_usage_threshold=0.001) as cluster,
        pytest.raises(AspectraError, match="the node ran out of memory"),
    ):
        run_on_ray(rate_file, rater, open_table(input_directory), tmp_path / "out", cluster.address, worker_count=1)


def test_workers_warnings_are_reported_once_with_their_parameters(rater, input_directory, tmp_path):
    def rate_with_warning(model, table, path):
        if table.row_count and table.name.endswith("a.parquet"):
            report_warning("Check `text`.", text="review")
        return rate_file(model, table, path)

    callback, warnings = ProgressCallback(), []
    callback.on_warning = warnings.append
    with set_callback(callback):
        run_on_ray(rate_with_warning, rater, open_table(input_directory), tmp_path / "out", "local", worker_count=1)
    (warning,) = warnings
    first_shard = f"rows 1-100 of {input_directory / 'a.parquet'}"
    assert warning.text == f"4 of 5 shards gave a warning, such as {first_shard}: Check `text`."
    assert warning.parameters == {"text": "review"}


def test_unreachable_address_is_an_error(cli, model, input_directory, tmp_path):
    with restrict_to_loopback(), socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound_socket.getsockname()[1]}"
        result = cli("rate", model, input_directory, "-o", tmp_path / "out", "--ray", address)
    assert (result.returncode, "Connection refused" in result.stderr) == (2, True)


@pytest.mark.usefixtures("input_directory")
@pytest.mark.parametrize(
    ("source", "output", "options", "message"),
    [
        ("in.csv", "out", [], "--ray reads Parquet"),
        ("in", "out.csv", [], "--ray writes Parquet"),
        ("in", "in", [], "which --ray did not write"),
        ("in", "in/a.parquet", [], "would replace the input"),
        ("previous", "previous", [], "would replace the input"),
        ("in", "out", ["--text", "nothing"], "has no column 'nothing'"),
        ("in", "out", ["--ray", "no port"], "Cannot use Ray at no port"),
    ],
)
def test_invalid_arguments_fail_before_any_output(cli, model, unseen, tmp_path, source, output, options, message):
    unseen.write_csv(tmp_path / "in.csv")
    unseen.write_parquet(tmp_path / "previous" / SHARD_FILE_NAME.format(0), mkdir=True)
    paths_before = sorted(tmp_path.rglob("*"))
    result = cli("rate", model, tmp_path / source, "-o", tmp_path / output, "--ray", "local", *options)
    assert (result.returncode, sorted(tmp_path.rglob("*"))) == (2, paths_before)
    assert message in result.stderr
