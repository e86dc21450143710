"""The disk caches of teachers' outputs. Their keys are hashes, so they store no review's text."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from aspectra.errors import AspectraError

CACHE_VARIABLE = "ASPECTRA_CACHE_DIR"

_MAX_BYTES = 2**30
_LOCK_TIMEOUT_SECONDS = 120


def compute_key(*parts: str) -> bytes:
    """Return the cache key of the output that `parts` determine."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).digest()


class OutputCache:
    """Bytes or float32 vectors by key. Processes may share it. Above `_MAX_BYTES`, the oldest entries are deleted."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def read(self, key: bytes) -> np.ndarray | None:
        """Return the vector stored under `key`, or None."""
        data = self.read_bytes(key)
        return None if data is None else np.frombuffer(data, "<f4")

    def read_bytes(self, key: bytes) -> bytes | None:
        """Return the bytes stored under `key`, or None."""
        rows = self._connection.execute("SELECT output FROM outputs WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def write(self, entries: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """Store each key's vector, and commit."""
        self.write_bytes((key, output.astype("<f4").tobytes()) for key, output in entries)

    def write_bytes(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Store each key's bytes, and commit."""
        rows = list(entries)
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?)", rows)
            (used_bytes,) = self._connection.execute(
                "SELECT (page_count - freelist_count) * page_size "
                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            if used_bytes > _MAX_BYTES:
                oldest_quarter = "SELECT (3 * min(rowid) + max(rowid)) / 4 FROM outputs"
                self._connection.execute(f"DELETE FROM outputs WHERE rowid <= ({oldest_quarter})")


@contextmanager
def open_cache(file_name: str = "teacher-outputs.sqlite") -> Iterator[OutputCache]:
    """Yield the cache `file_name` in the directory in CACHE_VARIABLE, or else in the user's cache directory.

    Raises:
        AspectraError: The cache cannot be read or written, in the block too.
    """
    directory = Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("aspectra", False)).expanduser()
    path = directory / file_name
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing a descriptor of the file would release the locks of this process's connections
            path.touch(mode=0o600)
    except OSError as error:
        raise _build_cache_error(path, error.strerror or str(error)) from error
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, output BLOB NOT NULL)")
            yield OutputCache(connection)
    except sqlite3.Error as error:
        raise _build_cache_error(path, str(error)) from error


def _build_cache_error(path: Path, reason: str) -> AspectraError:
    return AspectraError(
        f"Cannot use the cache {path}: {reason}. Delete the file if it is damaged, or set {CACHE_VARIABLE} to a "
        "writable directory with free space."
    )
