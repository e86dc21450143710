"""Converting point predictions of ratings to distributions over a scale's levels."""

from collections.abc import Sequence

import numpy as np

from aspectra.arrays import compute_softmax
from aspectra.schema.scale import get_normalized_levels

_PRIOR_PSEUDO_COUNT = 5  # ratings, spread evenly over the levels
_MIN_STANDARD_ERROR = 0.05
_GRID_SIZE = 1001  # distributions for each aspect
_TILT_PER_LEVEL = 4  # widens the grid until its means approach both ends of the scale
_MAX_ABSOLUTE_RATING = 0.95  # keeps a soft label from being one-hot


def build_distribution_grid(rating_counts: np.ndarray, standard_error: float) -> np.ndarray:
    """Tabulate distributions over one scale's levels, for a fine grid of means.

    Each is the levels' prior frequency times a normal likelihood, so that rarely used levels stay improbable.

    Args:
        rating_counts: (levels,) the number of training ratings at each level.
        standard_error: The error of the predictions, in normalized ratings.

    Returns:
        (distributions, levels) probabilities, in order of increasing mean.
    """
    level_count = len(rating_counts)
    normalized_levels = get_normalized_levels(level_count)
    prior = (rating_counts + _PRIOR_PSEUDO_COUNT / level_count) / (rating_counts.sum() + _PRIOR_PSEUDO_COUNT)
    prior_variance = prior @ normalized_levels**2 - (prior @ normalized_levels) ** 2
    standard_error = max(standard_error, 1 / (level_count - 1), _MIN_STANDARD_ERROR)
    precision = max(1 / standard_error**2 - 1 / prior_variance, 0)
    tilts = np.linspace(-1, 1, _GRID_SIZE)[:, None] * (precision + _TILT_PER_LEVEL * level_count)
    return compute_softmax(np.log(prior) + tilts * normalized_levels - precision * normalized_levels**2 / 2)


def build_soft_labels(normalized_ratings: np.ndarray, distribution_grids: Sequence[np.ndarray]) -> np.ndarray:
    """Replace each predicted rating by the distribution that has it as its mean.

    Args:
        normalized_ratings: (reviews, aspects) predictions.
        distribution_grids: The result of `build_distribution_grid` for each aspect.

    Returns:
        (reviews, aspects, levels) probabilities in float16, padded with zeros to the longest scale.
    """
    normalized_ratings = normalized_ratings.clip(-_MAX_ABSOLUTE_RATING, _MAX_ABSOLUTE_RATING)
    max_level_count = max(grid.shape[1] for grid in distribution_grids)
    probabilities = np.zeros((*normalized_ratings.shape, max_level_count), np.float16)
    for aspect_index, grid in enumerate(distribution_grids):
        grid_size, level_count = grid.shape
        grid_means = grid @ get_normalized_levels(level_count)
        grid_indices = np.searchsorted(grid_means, normalized_ratings[:, aspect_index]).clip(max=grid_size - 1)
        probabilities[:, aspect_index, :level_count] = grid[grid_indices]
    return probabilities
