from dataclasses import replace

import numpy as np
import pytest

from aspectra.analysis.comparison import compare_complaints, judge_share_differences
from aspectra.analysis.results import run_analyses
from aspectra.analysis.sides import Sides


def build_sides(size):
    return Sides("version", ("1", "2"), np.repeat([0, 1], size), "sequence")


def test_gap_in_stars_is_attributed_to_the_complaints_that_changed(make_complaints):
    sides, positions = build_sides(1000), np.arange(2000) % 1000
    has_crash, has_fee = positions < np.where(sides.indices, 250, 50), positions % 5 == 0
    complaints = make_complaints({"fees": has_fee, "crashes": has_crash}, {"rare": positions == 0, "login": has_crash})
    table = compare_complaints(complaints, sides, 5.0 - 3 * has_crash - has_fee)
    assert table["name", "share_a", "share_b", "verdict"].rows() == [
        ("crashes", 0.05, 0.25, "higher"),
        ("login", 0.05, 0.25, "higher"),
        ("fees", 0.2, 0.2, "similar"),
        ("rare", 0.001, 0.001, "too_few"),
    ]
    assert table["stars_explained"].to_list() == pytest.approx([-0.6, -0.6, 0, None])
    assert table["low"][0] < table["difference"][0] == 0.2 < table["high"][0]


def test_about_5_percent_of_equal_sides_have_a_significant_difference():
    counts = np.random.default_rng(0).binomial([500, 900], np.geomspace(0.005, 0.4, 30)[:, None], (200, 30, 2))
    verdicts = [judge_share_differences(report_counts, np.array([500, 900])) for report_counts in counts]
    assert sum(verdict.is_in(["higher", "lower"]).any() for verdict in verdicts) <= 10


@pytest.mark.parametrize(
    ("size", "drop", "verdict", "status"),
    [
        (500, 1, "lower", "worse"),
        (500, -1, "higher", "better"),
        (500, 0, "similar", "similar"),
        (12, 0, *["too_few"] * 2),
    ],
)
def test_real_ratings_decide_which_side_is_worse(make_measure, make_dataset, size, drop, verdict, status):
    sides = build_sides(size)
    stars = make_measure("stars", np.resize([2, 4], 2 * size) - drop * sides.indices)
    unrated = make_measure("food", np.full(2 * size, np.nan))
    estimated = replace(unrated, expected=6 - stars.ratings, predicted=6 - stars.ratings)
    results = run_analyses(make_dataset([estimated], stars), None, sides=sides)
    ratings = results.tables["comparison_ratings"]
    assert ratings["aspect", "mean_a", "difference", "verdict"].rows() == [("stars", 3, -drop, verdict)]
    assert [fact.status for fact in results.facts if fact.type == "comparison"] == [status]


def test_side_with_under_ten_ratings_has_no_mean(make_measure, make_dataset):
    stars = make_measure("stars", np.append(np.resize([2, 4], 59), np.full(41, np.nan)))
    spans = [(row_index, 0, "negative", "") for row_index in range(30, 100)]
    results = run_analyses(make_dataset([replace(stars, name="food")], stars, spans), None, sides=build_sides(50))
    ratings = results.tables["comparison_ratings"]
    assert ratings["n_b", "mean_a", "mean_b", "verdict"].row(0) == (9, None, None, "too_few")
    assert results.tables["comparison"]["stars_explained"].to_list() == [None]
    assert [fact.status for fact in results.facts if fact.type == "comparison"] == ["worse"]
