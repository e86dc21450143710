from datetime import date

import numpy as np
import polars as pl
import pytest

from aspectra.analysis.periods import Periods
from aspectra.analysis.trends import classify_trends, compute_trends, detect_changes

# In days since the epoch.
FIRST_DAY, CHANGE_DAY = (int(np.datetime64(day).astype(int)) for day in ("2023-01-01", "2024-07-01"))


def build_periods(days):
    return Periods.from_dates(pl.Series(days, dtype=pl.Int32).cast(pl.Date))


def detect_all_changes(measures, periods):
    return detect_changes(measures, periods, np.ones((len(measures), periods.table.height), bool))


def test_step_is_always_detected_and_rarely_with_false_positives(make_measure):
    exact_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        days = FIRST_DAY + rng.integers(730, size=3000)
        noise = rng.normal(3.5, 1, (2, 3000))
        measures = (make_measure("steady", noise[0]), make_measure("food", noise[1] - 0.6 * (days >= CHANGE_DAY)))
        changes = detect_all_changes(measures, build_periods(days))
        step = changes.filter(aspect="food").sort("change").row(0, named=True)
        assert abs(step["start"] - date(2024, 7, 1)).days <= 31
        assert step["change"] == pytest.approx(-0.55, abs=0.2)
        exact_count += changes.select("period", pl.col("n_before") + pl.col("n_after")).rows() == [("Jul 2024", 3000)]
    assert exact_count >= 95


def test_temporary_shift_gives_two_change_points(make_measure):
    rng = np.random.default_rng(0)
    days = FIRST_DAY + rng.integers(730, size=3000)
    values = rng.normal(3.5, 1, 3000) - 0.8 * ((days >= CHANGE_DAY) & (days < CHANGE_DAY + 62))
    changes = detect_all_changes((make_measure("food", values),), build_periods(days))
    assert changes.select("period", pl.col("change").sign()).rows() == [("Jul 2024", -1), ("Sep 2024", 1)]


@pytest.mark.parametrize(
    ("review_count", "probabilities"), [(300, [0.2] * 5), (3000, [0.2] * 5), (1500, [0.05, 0.02, 0.03, 0.1, 0.8])]
)
def test_false_positive_rate_is_at_most_5_percent(make_measure, review_count, probabilities):
    false_positive_count = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        measures = tuple(
            make_measure(str(index), 1 + rng.choice(5, review_count, p=probabilities)) for index in range(7)
        )
        periods = build_periods(FIRST_DAY + rng.integers(730, size=review_count))
        false_positive_count += not detect_all_changes(measures, periods).is_empty()
    assert false_positive_count <= 10


@pytest.mark.parametrize(
    ("days", "expected_unit"),
    [
        (np.repeat(np.arange(20), 50), "day"),
        (np.arange(2000) % 200, "week"),
        (np.arange(3000) % 900, "month"),
        (np.append(np.arange(3000) % 900, -15000), "month"),
        (np.arange(600) * 5, "year"),
        (np.repeat([0, 31, 59], 100), "month"),
    ],
)
def test_period_unit_depends_on_dates(days, expected_unit):
    assert build_periods(FIRST_DAY + days).unit == expected_unit


def test_small_period_has_count_but_no_mean(make_measure):
    periods = build_periods([FIRST_DAY] * 12 + [FIRST_DAY + 1] * 5 + [None] * 3)
    table = compute_trends((make_measure("food", np.array([2, 4] * 6 + [1] * 8)),), periods, [np.array([True, False])])
    assert table.select("period", "n", "mean").rows() == [("1 Jan 2023", 12, 3), ("2 Jan 2023", 5, None)]


def test_change_excludes_suppressed_periods(make_measure):
    periods = build_periods(FIRST_DAY + np.repeat(np.arange(5), [50, 50, 1, 50, 50]))
    food = make_measure("food", np.repeat([5, 5, 3, 1, 1], [50, 50, 1, 50, 50]))
    changes = detect_changes((food,), periods, [np.array([False, True, False, True, True])])
    assert changes.select("period", "before", "after", "n_before", "n_after").rows() == [("4 Jan 2023", 5, 1, 50, 100)]


@pytest.mark.parametrize(
    ("review_count", "step", "expected_trend"), [(3000, 0, "steady"), (3000, 1, "alert"), (120, 0, "too_few")]
)
def test_trend_is_steady_only_with_enough_ratings(make_measure, review_count, step, expected_trend):
    rng = np.random.default_rng(0)
    days = FIRST_DAY + rng.integers(730, size=review_count)
    measures = (make_measure("food", rng.normal(3.5, 1, review_count) - step * (days >= CHANGE_DAY)),)
    periods = build_periods(days)
    masks = np.ones((1, periods.table.height), bool)
    assert classify_trends(measures, periods, masks, detect_changes(measures, periods, masks)) == [expected_trend]
