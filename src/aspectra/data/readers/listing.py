"""Listing the files of a directory or a glob, and selecting those that may hold a table."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from aspectra.atomic_write import is_system_file
from aspectra.data.columns import format_names
from aspectra.errors import AspectraError
from aspectra.progress import report_warning

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".zip"),
)

# A file with one of these suffixes may hold reviews, or else notes or metadata.
_AMBIGUOUS_SUFFIXES = (".json", ".txt", ".tab", ".dat", "")
# Spark and Ray name their metadata and unfinished files with "_" or ".".
_HIDDEN_PREFIXES = (".", "_")
_SYSTEM_PREFIXES = ("._", "~$")  # macOS resource forks and Excel lock files
_MODEL_FILE_NAME = "model.onnx"
_MAX_LISTED_FILES = 10  # in a message


@dataclass(frozen=True)
class InputFile:
    """A file to read.

    Attributes:
        path: The file's content, which may be a temporary copy.
        name: Identifies the file in messages.
        relative_name: The file's POSIX path inside its directory or archive.
        source_path: The user's file, which for a member of an archive is the archive. None for a pipe.
        is_required: If False, the file is skipped when it holds notes or metadata instead of the table's columns.
    """

    path: Path
    name: str
    relative_name: str
    source_path: Path | None
    is_required: bool = True

    @property
    def suffix(self) -> str:
        """The suffix of `relative_name`, as `get_format_suffix` returns it."""
        return get_format_suffix(self.relative_name)


def get_format_suffix(name: str) -> str:
    """Return the lower-case suffix of the file `name`, ignoring a final `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def list_directory(directory: Path) -> list[InputFile]:
    """Return the sorted files of `directory` and its subdirectories. Symbolic links are followed once.

    Raises:
        AspectraError: A directory cannot be listed.
    """

    def raise_error(error: OSError) -> None:
        if not Path(error.filename).name.startswith(_HIDDEN_PREFIXES):
            raise AspectraError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.") from error

    paths: list[Path] = []
    visited_directories = set()
    for parent, subdirectories, file_names in os.walk(directory, onerror=raise_error, followlinks=True):
        subdirectories.sort()
        if (resolved_parent := Path(parent).resolve()) in visited_directories:
            subdirectories.clear()
            continue
        visited_directories.add(resolved_parent)
        paths += (Path(parent, name) for name in file_names)
    # A broken link is kept, so that it is reported. A named pipe or a device would block.
    paths = [path for path in paths if (path.is_file() or not path.exists()) and not _is_system_file(path)]
    return _describe_paths(paths, directory)


def list_glob_matches(pattern: str) -> list[InputFile]:
    """Return the sorted files that match `pattern`, and warn about matching directories that contribute none."""
    matches = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    paths = [path for path in matches if path.is_file() and not _is_system_file(path)]
    if not paths:
        return []
    if "**" not in pattern:
        directory_names = sorted(path.name for path in matches if path.is_dir())
        report_skipped_files(directory_names, pattern, "that are directories")
    return _describe_paths(paths, Path(os.path.commonpath([path.parent for path in paths])))


def select_table_files(files: Sequence[InputFile], container_name: str) -> list[InputFile]:
    """Select the files that may hold a table, by their names, and warn about the others.

    Args:
        files: The contents of a directory or an archive.
        container_name: Identifies the directory or archive in messages.

    Returns:
        The selected files. Those that may be notes or metadata are not required.

    Raises:
        AspectraError: No file has the suffix of a table.
    """
    relative_paths = [PurePosixPath(file.relative_name) for file in files]
    model_directories = {path.parent for path in relative_paths if path.name == _MODEL_FILE_NAME}
    selected_files, hidden_names, other_names = [], [], []
    for file, path in zip(files, relative_paths, strict=True):
        if any(part.startswith(_HIDDEN_PREFIXES) for part in path.parts) or path.name.startswith(_SYSTEM_PREFIXES):
            if file.suffix in TABLE_SUFFIXES and not path.name.startswith(_SYSTEM_PREFIXES):
                hidden_names.append(file.relative_name)
        elif file.suffix in _AMBIGUOUS_SUFFIXES and path.parent not in model_directories:
            selected_files.append(replace(file, is_required=False))
        elif file.suffix in TABLE_SUFFIXES and file.suffix not in _AMBIGUOUS_SUFFIXES:
            selected_files.append(file)
        else:
            other_names.append(file.relative_name)
    if len(selected_files) == 1 and not other_names:
        selected_files = [replace(selected_files[0], is_required=True)]
    elif not any(file.suffix in TABLE_SUFFIXES for file in selected_files):
        raise AspectraError(f"{container_name} has no {', '.join(TABLE_SUFFIXES)} files. Name a file, or give a glob.")
    report_skipped_files(hidden_names, container_name, "with a path that starts with '.' or '_'")
    report_skipped_files(other_names, container_name, "that are not tables")
    return selected_files


def report_skipped_files(names: Sequence[str], container_name: str, reason: str) -> None:
    """Warn that the files `names` of `container_name` are not read, unless there are none. `reason` is a clause."""
    if names:
        report_warning(
            f"{container_name}: skipped {len(names):,} file(s) {reason}: {format_names(names, _MAX_LISTED_FILES)}."
        )


def _is_system_file(path: Path) -> bool:
    return is_system_file(path) or path.name.startswith(_SYSTEM_PREFIXES)


def _describe_paths(paths: Sequence[Path], directory: Path) -> list[InputFile]:
    # A name that is not valid Unicode cannot be stored in a column.
    return [
        InputFile(path, str(path), os.fsencode(path.relative_to(directory).as_posix()).decode(errors="replace"), path)
        for path in sorted(paths)
    ]
