import json
import re
from datetime import date

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectra import AspectraError, Rater, analyse
from aspectra.data.synthetic import ASPECTS, sample_reviews


def parse_embedded_data(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.DOTALL)[1])


@pytest.fixture(params=[None, "food_score"], ids=["no column", "absent column"])
def rater_with_other_columns(rater, request):
    """`rater`, but with a stored column for the aspect "food" that the reviews do not have."""
    aspects = tuple(
        aspect.model_copy(update={"column": request.param}) if aspect.name == "food" else aspect
        for aspect in rater.aspects
    )
    manifest = rater.manifest.model_copy(update={"rating": rater.rating.model_copy(update={"aspects": aspects})})
    return Rater(rater.artifacts.with_manifest(manifest))


@pytest.mark.parametrize("dropped_columns", [[], ASPECTS], ids=["rated", "text only"])
def test_report_detects_synthetic_effects(rater, dropped_columns):
    tables = analyse(rater, sample_reviews(3000, seed=2).drop(dropped_columns), date="date", by="trip").tables
    assert set(tables["overview"]["source"][1:]) == {"estimate" if dropped_columns else "reviewers"}
    assert tables["drivers"]["aspect"][0] == "service"
    changes = tables["changes"].filter(pl.col("aspect").is_in(ASPECTS))
    assert changes.select("aspect", "start", pl.col("change") < -0.5).rows() == [("food", date(2025, 7, 1), True)]
    assert tables["segments"].filter(aspect="price", differs="lower")["segment"].to_list() == ["Family"]


def test_estimates_use_text_only_and_count_mentions(rater, unseen):
    rated = rater.rate(unseen, overall=False).filter("food_mentioned")
    row = analyse(rater, unseen).tables["overview"].filter(aspect="food").row(0, named=True)
    assert (row["estimate_n"], row["estimate_mean"]) == (rated.height, pytest.approx(rated["food_expected"].mean()))
    assert row["mean"] == pytest.approx(unseen["food"].mean())


def test_ratings_are_matched_by_aspect_name_as_in_evaluate(rater_with_other_columns, unseen):
    report = analyse(rater_with_other_columns, unseen)
    row = report.tables["overview"].filter(aspect="food").row(0, named=True)
    assert row["n"] == rater_with_other_columns.evaluate(unseen).aspects["food"].n == unseen["food"].count()
    assert (row["source"], row["mean"]) == ("reviewers", pytest.approx(unseen["food"].mean()))


def test_segment_column_with_aspect_name_is_not_parsed_as_ratings(rater_with_other_columns, unseen):
    tables = analyse(rater_with_other_columns, unseen.with_columns(food="trip"), by="food").tables
    assert tables["overview"].filter(aspect="food")["source"].item() == "estimate"
    assert set(tables["segments"]["segment"]) == set(unseen["trip"])


def test_where_since_and_until_filter_rows(rater, unseen):
    report = analyse(rater, unseen, date="date", where={"TRIP": ["family", "Couple"]}, since="2024-03", until="2024")
    expected = unseen.filter(
        pl.col("trip") != "Business", pl.col("date").is_between(date(2024, 3, 1), date(2024, 12, 31))
    )
    assert report.tables["overview"].select("n", "mean").row(0) == (
        expected.height,
        pytest.approx(expected["stars"].mean()),
    )
    assert "Narrowed from 400 reviews: trip is Family or Couple; since 2024-03-01; until 2024-12-31." in report.html()


def test_rows_without_a_date_are_counted(rater, unseen):
    dates = unseen["date"].cast(pl.String).scatter([0, 1, 2], ["", "NA", "1970-01-01"])
    report = analyse(rater, unseen.with_columns(dates), date="date")
    assert (report.tables["overview"]["n"][0], report.tables["trends"].filter(aspect="Overall stars")["n"].sum()) == (
        400,
        397,
    )
    assert "3 reviews without a date" in report.html()


