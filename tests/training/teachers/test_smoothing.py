from types import SimpleNamespace

import numpy as np

from aspectra.training.teachers.smoothing import average_neighbors, score_best_words, smooth_labels


def test_neighbors_are_the_two_clauses_on_each_side_within_a_review():
    values = np.array([[1], [2], [4], [8], [16]], np.float32)
    means, has_neighbors = average_neighbors(values, np.array([0, 0, 0, 0, 1]))
    np.testing.assert_allclose(means[:, 0], [3, 13 / 3, 11 / 3, 3, 0])
    assert has_neighbors.tolist() == [True, True, True, True, False]


def test_smoothing_predicts_unlabelled_rows_and_ignores_their_labels():
    vectors = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    expected = vectors @ np.array([1, -2, 0], np.float32) + 3
    is_labelled = np.arange(200) < 100
    predictions = smooth_labels(vectors, np.where(is_labelled, expected, 99), 1e-3, is_labelled)
    np.testing.assert_allclose(predictions, expected, atol=1e-2)
    assert not smooth_labels(vectors, expected, 1, np.zeros(200, bool)).any()


def test_word_scores_as_high_in_a_long_clause_and_a_rare_word_borrows_from_a_similar_one():
    models = SimpleNamespace(
        compute_word_features=lambda words: np.array([[word.startswith("batt")] for word in words], np.float32)
    )
    texts = np.array(["battery"] * 50 + ["so it is"] * 50 + ["so it is the battery", "batteries", "parcels", "..."])
    labels = (np.arange(len(texts)) < 50)[:, None].astype(np.float32)
    short, *_, long, similar, unrelated, symbols = score_best_words(texts.astype(object), labels, models)[:, 0]
    assert short == long > similar > 0.1 > max(unrelated, symbols)
