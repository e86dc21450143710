from dataclasses import replace
from datetime import date
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from aspectra.analysis.results import run_analyses
from aspectra.analysis.segments import merge_small_segments
from aspectra.analysis.suppression import Grouping, select_visible_groups


def select_groups(*columns, values=None):
    values = np.ones(len(columns[0])) if values is None else values
    masks = select_visible_groups(values, [Grouping(indices, indices.max() + 1) for indices in columns])
    return [mask.tolist() for mask in masks]


def can_derive_small_group(known_sums):
    """Return whether a combination of the columns of `known_sums` has 1 to 9 non-zero rows, by exhaustive search."""
    patterns, counts = np.unique(known_sums, axis=0, return_counts=True)
    full_rank, rare_indices = np.linalg.matrix_rank(patterns), np.flatnonzero(counts < 10)
    return any(
        np.linalg.matrix_rank(np.delete(patterns, subset, axis=0)) < full_rank
        for size in range(1, 10)
        for subset in combinations(rare_indices, size)
        if counts[list(subset)].sum() < 10
    )


def test_smallest_visible_group_is_suppressed_with_a_small_one():
    assert select_groups(np.repeat([0, 1, 2, 3], [30, 12, 20, 1])) == [[True, False, True, False]]


def test_small_groups_that_total_ten_need_no_complement():
    assert select_groups(np.repeat([0, 1, 2], [30, 5, 5])) == [[True, False, False]]


def test_ungrouped_rows_count_as_a_hidden_group():
    assert select_groups(np.repeat([0, 1, -1], [30, 12, 2])) == [[True, False]]


def test_group_size_counts_ratings_and_not_reviews():
    values = np.append(np.ones(51), np.full(19, np.nan))
    assert select_groups(np.repeat([0, 1, 2], [30, 20, 20]), values=values) == [[True, False, False]]


def test_nearly_identical_columns_suppress_only_the_groups_that_differ():
    teams = np.repeat(np.arange(5), [15, 20, 25, 30, 35])
    sites = teams.copy()
    assert select_groups(teams, sites) == [[True] * 5] * 2
    sites[-1] = 3
    assert select_groups(teams, sites) == [[True] * 5, [True, True, True, False, False]]


def test_difference_of_three_columns_is_suppressed():
    # The first team is the first site, the first role and one more review. No two columns reveal that review.
    teams, sites, roles = (np.repeat([0, 1, 0], sizes) for sizes in ([0, 41, 40], [0, 20, 61], [20, 20, 41]))
    assert select_groups(teams, sites) == select_groups(teams, roles) == [[True, True]] * 2
    assert select_groups(teams, sites, roles)[2] == [False, False]


def test_independent_columns_are_not_suppressed():
    rng = np.random.default_rng(0)
    columns = [rng.permutation(120) % group_count for group_count in (8, 3, 4)]
    assert all(map(all, select_groups(*columns)))


@pytest.mark.parametrize("seed", range(60))
def test_no_combination_of_visible_sums_isolates_a_small_group(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 4, 6, 9, 10, 14, 25], 11)
    columns = [np.repeat(rng.integers(-1, rng.integers(2, 5), size=len(sizes)), sizes) for _ in range(2 + seed % 3)]
    known_sums = [np.ones(sizes.sum())]
    for indices, mask in zip(columns, select_groups(*columns), strict=True):
        known_sums += [indices == group for group in np.flatnonzero(mask)]
    assert not can_derive_small_group(np.column_stack(known_sums))


def test_tables_do_not_depend_on_which_of_two_reviews_gave_a_rating(make_measure, make_dataset):
    # The last review is alone in its team and undated. The one before it is in the smallest team and month.
    teams = merge_small_segments(pl.Series("team", ["a"] * 70 + ["b"] * 50 + ["c"]))
    dates = pl.Series([date(2024, month, 1) for month in np.repeat([1, 2, 3], [50, 45, 25])] + [None])
    results = []
    for last_ratings in ([1, 5], [5, 1]):
        food = make_measure("food", np.append(np.repeat([5, 2], [50, 69]), last_ratings))
        results.append(run_analyses(replace(make_dataset([food]), dates=dates, segments=(teams,)), None).tables)
    assert all(table.equals(results[1][name]) for name, table in results[0].items())
    assert (results[0]["segments"]["mean"].count(), results[0]["trends"]["mean"].count()) == (2, 2)


def test_few_ratings_have_no_mean_or_distribution(make_measure, make_dataset):
    food = make_measure("food", np.append(np.full(9, 2), np.full(30, np.nan)))
    tables = run_analyses(make_dataset([food]), None).tables
    assert tables["overview"].select("n", "mean", "low", "rated_mean", "rated_high").rows() == [(9, *[None] * 4)]
    assert tables["distribution"].select("n", "share").unique().rows() == [(None, None)]


def test_drivers_do_not_reveal_the_rating_of_a_review_without_stars(make_measure, make_dataset):
    ratings = np.resize([1.0, 3, 5], 61)
    stars = make_measure("stars", np.append(ratings[:-1], np.nan))
    row = run_analyses(make_dataset([make_measure("food", ratings)], stars), None).tables["drivers"].row(0, named=True)
    assert row["at_stake"] / row["effect"] == pytest.approx(5 - ratings.mean())
