"""The command line. Each command is a thin shell over a workflow, which it imports only when it runs."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from aspectra.cli import (
    analyse,
    aspects,
    demo,
    download,
    evaluate,
    explain,
    inspect,
    pick,
    rate,
    report,
    serve,
    train,
    vectors,
    webapp,
)
from aspectra.cli.messages import CommandLineCallback, StderrHandler, format_message
from aspectra.errors import AspectraError, translate_memory_errors
from aspectra.progress import logger, set_callback

# At the default threshold, garbage collection during imports and at exit takes an eighth of a short command.
_GC_THRESHOLD = 200_000
_IS_WINDOWS = sys.platform == "win32"

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("analyse")(analyse.run_analyse)
app.command("app")(webapp.run_app)
app.command("demo")(demo.run_demo)
app.command("inspect")(inspect.run_inspect)
app.command("train")(train.run_train)
app.command("rate")(rate.run_rate)
app.command("evaluate")(evaluate.run_evaluate)
app.command("explain")(explain.run_explain)
app.command("report")(report.run_report)
app.command("serve")(serve.run_serve)
app.command("aspects")(aspects.run_aspects)
app.command("pick")(pick.run_pick)
app.command("download")(download.run_download)
app.add_typer(vectors.app, name="vectors")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"aspectra {version('aspectra')}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A rating for each aspect of each review, with the sentences behind it."""


def main() -> None:
    """Run the command in `sys.argv`. An error that the user can correct is one message and exit code 2."""
    _configure_process()
    _configure_logging()
    try:
        try:
            with set_callback(CommandLineCallback()), translate_memory_errors():
                app(_get_arguments(), prog_name="aspectra")
        finally:
            _flush_stdout()
    except BrokenPipeError:  # the reader closed the pipe; Typer exits with the same code when it catches this itself
        sys.exit(1)
    except AspectraError as error:
        _exit_with_error(format_message(error.message))
    except OSError as error:
        _exit_with_error(f"{error}. Check the disk's free space and permissions, also for standard output and TMPDIR.")


def _get_arguments() -> list[str]:
    """Return the arguments, with a leading `~` directory expanded on Windows, whose shells leave that to the program.

    Given no arguments, Typer would also expand globs there, even quoted ones, and turn one FILE or text into several.
    """
    if not _IS_WINDOWS:
        return sys.argv[1:]
    return [os.path.expanduser(value) if value.startswith(("~/", "~\\")) else value for value in sys.argv[1:]]  # noqa: PTH111


def _configure_process() -> None:
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # With PYTHONUNBUFFERED, the rest of a short write, as on a full disk, would be dropped without an error.
        sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    # SystemExit unwinds the stack as Ctrl-C does, so partial output files are removed.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))


def _configure_logging() -> None:
    if not logger.handlers:
        logger.addHandler(StderrHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK") != "0":  # under torchrun, only rank 0 reports
        logger.setLevel(logging.ERROR)
        _disable_stdout()


def _exit_with_error(message: str) -> NoReturn:
    logger.error(f"Error: {message}")
    sys.exit(2)


def _flush_stdout() -> None:
    """Flush while a failure can still be reported, and prevent a second failure in the interpreter's final flush."""
    try:
        sys.stdout.flush()
    except OSError:
        _disable_stdout()
        raise


def _disable_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
