import polars as pl
import pytest
from openpyxl import load_workbook

from aspectra.data import open_table, write_table
from aspectra.data.readers.base import BATCH_ROWS


def convert_to_workbook(source_path):
    """Write the table at `source_path` as a workbook, and return the values of its rows below the header."""
    table, output = open_table(source_path), source_path.with_suffix(".xlsx")
    write_table(output, (batch.frame for batch in table.iter_batches()), source=table)
    return list(load_workbook(output).active.values)[1:]


@pytest.mark.parametrize("cell", ["0", "-3", "7.9", "-0.05", "0.0001", "99999999999", "51.5073509123456", "0.07"])
def test_exact_numbers_become_numbers(tmp_path, cell):
    (tmp_path / "in.csv").write_text(f"text,value\na,4\nb,\nc,{cell}\n")
    rows = convert_to_workbook(tmp_path / "in.csv")
    assert rows == [("a", 4), ("b", None), ("c", float(cell))]
    assert str(rows[2][1]) == cell


@pytest.mark.parametrize(
    "cell",
    ["007", "10.80", "4.0", "+1", "-0", "1e3", ".5", "5.", " 5", "123456789012", "0.1234567890123456", "٤", "nan"],
)
def test_one_inexact_cell_keeps_column_as_text(tmp_path, cell):
    (tmp_path / "in.csv").write_text(f"text,value\na,4\nb,{cell}\n", encoding="utf-8")
    assert convert_to_workbook(tmp_path / "in.csv") == [("a", "4"), ("b", cell)]


def test_last_batch_decides_column_and_messages_are_not_repeated(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("id,stars\n" + "1,5\n" * BATCH_ROWS + ",\n007,4\n")
    with caplog.at_level("INFO", "aspectra"):
        rows = convert_to_workbook(tmp_path / "in.csv")
    assert (rows[0], rows[-1]) == (("1", 5), ("007", 4))
    assert len(caplog.records) == 1


def test_strings_of_typed_source_stay_text(tmp_path):
    pl.DataFrame({"code": ["4"], "stars": [4]}).write_parquet(tmp_path / "in.parquet")
    assert convert_to_workbook(tmp_path / "in.parquet") == [("4", 4)]
