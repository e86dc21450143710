"""A question that is asked about many items: its messages, the schema of its replies and its cost."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from aspectra.text.redaction import mask_text

BATCH_SIZE = 8  # items in a request; they share the cost of the instructions

# A sentence, or the fields of something to name.
Item = str | dict[str, str | list[str]]

_BYTES_PER_TOKEN = 3  # English has about 4, and Chinese 3
_MESSAGE_OVERHEAD_TOKENS = 20  # of the chat template
_ITEM_OVERHEAD_TOKENS = 3  # of its number


@dataclass(frozen=True)
class Task:
    """The instructions are the system message. Items are only ever JSON values in the user message.

    Attributes:
        stage: The name of the progress stage.
        item_name: What an item is, for messages, such as "sentence".
        instructions: Tell the model to reply with an object that maps each item's number to its answer.
        answer_type: The type that pydantic validates an answer against.
        answer_tokens: The expected length of an answer.
    """

    stage: str
    item_name: str
    instructions: str
    answer_type: Any
    answer_tokens: int
    _reply_classes: dict[int, type[BaseModel]] = field(default_factory=dict, init=False, repr=False)

    def build_schema(self, item_count: int) -> dict[str, Any]:
        """Return the JSON schema of a reply about `item_count` items."""
        return self._get_reply_class(item_count).model_json_schema()

    def parse_reply(self, content: str, item_count: int) -> list[Any]:
        """Return the answers in `content`, as JSON values. A Markdown code fence around it is ignored.

        Raises:
            pydantic.ValidationError: `content` does not have exactly one valid answer for each of `item_count` items.
        """
        content = content.strip().strip("`").removeprefix("json")
        return list(self._get_reply_class(item_count).model_validate_json(content).model_dump(mode="json").values())

    def estimate_prompt_tokens(self, items: Sequence[Item]) -> int:
        """Return the approximate tokens of the messages of one request about `items`."""
        item_tokens = sum(_estimate_tokens(serialize_item(item)) + _ITEM_OVERHEAD_TOKENS for item in items)
        return _MESSAGE_OVERHEAD_TOKENS + _estimate_tokens(self.instructions) + item_tokens

    def estimate_total_tokens(self, items: Sequence[Item]) -> int:
        """Return the approximate tokens of all prompts and replies about `items`."""
        return sum(map(self.estimate_prompt_tokens, split_batches(items))) + self.answer_tokens * len(items)

    def _get_reply_class(self, item_count: int) -> type[BaseModel]:
        if item_count not in self._reply_classes:
            fields: dict[str, Any] = {str(number): (self.answer_type, ...) for number in range(1, item_count + 1)}
            self._reply_classes[item_count] = create_model("Reply", __config__=ConfigDict(extra="forbid"), **fields)
        return self._reply_classes[item_count]


def split_batches(items: Sequence[Any]) -> list[Sequence[Any]]:
    """Split `items` into consecutive batches of at most BATCH_SIZE."""
    return [items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE)]


def serialize_item(item: Item) -> str:
    """Return `item` as JSON, with its identifiers masked. All review text that is sent passes through here."""
    return json.dumps(_mask_strings(item), ensure_ascii=False)


def format_items(items: Sequence[Item]) -> str:
    """Return the user message: a JSON object that maps a number, from 1, to each of `items`."""
    return "{\n" + ",\n".join(f'"{number}": {serialize_item(item)}' for number, item in enumerate(items, 1)) + "\n}"


def _mask_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _mask_strings(element) for name, element in value.items()}
    return mask_text(value) if isinstance(value, str) else list(map(_mask_strings, value))


def _estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)
