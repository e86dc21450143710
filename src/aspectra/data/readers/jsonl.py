"""Reading JSON Lines files, and building a partition from JSON records."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from aspectra.data.columns import quote_value
from aspectra.data.readers.base import BATCH_BYTES, BATCH_ROWS, Chunk, Partition
from aspectra.data.readers.records import NESTING_ERROR, build_frame, flatten_record, infer_schema
from aspectra.data.readers.stream import TextFile
from aspectra.errors import AspectraError

_FORMAT_HINT = "JSON Lines has one complete {...} object on each line."

# A record's number in messages, its approximate size in characters, and its flattened fields.
NumberedRecord = tuple[int, int, dict[str, Any]]


def open_jsonl(file: TextFile) -> Partition:
    """Return a partition over the JSON Lines `file`.

    Raises:
        AspectraError: A line is not a JSON object, or a record exceeds a limit.
    """
    return build_record_partition(file.name, lambda: _iter_records(file), "line {}")


def build_record_partition(
    name: str, iter_records: Callable[[], Iterable[NumberedRecord]], row_label: str
) -> Partition:
    """Build a partition from records. The schema takes a full pass, since even the last record may add a field.

    Args:
        name: Identifies the partition in messages.
        iter_records: Returns all the records, each time that it is called.
        row_label: The template that formats a record's number for messages.

    Returns:
        The partition. It has no columns if the records have no fields.

    Raises:
        AspectraError: The records have too many different fields.
    """
    row_count = 0

    def iter_counted_records() -> Iterator[dict[str, Any]]:
        nonlocal row_count
        for _, _, record in iter_records():
            row_count += 1
            yield record

    schema = infer_schema(iter_counted_records(), name)

    def read_chunks(columns: Sequence[str]) -> Iterator[Chunk]:
        # A frame without columns would also have no rows, so an empty selection reads all columns.
        selected_schema = {column: schema[column] for column in columns} or schema
        records, record_numbers, buffer_size = [], [], 0
        for record_number, record_size, record in iter_records():
            records.append(record)
            record_numbers.append(record_number)
            buffer_size += record_size
            if len(records) == BATCH_ROWS or buffer_size > BATCH_BYTES:
                yield build_frame(records, selected_schema), np.array(record_numbers)
                records, record_numbers, buffer_size = [], [], 0
        yield build_frame(records, selected_schema), np.array(record_numbers)

    return Partition(name, "jsonl", schema, read_chunks, row_count if schema else 0, row_label)


def _iter_records(file: TextFile) -> Iterator[NumberedRecord]:
    """Yield the line number, line length and flattened record of each non-blank line."""
    with file.open() as stream:
        for line_number, line in enumerate(file.iter_lines(stream), 1):
            if not line.isspace():
                try:
                    yield line_number, len(line), _parse_record(line)
                except AspectraError as error:
                    raise error.with_context(f"{file.name}, line {line_number} ") from error


def _parse_record(line: str) -> dict[str, Any]:
    """Parse and flatten `line`. Error messages omit their subject, which the caller prepends."""
    try:
        record = json.loads(line.removeprefix("\ufeff"))  # concatenated files keep their byte-order marks
    except RecursionError as error:
        raise AspectraError(NESTING_ERROR) from error
    except ValueError as error:
        reason = f"{error.msg}, character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise AspectraError(f"is not valid JSON ({reason}). {_FORMAT_HINT}") from error
    if not isinstance(record, dict):
        raise AspectraError(f"is not an object: {quote_value(line.strip())}. {_FORMAT_HINT}")
    return flatten_record(record)
