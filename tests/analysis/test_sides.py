from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError
from aspectra.analysis.periods import Periods
from aspectra.analysis.sides import parse_comparison, select_period_sides, select_value_sides


def get_day(index):
    return date(2024, 1, 1) + timedelta(index)


def select_sides(days_by_value, values=None, column="product"):
    names = pl.Series(column, [value for value, days in days_by_value.items() for _ in days])
    dates = pl.Series([get_day(day) for days in days_by_value.values() for day in days])
    return select_value_sides(names, values or list(days_by_value)[:2], dates, "reviews.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [(None, None), ("last", "last"), ("v=1.0, 2.0", {"v": ["1.0", "2.0"]}), ('c="a, b",c=d', {"c": ["a, b", "c=d"]})],
)
def test_comparison_is_parsed(text, expected):
    assert parse_comparison(text) == expected


@pytest.mark.parametrize("text", ["", "first", "brand", "brand=", "brand=A", "brand=A,B,C"])
def test_invalid_comparison_is_rejected(text):
    with pytest.raises(AspectraError, match="one column and two of its values"):
        parse_comparison(text)


@pytest.mark.parametrize(
    ("column", "earlier", "later"),
    [
        ("app", "10.83.12", "10.84.5"),
        ("app", "1.9.0", "1.10.0"),
        ("app", "v9", "v10"),
        ("app", "2.0.0-rc1", "2.0.0"),
        ("app_version", "2.9", "2.10"),
        ("Release", "2.0", "2.0.1"),
    ],
)
def test_versions_are_compared_whole_in_version_order(column, earlier, later):
    sides = select_sides({later: range(50, 100), earlier: range(100)}, column=column)
    assert (sides.labels, sides.basis) == ((earlier, later), "sequence")
    assert sides.indices.tolist() == [1] * 50 + [0] * 100


@pytest.mark.parametrize("late_days", [[], [*range(100, 200, 8)]], ids=["disjoint", "a few late reviews"])
def test_value_that_replaced_another_is_compared_whole(late_days):
    sides = select_sides({"new menu": range(100, 200), "old menu": [*range(100)] * 3 + late_days})
    assert (sides.labels, sides.basis) == (("old menu", "new menu"), "sequence")
    assert sides.sizes.tolist() == [300 + len(late_days), 100]


@pytest.mark.parametrize("early_days", [[], [0]], ids=["plain", "one early review"])
def test_products_are_compared_over_the_dates_that_both_cover(early_days):
    sides = select_sides({"1002": [*early_days, *range(330, 400)], "1001": range(360)})
    assert (sides.labels, sides.basis) == (("1002", "1001"), "common_dates")
    assert (sides.date_range, sides.sizes.tolist()) == ((get_day(330), get_day(359)), [30, 30])
    assert f"leaves out {370 + len(early_days)} of their reviews" in sides.notes[0]


def test_values_are_matched_without_regard_to_case_and_need_no_dates():
    sides = select_value_sides(pl.Series("brand", ["Acme", "Zed"] * 10), ["zed", "ACME"], None, "reviews.csv")
    assert (sides.labels, sides.basis, sides.indices.tolist()) == (("Zed", "Acme"), "all", [1, 0] * 10)


@pytest.mark.parametrize(
    ("days_by_value", "values", "message"),
    [
        ({"A": range(50), "B": range(9)}, None, "'B' has only 9 reviews. Each side"),
        ({"A": range(0, 500, 5), "B": range(200, 230)}, None, "'A' has only 6 reviews within the dates that both"),
        ({"A": range(50), "B": range(50)}, ["A", "a"], "two different values"),
        ({"A": range(50), "B": range(50)}, ["A", "C"], "has 'C' in 'product'. It has: "),
        ({"A": range(12), "B": range(12), "C": [1]}, None, "only 3 reviews after 9 are left out"),
    ],
)
def test_invalid_or_small_side_is_rejected(days_by_value, values, message):
    with pytest.raises(AspectraError, match=message):
        select_sides(days_by_value, values)


def test_reviews_on_neither_side_are_never_a_small_group():
    sides = select_sides({"A": [*range(50)] * 2, "B": range(50), "C": range(3)})
    assert sides.sizes.tolist() == [100, 43]
    assert "leaves out 7 of the reviews of B" in sides.notes[1]


def test_last_period_with_enough_reviews_is_compared_with_the_one_before():
    dates = pl.Series([date(2024, month, 5) for month in np.repeat([1, 2, 3, 4], [30, 20, 10, 9])])
    sides = select_period_sides(Periods.from_dates(dates, "month"))
    assert (sides.labels, sides.sizes.tolist()) == (("Feb 2024", "Mar 2024"), [20, 10])
    assert "under 10 reviews" in sides.notes[1]
    with pytest.raises(AspectraError, match="needs two quarters with at least 10 reviews each, and there is one"):
        select_period_sides(Periods.from_dates(dates, "quarter"))
