import datetime
import zipfile

import polars as pl
import pytest

from aspectra.data import ReadOptions, open_table, write_table, write_workbook
from aspectra.data.writers import workbook
from aspectra.errors import AspectraError

TWO_ROWS = pl.DataFrame({"id": ["007", "008"], "text": ["a", "b"]})


def test_workbook_preserves_values_and_sanitizes_titles(tmp_path):
    day = datetime.date(2024, 5, 1)
    frame = pl.DataFrame({"id": [2**60], "day": [day], "p": pl.Series([0.1], dtype=pl.Float32), "=f": ["=1+1"]})
    path = tmp_path / "out.xlsx"
    write_workbook(path, {"a/b": frame, "A:B": TWO_ROWS})
    assert open_table(path, ReadOptions(sheet="a b")).read().frame.rows() == [(str(2**60), day, 0.1, "=1+1")]
    assert open_table(path, ReadOptions(sheet="A B (2)")).row_count == 2
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_exceeding_sheet_limits_raises_and_writes_nothing(tmp_path, monkeypatch):
    with pytest.raises(AspectraError, match="row 3, column 'text' would have 32,768"):
        write_table(tmp_path / "out.xlsx", [pl.DataFrame({"text": ["a" * 32_767, "😀" * 16_384]})])
    monkeypatch.setattr(workbook, "MAX_ROWS", 4)
    with pytest.raises(AspectraError, match="holds 3 rows"):
        write_table(tmp_path / "out.xlsx", [TWO_ROWS, TWO_ROWS])
    assert not list(tmp_path.iterdir())
