"""A table of reviews, independent of its storage format."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from aspectra.data.batch import RowBatch
from aspectra.data.columns import find_column, find_matching_columns, format_names, make_unique_name
from aspectra.data.readers.base import BATCH_BYTES, BATCH_ROWS, Partition
from aspectra.errors import AspectraError
from aspectra.schema.aspects import normalize_name

FILE_COLUMN = "file"

_MAX_LISTED_COLUMNS = 5  # in an error message


class Table:
    """One or more partitions with the same columns, which can be read repeatedly. Create one with `open_table`.

    Args:
        name: Identifies the table in messages.
        partitions: The files, sheets or in-memory frames, in row order.
        paths: The input files; empty for a pipe or an in-memory source.
        is_text_only: True if the source was a sequence of texts, without column names.
        file_names: The file name of each partition, if the source is a directory, a glob or a zip archive.

    Attributes:
        columns: The columns that the source has.
        column_labels: The question text of each column, for a survey export whose column names are codes.
        file_column: The name of a further column with each row's file name, which is read only if it is requested.
            None without `file_names`.

    Raises:
        AspectraError: The partitions have different columns, or incompatible dtypes.
    """

    def __init__(
        self,
        name: str,
        partitions: Sequence[Partition],
        paths: Sequence[Path] = (),
        *,
        is_text_only: bool = False,
        file_names: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.partitions = partitions
        self.paths = list(paths)
        self.is_text_only = is_text_only
        self.schema = partitions[0].schema if len(partitions) == 1 else _merge_schemas(partitions)
        self.columns = list(self.schema)
        self.column_labels = partitions[0].column_labels
        self.file_names = file_names
        self.file_column = make_unique_name(FILE_COLUMN, self.columns) if file_names else None
        self._readable_columns = [*self.columns, self.file_column] if self.file_column else self.columns

    @property
    def row_count(self) -> int | None:
        """The number of rows, or None if it is unknown until the table is read."""
        counts = [partition.row_count for partition in self.partitions if partition.row_count is not None]
        return sum(counts) if len(counts) == len(self.partitions) else None

    def find_column(self, name: str) -> str:
        """Return the column that matches `name`, ignoring case and surrounding whitespace.

        Raises:
            AspectraError: No column matches `name`, or several do.
        """
        return find_column(name, self._readable_columns, self.name)

    def has_column(self, name: str) -> bool:
        """Return True if at least one column matches `name`, by the rules of `find_column`."""
        return bool(find_matching_columns(name, self._readable_columns))

    def iter_batches(self, columns: Iterable[str] | None = None) -> Iterator[RowBatch]:
        """Read all rows in order, in batches bounded by BATCH_ROWS and BATCH_BYTES.

        Args:
            columns: The columns to read, matched as in `find_column`. None or empty reads all.

        Yields:
            At least one batch; it is empty if the table has no rows.

        Raises:
            AspectraError: A column is missing or ambiguous, or a file is malformed.
        """
        selected_columns = list(dict.fromkeys(map(self.find_column, columns or ()))) or self.columns
        stored_columns = [name for name in selected_columns if name != self.file_column] or self.columns[:1]
        is_empty = True
        for partition_index, partition in enumerate(self.partitions):
            column_map = _map_partition_columns(stored_columns, partition)
            for frame, row_numbers in partition.read_chunks(list(column_map.values())):
                if len(self.partitions) > 1:
                    frame = self._cast_to_schema(frame, stored_columns, column_map)
                if self.file_column and self.file_column in selected_columns:
                    file_names = pl.repeat(self.file_names[partition_index], frame.height, eager=True)
                    frame = frame.hstack([file_names.alias(self.file_column)])
                if frame.columns != selected_columns:
                    frame = frame[selected_columns]
                for start, stop in _iter_batch_ranges(frame):
                    is_empty = False
                    batch_frame = frame if stop - start == frame.height else frame.slice(start, stop - start)
                    yield RowBatch(batch_frame, self.name, ((partition, row_numbers[start:stop]),))
        if is_empty:
            schema = {name: self.schema.get(name, pl.String()) for name in selected_columns}
            yield RowBatch(pl.DataFrame(schema=schema), self.name, ())

    def read(self, columns: Iterable[str] | None = None) -> RowBatch:
        """Return all rows as one batch. `columns` and the errors are as in `iter_batches`."""
        return RowBatch.concatenate(list(self.iter_batches(columns)))

    def _cast_to_schema(self, frame: pl.DataFrame, columns: list[str], column_map: dict[str, str]) -> pl.DataFrame:
        """Give a partition's `frame` the table's column names and dtypes, with nulls for columns that it lacks."""
        nulls = pl.repeat(None, frame.height, eager=True)
        return pl.DataFrame(
            {
                name: (frame[column_map[name]] if name in column_map else nulls).cast(self.schema[name])
                for name in columns
            }
        )


def check_column_conflicts(table: Table, new_columns: Iterable[str]) -> None:
    """Raise AspectraError if `table` already has any of `new_columns`, compared by normalized name."""
    new_names = set(map(normalize_name, new_columns))
    if conflicts := [column for column in table.columns if normalize_name(column) in new_names]:
        raise AspectraError(
            f"{table.name} already has {format_names(conflicts, _MAX_LISTED_COLUMNS)}, which the results would "
            "replace. Use the original table, or rename or remove those columns."
        )


def _map_partition_columns(columns: Sequence[str], partition: Partition) -> dict[str, str]:
    """Map each of the table's `columns` to its name in `partition`, omitting those that the partition lacks."""
    if all(name in partition.schema for name in columns):
        return {name: name for name in columns}
    by_normalized_name = {normalize_name(name): name for name in partition.schema}
    return {
        name: name if name in partition.schema else by_normalized_name[normalize_name(name)]
        for name in columns
        if normalize_name(name) in by_normalized_name
    }


