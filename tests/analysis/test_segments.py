from collections import Counter

import hypothesis
import numpy as np
import polars as pl
from hypothesis import strategies as st

from aspectra.analysis.segments import compare_segments, format_segment_names, merge_small_segments


@hypothesis.given(st.dictionaries(st.sampled_from([*"abcde", "Other"]), st.integers(1, 20), min_size=1))
def test_merging_hides_small_segments_and_preserves_review_count(sizes):
    merged = merge_small_segments(pl.Series("team", list(Counter(sizes).elements())))
    large_sizes = {name: size for name, size in sizes.items() if size >= 10 and name != "Other"}
    if large_sizes and 0 < sum(sizes.values()) - sum(large_sizes.values()) < 10:
        del large_sizes[max(large_sizes, key=lambda name: (-large_sizes[name], name))]
    expected = Counter(large_sizes) + Counter(Other=sum(sizes.values()) - sum(large_sizes.values()))
    assert Counter(merged) == expected
    assert set(merged.dtype.categories) == set(expected)


def test_segment_names_are_normalized():
    assert format_segment_names(pl.Series([" a ", "", None])).to_list() == ["a", "Not given", "Not given"]
    assert format_segment_names(pl.Series([10.0, 1.5, float("nan")])).to_list() == ["10", "1.5", "Not given"]


def test_segment_names_ignore_letter_case():
    names = pl.Series(["LONDON", "London", " london", "London", "Straße", "STRASSE", "Straße", "other", "NOT GIVEN"])
    assert format_segment_names(names).to_list() == ["London"] * 4 + ["Straße"] * 3 + ["Other", "Not given"]


def test_significant_difference_is_flagged_except_in_suppressed_segment(make_measure):
    names = pl.Series("trip", ["couple"] * 300 + ["family"] * 100 + ["diplomat"] * 15)
    values = np.array([4, 5] * 150 + [2, 4] * 50 + [1] * 15)
    visible_masks = [np.array([True, True, False])]
    table = compare_segments((make_measure("food", values),), merge_small_segments(names), visible_masks)
    assert table.select("segment", "n", "mean", "differs").rows() == [
        ("couple", 300, 4.5, "higher"),
        ("family", 100, 3, "lower"),
        ("diplomat", 15, None, None),
    ]


def test_false_positive_rate_is_at_most_5_percent(make_measure):
    false_positive_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        probabilities = [0.1, 0.03, 0.07, 0.2, 0.6]
        measures = tuple(make_measure(str(index), 1 + rng.choice(5, 1500, p=probabilities)) for index in range(4))
        names = pl.Series("shop", rng.integers(30, size=1500)).cast(pl.String)
        table = compare_segments(measures, merge_small_segments(names), np.ones((4, 30), bool))
        false_positive_count += table["differs"].count() > 0
    assert false_positive_count <= 5
