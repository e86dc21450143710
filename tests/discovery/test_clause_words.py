import numpy as np

from aspectra.discovery.clause_words import ClauseWords


def split_into_pairs(runs):
    return [[run[start : start + 2] for start in range(0, len(run), 2)] for run in runs]


def test_words_are_counted_by_review_in_any_script():
    clauses = ["Slow check-in, 服务很好", "slow check-in 服务", "CHECK-IN 24 服务", "slow slow 24", "!!", "24"]
    words = ClauseWords.from_clauses(clauses, np.array([0, 1, 2, 0, 3, 3]), split_into_pairs)
    assert words.words == ["check-in", "服务"]  # two reviews use "slow", and "24" is no word
    assert words.presence.toarray().tolist() == [[1, 1]] * 3 + [[0, 0]] * 3


def test_neighbors_stop_at_clause_boundaries():
    words = ClauseWords.from_clauses(["a b", "a b", "a b rare"], np.arange(3), split_into_pairs)
    other, outside = 2, 3
    assert words.find_neighbors(1).tolist() == [1, outside, 1, outside, 1, other, outside]