def test_page_omits_unrequested_columns_and_small_segments(rater, unseen):
    reviews = unseen.with_columns(unseen["trip"].scatter([0, 1], "Astronaut"), email=pl.lit("someone@example.com"))
    html = analyse(rater, reviews, by="trip").html()
    assert unseen["review"][0] in html
    assert "Astronaut" not in html
    assert "someone@" not in html


def test_quotes_false_omits_all_review_text(rater, unseen):
    report = analyse(rater, unseen, date="date", by="trip", quotes=False)
    assert "themes" not in report.tables
    assert not re.search(r"receptionist|breakfast|spotless|Never again", report.html(), re.IGNORECASE)
    assert parse_embedded_data(report.html())["reviews"] == []


def test_command_writes_page_and_workbook(cli, model, unseen, tmp_path):
    unseen.with_columns(pl.col("trip").replace("Family", "=1+1")).write_csv(file := tmp_path / "reviews.csv")
    page, workbook_path = tmp_path / "report.html", tmp_path / "report.xlsx"
    filter_options = ["--where", "trip==1+1", "--where", "trip=Couple"]
    result = cli(
        "report", model, file, "-o", page, "-o", workbook_path, "--date", "date", "--by", "trip", *filter_options
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert parse_embedded_data(page.read_text())["total"] == (unseen["trip"] != "Business").sum()
    assert str(tmp_path) not in page.read_text()
    sheets = openpyxl.load_workbook(workbook_path)
    assert sheets.sheetnames[:7] == ["overview", "distribution", "drivers", "trends", "changes", "segments", "themes"]
    assert {"complaints", "alerts", "coverage", "about"} < set(sheets.sheetnames)
    assert {(cell.value, cell.data_type) for cell in sheets["segments"]["B"][1:]} == {("=1+1", "s"), ("Couple", "s")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "trips"], "Did you mean 'trip'"),
        (["--by", "title"], "holds review text"),
        (["--where", "trip=Solo"], "It has: "),
        (["--where", "trip"], "NAME=VALUE"),
        (["--where", "id=00001"], "only 1 review for: id is 00001. A report needs at least 10"),
        (["--since", "2024"], "--date"),
        (["--date", "date", "--since", "2030"], "no reviews for: since 2030-01-01"),
        (["--date", "date", "--until", "soon"], "'soon' is not a date"),
        (["--date", "trip"], "row 2, column 'trip'"),
        (["--overall", "trip"], "is not a rating"),
        (["-o", "report.pdf"], ".html or .xlsx"),
    ],
)
def test_invalid_option_exits_with_message(cli, model, unseen, tmp_path, options, message):
    unseen.write_csv(file := tmp_path / "reviews.csv")
    result = cli("report", model, file, "-o", tmp_path / "report.html", *options)
    assert result.returncode == 2
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [file]


def test_empty_table_and_overwriting_input_are_rejected(rater, unseen, tmp_path):
    with pytest.raises(AspectraError, match="has no reviews"):
        analyse(rater, unseen.clear())
    unseen.head(10).write_excel(file := tmp_path / "reviews.xlsx")
    with pytest.raises(AspectraError, match="would replace the input"):
        analyse(rater, file).save(file)


ROW_STRATEGY = st.fixed_dictionaries(
    {
        "title": st.none() | st.text(max_size=8),
        "review": st.sampled_from([None, "", "NA", "Rude staff.", "Tasty food, tiny room.", "</script>", "好"]),
        "stars": st.none() | st.integers(1, 5),
        "food": st.none() | st.integers(1, 5),
        "day": st.sampled_from([None, "NA", "2024-01-01", "2024-05-17", "Aug-15"]),
        "trip": st.sampled_from([None, "Other", "a"]),
    }
)


@settings(max_examples=25)
@given(st.lists(ROW_STRATEGY, min_size=1, max_size=6), st.sampled_from([10, 13, 72]))
def test_any_small_table_renders_complete_page(rater, rows, row_count):
    html = analyse(rater, (rows * row_count)[:row_count], date="day", by="trip").html()
    assert len(parse_embedded_data(html)["reviews"]) == row_count
    assert not re.search(r"\b(nan|None|inf)\b", html[html.index("<header>") : html.index("</main>")])
