"""Reading a JSON document: an array of reviews, at the top level or under a key. It is loaded entirely."""

import json
import re
from collections.abc import Iterator
from typing import Any

from aspectra.data.columns import find_matching_columns, format_names, quote_value
from aspectra.data.readers.base import Partition
from aspectra.data.readers.jsonl import NumberedRecord, build_record_partition
from aspectra.data.readers.memory import TEXT_COLUMN
from aspectra.data.readers.records import NESTING_ERROR, flatten_record
from aspectra.data.readers.stream import MAX_ROW_CHARACTERS, TextFile
from aspectra.errors import AspectraError
from aspectra.progress import report_info

MAX_DOCUMENT_CHARACTERS = 250_000_000

_READ_CHARACTERS = 1 << 20
# An array is the table if it has at least this many times the text of each other array, and of the other fields.
_MIN_TEXT_RATIO = 5
_TABLE_KEY = re.compile(r"(.*\.)?(\w*reviews|data|items|records|results|rows)", re.IGNORECASE)
_VALUE_START = re.compile(r"[^ \t\r\n\ufeff]")


def is_json_lines(file: TextFile, *, has_lines_suffix: bool) -> bool:
    """Return True if `file` has an object on each line, and False if it is a JSON document.

    Args:
        file: A file that contains JSON.
        has_lines_suffix: The result for a file of one line, whose object may be a review or may contain the reviews.
    """
    with file.open() as stream:
        lines = (line.strip() for line in iter(lambda: stream.readline(MAX_ROW_CHARACTERS), "") if not line.isspace())
        first_line = next(lines, "")
        if not (first_line.startswith("{") and first_line.endswith("}")):
            return has_lines_suffix and first_line != "{" and not first_line.startswith("[")
        return has_lines_suffix or next(lines, "").removeprefix("\ufeff").startswith("{")


def open_json_document(file: TextFile, key: str | None) -> Partition:
    """Load the records of a JSON document.

    Args:
        file: The document, or several documents one after another.
        key: The dotted path of the array to read. If None, it is detected.

    Returns:
        A partition whose rows are numbered from 1.

    Raises:
        AspectraError: The file is not valid JSON, exceeds a limit, or has several arrays that may hold the reviews.
    """
    try:
        documents = _parse_documents(file)
        records = [record for document in documents for record in _extract_records(document, key, file.name)]
    except RecursionError as error:
        raise AspectraError(f"{file.name} {NESTING_ERROR}") from error
    if records and all(record is None or isinstance(record, str) for record in records):
        records = [{TEXT_COLUMN: text} for text in records]

    def iter_records() -> Iterator[NumberedRecord]:
        for number, record in enumerate(records, 1):
            try:
                if not isinstance(record, dict):
                    raise AspectraError(f"is not an object: {quote_value(record)}. Give an object for each review.")
                yield number, 0, flatten_record(record)
            except AspectraError as error:
                raise error.with_context(f"{file.name}, record {number} ") from error

    return build_record_partition(file.name, iter_records, "record {}")


def _parse_documents(file: TextFile) -> list[Any]:
    blocks, size = [], 0
    with file.open() as stream:
        while block := stream.read(_READ_CHARACTERS):
            blocks.append(block)
            if (size := size + len(block)) > MAX_DOCUMENT_CHARACTERS:
                raise AspectraError(
                    f"{file.name} is a JSON document of over {MAX_DOCUMENT_CHARACTERS:,} characters. Convert it to "
                    "JSON Lines, which has no limit, for example with `jq -c '.[]'`."
                )
    text = "".join(blocks)
    blocks.clear()
    documents, position, decoder = [], 0, json.JSONDecoder()
    while match := _VALUE_START.search(text, position):
        try:
            document, position = decoder.raw_decode(text, match.start())
        except ValueError as error:
            raise AspectraError(f"{file.name} is not valid JSON ({error}). Correct it, or export it again.") from error
        documents.append(document)
    return documents


def _extract_records(document: Any, key: str | None, file_name: str) -> list[Any]:
    """Return the rows of `document`: its items, the items of an array in it, or the document itself as one row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    arrays = dict(_iter_arrays(document))
    if key is not None and arrays:
        if len(matches := find_matching_columns(key, list(arrays))) != 1:
            raise AspectraError(f"{file_name} has no array {key!r}. Choose from: {format_names(list(arrays))}.")
        return arrays[matches[0]]
    if (records := _transpose_columns(document)) is not None:
        return records
    if (key := _detect_array(document, arrays, file_name)) is None:
        return [document] if document else []
    if len(arrays) > 1:
        report_info(f"Reading the array {key!r} of {file_name}. For another, give `sheet`.", sheet=None)
    return arrays[key]


def _iter_arrays(parent: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the dotted path and the items of each array in `parent`, except those inside another array."""
    for key, value in parent.items():
        if isinstance(value, dict):
            yield from _iter_arrays(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, value


def _transpose_columns(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the rows of a document with a list or an index-keyed object for each column, or None for any other."""
    columns = list(document.values())
    if all(isinstance(column, dict) and all(map(str.isdigit, column)) for column in columns):  # pandas' default
        if any(list(column) != list(columns[0]) for column in columns):
            return None
        columns = [list(column.values()) for column in columns]
    if not columns or not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return None
    if any(isinstance(value, dict) for column in columns for value in column):
        return None
    return [dict(zip(document, values, strict=True)) for values in zip(*columns, strict=True)]


def _detect_array(document: dict[str, Any], arrays: dict[str, list[Any]], file_name: str) -> str | None:
    """Return the key of the array that holds the reviews, or None if `document` is itself a review."""
    text_sizes = {key: _measure_text(items) for key, items in arrays.items()}
    other_text_size = _measure_text(document) - sum(text_sizes.values())
    keys = [key for key, items in arrays.items() if _TABLE_KEY.fullmatch(key) or dict in map(type, items)]
    if not keys:
        return None
    largest_key = max(keys, key=lambda key: (text_sizes[key], len(arrays[key])))
    largest_size = text_sizes[largest_key]
    candidates = [key for key in keys if key == largest_key or _MIN_TEXT_RATIO * text_sizes[key] > largest_size]
    named_candidates = [key for key in candidates if _TABLE_KEY.fullmatch(key)]
    if len(named_candidates) == 1 and "reviews" in named_candidates[0].lower():
        return named_candidates[0]
    if other_text_size > largest_size:
        return None
    if len(candidates) == 1 and (named_candidates or largest_size >= _MIN_TEXT_RATIO * other_text_size):
        return largest_key
    raise AspectraError(
        f"It is ambiguous which part of {file_name} holds the reviews. Choose from its arrays with `sheet`: "
        f"{format_names(candidates)}. If the whole file is one review, put it in [ ].",
        sheet=None,
    )


def _measure_text(value: Any) -> int:
    """Return the total length of the strings in `value`, except ASCII ones without a space, such as ids and URLs."""
    if isinstance(value, str):
        return len(value) if " " in value or not value.isascii() else 0
    if isinstance(value, dict | list):
        return sum(map(_measure_text, value.values() if isinstance(value, dict) else value))
    return 0
