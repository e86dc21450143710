from types import SimpleNamespace

import numpy as np

from aspectra.workflows.pick import _select_diverse_reviews


def test_cluster_contributes_the_review_whose_aspects_differ_most():
    predictions = SimpleNamespace(expected=np.array([[1, 1], [2, 2], [4, 2], [3, 3], [5, 5], [3, 4], [1, 5]], float))
    assert _select_diverse_reviews(predictions, np.arange(6), 1, np.random.default_rng(0)).tolist() == [2]
