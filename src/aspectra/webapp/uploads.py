"""Storing and parsing an uploaded file."""

import re
import secrets
import shutil
from pathlib import Path, PureWindowsPath
from typing import IO

from fastapi import HTTPException

from aspectra.data import ReadOptions, RowBatch, open_table
from aspectra.data.readers.listing import get_format_suffix
from aspectra.errors import AspectraError
from aspectra.progress import set_callback
from aspectra.server.messages import MessageCollector
from aspectra.server.table_preview import describe_sheets, iter_limited_batches
from aspectra.webapp.records import MAX_NAME_CHARACTERS, ReviewFile
from aspectra.webapp.stored_rows import StoredRows
from aspectra.webapp.workspace import ProjectDirectory


def store_upload(directory: ProjectDirectory, content: IO[bytes], name: str) -> ReviewFile:
    """Copy `content` into a project's `directory`, and return its record. `name` is used only in messages."""
    name = PureWindowsPath(name).name[-MAX_NAME_CHARACTERS:].encode(errors="replace").decode()
    file = ReviewFile(id=secrets.token_hex(8), name=name or "The file")
    path = _get_upload_path(directory, file)
    path.parent.mkdir(parents=True)
    with path.open("wb") as stored_file:
        shutil.copyfileobj(content, stored_file)
    return file


def parse_upload(directory: ProjectDirectory, file: ReviewFile, options: ReadOptions, max_mb: int) -> ReviewFile:
    """Read a stored upload, and save its rows.

    Args:
        directory: The project's directory.
        file: The upload.
        options: How to read it.
        max_mb: The limit on a request, from which that on the parsed rows follows.

    Returns:
        The new record of the file. If it cannot be read, that has the `error`.
    """
    path = _get_upload_path(directory, file)
    collector = MessageCollector(replacements={str(path): file.name})
    table, row_count, error_text = None, 0, None
    try:
        with set_callback(collector):
            table = open_table(path, options)
            batch = RowBatch.concatenate(list(iter_limited_batches(table, max_mb)))
        if not (row_count := batch.frame.height):
            raise AspectraError(f"{file.name} has column names, but no rows.")
        StoredRows.from_batch(batch, table, file.id, path, file.name).save(path.parent)
    except AspectraError as error:
        error_text = collector.format_message(error)
    except HTTPException as error:
        error_text = error.detail
    return ReviewFile(
        id=file.id,
        name=file.name,
        options=options,
        messages=tuple(collector.messages),
        error=error_text,
        row_count=row_count,
        **describe_sheets(path, table),
    )


def _get_upload_path(directory: ProjectDirectory, file: ReviewFile) -> Path:
    """Keep a plain suffix, which decides the format where the content is ambiguous."""
    suffix = get_format_suffix(file.name)
    return directory.get_file_directory(file.id) / ("upload" + suffix * bool(re.fullmatch(r"\.[a-z]{1,8}", suffix)))
