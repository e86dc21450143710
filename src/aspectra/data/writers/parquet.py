"""Writing Parquet files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from aspectra.data.readers.base import BATCH_ROWS

_ROW_GROUP_SIZE = 4 * BATCH_ROWS


def write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """Write `frames` to `path` as one file, with the schema of the first frame.

    Polars cannot append to Parquet, and would consume a generator in its own threads, where Ctrl-C cannot interrupt
    it. So each frame is spooled to disk first, and the spooled files are then streamed into `path`.

    Raises:
        OSError: A write fails, for example because the disk is full.
    """
    with TemporaryDirectory(prefix=path.name, dir=path.parent) as spool_directory:
        spool_paths, schema = [], None
        for index, frame in enumerate(frames):
            schema = frame.schema if schema is None else schema
            spool_paths.append(Path(spool_directory, f"{index}.part"))
            with _translate_write_errors():
                cast_frame = frame if frame.schema == schema else frame.cast(schema)
                cast_frame.write_parquet(spool_paths[-1], compression="lz4", statistics=False)
        with _translate_write_errors():
            scan = pl.scan_parquet(spool_paths, glob=False, hive_partitioning=False)
            scan.sink_parquet(path, row_group_size=_ROW_GROUP_SIZE)


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    """Convert PolarsError, which is how Polars reports a full disk, into OSError."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error).partition("\n")[0]) from error
