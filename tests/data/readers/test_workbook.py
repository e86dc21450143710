import datetime
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from aspectra.data import ReadOptions, open_table
from aspectra.data.readers import sheet_bounds
from aspectra.errors import AspectraError


def test_sheet_header_and_dtypes_are_detected(write_xlsx):
    date = datetime.date(2024, 5, 1)
    rows = [
        [],
        ["Guest reviews"],
        ["id", "day", "text", "n"],
        ["007", date, "Lovely staff. " * 9, 4],
        [],
        ["8", date, "Bad"],
    ]
    path = write_xlsx(Notes=[["Read me"]], Data=rows, Blank=[])
    batch = open_table(path).read()
    assert batch.frame.rows() == [("007", date, "Lovely staff. " * 9, 4), ("8", date, "Bad", None)]
    assert batch.frame["n"].dtype == pl.Int64
    assert batch.describe_row(1) == f"{path}, sheet 'Data', row 6"


def test_ambiguous_sheets_require_sheet_option(write_xlsx):
    path = write_xlsx(May=[["text"]] + [["Lovely staff"]] * 50, June=[["text"], ["Bad"]])
    with pytest.raises(AspectraError, match=r"several sheets: 'May', 'June'.*`sheet`") as raised:
        open_table(path)
    assert raised.value.parameters == {"sheet": None}
    assert open_table(path, ReadOptions(sheet="june")).read().frame.item() == "Bad"
    with pytest.raises(AspectraError, match="no sheet 'July'"):
        open_table(path, ReadOptions(sheet="July"))


@pytest.mark.parametrize("error", ["#NAME?", "#SPILL!", "#CALC!", "#N/A", "#DIV/0!", "#GETTING_DATA"])
def test_error_cells_are_empty_and_reported(tmp_path, caplog, error):
    with xlsxwriter.Workbook(tmp_path / "original.xlsx") as writer:
        sheet = writer.add_worksheet()
        for index, row in enumerate([["text", "n"], ["Good", 4], ["Bad"]]):
            sheet.write_row(index, 0, row)
        sheet.write_formula("B3", "=X()", None, "#NAME?")
    with zipfile.ZipFile(tmp_path / "original.xlsx") as original, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as archive:
        for name in original.namelist():
            archive.writestr(name, original.read(name).replace(b"#NAME?", error.encode()))
    assert open_table(tmp_path / "in.xlsx").read().frame.rows() == [("Good", 4), ("Bad", None)]
    assert "1 cell(s) with an error such as #NAME? are read as empty, in 'n'" in caplog.text


def test_mixed_columns_keep_every_value(write_xlsx):
    date, moment = datetime.date(2024, 5, 1), datetime.datetime(2024, 5, 2, 10, 30)
    path = write_xlsx(Data=[["a", "b", "c", "d"], ["NA", date, True, date], [0.123456789012, moment, 4, "soon"]])
    assert open_table(path).read().frame.rows() == [
        ("NA", datetime.datetime(2024, 5, 1), "true", "2024-05-01"),
        ("0.123456789012", moment, "4", "soon"),
    ]


def test_xls_is_read():
    """The file has a title, a table at B3, and a #NAME? cell."""
    batch = open_table(Path(__file__).with_name("reviews.xls")).read()
    assert batch.frame.to_dict(as_series=False) == {
        "text": ["Très bon", "Tiny room"],
        "stars": [4, None],
        "day": [datetime.date(2024, 5, 1), datetime.date(2024, 5, 2)],
    }
    assert batch.describe_row(1).endswith("row 5")


def test_html_with_xls_suffix_raises(write_file):
    with pytest.raises(AspectraError, match="is an HTML or XML file"):
        open_table(write_file("<html>\n<table><tr><td>text</td></tr></table></html>", "in.xls"))


def test_distant_cell_is_read_without_its_bounding_box(tmp_path):
    """The dense bounding box would have 16 billion cells."""
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as writer:
        sheet = writer.add_worksheet()
        for cell, value in {"A1": "id", "B1": "text", "A2": 1, "B2": "Good", "B5000": "Bad", "XFD1000000": "x"}.items():
            sheet.write(cell, value)
    batch = open_table(tmp_path / "in.xlsx").read()
    assert batch.frame.rows() == [(1, "Good", None), (None, "Bad", None), (None, None, "x")]
    assert [batch.describe_row(index).rpartition(" ")[2] for index in range(3)] == ["2", "5000", "1000000"]


def test_workbook_over_size_limits_raises(write_xlsx, monkeypatch):
    path = write_xlsx(Data=[["id", "text"]] + [[1, "Good"]] * 5)
    monkeypatch.setattr(sheet_bounds, "MAX_CELLS", 11)
    with pytest.raises(AspectraError, match="6 rows and 2 columns; the limit is 11 cells"):
        open_table(path)
    monkeypatch.setattr(sheet_bounds, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(AspectraError, match="unpacks to"):
        open_table(path)


def test_truncated_workbook_raises(write_file):
    with pytest.raises(AspectraError, match=r"in\.xlsx.*cannot be read as a workbook"):
        open_table(write_file(b"PK\x03\x04 and no more", "in.xlsx")).read()
