"""Rewording the library's messages for an HTTP client, in terms of its request fields or the pages' controls."""

import ast
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from aspectra.errors import AspectraError, Message, ParameterFormatter
from aspectra.progress import ProgressCallback

# The label of the control for each parameter, on the pages of `serve` and `app`.
CONTROL_LABELS = {
    "sheet": "Sheet",
    "encoding": "Encoding",
    "separator": "Separator",
    "text": "Review text",
    "by": "Compare segments by",
    "overall": "Overall stars",
    "date": "Date",
    "date_order": "Dates such as 01/02/2024",
    "aspects": "Aspect ratings",
    "missing": "Value for “not rated”",
    "scale": "Rating scale",
    "where": "Only reviews with",
    "since": "From",
    "until": "To",
    "period": "Period",
    "compare": "Comparison",
    "deduplicate": "Leave out repeated submissions of one review",
    "retrain": "Train a new model on all reviews",
    "output": "Rated table as",
}
DATE_ORDER_LABELS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}

# A client that cannot set these options of training can change its data to the same effect.
_RATING_PARAMETERS = ("missing", "scale", "config")
_RATING_REMEDY = "Correct the value, or leave it empty if it means 'not rated'."
# No client has an aspects.toml. A remedy that names it is reworded as here, or else omitted.
_CONFIG_FILE = "aspects.toml"
_CONFIG_REMEDIES = {
    "give it `column = false` in aspects.toml": "add an aspect with keywords instead",
    "Write aspects.toml yourself: see docs/without-ratings.md": "Add the aspects yourself",
}
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?]) ")


def format_error(error: AspectraError | Message, fields: Collection[str], format_parameter: ParameterFormatter) -> str:
    """Reword an error, a warning or a fact for a client.

    Args:
        error: The library's error or message. Its first sentence states the fault.
        fields: The parameters that the client can set.
        format_parameter: Words a reference to one of `fields`.

    Returns:
        The message. A later sentence that refers to a parameter outside `fields` is replaced by advice on how to
        change the data, or omitted if there is none.
    """
    fault, *sentences = _SENTENCE_BOUNDARY.split(str(error))
    remedies: list[str] = []
    for sentence in filter(None, map(_reword_config_remedy, sentences)):
        unsettable = [name for name in _list_references(Message(sentence, error.parameters)) if name not in fields]
        if not unsettable:
            remedies.append(sentence)
        elif unsettable[0] in _RATING_PARAMETERS and _RATING_REMEDY not in remedies:
            remedies.append(_RATING_REMEDY)
    text = Message(" ".join([fault, *remedies]), error.parameters).format(
        lambda name, literal: format_parameter(name, literal) if name in fields else name.replace("_", " ")
    )
    return text.encode(errors="replace").decode()  # a lone surrogate from the request is not valid UTF-8


def format_json_field(name: str, literal: str | None) -> str:
    """Word the parameter `name`, with the suggested Python `literal` if any, as a field of a JSON body."""
    return f'the field "{name}"' if literal is None else f'"{name}": {json.dumps(_parse_literal(literal))}'


def format_form_field(name: str, literal: str | None) -> str:
    """Word the parameter `name`, with the suggested Python `literal` if any, as a field of a multipart form."""
    if literal is None:
        return f"the form field {name}"
    value = _parse_literal(literal)
    return f"{name}={value if isinstance(value, str) else json.dumps(value)}"


def format_page_control(name: str, literal: str | None) -> str:
    """Word the parameter `name`, with the suggested Python `literal` if any, as a control of the page."""
    control = f"“{CONTROL_LABELS[name]}”"
    if literal is None or literal == "True":
        return control
    value = str(_parse_literal(literal))
    return f"“{DATE_ORDER_LABELS.get(value, value)}” under {control}"


@dataclass
class MessageCollector(ProgressCallback):
    """Rewords a workflow's messages for one client, and keeps each distinct one.

    Attributes:
        fields: The parameters that the client can set. By default, those with a control.
        format_parameter: Words a reference to one of `fields`.
        replacements: The text to show in place of each of the server's paths.
        messages: The `level`, "info" or "warning", and the `text` of each message so far.
    """

    fields: Collection[str] = tuple(CONTROL_LABELS)
    format_parameter: ParameterFormatter = format_page_control
    replacements: Mapping[str, str] = field(default_factory=dict)
    messages: list[dict[str, str]] = field(default_factory=list)

    def format_message(self, message: AspectraError | Message) -> str:
        """Return `message` as `format_error` does, with the `replacements` made."""
        text = format_error(message, self.fields, self.format_parameter)
        for path, name in self.replacements.items():
            text = text.replace(path, name)
        return text.encode(errors="replace").decode()

    def on_info(self, message: Message) -> None:
        self._add_message("info", message)

    def on_warning(self, message: Message) -> None:
        self._add_message("warning", message)

    def _add_message(self, level: str, message: Message) -> None:
        if (entry := {"level": level, "text": self.format_message(message)}) not in self.messages:
            self.messages.append(entry)


def _reword_config_remedy(sentence: str) -> str | None:
    for remedy, replacement in _CONFIG_REMEDIES.items():
        sentence = sentence.replace(remedy, replacement)
    return None if _CONFIG_FILE in sentence else sentence


def _list_references(message: Message) -> list[str]:
    """Return the names of the parameters that `message` refers to."""
    names = []

    def record_name(name: str, _: str | None) -> str:
        names.append(name)
        return name

    message.format(record_name)
    return names


def _parse_literal(literal: str) -> object:
    """Return the value of a Python literal. A quoted cell can resemble a reference, so other text is kept as it is."""
    try:
        value = ast.literal_eval(literal)
    except (ValueError, TypeError, SyntaxError):
        return literal
    if isinstance(value, dict) and all(isinstance(items, list) for items in value.values()):
        return " ".join(
            f"{column}={','.join(map(str, items))}" for column, items in value.items()
        )  # as `compare` is sent
    return value if isinstance(value, str | int | float) else literal