def _merge_schemas(partitions: Sequence[Partition]) -> dict[str, pl.DataType]:
    """Return the first partition's columns, each with the supertype of its dtypes in all `partitions`."""
    partitions = [partition for partition in partitions if partition.schema] or partitions  # empty JSON arrays
    first = partitions[0]
    merged = pl.DataFrame(schema=first.schema)
    for partition in partitions[1:]:
        column_map = _map_partition_columns(merged.columns, partition)
        unmatched = [name for name in merged.columns if name not in column_map]
        unmatched += [name for name in partition.schema if name not in column_map.values()]
        # JSON records omit empty fields, so the JSON files of one data set may differ in some of their columns.
        if unmatched and not (column_map and first.format == partition.format == "jsonl"):
            raise AspectraError(
                f"{partition.name} and {first.name} have different columns: only one has "
                f"{format_names(unmatched, _MAX_LISTED_COLUMNS)}. "
                "Read them separately, or give a glob that matches files with the same columns."
            )
        renamed = pl.DataFrame(schema=partition.schema).rename({old: new for new, old in column_map.items()})
        try:
            merged = pl.concat([merged, renamed], how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            raise AspectraError(
                f"{partition.name} has a column whose type is incompatible with the preceding files "
                f"({str(error).splitlines()[0]}). Read them separately."
            ) from error
    return dict(merged.schema)


def _iter_batch_ranges(frame: pl.DataFrame) -> Iterator[tuple[int, int]]:
    """Yield (start, stop) ranges of at most BATCH_ROWS rows and BATCH_BYTES of text. A larger row is yielded alone."""
    # This saves a query for each column. The frame's own estimate would count a repeated literal only once.
    if 0 < frame.height <= BATCH_ROWS and sum(column.estimated_size() for column in frame) <= BATCH_BYTES:
        yield 0, frame.height
        return
    row_bytes = np.zeros(frame.height + 1, dtype=np.int64)
    for column in frame:
        if column.dtype == pl.String:
            row_bytes[1:] += column.str.len_bytes().fill_null(0).to_numpy()
    byte_offsets = row_bytes.cumsum()
    start = 0
    while start < frame.height:
        stop_by_bytes = int(byte_offsets.searchsorted(byte_offsets[start] + BATCH_BYTES, side="right")) - 1
        stop = min(max(stop_by_bytes, start + 1), start + BATCH_ROWS)
        yield start, stop
        start = stop
