"""The ASGI application."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from markupsafe import Markup
from starlette.middleware.trustedhost import TrustedHostMiddleware

from aspectra.errors import AspectraError
from aspectra.report.templating import environment
from aspectra.server.messages import CONTROL_LABELS, DATE_ORDER_LABELS, MessageCollector
from aspectra.server.middleware import AuthMiddleware, BodyLimitMiddleware, ErrorLoggingMiddleware
from aspectra.training.corrections.labels import MIN_VALIDATION_SENTENCES
from aspectra.webapp.job_runner import JobRunner
from aspectra.webapp.projects import ConflictError, NotFoundError
from aspectra.webapp.routes import analysis, aspects, corrections, data, projects, themes
from aspectra.webapp.routes.context import AppContext
from aspectra.webapp.security import TOKEN_COOKIE, SameOriginMiddleware, TokenCookieMiddleware
from aspectra.webapp.workspace import Workspace

_STATUS_BY_ERROR = {NotFoundError: 404, ConflictError: 409}


def create_app(
    workspace: Workspace, *, token: str | None = None, hosts: Sequence[str] = ("localhost",), max_mb: int = 500
) -> FastAPI:
    """Create the ASGI application.

    Args:
        workspace: The data directory, with a migrated database. No other application may use it.
        token: The token that clients must send; None for no authentication.
        hosts: The `Host` headers that are accepted if there is no `token`. This prevents DNS rebinding.
        max_mb: The maximum size of a request body, in megabytes.

    Returns:
        The application. Jobs run during its lifespan.
    """
    context = AppContext(workspace, JobRunner(workspace), max_mb)

    @asynccontextmanager
    async def run_jobs(_: FastAPI) -> AsyncIterator[None]:
        context.job_runner.start()
        try:
            yield
        finally:
            context.job_runner.stop()

    app = FastAPI(
        openapi_url=None,
        lifespan=run_jobs,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((AspectraError, OSError, RequestValidationError), _handle_error),
    )
    app.state.context = context
    # The middleware that is added last runs first.
    app.add_middleware(BodyLimitMiddleware, max_mb=max_mb)
    app.add_middleware(ErrorLoggingMiddleware, on_error=lambda: None)
    if token:
        app.add_middleware(AuthMiddleware, token=token)
        app.add_middleware(TokenCookieMiddleware)
    else:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.add_middleware(SameOriginMiddleware)
    for module in (projects, data, aspects, analysis, corrections, themes):
        app.include_router(module.router, prefix="/api")

    settings = {
        "labels": CONTROL_LABELS,
        "dateOrders": DATE_ORDER_LABELS,
        "maxMb": max_mb,
        "minValidationSentences": MIN_VALIDATION_SENTENCES,
    }
    template = environment.from_string(str(_read_file("templates/app.html")))
    page = template.render(settings=settings, read_app_file=_read_file)

    @app.get("/")
    async def get_page() -> HTMLResponse:
        return HTMLResponse(page)

    @app.post("/api/session")
    async def create_session(request: Request, response: Response) -> None:
        """Store the token, which the middleware has checked, in a cookie for this browser session."""
        is_https = request.url.scheme == "https"
        response.set_cookie(TOKEN_COOKIE, quote(token or "", ""), httponly=True, samesite="strict", secure=is_https)

    return app


def _read_file(relative_path: str) -> Markup:
    return Markup(files("aspectra.webapp").joinpath(relative_path).read_text(encoding="utf-8"))


async def _handle_error(_: Request, error: Exception) -> Response:
    """Respond with a `detail` that the page can show."""
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        field = next((part for part in reversed(first_error["loc"]) if isinstance(part, str)), "request")
        error = AspectraError(f"{CONTROL_LABELS.get(field, field.capitalize())}: {first_error['msg']}.")
    elif not isinstance(error, AspectraError):
        error = AspectraError(f"{error}. Check the disk's free space and permissions.")
    return JSONResponse({"detail": MessageCollector().format_message(error)}, _STATUS_BY_ERROR.get(type(error), 422))
