"""`aspectra serve`."""

from typing import Annotated

import typer

from aspectra.cli import options
from aspectra.errors import require_extra


def run_serve(
    model: options.Model,
    port: options.Port = 8000,
    host: options.Host = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="ASPECTRA_TOKEN", help="Require `Authorization: Bearer TOKEN`.")
    ] = None,
    max_mb: Annotated[int, typer.Option(min=1, help="The largest request, in megabytes.")] = 50,
    threads: options.Threads = None,
) -> None:
    """Rate reviews over HTTP, with a page for pasting one or uploading a file."""
    with require_extra("serve"):
        from aspectra.server.runner import run_server

    run_server(model, host, port, token, max_mb, threads)
