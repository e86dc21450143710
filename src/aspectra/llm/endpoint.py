"""The validated address, model, key and limits of a chat endpoint."""

import ipaddress
import math
import os
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from aspectra.errors import AspectraError

KEY_VARIABLE = "ASPECTRA_LLM_API_KEY"
TIMEOUT_VARIABLE = "ASPECTRA_LLM_TIMEOUT"
CONCURRENCY_VARIABLE = "ASPECTRA_LLM_CONCURRENCY"

DEFAULT_TOKEN_BUDGET = 300_000
MIN_TOKEN_BUDGET = 2000

_DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS = 180, 3600
_DEFAULT_CONCURRENCY, _MAX_CONCURRENCY = 4, 64
_EXAMPLE_URL = "http://localhost:11434/v1"
_PRINTABLE_ASCII = r"[!-~]*"


@dataclass(frozen=True)
class LlmEndpoint:
    """Where requests go, and their limits.

    Attributes:
        url: The base URL, to which `/chat/completions` is appended.
        model: The model's name on that server.
        token_budget: The most tokens, of prompts and replies together, that a run may use.
        timeout_seconds: The longest time from the start of a request to the end of its response.
        concurrency: The most requests in flight.
        api_key: The bearer token, or "" to send none.
    """

    url: str
    model: str
    token_budget: int
    timeout_seconds: float
    concurrency: int
    api_key: str = field(repr=False)

    @classmethod
    def from_parameters(cls, llm: str | None, llm_model: str | None, llm_budget: int | None) -> Self | None:
        """Return the endpoint that a workflow's parameters and the environment describe, or None if `llm` is None.

        Raises:
            AspectraError: A parameter or an environment variable is invalid, or only one of `llm` and `llm_model` is
                given. The message quotes neither the URL nor the key.
        """
        if llm is None:
            if llm_model is not None or llm_budget is not None:
                name, value = ("llm_budget", llm_budget) if llm_model is None else ("llm_model", llm_model)
                raise AspectraError(
                    f"`{name}` needs the server's address, such as `llm={_EXAMPLE_URL!r}`.", llm=None, **{name: value}
                )
            return None
        url = _normalize_url(llm)
        if not (llm_model and llm_model.strip()):
            raise AspectraError("`llm` needs `llm_model`, the name of a model on that server.", llm=url, llm_model=None)
        if llm_budget is not None and llm_budget < MIN_TOKEN_BUDGET:
            raise AspectraError(
                f"`llm_budget` is {llm_budget:,}. It counts tokens: give {MIN_TOKEN_BUDGET:,} or more.",
                llm_budget=llm_budget,
            )
        api_key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(_PRINTABLE_ASCII, api_key):
            raise AspectraError(f"{KEY_VARIABLE} has a space or a non-ASCII character. Set it to the key alone.")
        return cls(
            url=url,
            model=llm_model.strip(),
            token_budget=llm_budget or DEFAULT_TOKEN_BUDGET,
            timeout_seconds=_read_limit(TIMEOUT_VARIABLE, _DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS),
            concurrency=math.ceil(_read_limit(CONCURRENCY_VARIABLE, _DEFAULT_CONCURRENCY, _MAX_CONCURRENCY)),
            api_key=api_key,
        )

    @property
    def is_exposed(self) -> bool:
        """Whether requests leave this machine unencrypted."""
        parts = urlsplit(self.url)
        try:
            is_loopback = ipaddress.ip_address(parts.hostname or "").is_loopback
        except ValueError:
            is_loopback = parts.hostname == "localhost"
        return parts.scheme == "http" and not is_loopback


def _normalize_url(url: str) -> str:
    """Return the base URL of `url`, which may lack `/v1` or end with `/chat/completions`."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not re.fullmatch(_PRINTABLE_ASCII, url) or "\\" in url:
        raise AspectraError(f"`llm` is not an http or https URL. Give one such as {_EXAMPLE_URL}.", llm=None)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise AspectraError(
            f"`llm` has a user name, a query or a fragment. Give the base URL alone, and any key in {KEY_VARIABLE}.",
            llm=None,
        )
    path = (parts.path.rstrip("/") or "/v1").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _read_limit(variable: str, default: float, maximum: float) -> float:
    text = os.environ.get(variable, "").strip()
    try:
        value = float(text or default)
    except ValueError:
        value = math.nan
    if not 0 < value <= maximum:
        raise AspectraError(f"{variable} is {text!r}. Give a number above 0 and up to {maximum}.")
    return value
