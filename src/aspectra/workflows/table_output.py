"""Write a table with a model's output columns appended."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from aspectra.data import Table, check_column_conflicts, write_table
from aspectra.inference.model import Model
from aspectra.persistence.model_directory import check_not_model_file


def write_extended_table(
    model: Model, table: Table, new_columns: list[str], frames: Iterable[pl.DataFrame], output: str | Path, raw: bool
) -> int:
    """Stream `frames`, the rows of `table` with `new_columns` appended, to `output`, and return the row count.

    Raises:
        AspectraError: `table` already has one of `new_columns`, or `output` is an input or a file of `model`.
    """
    check_column_conflicts(table, new_columns)
    check_not_model_file(model.artifacts, output)
    return write_table(output, frames, source=table, raw=raw)
