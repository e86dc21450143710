"""Row ranges of a Parquet table, and the task that turns each into a file of results."""

import math
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from aspectra.data import Table
from aspectra.data.readers.base import BATCH_ROWS, Partition
from aspectra.data.readers.parquet import open_parquet
from aspectra.errors import AspectraError, Message
from aspectra.inference.model import Model
from aspectra.progress import ProgressCallback, set_callback

# Takes a model, a table and an output path, and returns the number of rows written, as `rate_file` does.
Job = Callable[[Any, Table, Path], int]

SHARD_FILE_NAME = "aspectra-{:08}.parquet"
SHARD_FILE_GLOB = "aspectra-" + "[0-9]" * 8 + ".parquet"
MODEL_DIRECTORY_NAME = "model"
_SHARDS_PER_WORKER = 4  # so that all workers finish at about the same time
_MAX_BATCHES_PER_SHARD = 32  # bounds the work that is lost when a worker dies


@dataclass(frozen=True)
class Shard:
    """The rows `range(start, stop)` of the Parquet file at `path`. `index` is the shard's position in the table."""

    index: int
    path: str
    start: int
    stop: int

    def __str__(self) -> str:
        return f"rows {self.start + 1:,}-{self.stop:,} of {self.path}"

    @property
    def row_count(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class ShardResult:
    """A shard's warnings, and its error if it failed. The error is returned, since Ray would wrap it in a traceback."""

    warnings: list[Message]
    error: AspectraError | None = None


def split_table(table: Table, worker_count: int) -> list[Shard]:
    """Split a Parquet `table` into shards of whole batches, several for each of `worker_count` workers."""
    batch_count = math.ceil((table.row_count or 1) / (_SHARDS_PER_WORKER * worker_count * BATCH_ROWS))
    shard_size = BATCH_ROWS * min(batch_count, _MAX_BATCHES_PER_SHARD)
    row_ranges = (
        (str(path.absolute()), start, min(start + shard_size, partition.row_count or 0))
        for path, partition in zip(table.paths, table.partitions, strict=True)
        for start in range(0, partition.row_count or 0, shard_size)
    )
    return [Shard(index, *row_range) for index, row_range in enumerate(row_ranges)]


def create_empty_partition(name: str, schema: dict[str, pl.DataType]) -> Partition:
    """Return a partition without rows. As a table's first, it imposes `schema`'s names, order and types on the rest."""
    return Partition(name, "parquet", schema, lambda _: [], row_count=0)


@dataclass(frozen=True)
class ShardTask:
    """What a worker needs to process any shard of a table.

    Processing is idempotent: a shard's file is written atomically, under a name that depends only on its index.

    Attributes:
        job: Writes the results for a table.
        model_class: Loads the model.
        schema: The columns of the whole table.
        staging_directory: Holds the model and receives the results. All nodes must mount it at the same path.
    """

    job: Job
    model_class: type[Model]
    schema: dict[str, pl.DataType]
    staging_directory: Path

    def process_shard(self, shard: Shard) -> ShardResult:
        """Write the results of `shard`, and return its warnings and any AspectraError."""
        collector = _WarningCollector()
        try:
            with set_callback(collector):
                self._write_results(shard)
        except AspectraError as error:
            return ShardResult(collector.warnings, error)
        return ShardResult(collector.warnings)

    def _write_results(self, shard: Shard) -> None:
        input_path = Path(shard.path)
        for path in (input_path, self.staging_directory):
            if not path.exists():
                raise AspectraError(
                    f"The node {platform.node()} cannot access {path}. "
                    "Keep the input and the output in directories that every node mounts at the same path."
                )
        partition = open_parquet(input_path, shard.path, range(shard.start, shard.stop))
        table = Table(shard.path, [create_empty_partition(shard.path, self.schema), partition], [input_path])
        model = _load_cached_model(self.model_class.load, self.staging_directory / MODEL_DIRECTORY_NAME)
        self.job(model, table, self.staging_directory / SHARD_FILE_NAME.format(shard.index))


class _WarningCollector(ProgressCallback):
    """Stores a worker's warnings for the driver to report."""

    def __init__(self) -> None:
        self.warnings: list[Message] = []

    def on_warning(self, message: Message) -> None:
        self.warnings.append(message)


@lru_cache(1)
def _load_cached_model(load_model: Callable[..., Model], path: Path) -> Model:
    """Load the model once for all the shards of a worker process."""
    return load_model(path, threads=1)
