"""Requests to a chat endpoint, which go to its address and nowhere else. Needs the `llm` extra."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import anyio
import httpx2
import openai
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from aspectra.errors import AspectraError
from aspectra.llm.endpoint import KEY_VARIABLE, LlmEndpoint
from aspectra.llm.replies import Failure, Reply
from aspectra.progress import replace_control_characters

_MAX_RETRIES = 4  # after a connection error, HTTP 408, 409, 429 or 5xx; the library waits as Retry-After says
_CONNECT_TIMEOUT_SECONDS = 10
_MAX_RESPONSE_BYTES = 2**20
_MAX_DETAIL_LENGTH = 300
_CONTENT_FILTER = "content_filter"


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    total_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    """The fields that are read from a response. The library's own types are not validated."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _ResponseLimitError(openai.OpenAIError):
    """A response was too slow or too large. The library does not retry this class, which would evade the budget."""

    def __init__(self, failure: Failure, detail: str) -> None:
        super().__init__(detail)
        self.failure = failure


class _LimitedTransport(httpx2.AsyncHTTPTransport):
    """Bounds the time and size of a whole response. A read timeout alone would let a server trickle forever."""

    def __init__(self, timeout_seconds: float) -> None:
        super().__init__()
        self._timeout_seconds = timeout_seconds

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with anyio.move_on_after(self._timeout_seconds):
            response = await super().handle_async_request(request)
            body = bytearray()
            try:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > _MAX_RESPONSE_BYTES:
                        raise _ResponseLimitError(Failure.INVALID, f"a response of over {_MAX_RESPONSE_BYTES:,} bytes")
            finally:
                await response.aclose()
            response.headers.pop("Content-Encoding", None)  # `body` is already decoded
            return httpx2.Response(response.status_code, headers=response.headers, content=bytes(body))
        raise _ResponseLimitError(Failure.TIMED_OUT, f"no complete response in {self._timeout_seconds:g} seconds")


