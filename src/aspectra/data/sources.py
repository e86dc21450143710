"""Resolving a source (a path, a glob, a pipe or an in-memory object) to a Table."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import numpy as np
import polars as pl

from aspectra.data.readers.archive import extract_archive, is_archive
from aspectra.data.readers.base import Partition, ReadOptions
from aspectra.data.readers.formats import open_file
from aspectra.data.readers.listing import (
    TABLE_SUFFIXES,
    InputFile,
    list_directory,
    list_glob_matches,
    report_skipped_files,
    select_table_files,
)
from aspectra.data.readers.memory import open_in_memory
from aspectra.data.table import Table
from aspectra.errors import AspectraError
from aspectra.schema.aspects import normalize_name


class ArrowTable(Protocol):
    """The structural type of a pandas or Arrow table or column, which avoids importing either library."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = (
    str | os.PathLike[str] | Table | pl.DataFrame | pl.Series | ArrowTable | np.ndarray | list[Any] | tuple[Any, ...]
)

_DEFAULT_OPTIONS = ReadOptions()


def open_table(source: Source, options: ReadOptions = _DEFAULT_OPTIONS) -> Table:
    """Open a source of reviews, and detect its format and schema.

    Args:
        source: A file, a directory, a glob, a zip archive, `-` for standard input, a Polars, pandas or Arrow table or
            column, or a list of texts or records.
        options: Overrides for the detected encoding, sheet and separator of files.

    Returns:
        A table that can be read repeatedly; `source` itself if it is already a Table.

    Raises:
        AspectraError: `source` matches no file, or is not a table.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return open_in_memory(source)
    name = os.fspath(source)
    # Temporary files are deleted with the table, or immediately if it cannot be opened.
    with ExitStack() as cleanup:
        files, is_collection = _resolve_files(name, cleanup)
        opened_files = _open_files(files, name, options, cleanup)
        partitions = [partition for _, partition in opened_files]
        is_collection = is_collection or partitions[0].is_archive_member
        table = Table(
            files[0].name if name == "-" else name,
            partitions,
            list(dict.fromkeys(file.source_path for file, _ in opened_files if file.source_path)),
            file_names=[file.relative_name for file, _ in opened_files] if is_collection else (),
        )
        if not table.columns:
            raise AspectraError(f"{table.name} has no fields. It needs a JSON object for each review.")
        weakref.finalize(table, cleanup.pop_all().close)
    return table


def _resolve_files(name: str, cleanup: ExitStack) -> tuple[list[InputFile], bool]:
    """Return the files that `name` denotes, and whether it is a directory or a glob."""
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise AspectraError("Nothing is piped to standard input. Pipe a table in, or give a file instead of '-'.")
        return [_spool_pipe(sys.stdin.buffer, "standard input", cleanup)], False
    try:
        path = Path(name).expanduser()
        if path.is_fifo():
            with path.open("rb") as pipe:
                return [_spool_pipe(pipe, name, cleanup)], False
        # Path("") is the working directory, so an empty name is ruled out first.
        if name and path.is_file():
            return [InputFile(path, str(path), path.name, path)], False
        if name and path.is_dir():
            return select_table_files(list_directory(path), f"The directory {name}"), True
        if files := list_glob_matches(str(path)) if name else []:
            return files, True
    except (OSError, ValueError, RuntimeError) as error:
        raise _build_not_found_error(name) from error
    raise _build_not_found_error(name)


def _build_not_found_error(name: str) -> AspectraError:
    hint = " To pass one review from Python, put it in a list." if " " in name and not Path(name).suffix[1:] else ""
    return AspectraError(f"No file matches {name[:300]!r}. Check the path.{hint}")


def _create_temporary_directory(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="aspectra-")))


def _spool_pipe(pipe: IO[bytes], name: str, cleanup: ExitStack) -> InputFile:
    """Copy `pipe` to a temporary file: Parquet and xlsx need to seek, and a table may be read more than once."""
    path = _create_temporary_directory(cleanup) / "input"
    try:
        with path.open("wb") as spool_file:
            shutil.copyfileobj(pipe, spool_file)
    except OSError as error:
        raise AspectraError(f"Cannot buffer {name} in {path.parent}: {error.strerror}. Set TMPDIR.") from error
    return InputFile(path, name, name, None)


def _open_files(
    files: Sequence[InputFile], source_name: str, options: ReadOptions, cleanup: ExitStack
) -> list[tuple[InputFile, Partition]]:
    """Open `files`, with each zip archive replaced by its members, and skip those that are not part of the table."""
    opened_files, skipped_names = [], []
    for file in files:
        is_zip = file.is_required and is_archive(file.path)
        members = extract_archive(file, _create_temporary_directory(cleanup)) if is_zip else [file]
        for member in members:
            if is_zip and len(files) > 1:
                member = replace(member, relative_name=f"{file.relative_name}/{member.relative_name}")
            try:
                partition = open_file(member.path, member.name, options)
            except AspectraError:
                if member.is_required or member.suffix in TABLE_SUFFIXES:
                    raise
                skipped_names.append(member.relative_name)
            else:
                opened_files.append((member, replace(partition, is_archive_member=is_zip)))
    if not opened_files:
        raise AspectraError(f"{source_name} has no file that can be read as a table. Name one file to see why.")
    _, main_partition = max(opened_files, key=lambda item: _rank_as_main_file(*item))
    main_columns = set(map(normalize_name, main_partition.schema))
    table_files = []
    for file, partition in opened_files:
        if _is_unrelated(file, partition, main_columns):
            skipped_names.append(file.relative_name)
        else:
            table_files.append((file, partition))
    report_skipped_files(skipped_names, source_name, "without the table's columns")
    return table_files


def _rank_as_main_file(file: InputFile, partition: Partition) -> tuple[bool, bool, int]:
    """Return a sort key that is highest for the file that most certainly holds reviews."""
    return file.is_required, file.suffix in TABLE_SUFFIXES, partition.row_count or 0


def _is_unrelated(file: InputFile, partition: Partition, main_columns: set[str]) -> bool:
    """Return True for notes or metadata. Any other file with different columns is an error, which `Table` raises."""
    if file.is_required or (file.suffix == ".json" and partition.row_count != 1):
        return False
    columns = set(map(normalize_name, partition.schema))
    return 2 * len(columns & main_columns) < len(columns)
