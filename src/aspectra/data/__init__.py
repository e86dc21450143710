"""Reading and writing tables of reviews."""

from aspectra.data.batch import RowBatch
from aspectra.data.readers.base import ReadOptions
from aspectra.data.results import append_columns
from aspectra.data.scale_detection import infer_scale
from aspectra.data.sources import Source, open_table
from aspectra.data.table import Table, check_column_conflicts
from aspectra.data.writers.table import write_table, write_workbook

__all__ = [
    "ReadOptions",
    "RowBatch",
    "Source",
    "Table",
    "append_columns",
    "check_column_conflicts",
    "infer_scale",
    "open_table",
    "write_table",
    "write_workbook",
]
