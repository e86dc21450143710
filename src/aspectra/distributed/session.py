"""Connecting to a Ray cluster, or starting a local one that makes no outside requests."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import ray

# Private modules, for which pyproject.toml bounds Ray's version. Check `restrict_to_loopback` before raising the bound.
from ray._private import node, ray_constants, services

from aspectra.errors import AspectraError

LOCAL_ADDRESS = "local"
_CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Make Ray nodes that start in the block listen on loopback, without a dashboard or usage reporting.

    Ray's public options are not enough. With both features disabled, Ray still starts the dashboard process, which
    sends requests to the metadata services of three cloud providers. This prevents that process from starting.
    """
    environment = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextmanager
def connect_to_ray(address: str, worker_count: int | None, max_oom_retries: int) -> Iterator[int]:
    """Connect to Ray for the duration of the block.

    Args:
        address: The head node's `HOST:PORT`, `auto`, or `local` to start Ray on this machine.
        worker_count: The number of CPUs of a local cluster. None uses all.
        max_oom_retries: How often to retry a task that Ray's memory monitor kills. A task's `max_retries` does not
            count those kills, and by default Ray retries them indefinitely.

    Yields:
        The number of CPUs in the cluster, at least 1.

    Raises:
        AspectraError: `address` is invalid, no cluster responds at it, or the local cluster does not start.
    """
    if "://" in address:
        raise AspectraError(
            f"Ray Client addresses such as {address} are not supported. "
            "On a node of the cluster, give `ray='auto'` or `ray='HOST:PORT'`.",
            ray=address,
        )
    is_local = address == LOCAL_ADDRESS
    with (
        restrict_to_loopback() if is_local else nullcontext(),
        patch.dict(os.environ, RAY_task_oom_retries=str(max_oom_retries)),
    ):
        try:
            _check_reachable(address)
            ray.init(
                address,
                num_cpus=worker_count if is_local else None,
                include_dashboard=False,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
        except Exception as error:  # Ray raises a bare Exception if a node does not start
            raise AspectraError(
                f"Cannot use Ray at {address} ({error}). "
                f"`ray` takes the head node's HOST:PORT, auto or {LOCAL_ADDRESS}.",
                ray=address,
            ) from error
        try:
            yield max(int(ray.cluster_resources().get("CPU", 0)), 1)
        finally:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Raise OSError if nothing listens at the head node's `address`, which `ray.init` would retry for many minutes."""
    if head_address := services.canonicalize_bootstrap_address(address):
        host, _, port = head_address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_TIMEOUT_SECONDS).close()
