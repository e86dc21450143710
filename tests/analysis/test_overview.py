from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from aspectra.analysis.overview import compute_distribution, compute_overview


def add_estimates(measure, mentioned, **changes):
    """Return `measure` with estimates that alternate between 2 and 4, and `mentioned` repeated to the same length."""
    values = np.resize([2.0, 4.0], len(measure.ratings))
    return replace(measure, expected=values, predicted=values, mentioned=np.resize(mentioned, len(values)), **changes)


def test_ratings_take_priority_and_estimates_count_only_mentions(make_measure, make_dataset):
    food = add_estimates(make_measure("food", np.random.default_rng(0).normal(4, 1, 1000)), [1.0, 0.0])
    row = compute_overview(make_dataset([food], spans=[(0, 0, "negative", "")] * 2)).row(0, named=True)
    assert (row["source"], row["mean"], row["n"]) == ("reviewers", pytest.approx(food.ratings.mean()), 1000)
    expected_interval = stats.ttest_1samp(food.ratings, 0).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(expected_interval, abs=1e-3)
    assert (row["estimate_mean"], row["estimate_n"], row["mention_share"], row["complaints"]) == (2, 500, 0.5, 1)


def test_estimates_take_priority_over_few_ratings(make_measure, make_dataset):
    ratings = np.array([5] * 12 + [np.nan] * 988)
    food = add_estimates(make_measure("food", ratings), [1.0, 0.0], supervision="overall stars")
    row = compute_overview(make_dataset([food])).row(0, named=True)
    assert (row["source"], row["mean"], row["rated_mean"], row["validated"]) == ("estimate", 2, 5, False)
    assert compute_distribution(make_dataset([food]))["n"].to_list() == [0, 500, 0, 0, 0]


def test_unknown_mentions_are_null_and_all_estimates_count(make_measure, make_dataset):
    food = add_estimates(make_measure("food", np.full(10, np.nan)), [np.nan])
    row = compute_overview(make_dataset([food])).row(0, named=True)
    assert (row["mean"], row["mention_share"], row["complaints"]) == (3, None, None)


def test_ten_identical_ratings_give_wide_interval(make_measure, make_dataset):
    row = compute_overview(make_dataset([make_measure("food", np.full(10, 5))])).row(0, named=True)
    assert row["low"] < 4.6 < row["high"] == 5
