"""Starting the application."""

import logging
import threading
import webbrowser
from pathlib import Path

import filelock
import platformdirs
import uvicorn

from aspectra.errors import AspectraError
from aspectra.progress import logger, report_info
from aspectra.server.runner import create_listener, format_url, list_allowed_hosts
from aspectra.webapp.app import create_app
from aspectra.webapp.database import DATABASE_FILE, load_migrations, migrate_database
from aspectra.webapp.workspace import Workspace

_LOCK_FILE = "app.lock"
_SHUTDOWN_TIMEOUT_SECONDS = 3


def run_application(
    directory: Path | None, host: str, port: int, token: str | None, max_mb: int, open_browser: bool
) -> None:
    """Serve the application until the process is interrupted.

    Args:
        directory: The data directory, which is created if necessary. None for the user's data directory.
        host: The address to listen on.
        port: The port to listen on; 0 picks a free one.
        token: The token that clients must send; None for no authentication.
        max_mb: The maximum size of a request body, in megabytes.
        open_browser: If True, open the application in the default browser.

    Raises:
        AspectraError: Another process uses `directory`, its database cannot be opened, or as in `create_listener`.
    """
    workspace = Workspace((directory or platformdirs.user_data_path("aspectra", False)).resolve())
    with create_listener(host, port, token) as listener, _lock_workspace(workspace):
        migrate_database(workspace.path / DATABASE_FILE, load_migrations())
        app = create_app(workspace, token=token, hosts=list_allowed_hosts(host), max_mb=max_mb)
        url = format_url(host, listener)
        report_info(f"Aspectra is at {url} (Ctrl+C stops it). Its projects are in {workspace.path}.")
        logger.setLevel(logging.ERROR)  # messages about a table quote its cells
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS
        )
        uvicorn.Server(config).run([listener])


def _lock_workspace(workspace: Workspace) -> filelock.AcquireReturnProxy:
    """Create the data directory, and take a lock on it that ends with this process at the latest."""
    is_new = not (workspace.path / DATABASE_FILE).exists()
    if is_new and any((workspace.path / "projects").glob("*")):
        raise AspectraError(
            f"{workspace.path} has a directory called projects, but no {DATABASE_FILE}, so its files might be "
            "replaced. Restore the database, or give another directory."
        )
    workspace.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return filelock.FileLock(workspace.path / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout as error:
        raise AspectraError(
            f"`aspectra app` is already running on {workspace.path}. Use that one, or stop it."
        ) from error
