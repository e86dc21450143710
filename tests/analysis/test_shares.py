import numpy as np
import pytest
from scipy import stats

from aspectra.analysis.shares import compare_shares, compute_difference_interval, compute_share_interval


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 10), (10, 10), (57, 2000)])
def test_interval_equals_wilsons(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert compute_share_interval(np.array(count), np.array(total)) == pytest.approx(expected, abs=1e-4)


def test_difference_interval_matches_published_example():
    # Newcombe 1998, table II: 56/70 less 48/80, by method 10.
    interval = compute_difference_interval(np.array([48, 56]), np.array([80, 70]))
    assert interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("table", [(12, 200, 20, 4000), (57, 2000, 120, 40000), (60, 100, 400, 1000), (10, 50, 0, 300)])
def test_z_score_is_close_to_fishers_exact_test(table):
    count, total, other_count, other_total = table
    cells = [[count, total - count], [other_count, other_total - other_count]]
    expected = stats.norm.isf(stats.fisher_exact(cells, alternative="greater").pvalue)
    assert compare_shares(*map(np.array, table)) == pytest.approx(expected, abs=0.2)
    assert compare_shares(*map(np.array, table[2:] + table[:2])) == pytest.approx(-expected, abs=0.2)
