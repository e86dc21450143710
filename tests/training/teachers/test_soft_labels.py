import numpy as np

from aspectra.training.teachers.soft_labels import build_distribution_grid, build_soft_labels


def test_soft_labels_have_predicted_mean_on_scales_of_different_lengths():
    grids = [build_distribution_grid(np.full(level_count, 10.0), 0.4) for level_count in (5, 3)]
    normalized_ratings = np.array([[-0.5, 0.25], [0.8, -0.7]])
    probabilities = build_soft_labels(normalized_ratings, grids).astype(float)
    np.testing.assert_allclose(probabilities.sum(2), 1, atol=1e-3)
    assert not probabilities[:, 1, 3:].any()
    levels = np.array([[-1, -0.5, 0, 0.5, 1], [-1, 0, 1, 0, 0]])
    np.testing.assert_allclose((probabilities * levels).sum(2), normalized_ratings, atol=0.02)
