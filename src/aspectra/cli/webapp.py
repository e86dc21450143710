"""`aspectra app`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.cli import options
from aspectra.errors import require_extra


def run_app(
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="Where the projects are stored. By default, the user's data directory."),
    ] = None,
    port: options.Port = 8400,
    host: options.Host = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="ASPECTRA_TOKEN", help="The token that the page asks for.")
    ] = None,
    max_mb: Annotated[int, typer.Option(min=1, help="The largest upload, in megabytes.")] = 500,
    browser: Annotated[bool, typer.Option(help="Open the application in the default browser.")] = True,
) -> None:
    """Do the whole job in a browser: from an export to a corrected report."""
    with require_extra("app"):
        from aspectra.webapp.runner import run_application

    run_application(directory, host, port, token, max_mb, browser)
