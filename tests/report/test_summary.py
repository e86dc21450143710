from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from aspectra import analyse
from aspectra.analysis.facts import Fact
from aspectra.report.summary import build_summary, format_alert_period


def get_sentences(report):
    return {sentence.label: sentence.text for sentence in build_summary(report.findings)}


def test_summary_states_the_planted_effects(report, table):
    sentences = get_sentences(report)
    assert sentences["Stars"] == f"1,004 reviews give {table['stars'].mean():.2f} out of 5 on average."
    assert sentences["Fix first"].startswith("Service has the most at stake")
    assert "since Jul 2025" in sentences["Lately"]
    assert "Food fell" in sentences["Ratings"] or "Overall stars fell" in sentences["Ratings"]
    before, after = (table.filter(release=release)["stars"].mean() for release in ("1.0", "2.0"))
    assert f"1.0: {after:.2f} stars against {before:.2f}." in sentences["Comparison"]
    assert "coffee" in sentences["Comparison"]


def test_summary_calls_the_release_with_lower_stars_worse(rater, unseen):
    reviews = unseen.with_columns(release=pl.when(pl.col("stars") < 3).then(pl.lit("2.0")).otherwise(pl.lit("1.0")))
    report = analyse(rater, reviews, compare={"release": ["2.0", "1.0"]})
    assert get_sentences(report)["Comparison"].startswith("2.0 is worse than 1.0")


def test_too_few_reviews_is_not_worded_as_no_change(rater, unseen):
    report = analyse(rater, unseen.head(30), date="date")
    assert get_sentences(report)["Lately"].startswith("There are too few reviews to tell")
    assert "No clear change" not in report.html()


def test_steady_sentence_names_untested_aspects(report):
    fact = Fact("recent_change", "alerts", (), "steady", ("SeatComfort", "food"))
    (sentence,) = build_summary(replace(report.findings, facts=(fact,)))
    assert sentence.text.endswith("too few to tell for Seat comfort and Food.")


@pytest.mark.parametrize(
    ("label", "last_label", "ongoing", "expected"),
    [
        ("4 May 2026", "4 May 2026", False, "on 4 May 2026"),
        ("2025", "2025", True, "in 2025"),
        ("Week of 4 May 2026", "Week of 4 May 2026", False, "in the week of 4 May 2026"),
        ("Week of 4 May 2026", "Week of 1 Jun 2026", False, "in the weeks of 4 May to 1 Jun 2026"),
        ("Jul 2025", "Dec 2025", True, "since Jul 2025"),
        ("Q1 2025", "Q3 2025", False, "from Q1 2025 to Q3 2025"),
    ],
)
def test_format_alert_period(label, last_label, ongoing, expected):
    dates = {"period": date(2026, 5, 4), "last_period": date(2026, 6, 1)}
    assert format_alert_period({"label": label, "last_label": last_label, "ongoing": ongoing} | dates) == expected
