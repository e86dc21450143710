"""Extracting the tables of a zip archive."""

import lzma
import shutil
import zipfile
import zlib
from pathlib import Path

from aspectra.data.readers.listing import InputFile, select_table_files
from aspectra.errors import AspectraError

MAX_UNCOMPRESSED_BYTES = 1 << 30
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an empty archive
# `zipfile` raises RuntimeError for an encrypted member or an unsupported compression method.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, OSError, EOFError, ValueError)

_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"})


def is_archive(path: Path) -> bool:
    """Return True if `path` is a readable zip file other than a workbook."""
    try:
        with path.open("rb") as file:
            if not file.read(len(ZIP_SIGNATURES[0])).startswith(ZIP_SIGNATURES):
                return False
            with zipfile.ZipFile(file) as archive:
                return _WORKBOOK_MEMBERS.isdisjoint(archive.namelist())
    except ZIP_ERRORS:
        return False


def get_uncompressed_size(archive: zipfile.ZipFile) -> int:
    """Return the total size of the members of `archive` in bytes. `zipfile` never reads beyond the declared sizes."""
    return sum(member.file_size for member in archive.infolist())


def extract_archive(file: InputFile, output_directory: Path) -> list[InputFile]:
    """Extract the members that may hold a table, by the rules for a directory.

    Args:
        file: The zip archive.
        output_directory: Receives the members. They are numbered, so a member's name never becomes a path.

    Returns:
        The extracted files, sorted by name.

    Raises:
        AspectraError: The archive is corrupt or encrypted, has no table, or exceeds MAX_UNCOMPRESSED_BYTES.
    """

    def check_size(size: int) -> None:
        if size > MAX_UNCOMPRESSED_BYTES:
            raise AspectraError(
                f"{file.name} unpacks to over {MAX_UNCOMPRESSED_BYTES >> 20:,} MB, the limit for a zip archive. "
                "Extract it, and give the directory."
            )

    try:
        with zipfile.ZipFile(file.path) as archive:
            entries = sorted((entry for entry in archive.infolist() if not entry.is_dir()), key=lambda e: e.filename)
            entries_by_path = {output_directory / str(index): entry for index, entry in enumerate(entries)}
            all_members = [
                InputFile(path, f"{file.name}/{entry.filename}", entry.filename, file.source_path)
                for path, entry in entries_by_path.items()
            ]
            members = select_table_files(all_members, f"The archive {file.name}")
            total_size = sum(entries_by_path[member.path].file_size for member in members)
            check_size(total_size)
            for member in members:
                with archive.open(entries_by_path[member.path]) as source, member.path.open("wb") as target:
                    shutil.copyfileobj(source, target)
                # Workbooks are held in memory, so their contents count towards the limit too.
                if zipfile.is_zipfile(member.path):
                    with zipfile.ZipFile(member.path) as workbook:
                        total_size += get_uncompressed_size(workbook)
                    check_size(total_size)
    except ZIP_ERRORS as error:
        reason = "it has a password" if "encrypted" in str(error) else error
        raise AspectraError(f"Cannot extract {file.name}: {reason}. Extract it, and give the directory.") from error
    return members
