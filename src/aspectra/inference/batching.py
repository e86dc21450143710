"""The loop over batches of reviews, with progress reporting and cancellation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from aspectra.data import RowBatch, Table
from aspectra.data.table import BATCH_ROWS
from aspectra.progress import track_stage

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class TextBatch:
    """Consecutive rows of a table.

    Attributes:
        rows: All the columns that were read.
        texts: The text columns, as strings.
        first_row: The index of the first row in the table.
    """

    rows: RowBatch
    texts: pl.DataFrame
    first_row: int


def iter_text_batches(
    table: Table, names: Sequence[str], *, extra_columns: Sequence[str] | None = (), stage: str | None = None
) -> Iterator[TextBatch]:
    """Read a table in batches of bounded size.

    Args:
        table: The reviews.
        names: The text columns.
        extra_columns: The other columns to read. None reads all.
        stage: If given, progress in rows is reported under this name.

    Yields:
        Each batch in order. A table without rows yields one empty batch.

    Raises:
        CancelledError: `stage` is given and the progress callback asks to stop.
    """
    batches = table.iter_batches(None if extra_columns is None else [*names, *extra_columns])
    for first_row, rows in _track_batches(batches, lambda rows: rows.frame.height, stage, table.row_count):
        yield TextBatch(rows, rows.get_texts(names), first_row)


def iter_text_slices(texts: pl.DataFrame, *, stage: str | None = None) -> Iterator[pl.DataFrame]:
    """Yield `texts`, which are already in memory, in at least one slice. `stage` is as in `iter_text_batches`."""
    slices = texts.iter_slices(BATCH_ROWS) if texts.height else [texts]
    for _, text_slice in _track_batches(slices, len, stage, texts.height):
        yield text_slice


def _track_batches(
    batches: Iterable[Batch], count_rows: Callable[[Batch], int], stage: str | None, total_rows: int | None
) -> Iterator[tuple[int, Batch]]:
    """Yield each batch after the index of its first row. Its rows are reported when the next batch is requested."""
    first_row = 0
    with track_stage(stage, total_rows) if stage else nullcontext() as report_steps:
        for batch in batches:
            yield first_row, batch
            first_row += count_rows(batch)
            if report_steps:
                report_steps(count_rows(batch))
