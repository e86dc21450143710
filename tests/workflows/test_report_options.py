"""Periods, comparisons, duplicates and theme state, and the reviews behind each figure."""

from datetime import date

import openpyxl
import polars as pl
import pytest

from aspectra import AspectraError, analyse
from aspectra.analysis.queries import COUNT_COLUMNS, build_query, select_rows
from aspectra.analysis.results import TABLE_NAMES
from aspectra.data.synthetic import ASPECTS, sample_reviews

LONG_TEXT = "The staff were rude and nobody ever called me back on 07700 900123 about my lost suitcase."


@pytest.fixture(scope="module")
def versioned_reviews():
    """Reviews whose food is worse in version 2.10. The first 12 have the same text, and the next 3 have no date."""
    row, is_late = pl.int_range(pl.len()), pl.col("date") >= date(2025, 7, 1)
    return sample_reviews(2000, seed=2).with_columns(
        pl.when(row < 12).then(pl.lit(LONG_TEXT)).otherwise("review").alias("review"),
        pl.when(row >= 12).then("title"),
        pl.when(~row.is_between(12, 14)).then("date"),
        pl.when(row % 50 > 0).then("stars"),
        version=pl.when(is_late).then(pl.lit("2.10")).otherwise(pl.lit("2.9")),
    )


@pytest.fixture(scope="module", params=[[], ASPECTS], ids=["rated", "text only"])
def report(rater, versioned_reviews, request):
    reviews = versioned_reviews.drop(request.param)
    return analyse(rater, reviews, date="date", by="trip", compare={"VERSION": ["2.10", "2.9"]})


