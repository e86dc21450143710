"""ASGI middleware that keeps other sites out, and that lets a browser authenticate with a cookie."""

from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOKEN_COOKIE = "aspectra_token"

_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",  # or reviews would outlive their project in the browser's cache
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SameOriginMiddleware:
    """Rejects with status 403 a request to `app` that another origin's page sent, except a link to the start page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _RESPONSE_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] == "http" and not _is_allowed(scope):
            await JSONResponse({"detail": "Requests from other sites are refused."}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send_with_headers)


class TokenCookieMiddleware:
    """Passes TOKEN_COOKIE to `app` as a bearer token, since frames and download links cannot send that header."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (token := HTTPConnection(scope).cookies.get(TOKEN_COOKIE)):
            MutableHeaders(scope=scope).setdefault("Authorization", f"Bearer {unquote(token, 'latin-1')}")
        await self._app(scope, receive, send)


def _is_allowed(scope: Scope) -> bool:
    """Browsers send Sec-Fetch-Site only to loopback and HTTPS. Elsewhere Origin comes with every write."""
    headers = Headers(scope=scope)
    if (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document"):
        return True
    if headers.get("sec-fetch-site") not in (None, "same-origin", "none"):
        return False
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
