"""The SQLite database and its migrations. `PRAGMA user_version` is the number of migrations that it has had."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from aspectra.errors import AspectraError

DATABASE_FILE = "app.sqlite"

_LOCK_TIMEOUT_SECONDS = 60


def load_migrations() -> list[str]:
    """Return the SQL scripts in `migrations/`, in the order of their names."""
    paths = sorted(files("aspectra.webapp").joinpath("migrations").iterdir(), key=lambda path: path.name)
    return [path.read_text(encoding="utf-8") for path in paths if path.name.endswith(".sql")]


def migrate_database(path: Path, migrations: Sequence[str]) -> None:
    """Create the database at `path` if necessary, and apply each of `migrations` that it lacks in one transaction.

    Raises:
        AspectraError: The database is damaged, or is from a later release.
    """
    try:
        with closing(_connect(path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(migrations):
                raise AspectraError(
                    f"{path} has version {version}, and this release reads up to version {len(migrations)}. "
                    "Upgrade Aspectra, or give another directory."
                )
            for new_version, script in enumerate(migrations[version:], version + 1):
                connection.executescript(f"BEGIN IMMEDIATE; {script}\n; PRAGMA user_version = {new_version}; COMMIT;")
    except sqlite3.Error as error:
        raise AspectraError(
            f"Cannot open {path}: {error}. Restore it from a backup, or give another directory."
        ) from error


@contextmanager
def open_transaction(path: Path, *, is_write: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `path` in a transaction, which is committed if the block succeeds.

    With `is_write`, it takes the write lock at once, so that what it reads stays current.
    """
    with closing(_connect(path)) as connection, connection:
        connection.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
        yield connection


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
    connection.row_factory = sqlite3.Row
    # Rows hold review text, which must not remain in free pages after its project is deleted.
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
    return connection
