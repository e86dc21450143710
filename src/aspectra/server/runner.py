"""Starting the server."""

import ipaddress
import logging
import socket
from pathlib import Path

import python_multipart  # noqa: F401  (so that a missing package is reported as a missing extra, not later by FastAPI)
import uvicorn

from aspectra.errors import AspectraError
from aspectra.inference.loading import load_model
from aspectra.progress import logger, report_info
from aspectra.server.app import create_app


def run_server(path: Path, host: str, port: int, token: str | None, max_mb: int, threads: int | None) -> None:
    """Serve a model until the process is interrupted.

    Args:
        path: The directory of a rater or a vector model.
        host: The address to listen on.
        port: The port to listen on; 0 picks a free one.
        token: The bearer token that clients must send; None for no authentication.
        max_mb: The maximum size of a request body, in megabytes.
        threads: The number of threads for one large request; None for all cores.

    Raises:
        AspectraError: The model fails to load, `token` is malformed, the address is unavailable, or `host` is not a
            loopback address and there is no `token`.
    """
    model = load_model(path, threads)
    listener = create_listener(host, port, token)
    app = create_app(model, token=token, hosts=list_allowed_hosts(host), max_mb=max_mb)
    report_info(f"Serving {path} at {format_url(host, listener)} (Ctrl+C stops it).")
    # Messages about a table quote its cells, and an access log would record whatever a client puts in a URL.
    logger.setLevel(logging.ERROR)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none")).run([listener])


def create_listener(host: str, port: int, token: str | None) -> socket.socket:
    """Return a socket that listens on `host` and `port`.

    Raises:
        AspectraError: `token` is malformed, the address is unavailable, or it is not loopback and `token` is None.
    """
    if token is not None and not (token.isascii() and token.isprintable() and token.split() == [token]):
        raise AspectraError("The token must be printable ASCII, without spaces, and not empty.")
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[
            0
        ]
        if not (token or ipaddress.ip_address(address[0]).is_loopback):
            raise AspectraError(f"Other machines can reach {host!r}, so it needs a token. Set ASPECTRA_TOKEN.")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise AspectraError(
            f"Cannot listen on {host!r}, port {port}: {error}. Check `host` and `port`.", host=host, port=port
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def list_allowed_hosts(host: str) -> list[str]:
    """Return the `Host` headers by which a server on the loopback address `host` is known."""
    return ["localhost", "127.0.0.1", "[::1]", _format_host(host)]


def format_url(host: str, listener: socket.socket) -> str:
    """Return the URL of the server that `listener` serves on `host`."""
    return f"http://{_format_host(host)}:{listener.getsockname()[1]}/"


def _format_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host
