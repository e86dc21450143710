"""Parsed rows as Parquet, with each row's location in its upload, so that errors still name that file and row."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from aspectra.atomic_write import write_atomically
from aspectra.data import RowBatch, Table
from aspectra.data.parsing.cells import cast_to_text, is_opaque_dtype
from aspectra.data.readers.base import Chunk, Partition

ROWS_FILE = "rows.parquet"

_LOCATION_COLUMN = "aspectra:location"


@dataclass(frozen=True)
class StoredRows:
    """Rows in memory.

    Attributes:
        frame: The cells.
        locations: For each row, the `file_id` of its upload, and its partition's `name`, `row_label` and `row_number`.
        column_labels: As in Table.
    """

    frame: pl.DataFrame
    locations: pl.DataFrame
    column_labels: dict[str, str]

    @classmethod
    def from_batch(cls, batch: RowBatch, table: Table, file_id: str, path: Path, name: str) -> Self:
        """Return the rows of `batch`, at least one, from the `table` at `path` that was uploaded as `name`."""
        locations = [
            pl.DataFrame({"row_number": np.asarray(row_numbers, np.int64)}).with_columns(
                file_id=pl.lit(file_id),
                name=pl.lit(partition.name.replace(str(path), name)),
                row_label=pl.lit(partition.row_label),
            )
            for partition, row_numbers in batch.origins
        ]
        frame = pl.DataFrame([cast_to_text(cells) if is_opaque_dtype(cells.dtype) else cells for cells in batch.frame])
        return cls(frame, pl.concat(locations), table.column_labels)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the rows that `save` wrote in `directory`."""
        content = (directory / ROWS_FILE).read_bytes()  # a memory-mapped file could not be deleted on Windows
        frame = pl.read_parquet(content)
        locations = frame.drop_in_place(_LOCATION_COLUMN).struct.unnest()
        return cls(frame, locations, json.loads(pl.read_parquet_metadata(content)["column_labels"]))

    def save(self, directory: Path) -> None:
        """Write the rows atomically in `directory`."""
        frame = self.frame.hstack([self.locations.to_struct(_LOCATION_COLUMN)])
        with write_atomically(directory / ROWS_FILE) as path:
            frame.write_parquet(path, metadata={"column_labels": json.dumps(self.column_labels)})

    def to_table(self, name: str) -> Table:
        """Return the rows as a table, which messages call `name`."""
        partitions, offset = [], 0
        for length, origin in self.locations.select("name", "row_label").to_struct().rle().struct.unnest().rows():
            chunk = (self.frame.slice(offset, length), self.locations["row_number"].slice(offset, length).to_numpy())
            partitions.append(
                Partition(
                    name=origin["name"],
                    format="parquet",
                    schema=dict(self.frame.schema),
                    read_chunks=partial(_list_chunks, chunk),
                    row_count=length,
                    row_label=origin["row_label"],
                    has_bom=True,  # so that rated.csv gets one, which Excel needs to decode UTF-8
                    column_labels=self.column_labels,
                )
            )
            offset += length
        return Table(name, partitions)


def _list_chunks(chunk: Chunk, _columns: object) -> list[Chunk]:
    return [chunk]
