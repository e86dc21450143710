"""Masked identifiers, small groups, and the files that a report may replace."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from aspectra import AspectraError, Rater, analyse
from aspectra.analysis.masking import mask_dataset

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
MODEL_DIRECTORY = SAVED_DIRECTORY / "format-1" / "fast"


@pytest.fixture(scope="module")
def rater():
    return Rater.load(MODEL_DIRECTORY)


@pytest.fixture(scope="module")
def report(rater, unseen):
    return analyse(rater, unseen.head(40), date="date", by="trip")


def test_identifiers_are_masked_in_page_tables_and_workbook(rater, unseen, tmp_path):
    agents, column = ["ysolde@example.org", "varrick@example.org"], "agent (ysolde@example.org)"
    suffix = " Rude staff ysolde.varrick@example.org. Bland food, card 4111 1111 1111 1111. Ring 07700 900123."
    reviews = unseen.with_columns(pl.col("review") + suffix, pl.Series(column, agents * 200))
    report = analyse(rater, reviews, by=column, where={column: agents}, title="For +44 7700 900123")
    report.save(tmp_path / "report.xlsx")
    sheet_rows = [list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx")]
    for content in (report.html(), str(sheet_rows), str([table.rows() for table in report.tables.values()])):
        assert "•" in content
        assert not re.search(r"ysolde|varrick|example\.org|4111 |700 900", content)
    assert report.tables["segments"]["segment"].n_unique() == 2


def test_identifier_across_the_edge_of_a_span_is_masked(report):
    texts = pl.DataFrame({"title": ["Fine", None], "review": ["😀 Rude, ring 07700 900123 now.", "Tasty food."]})
    spans = [(0, "review", 2, 18, "Rude, ring 07700"), (0, "review", 19, 30, "900123 now."), (0, "title", 0, 4, "Fine")]
    evidence = pl.DataFrame(spans, ["row", "column", "start", "end", "text"], orient="row")
    dataset = mask_dataset(replace(report.findings.dataset, texts=texts, evidence=evidence))
    assert dataset.evidence["text"].to_list() == ["Rude, ring •••••", "•••••• now.", "Fine"]


def test_one_person_team_is_merged_with_the_smallest_team(rater, unseen):
    reviews = unseen.with_columns(team=pl.Series(["North"] * 250 + ["South"] * 149 + ["Night audit"]))
    report = analyse(rater, reviews, by="team", quotes=False)
    assert set(report.tables["segments"].select("segment", "reviews").rows()) == {("North", 250), ("Other", 150)}
    assert "“Other” includes South" in report.html()
    assert "Night audit" not in report.html()


def test_report_needs_ten_reviews(rater, unseen):
    with pytest.raises(AspectraError, match=r"only 9 reviews\. A report needs at least 10"):
        analyse(rater, unseen.head(9))
    with pytest.raises(AspectraError, match=r"only 9 reviews for: .* Widen the filters"):
        analyse(rater, unseen.with_row_index("number"), where={"number": list(range(9))})
    assert "10 reviews" in analyse(rater, unseen.head(10)).html()


@pytest.mark.parametrize("name", ["report.html", "report.xlsx"])
def test_reports_of_any_release_and_empty_files_are_replaced(report, tmp_path, name):
    path = Path(shutil.copy(SAVED_DIRECTORY / "report-0.1.0" / name, tmp_path))
    report.save(path)
    assert path.read_bytes() != (SAVED_DIRECTORY / "report-0.1.0" / name).read_bytes()
    report.save(path)
    path.write_bytes(b"")
    report.save(path)


def write_edited_report(report, path):
    report.save(path)
    workbook = openpyxl.load_workbook(path)
    workbook["overview"]["Z1"] = "My note"
    workbook.save(path)


@pytest.mark.parametrize(
    ("name", "write_file"),
    [
        ("index.html", lambda _, path: path.write_text("<!doctype html><title>Notes on the Aspectra report</title>")),
        ("budget.xlsx", lambda _, path: pl.DataFrame({"cost": [1]}).write_excel(path, worksheet="overview")),
        ("damaged.xlsx", lambda _, path: path.write_bytes(b"PK\x03\x04")),
        ("edited.xlsx", write_edited_report),
    ],
)
def test_other_files_are_not_replaced(cli, report, unseen, tmp_path, name, write_file):
    write_file(report, path := tmp_path / name)
    content = path.read_bytes()
    with pytest.raises(AspectraError, match="is not a report"):
        report.save(path)
    unseen.write_csv(file := tmp_path / "reviews.csv")
    result = cli("report", MODEL_DIRECTORY, file, "-o", tmp_path / "new.html", "-o", path)
    assert (result.returncode, "is not a report" in result.stderr) == (2, True)
    assert path.read_bytes() == content
    assert not (tmp_path / "new.html").exists()
