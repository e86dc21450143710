"""Detecting a file's format, and opening it with that format's reader."""

import re
from pathlib import Path

from aspectra.data.readers.archive import ZIP_SIGNATURES, is_archive
from aspectra.data.readers.base import Partition, ReadOptions
from aspectra.data.readers.delimited import open_delimited
from aspectra.data.readers.json_document import is_json_lines, open_json_document
from aspectra.data.readers.jsonl import open_jsonl
from aspectra.data.readers.listing import get_format_suffix
from aspectra.data.readers.parquet import open_parquet
from aspectra.data.readers.stream import SAMPLE_BYTES, TextFile, open_bytes
from aspectra.data.readers.workbook import open_workbook
from aspectra.errors import AspectraError

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_PARQUET_SIGNATURE = b"PAR1\x15"
_WORKBOOK_SIGNATURES = (*ZIP_SIGNATURES, b"\xd0\xcf\x11\xe0")  # the last is OLE2: xls, or encrypted xlsx
_JSON_PREFIXES = ('{"', "{}", "[{", '["', "[]")
_MARKUP_PREFIX = re.compile(r"<(\?xml|!doctype|html|table[>a-z]+[=<>])", re.IGNORECASE)
_SNIFF_CHARACTERS = 1000


def open_file(path: Path, name: str, options: ReadOptions) -> Partition:
    """Open one file. The format is detected from its content, since exports are often misnamed and pipes unnamed.

    Args:
        path: The file.
        name: Identifies the file in messages. Its suffix decides where the content is ambiguous.
        options: Overrides for the detected encoding, sheet and separator.

    Returns:
        A partition over the file.

    Raises:
        AspectraError: The file cannot be read as a table.
    """
    with open_bytes(path, name) as stream:
        sample = stream.read(SAMPLE_BYTES)
    suffix = get_format_suffix(name)
    if sample.startswith(_PARQUET_SIGNATURE) or suffix == ".parquet":
        return open_parquet(path, name)
    if sample.startswith(_WORKBOOK_SIGNATURES):
        if is_archive(path):
            raise AspectraError(f"{name} is a zip archive inside another. Extract the outer one.")
        return open_workbook(path, name, options.sheet)
    file = TextFile.from_sample(path, name, sample, options.encoding)
    with file.open() as stream:
        prefix = "".join(stream.read(_SNIFF_CHARACTERS).split())
    if prefix.startswith(_JSON_PREFIXES) or suffix in (".json", *_JSON_LINES_SUFFIXES):
        if is_json_lines(file, has_lines_suffix=suffix in _JSON_LINES_SUFFIXES and options.sheet is None):
            return open_jsonl(file)
        return open_json_document(file, options.sheet)
    if _MARKUP_PREFIX.match(prefix):
        raise AspectraError(f"{name} is an HTML or XML file. Open it in a spreadsheet, and save it as xlsx or CSV.")
    return open_delimited(file, options.separator)
