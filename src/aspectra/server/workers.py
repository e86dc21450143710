"""Running a request's work in a thread, so that no failure there can stop the event loop or a shared task."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")


class WorkerError(Exception):
    """Wraps, as its `__cause__`, an error that asyncio cannot deliver safely, such as a Polars panic or SystemExit."""


@contextmanager
def wrap_base_exceptions() -> Iterator[None]:
    """Convert a BaseException that is not an Exception, or a StopIteration, into WorkerError."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            raise
        raise WorkerError from error


async def run_in_worker(executor: Executor, function: Callable[..., Result], *arguments: object) -> Result:
    """Return `function(*arguments)`, computed in `executor`. Whatever it raises arrives as an Exception."""

    def run_function() -> Result:
        with wrap_base_exceptions():
            return function(*arguments)

    return await asyncio.get_running_loop().run_in_executor(executor, run_function)
