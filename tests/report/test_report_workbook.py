import openpyxl
import polars as pl
import pytest

from aspectra import Rater, analyse
from aspectra.analysis.results import TABLE_NAMES
from aspectra.report.files import is_report_file


@pytest.fixture(scope="module")
def workbook_path(report, tmp_path_factory):
    report.save(path := tmp_path_factory.mktemp("workbook") / "report.xlsx")
    return path


def test_key_explains_every_column_of_every_table(workbook_path):
    workbook = openpyxl.load_workbook(workbook_path)
    assert workbook.sheetnames == [*TABLE_NAMES, "key", "about"]
    explained_columns = {(sheet, column) for sheet, column, meaning in workbook["key"].values if meaning}
    assert explained_columns >= {(name, cell.value) for name in TABLE_NAMES for cell in workbook[name][1]}
    assert is_report_file(workbook_path)


def test_numbers_are_formatted_but_not_rounded(workbook_path, report):
    workbook = openpyxl.load_workbook(workbook_path)
    for sheet, column, expected_format in (
        ("overview", "n", "#,##0"),
        ("overview", "low", "0.00"),
        ("complaint_totals", "low", "0.00%"),
        ("comparison", "difference", "0.00%"),
        ("comparison_ratings", "difference", "0.00"),
        ("themes", "theme", "General"),
    ):
        cell = workbook[sheet].cell(2, report.tables[sheet].columns.index(column) + 1)
        assert (cell.value, cell.number_format) == (pytest.approx(report.tables[sheet][column][0]), expected_format)


def test_formulas_in_names_stay_text(markup_model, markup_names, unseen, tmp_path):
    reviews = unseen.with_columns(pl.col("trip").replace("Family", "=1+1")).rename(markup_names)
    analyse(Rater.load(markup_model), reviews, by=markup_names["trip"]).save(tmp_path / "report.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=1+1")} == {"s"}
