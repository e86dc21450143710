from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from aspectra.analysis.complaints import compute_segment_shares
from aspectra.analysis.results import run_analyses
from aspectra.analysis.segments import merge_small_segments


def test_share_counts_each_review_once_out_of_all_reviews(make_measure, make_dataset):
    spans = [(row, 0, "negative", "") for row in (0, 0, 1, 20)] + [(2, 0, "positive", ""), (21, 1, "negative", "")]
    dataset = make_dataset([make_measure("food", np.full(30, 3))], spans=spans)
    assert run_analyses(dataset, None).tables["complaints"]["aspect", "period", "reviews", "complaints"].rows() == [
        ("food", None, 30, 3),
        ("other", None, 30, 1),
    ]
    dates = pl.Series([date(2024, 1, 9)] * 20 + [date(2024, 2, 20)] * 10)
    table = run_analyses(replace(dataset, dates=dates), None, period="month").tables["complaints"]
    assert table["aspect", "period", "label", "reviews", "share"].rows() == [
        ("food", date(2024, 1, 1), "Jan 2024", 20, 0.1),
        ("food", date(2024, 2, 1), "Feb 2024", 10, 0.1),
        ("other", date(2024, 1, 1), "Jan 2024", 20, 0),
        ("other", date(2024, 2, 1), "Feb 2024", 10, 0.1),
    ]


def test_aspect_without_detectable_mentions_has_no_share(make_measure, make_dataset):
    unknown = make_measure("unknown", np.full(10, 3))
    dataset = make_dataset([unknown, replace(unknown, name="food", mentioned=np.zeros(10))])
    assert run_analyses(dataset, None).tables["complaint_totals"]["name", "share"].rows() == [("food", 0)]


def test_tables_do_not_reveal_whether_the_only_review_of_a_period_complains(make_measure, make_dataset):
    dates = pl.Series([date(2024, month, 1) for month in np.repeat([1, 2, 3, 4], [50, 45, 25, 1])])
    results = []
    for row in (119, 120):
        dataset = make_dataset([make_measure("food", np.full(121, 3))], spans=[(row, 0, "negative", "")])
        results.append(run_analyses(replace(dataset, dates=dates), None).tables)
    assert all(table.equals(results[1][name]) for name, table in results[0].items())
    assert results[0]["complaints"]["complaints"].to_list() == [0, 0, None, None]


def test_shares_of_periods_take_priority_over_those_of_segments_that_differ_by_one_review(make_measure, make_dataset):
    dates = pl.Series([date(2024, month, 1) for month in np.repeat([1, 2, 3], [50, 40, 30])])
    teams = merge_small_segments(pl.Series("team", np.repeat(["a", "b", "c"], [50, 41, 29])))
    dataset = make_dataset([make_measure("food", np.full(120, 3))], spans=[(0, 0, "negative", "")])
    tables = run_analyses(replace(dataset, dates=dates, segments=(teams,)), None).tables
    assert tables["complaints"]["complaints"].to_list() == [1, 0, 0]
    assert tables["segment_complaints"]["complaints"].to_list() == [1, None, None]


def test_segment_differences_are_flagged_and_empty_theme_cells_are_omitted(make_complaints):
    column = merge_small_segments(pl.Series("trip", np.repeat(["couple", "family", "solo"], [300, 200, 100])))
    rows = np.arange(600)
    complaints = make_complaints({"food": (rows % 10 == 0) | (rows >= 450)}, {"cold": (rows == 0) | (rows == 599)})
    table = compute_segment_shares(complaints, column, np.array([True, True, False]))
    assert table["segment", "name", "reviews", "complaints", "differs"].rows() == [
        ("couple", "food", 300, 30, "lower"),
        ("couple", "cold", 300, 1, None),
        ("family", "food", 200, 65, None),
        ("solo", "food", 100, None, None),
    ]


def test_at_most_5_percent_of_uniform_segment_tables_flag_a_difference(make_complaints):
    flagged_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        masks = [{str(share): rng.random(3000) < share for share in (0.01, 0.1, 0.4)} for _ in range(2)]
        column = merge_small_segments(pl.Series("shop", rng.integers(20, size=3000)).cast(pl.String))
        table = compute_segment_shares(make_complaints(*masks), column, np.ones(20, bool))
        flagged_count += table["differs"].count() > 0
    assert flagged_count <= 5
