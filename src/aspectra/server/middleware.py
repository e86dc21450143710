"""ASGI middleware: token authentication, the body size limit, and error logging without review text."""

import secrets
import traceback
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectra.progress import logger
from aspectra.server.workers import WorkerError

PUBLIC_PATHS = ("/", "/health")  # neither reveals anything about the model


class AuthMiddleware:
    """Rejects a request to `app` that lacks the bearer `token` with status 401, before its body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PUBLIC_PATHS or self._has_valid_token(scope):
            await self._app(scope, receive, send)
        else:
            body = {"detail": "This server requires a token. Send the header `Authorization: Bearer TOKEN`."}
            await JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _has_valid_token(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(token.encode(), self._token.encode())


class BodyLimitMiddleware:
    """Rejects a request to `app` with status 413 as soon as its declared or received size exceeds `max_mb`.

    Starlette's built-in limit responds in plain text, and does not state the limit.
    """

    def __init__(self, app: ASGIApp, max_mb: int) -> None:
        self._app = app
        self._max_mb = max_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        max_bytes = self._max_mb * 1e6
        declared_bytes, received_bytes = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            if declared_bytes <= max_bytes:
                message = await receive()
                received_bytes += len(message.get("body", b""))
                if received_bytes <= max_bytes:
                    return message
            raise HTTPException(
                413, f"The request exceeds this server's limit of {self._max_mb} MB. Send less at once."
            )

        await self._app(scope, receive_within_limit, send)


class ErrorLoggingMiddleware:
    """Logs the type and traceback of an unhandled exception in `app`, but not its message, which may quote a review.

    It then calls `on_error`.
    """

    def __init__(self, app: ASGIApp, on_error: Callable[[], None]) -> None:
        self._app = app
        self._on_error = on_error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            await self._app(scope, receive, send)
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001  (the ASGI server would log its message)
            cause = error.__cause__ if isinstance(error, WorkerError) and error.__cause__ else error
            logger.error(f"{''.join(traceback.format_tb(cause.__traceback__))}{type(cause).__name__}")
            self._on_error()
            body = {"detail": "Internal server error. The server's log has the traceback."}
            await JSONResponse(body, 500)(scope, receive, send)