def test_every_count_equals_the_reviews_of_its_query(report):
    assert list(report.tables) == list(TABLE_NAMES)
    for name, table in report.tables.items():
        columns = table.columns if name == "coverage" else COUNT_COLUMNS[name]
        rows = table.gather_every(table.height // 100 + 1).to_dicts()
        cells = [(row, column) for row in rows for column in columns if row[column] is not None]
        assert cells, name
        for row, column in cells:
            query = build_query(report.findings, name, row, column)
            assert select_rows(report.findings, query).sum() == row[column], (name, row, column)


def test_column_that_is_not_a_count_has_no_query(report):
    with pytest.raises(ValueError, match="'mean' of the table 'overview' does not count reviews"):
        build_query(report.findings, "overview", report.tables["overview"].row(0, named=True), "mean")


def test_newer_version_is_worse_because_of_food(report, versioned_reviews):
    assert report.tables["comparison_sides"]["label"].to_list() == ["2.9", "2.10"]
    assert [fact.status for fact in report.findings.facts if fact.type == "comparison"] == ["worse"]
    cause = report.tables["comparison"].filter(kind="aspect").row(0, named=True)
    assert (cause["name"], cause["verdict"], len(cause["quotes"])) == ("food", "higher", 3)
    newer_texts = versioned_reviews.filter(version="2.10")["review"]
    assert all(newer_texts.str.contains(quote, literal=True).any() for quote in cause["quotes"])


def test_planted_drop_has_an_alert(report):
    alerts = report.tables["alerts"].filter(kind="aspect")
    assert alerts["name", "pattern", "period", "recent"].rows() == [("food", "shift", date(2025, 7, 1), True)]


def test_period_sets_the_unit_of_trends_and_of_the_last_comparison(rater, unseen):
    tables = analyse(rater, unseen, date="date", period="year", compare="last", quotes=False).tables
    expected = unseen.group_by(pl.col("date").dt.truncate("1y")).len().sort("date").rows()
    assert tables["complaints"].filter(aspect="food")["period", "reviews"].rows() == expected
    assert tables["comparison_sides"]["label", "reviews"].rows() == [(str(day.year), size) for day, size in expected]


def test_no_quotes_leaves_no_text_in_any_table(rater, versioned_reviews):
    report = analyse(rater, versioned_reviews, date="date", by="trip", compare="last", quotes=False)
    assert not [name for name in report.tables if "theme" in name]
    for name in ("alerts", "comparison"):
        assert report.tables[name].select("kind", pl.col("quotes").list.len()).unique().rows() == [("aspect", 0)]
    assert report.tables["duplicates"]["repeats", "text"].row(0) == (11, None)
    assert (report.theme_state, report.review_themes) == (None, None)


def test_duplicates_are_counted_or_dropped(rater, versioned_reviews):
    reviews = versioned_reviews.head(100)
    kept, dropped = (analyse(rater, reviews, deduplicate=deduplicate) for deduplicate in (False, True))
    masked_text = LONG_TEXT.replace("07700 900123", "•" * 12)
    assert kept.tables["duplicates"]["reviews", "repeats", "text"].rows() == [(12, 11, masked_text)]
    assert dropped.tables["duplicates"]["reviews", "repeats", "dropped"].rows() == [(1, 11, True)]
    assert (len(kept.findings.dataset), len(dropped.findings.dataset)) == (100, 89)
    assert "11 reviews with the same long text as an earlier one: left out of every figure." in dropped.heading.notes
    with pytest.raises(AspectraError, match="leaves only 9 of the reviews"):
        analyse(rater, reviews.head(20), deduplicate=True)


def test_review_themes_follow_the_source_rows_and_keep_their_ids(rater, unseen):
    first = analyse(rater, unseen, where={"trip": ["Family", "Couple"]})
    assert first.review_themes.is_null().to_list() == (unseen["trip"] == "Business").to_list()
    theme = first.tables["themes"].row(0, named=True)
    members = unseen.filter(first.review_themes.list.contains(theme["name"]))
    assert members.height == theme["reviews"]
    assert members["review"].str.contains(theme["quotes"][0], literal=True).any()
    second = analyse(rater, unseen.reverse(), theme_state=first.theme_state)
    assert second.tables["themes"].filter(theme=theme["theme"])["name"].item() == theme["name"]


def test_segments_and_sides_ignore_case_and_are_masked(rater, unseen):
    agents = pl.Series(["ysolde@example.org", "YSOLDE@example.org", "varrick@example.org", "Varrick@example.org"] * 100)
    compare = {"agent": ["ysolde@example.org", "varrick@example.org"]}
    report = analyse(rater, unseen.with_columns(agent=agents), by="agent", compare=compare)
    assert report.tables["segment_complaints"]["reviews"].unique().to_list() == [200]
    assert report.tables["comparison_sides"]["reviews"].to_list() == [200, 200]
    content = str([report.heading, report.findings.facts, [table.rows() for table in report.tables.values()]])
    assert "example.org" not in content + report.html()


def test_command_passes_the_options(cli, model, versioned_reviews, tmp_path):
    versioned_reviews.head(300).write_csv(file := tmp_path / "reviews.csv")
    options = ["--date", "date", "--period", "year", "--compare", "version=2.10,2.9", "--deduplicate"]
    result = cli("report", model, file, "-o", tmp_path / "report.xlsx", *options)
    assert result.returncode == 0
    assert "sets version 2.10 against the earlier 2.9" in result.stderr
    assert "report on 289 review" in result.stderr
    assert openpyxl.load_workbook(tmp_path / "report.xlsx")["trends"]["C2"].value == "2024"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--period", "hour"], "--period must be one of day, week, month, quarter, year, not 'hour'"),
        (["--period", "week"], "--period needs the reviews' dates. Name their column with --date"),
        (["--date", "month", "--period", "week"], "cannot be grouped by week. Use --period month"),
        (["--compare", "last"], "--compare last needs the reviews' dates"),
        (["--compare", "trip=Family"], "as in --compare brand=A,B"),
        (["--compare", "trips=Family,Couple"], "Did you mean 'trip'"),
        (["--where", "trip=Family", "--compare", "trip=Family,Couple"], "within the filters has 'Couple'"),
        (["--compare", "title=Good,Bad"], "Give --compare another column"),
        (["--compare", "id=00001,00002"], "'00001' has only 1 review. Each side of --compare needs at least 10"),
    ],
)
def test_invalid_option_exits_with_message(cli, model, unseen, tmp_path, options, message):
    unseen.with_columns(month=pl.col("date").dt.to_string("%Y-%m")).write_csv(file := tmp_path / "reviews.csv")
    result = cli("report", model, file, "-o", tmp_path / "report.html", *options)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [file])
    assert message in result.stderr
