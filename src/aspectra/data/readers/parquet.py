"""Reading Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from aspectra.data.readers.base import BATCH_ROWS, Chunk, Partition
from aspectra.errors import AspectraError


def open_parquet(path: Path, name: str, row_range: range | None = None) -> Partition:
    """Open a Parquet file, reading only its metadata.

    Args:
        path: The file.
        name: Identifies the file in messages.
        row_range: The 0-based indices of the rows to read, or None for all.

    Returns:
        A partition whose row numbers count from 1 at the start of the file, regardless of `row_range`.

    Raises:
        AspectraError: The file is corrupt or truncated. Reading the partition's chunks may also raise this.
    """
    with _translate_read_errors(name):
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        if row_range is not None:
            scan = scan.slice(row_range.start, len(row_range))
        schema = dict(scan.collect_schema())
        row_count = scan.select(pl.len()).collect().item()

    def read_chunks(columns: Sequence[str]) -> Iterator[Chunk]:
        row_number = row_range.start + 1 if row_range else 1
        # Selected by index, because Polars would interpret a name such as "^.*$" as a regular expression.
        column_indices = [list(schema).index(column) for column in columns]
        with _translate_read_errors(name):
            for frame in scan.select(pl.nth(column_indices)).collect_batches(chunk_size=BATCH_ROWS):
                yield frame, range(row_number, row_number + frame.height)
                row_number += frame.height

    return Partition(name, "parquet", schema, read_chunks, row_count)


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise AspectraError(f"{name} is not a valid Parquet file ({reason}). Copy or export it again.") from error