class _IsolatedOpenAI(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Replaces the library's, which hold OPENAI_CUSTOM_HEADERS, the organization, the project and the platform."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "aspectra"}


class ChatClient:
    """Sends requests from an event loop in another thread. Create one with `open_client`."""

    def __init__(self, endpoint: LlmEndpoint, portal: BlockingPortal) -> None:
        self._endpoint = endpoint
        self._portal = portal
        self._resume_time = 0.0  # on the event loop's clock; no request starts before it
        self._has_connected = False
        self._rejected_parameters: set[str] = set()
        # With an explicit transport, httpx ignores the proxy variables.
        http_client = httpx2.AsyncClient(transport=_LimitedTransport(endpoint.timeout_seconds), follow_redirects=False)
        # The library takes each argument that is None from one of OpenAI's environment variables.
        self.openai_client = _IsolatedOpenAI(
            base_url=endpoint.url,
            api_key=endpoint.api_key or "unused",
            admin_api_key="",
            organization="",
            project="",
            webhook_secret="",
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
            max_retries=_MAX_RETRIES,
            on_retry=self._delay_other_requests,
            http_client=http_client,
        )

    def submit_request(self, instructions: str, data: str, schema: dict[str, Any], max_tokens: int) -> Future[Reply]:
        """Start a request.

        Args:
            instructions: The system message.
            data: The user message.
            schema: The JSON schema of the reply.
            max_tokens: The longest reply.

        Returns:
            The reply. The future raises AspectraError if no request can succeed, as with a wrong address or key.
        """
        return self._portal.start_task_soon(self._request_reply, instructions, data, schema, max_tokens)

    async def _delay_other_requests(self, event: Any) -> None:
        self._resume_time = max(self._resume_time, anyio.current_time() + (event.server_delay or 0))

    async def _request_reply(self, instructions: str, data: str, schema: dict[str, Any], max_tokens: int) -> Reply:
        await anyio.sleep_until(self._resume_time)
        rejected = set(self._rejected_parameters)
        options: dict[str, Any] = {} if "temperature" in rejected else {"temperature": 0}
        options["max_completion_tokens" if "max_tokens" in rejected else "max_tokens"] = max_tokens
        try:
            response = await self.openai_client.chat.completions.with_raw_response.create(
                model=self._endpoint.model,
                messages=[{"role": "system", "content": instructions}, {"role": "user", "content": data}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "reply", "schema": schema, "strict": True},
                },
                extra_headers={} if self._endpoint.api_key else {"Authorization": openai.omit},
                **options,
            )
        except _ResponseLimitError as error:
            return Reply(failure=error.failure, detail=str(error))
        except openai.APIConnectionError as error:
            return self._convert_connection_error(error)
        except openai.APIStatusError as error:
            # OpenAI's reasoning models reject these two parameters, which most local servers need.
            if error.status_code == 400 and error.param in {"max_tokens", "temperature"} - rejected:
                self._rejected_parameters.add(error.param)
                return await self._request_reply(instructions, data, schema, max_tokens)
            return self._convert_status_error(error)
        self._has_connected = True
        return _parse_completion(response.content)

    def _convert_connection_error(self, error: openai.APIConnectionError) -> Reply:
        detail = self._sanitize_text(str(error.__cause__ or "") or str(error))
        if self._has_connected:
            return Reply(token_count=0, failure=Failure.SERVER_ERROR, detail=detail)
        raise AspectraError(
            f"Cannot reach {self._endpoint.url} ({detail}). Check `llm`, and that the server is running. Proxy "
            "settings are not used.",
            llm=self._endpoint.url,
        ) from None

    def _convert_status_error(self, error: openai.APIStatusError) -> Reply:
        status, body = error.status_code, error.body
        text = body.get("message", body) if isinstance(body, dict) else body
        detail = f"HTTP {status}: {self._sanitize_text(str(text))}" if text else f"HTTP {status}"
        if status == 429:
            return Reply(token_count=0, failure=Failure.RATE_LIMITED, detail=detail)
        if status in (408, 409) or status >= 500:
            return Reply(token_count=0, failure=Failure.SERVER_ERROR, detail=detail)
        if error.code == _CONTENT_FILTER:
            return Reply(failure=Failure.REFUSED, detail=detail)
        if status < 400:
            detail = f"HTTP {status}, a redirect to {self._sanitize_text(error.response.headers.get('Location', ''))}"
            remedy = "Redirects are not followed. If you trust that address, give it as `llm`."
        elif status in (401, 403):
            remedy = f"Check the key in {KEY_VARIABLE}." if self._endpoint.api_key else f"Set {KEY_VARIABLE} to a key."
        else:
            remedy = "Check `llm`, which usually ends with /v1, and `llm_model`, which must support a JSON schema."
        raise AspectraError(
            f"{self._endpoint.url} rejected the request ({detail}). {remedy}",
            llm=self._endpoint.url,
            llm_model=self._endpoint.model,
        ) from None  # the cause holds the request, with its key

    def _sanitize_text(self, text: str) -> str:
        """Return a server's `text` as one short line, without the key, which some servers echo."""
        if self._endpoint.api_key:
            text = text.replace(self._endpoint.api_key, "[key]")
        line = " ".join(replace_control_characters(text).split())
        return line if len(line) <= _MAX_DETAIL_LENGTH else f"{line[:_MAX_DETAIL_LENGTH]}…"


@contextmanager
def open_client(endpoint: LlmEndpoint) -> Iterator[ChatClient]:
    """Yield a client of `endpoint`. If the block raises, its requests are aborted."""
    with start_blocking_portal() as portal:
        client = ChatClient(endpoint, portal)
        with portal.wrap_async_context_manager(client.openai_client):
            yield client


def _parse_completion(body: bytes) -> Reply:
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        return Reply(failure=Failure.INVALID, detail="the response is not a chat completion")
    choice, failure = completion.choices[0], None
    if choice.message.refusal or choice.finish_reason == _CONTENT_FILTER:
        failure = Failure.REFUSED
    elif choice.finish_reason == "length":
        failure = Failure.CUT_OFF
    token_count = completion.usage.total_tokens if completion.usage else None
    return Reply(choice.message.content or "", token_count or None, failure)  # some servers always report 0
