"""The decision rule that converts level probabilities into ratings."""

import numpy as np

_NORMALIZED_RANGE = 4  # errors are measured as on a 1-5 scale, so that one λ suits every scale


def decode_levels(
    probabilities: np.ndarray, level_counts: np.ndarray, squared_weight: float | np.ndarray
) -> np.ndarray:
    """Select the level r that maximizes P(r) - λ E[(r - rating)²].

    Args:
        probabilities: (reviews, aspects, levels).
        level_counts: (aspects,) the number of levels of each aspect's scale.
        squared_weight: λ, as a scalar or with shape (aspects, 1).

    Returns:
        (reviews, aspects) level indices.
    """
    level_indices = np.arange(probabilities.shape[2], dtype=np.float32)
    mean_indices = probabilities @ level_indices
    # E[(r - rating)²] is (r - mean)² plus the variance, which is the same for every r.
    distances = (level_indices - mean_indices[..., None]) * (_NORMALIZED_RANGE / (level_counts[:, None] - 1))
    return (probabilities - squared_weight * distances**2).argmax(2)
