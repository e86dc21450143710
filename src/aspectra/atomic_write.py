"""Atomic writes of files and directories, and checks that an output does not replace an input."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aspectra.errors import AspectraError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's headers
_SYSTEM_FILE_NAMES = frozenset(
    {".ds_store", ".localized", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory"}
)


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield an empty temporary file, which is renamed to `path` only if the block succeeds.

    The temporary file is hidden and ends in `.part`, so one left by a killed process does not look complete.

    Args:
        path: The output file. Missing parent directories are created, and an existing file's permissions are kept.

    Raises:
        AspectraError: `path` is not a regular file, or an OSError (such as a full disk) occurs, in the block too.
    """
    target = Path(os.path.realpath(path))  # follow symbolic links, as open() does
    temporary_file = _make_temporary_path(target, "part")
    try:
        if target.exists() and not target.is_file():
            file_type = "a directory" if target.is_dir() else "not a regular file"
            raise AspectraError(f"Cannot write {path}: it is {file_type}. Give a file name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_file.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary_file)
        yield temporary_file
        _sync_file(temporary_file)
        temporary_file.replace(target)
    except OSError as error:
        raise _build_write_error(path, error) from error
    finally:
        with suppress(OSError):
            temporary_file.unlink()


@contextmanager
def create_staging_directory(path: str | Path) -> Iterator[Path]:
    """Yield a hidden directory beside `path`, and so on its file system, and remove it afterwards.

    Raises:
        AspectraError: An OSError occurs, in the block too.
    """
    staging_directory = _make_temporary_path(Path(os.path.realpath(path)), "part")
    try:
        staging_directory.mkdir(parents=True)
        yield staging_directory
    except OSError as error:
        raise _build_write_error(path, error) from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


@contextmanager
def write_directory_atomically(path: str | Path) -> Iterator[Path]:
    """Yield an empty temporary directory, which replaces `path` only if the block succeeds.

    Args:
        path: The output directory. The caller checks that any existing contents may be deleted.

    Raises:
        AspectraError: An OSError occurs, in the block too.
    """
    target = Path(os.path.realpath(path))
    with create_staging_directory(path) as staging_directory:
        if target.exists():
            shutil.copymode(target, staging_directory)
        yield staging_directory
        for file in filter(Path.is_file, staging_directory.rglob("*")):
            _sync_file(file)
        if not target.exists():
            staging_directory.rename(target)
        elif not _swap_directories(staging_directory, target):
            backup_directory = _make_temporary_path(target, "old")
            try:
                target.rename(backup_directory)
                staging_directory.rename(target)
            finally:
                if not target.exists():
                    backup_directory.rename(target)
                shutil.rmtree(backup_directory, ignore_errors=True)


def is_system_file(path: Path) -> bool:
    """Return whether `path` is metadata that a file manager or macOS adds to a directory, such as `.DS_Store`.

    Such a file is not the user's, so it does not prevent its directory from being replaced.
    """
    return (path.name.lower() in _SYSTEM_FILE_NAMES or path.name.startswith("._")) and path.is_file()


def check_output_directory(path: str | Path) -> None:
    """Check, before any long computation, that `write_directory_atomically` can create a directory at `path`.

    Raises:
        AspectraError: `path` is a mount point or a file, or its nearest existing ancestor is a file or read-only.
    """
    target = Path(os.path.realpath(path))
    if os.path.ismount(target):
        raise AspectraError(f"Cannot write {path}: a mount point cannot be replaced. Name a directory inside it.")
    if os.path.exists(target) and not target.is_dir():  # noqa: PTH110, Path.exists raises where access is denied
        raise AspectraError(f"Cannot write {path}: it is a file, and this output is a directory. Choose another name.")
    ancestor = next(filter(os.path.exists, target.parents))
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK | os.X_OK)):
        reason = "is read-only" if ancestor.is_dir() else "is a file"
        raise AspectraError(f"Cannot write {path}: {ancestor} {reason}. Choose another path.")


def check_output_is_not_input(output: str | Path, *inputs: str | Path) -> None:
    """Raise AspectraError if `output` is the same file as one of `inputs`, through any path or link."""
    for input_path in inputs:
        with suppress(OSError):
            if Path(output).samefile(input_path):
                raise AspectraError(f"The output {output} would replace the input {input_path}. Choose another name.")


def check_can_overwrite(output: str | Path, force: bool, *inputs: str | Path) -> None:
    """Protect an output that users edit, such as `aspects.toml`.

    Raises:
        AspectraError: `output` is one of `inputs`, or it exists and `force` is False.
    """
    check_output_is_not_input(output, *inputs)
    if not force and Path(output).exists():
        raise AspectraError(
            f"{output} exists, and may hold your edits. Choose another name, or give `force=True`.", force=force
        )


def _make_temporary_path(target: Path, suffix: str) -> Path:
    return target.parent / f".{target.name[:40]}.{os.urandom(6).hex()}.{suffix}"


def _sync_file(path: Path) -> None:
    """Flush `path` to disk. Otherwise a power failure could persist the rename but not the data."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _swap_directories(first: Path, second: Path) -> bool:
    """Exchange `first` and `second` atomically, and return whether that succeeded.

    Only Linux supports this, and not on NFS. The standard library does not wrap the system call.
    """
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return renameat2 is not None and renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0


def _build_write_error(path: str | Path, error: OSError) -> AspectraError:
    return AspectraError(
        f"Cannot write {path}: {error.strerror or error}. Check the directory, its permissions and its free space."
    )
