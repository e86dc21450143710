"""Rate a file of any size, batch by batch."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from aspectra.data import Table
from aspectra.inference.model import ColumnNames
from aspectra.inference.predictions import get_output_columns
from aspectra.inference.rater import Rater
from aspectra.workflows.table_output import write_extended_table


def rate_file(
    rater: Rater,
    table: Table,
    output: str | Path,
    text: ColumnNames = None,
    *,
    evidence: bool = False,
    overall: bool = True,
    raw: bool = False,
    extra_column: pl.Series | None = None,
) -> int:
    """Write every row of a table with its rating columns appended.

    Args:
        rater: The model.
        table: The reviews.
        output: The path to write, or "-" for standard output.
        text: The text columns, if they differ from the model's.
        evidence: If True, add `<aspect>_evidence`.
        overall: If False, ignore the overall stars.
        raw: If True, do not escape CSV cells that a spreadsheet would run as formulas.
        extra_column: A further column to append, with a value for each row of `table`.

    Returns:
        The number of rows written.

    Raises:
        AspectraError: The input is invalid as for `Rater.rate`, or `output` is an input or a file of the model.
    """
    results = rater.predict_table(table, text, evidence=evidence, overall=overall, extra_columns=None, stage="Rating")
    extra_columns = [] if extra_column is None else [extra_column]

    def iter_frames() -> Iterator[pl.DataFrame]:
        first_row = 0
        for batch, predictions in results:
            extra_cells = [cells.slice(first_row, batch.frame.height) for cells in extra_columns]
            yield batch.frame.hstack([*predictions.to_frame(rater.aspects), *extra_cells])
            first_row += batch.frame.height

    new_columns = [*get_output_columns(rater.aspects, evidence), *(cells.name for cells in extra_columns)]
    with closing(results):
        return write_extended_table(rater, table, new_columns, iter_frames(), output, raw)
