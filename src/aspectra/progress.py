"""The progress callback, through which workflows report stages, steps and messages, and are cancelled."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from aspectra.errors import CancelledError, Message

if TYPE_CHECKING:
    from rich.progress import Progress

logger = logging.getLogger("aspectra")


class ProgressCallback:
    """A listener to a workflow. Subclasses override what they need; by default messages go to the logger."""

    def on_stage_start(self, stage: str, total: int | None, completed: int) -> None:
        """Called when `stage` starts, with `completed` of its `total` steps done. `total` is None if unknown."""

    def on_steps(self, stage: str, count: int) -> None:
        """Called after `count` further steps of `stage`."""

    def on_stage_end(self, stage: str) -> None:
        """Called when `stage` finishes or fails."""

    def on_info(self, message: Message) -> None:
        """Called with a fact about the run, such as a detected encoding."""
        logger.info(message.text)

    def on_warning(self, message: Message) -> None:
        """Called with a problem that does not stop the run."""
        logger.warning(message.text)

    def is_cancelled(self) -> bool:
        """Polled at each stage and step. If True, the workflow raises CancelledError and writes no output."""
        return False


class TerminalCallback(ProgressCallback):
    """Draws a progress bar for each stage on standard error, if that is a terminal or a notebook."""

    def __init__(self) -> None:
        self._bars: list[Progress] = []

    def on_stage_start(self, stage: str, total: int | None, completed: int) -> None:
        if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(stage, total=total, completed=completed)
        bar.start()
        self._bars.append(bar)

    def on_steps(self, stage: str, count: int) -> None:
        if self._bars:
            self._bars[-1].advance(self._bars[-1].task_ids[0], count)

    def on_stage_end(self, stage: str) -> None:
        if self._bars:
            self._bars.pop().stop()


# A context variable, so that concurrent workflows in different threads have separate listeners.
_active_callback: ContextVar[ProgressCallback | None] = ContextVar("callback", default=None)
_reported_texts: ContextVar[set[str] | None] = ContextVar("reported_texts", default=None)


def get_callback() -> ProgressCallback:
    """Return the callback of the enclosing `set_callback` block, or a new TerminalCallback."""
    return _active_callback.get() or TerminalCallback()


@contextmanager
def set_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send all progress in the block to `callback`. None keeps the enclosing block's callback."""
    token = _active_callback.set(callback or _active_callback.get())
    try:
        yield
    finally:
        _active_callback.reset(token)


@contextmanager
def track_stage(stage: str, total: int | None, completed: int = 0) -> Iterator[Callable[[int], None]]:
    """Report the block as a stage of `total` steps, and yield a function that takes a count of finished steps.

    Raises:
        CancelledError: The callback asks to stop, on entry or at a step.
    """
    callback = get_callback()

    def check_cancelled() -> None:
        if callback.is_cancelled():
            raise CancelledError(f"Cancelled during the stage {stage!r}.")

    def report_steps(count: int) -> None:
        callback.on_steps(stage, count)
        check_cancelled()

    check_cancelled()
    callback.on_stage_start(stage, total, completed)
    try:
        yield report_steps
    finally:
        callback.on_stage_end(stage)


@contextmanager
def suppress_repeated_messages() -> Iterator[None]:
    """Send each fact or warning in the block only once, for a workflow whose steps read the same table."""
    token = _reported_texts.set(set())
    try:
        yield
    finally:
        _reported_texts.reset(token)


def report_info(text: str, /, **parameters: Any) -> None:
    """Send a fact to the active callback. `text` and `parameters` are as in `Message`."""
    if _register_message(text):
        get_callback().on_info(Message(text, parameters))


def report_warning(text: str, /, **parameters: Any) -> None:
    """Send a warning to the active callback. `text` and `parameters` are as in `Message`."""
    if _register_message(text):
        get_callback().on_warning(Message(text, parameters))


def _register_message(text: str) -> bool:
    """Record `text`, and return False if it repeats one in the enclosing `suppress_repeated_messages` block."""
    texts = _reported_texts.get()
    if texts is None:
        return True
    is_new = text not in texts
    texts.add(text)
    return is_new


def replace_control_characters(text: str) -> str:
    """Return `text`, at the same length, with a space for each control character that would act on a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
