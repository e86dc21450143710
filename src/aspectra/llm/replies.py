"""The outcome of one request, and why it may be unusable."""

from dataclasses import dataclass
from enum import Enum

from aspectra.llm.endpoint import CONCURRENCY_VARIABLE, TIMEOUT_VARIABLE


class Failure(Enum):
    """A reason for which a request gave no usable reply: its name in messages, and the remedy."""

    INVALID = "invalid", "Use a server and a model that support structured output with a JSON schema."
    CUT_OFF = "cut off", "Use a model that does not reason at length before it answers."
    REFUSED = "refused", "Use another model, or one without a content filter."
    TIMED_OUT = "timed out", f"Raise {TIMEOUT_VARIABLE}, or lower {CONCURRENCY_VARIABLE}."
    RATE_LIMITED = "rate-limited", f"Check the account's quota, or lower {CONCURRENCY_VARIABLE}."
    SERVER_ERROR = "failed on the server", "Check the server's log."

    def __init__(self, label: str, remedy: str) -> None:
        self.label = label
        self.remedy = remedy


@dataclass(frozen=True)
class Reply:
    """The result of a request, after any retries.

    Attributes:
        content: The message's text.
        token_count: The tokens of the prompt and the reply, or None if the server did not report them.
        failure: Why `content` is unusable, or None.
        detail: The server's explanation of `failure`, safe to show.
    """

    content: str = ""
    token_count: int | None = None
    failure: Failure | None = None
    detail: str = ""
