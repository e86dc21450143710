"""The ASGI application and its JSON routes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

import polars as pl
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.routing import APIRoute
from starlette.middleware.trustedhost import TrustedHostMiddleware

from aspectra.data import open_table
from aspectra.errors import AspectraError
from aspectra.inference.embedder import Embedder
from aspectra.inference.rater import Rater
from aspectra.report.templating import environment
from aspectra.server.batching import RequestBatcher
from aspectra.server.health import HealthMonitor
from aspectra.server.messages import CONTROL_LABELS, DATE_ORDER_LABELS, format_error, format_json_field
from aspectra.server.middleware import AuthMiddleware, BodyLimitMiddleware, ErrorLoggingMiddleware
from aspectra.server.schemas import (
    EmbedRequest,
    ErrorResponse,
    RateRequest,
    RequestT,
    ResultsResponse,
    build_openapi_body,
)
from aspectra.server.uploads import create_upload_router

_MAX_CONCURRENT_LARGE_REQUESTS = 2  # further ones are queued


class _DirectRoute(APIRoute):
    """Passes the request to an endpoint that returns a `Response`, without the cost of resolving parameters."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


def create_app(
    model: Rater | Embedder, *, token: str | None = None, hosts: Sequence[str] = ("localhost",), max_mb: int = 50
) -> FastAPI:
    """Create the ASGI application.

    Args:
        model: The model to serve. An Embedder has no `/rate` or `/files` routes.
        token: The bearer token that clients must send; None for no authentication.
        hosts: The `Host` headers that are accepted if there is no `token`. This prevents DNS rebinding.
        max_mb: The maximum size of a request body, in megabytes.

    Returns:
        The application, for any ASGI server.
    """
    app = FastAPI(
        title="Aspectra",
        version=version("aspectra"),
        description=f"A request may hold {max_mb} MB. A server with a token needs `Authorization: Bearer TOKEN`.",
        docs_url=None,  # both of these pages load from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={413: {"model": ErrorResponse}, 422: {"model": ErrorResponse}},
        exception_handlers={RequestValidationError: _handle_validation_error},
    )
    health_monitor = HealthMonitor()
    # The middleware that is added last runs first.
    app.add_middleware(BodyLimitMiddleware, max_mb=max_mb)
    app.add_middleware(ErrorLoggingMiddleware, on_error=health_monitor.record_failure)
    if token:
        app.add_middleware(AuthMiddleware, token=token)
    else:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    large_request_executor = ThreadPoolExecutor(_MAX_CONCURRENT_LARGE_REQUESTS)

    def add_json_route(
        path: str, summary: str, request_class: type[RequestT], predict: Callable[[RequestT], pl.DataFrame]
    ) -> None:
        batcher = RequestBatcher(request_class, predict, large_request_executor, partial(_resolve_text, model))
        health_monitor.batchers.append(batcher)

        async def handle_request(request: Request) -> Response:
            try:
                return Response(await batcher.handle_request(await request.body()), media_type="application/json")
            except AspectraError as error:
                raise HTTPException(422, format_error(error, request_class.model_fields, format_json_field)) from error

        app.router.add_api_route(
            path,
            handle_request,
            methods=["POST"],
            name=path[1:],
            summary=summary,
            response_model=ResultsResponse,
            openapi_extra=build_openapi_body(request_class),
            route_class_override=_DirectRoute,
        )

    if isinstance(model, Rater):
        add_json_route("/rate", "Rate each aspect of each review", RateRequest, partial(_rate_reviews, model))
        app.include_router(create_upload_router(model, large_request_executor, max_mb))
    embedder = model.embedder if isinstance(model, Rater) else model
    add_json_route("/embed", "Embed each review as a vector", EmbedRequest, partial(_embed_reviews, embedder))

    manifest = model.manifest.model_dump(mode="json", exclude={"checksums", "packing"})
    page = environment.get_template("serve.html").render(
        is_rater=isinstance(model, Rater),
        requires_token=bool(token),
        max_mb=max_mb,
        control_labels=CONTROL_LABELS,
        date_order_labels=DATE_ORDER_LABELS,
    )

    # A route's name determines its OpenAPI operation ID, which generated clients depend on.
    @app.get("/health", name="health", responses={503: {"model": dict[str, str]}})
    async def get_health(response: Response) -> dict[str, str]:
        """Report whether the model answers: `ok`, or with status 503 `failing` or `stalled`."""
        status = await health_monitor.get_status()
        response.status_code = 200 if status == "ok" else 503
        return {"status": status}

    @app.get("/model", name="describe")
    async def get_manifest() -> dict[str, Any]:
        """Return the model's text columns and, under `rating`, its aspects, their scales and its dev scores."""
        return manifest

    @app.get("/", include_in_schema=False)
    async def get_page() -> HTMLResponse:
        return HTMLResponse(page)

    return app


def _resolve_text(model: Rater | Embedder, request: EmbedRequest) -> tuple[str, ...]:
    return model.resolve_text_columns(open_table(request.reviews), request.text).assignments


def _rate_reviews(rater: Rater, request: RateRequest) -> pl.DataFrame:
    table = open_table(request.reviews)
    return rater.predict_columns(table, request.text, evidence=request.evidence, overall=request.overall)


def _embed_reviews(embedder: Embedder, request: EmbedRequest) -> pl.DataFrame:
    return embedder.embed_columns(open_table(request.reviews), request.text)


async def _handle_validation_error(_: Request, error: RequestValidationError) -> Response:
    """Respond with one string as `detail`, as for every other error, instead of FastAPI's list."""
    detail = " ".join(f"{field_error['loc'][-1]}: {field_error['msg']}." for field_error in error.errors())
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)
