"""User-facing errors and messages, which name Python parameters so that each interface can reword them."""

import errno
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

Choice = TypeVar("Choice")
# Takes a parameter's name and, if the message suggests a value, that value's Python literal.
ParameterFormatter = Callable[[str, str | None], str]

_PARAMETER_REFERENCE = re.compile(r"`(\w+)(?:=([^`]+))?`")
# How PyTorch, CUDA's libraries and ONNX Runtime word a failed allocation, on Linux, macOS and Windows.
_ALLOCATION_FAILURE_PATTERN = (
    r"(?i)out of memory|not enough memory|(can't|cannot|failed to) allocate memory|bad[_ ]alloc|_ALLOC(ATION)?_FAILED"
)


@dataclass(frozen=True)
class Message:
    """Text for a user, written in terms of the Python interface.

    Attributes:
        text: Refers to a parameter as `name`, or as `name=literal` to suggest a value, with the backticks.
        parameters: The value that the caller gave for each parameter that `text` refers to; None if it gave none.
    """

    text: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.text

    def format(self, format_parameter: ParameterFormatter) -> str:
        """Return the text with each reference to one of `parameters` replaced by `format_parameter`'s wording."""
        return _PARAMETER_REFERENCE.sub(
            lambda match: format_parameter(match[1], match[2]) if match[1] in self.parameters else match[0], self.text
        )


class AspectraError(Exception):
    """An error that the user can correct. The message names what was found, where, and what to do.

    Args:
        text: The message; see `Message.text`.
        **parameters: The name and value of each parameter that the message refers to.
    """

    def __init__(self, text: str, /, **parameters: Any) -> None:
        super().__init__(text)
        self.parameters = parameters

    @property
    def message(self) -> Message:
        """The message, for an interface to reword."""
        return Message(str(self), self.parameters)

    def with_context(self, prefix: str = "", suffix: str = "", /, **parameters: Any) -> Self:
        """Return a copy with `prefix` and `suffix` around the message, which may refer to further `parameters`."""
        return type(self)(f"{prefix}{self}{suffix}", **{**self.parameters, **parameters})


class OutOfMemoryError(AspectraError, MemoryError):
    """An allocation failed, in main memory or on a GPU."""


class CancelledError(Exception):
    """The progress callback asked for the workflow to stop."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a failed import in the block into an AspectraError that names the `extra` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise AspectraError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f"In Aspectra's source directory, run: pip install '.[{extra}]'"
        ) from error


def find_allocation_failure(error: BaseException) -> BaseException | None:
    """Return `error`, or the nearest of its causes, if it reports a failed allocation; otherwise None.

    PyTorch raises RuntimeError for one, and ONNX Runtime its general errors, so only the message identifies it.
    """
    is_native = isinstance(error, RuntimeError) or type(error).__module__.startswith("onnxruntime")
    if (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (is_native and re.search(_ALLOCATION_FAILURE_PATTERN, str(error)))
    ):
        return error
    return error.__cause__ and find_allocation_failure(error.__cause__)


@contextmanager
def translate_memory_errors(device: str | None = None) -> Iterator[None]:
    """Convert a failed allocation in the block into OutOfMemoryError, even if another error wraps it.

    Args:
        device: The caller's parameter of that name, which the message for a GPU refers to.
    """
    try:
        yield
    except Exception as error:
        failure = find_allocation_failure(error)
        if failure is None or isinstance(error, OutOfMemoryError):
            raise
        if re.search("CUDA|CUBLAS|CUDNN", str(failure)):
            text = "The GPU ran out of memory. Stop other programs that use it, or give `device='cpu'`."
        else:
            text = "Memory ran out. Allow more, or give fewer or shorter reviews."
        raise OutOfMemoryError(text, device=device) from error


def get_choice(parameter: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    """Return `choices[name]`.

    Raises:
        AspectraError: `name`, the value of `parameter`, is not a key of `choices`.
    """
    if name not in choices:
        raise AspectraError(f"`{parameter}` is {name!r}. Choose from: {', '.join(choices)}.", **{parameter: name})
    return choices[name]
