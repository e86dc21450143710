"""Show the library's messages on the command line, with Python parameters reworded as flags."""

import ast
import logging
import shlex
import sys

from aspectra.errors import Message
from aspectra.progress import TerminalCallback, logger, replace_control_characters

# The parameters whose flag is not their name with hyphens.
_FLAG_NAMES = {"settings": "set"}


def format_flag(parameter: str, literal: str | None) -> str:
    """Return the command-line form of a parameter reference.

    Args:
        parameter: The Python parameter's name.
        literal: The Python literal of a suggested value, or None for the flag alone.

    Returns:
        For example, `--date-order dmy` for `date_order='dmy'`, and `--no-overall` for `overall=False`.
    """
    name = _FLAG_NAMES.get(parameter, parameter.replace("_", "-"))
    if literal is None:
        return f"--{name}"
    try:
        value = ast.literal_eval(literal)
    except (ValueError, SyntaxError):  # a placeholder, such as HOST:PORT
        return f"--{name} {literal}"
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    if isinstance(value, dict):
        value = " ".join(f"{key}={','.join(item) if isinstance(item, list) else item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        value = (":" if parameter == "scale" else ",").join(map(str, value))
    return f"--{name} {shlex.quote(str(value))}"


def format_message(message: Message) -> str:
    """Return the text of `message`, with flags instead of parameters."""
    return message.format(format_flag)


class CommandLineCallback(TerminalCallback):
    """Draws progress bars, and logs messages with flags instead of parameters."""

    def on_info(self, message: Message) -> None:
        logger.info(format_message(message))

    def on_warning(self, message: Message) -> None:
        logger.warning(format_message(message))


class StderrHandler(logging.Handler):
    """Prints log records to standard error, without control characters."""

    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr while it is drawn, so the stream is looked up for each record.
        print(replace_control_characters(record.getMessage()), file=sys.stderr)
