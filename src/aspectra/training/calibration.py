"""Fitting, on the dev set, the parameters that convert logits to ratings."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from aspectra.arrays import compute_softmax
from aspectra.inference.decoding import decode_levels
from aspectra.schema.manifest import Calibration

# Candidates for λ. Below the first, uncertain ratings jump to the ends of the scale, and the MSE rises far more than
# the accuracy.
_SQUARED_WEIGHTS = (0.08, 0.1, 0.13, 0.16, 0.2, 0.3, 0.5)
_MAX_ACCURACY_LOSS = 0.005  # the fraction of the best accuracy that may be traded for a lower MSE
_LOG_TEMPERATURE_PRIOR_STD = 0.3  # keeps the temperature near 1 when dev has few ratings
_LOG_TEMPERATURE_BOUNDS = (-1.5, 1.5)


def fit_calibration(logits: np.ndarray, targets: np.ndarray, level_counts: np.ndarray) -> Calibration:
    """Fit the most probable temperature, then select the largest λ that costs at most 0.5% of the accuracy.

    That accuracy is the expected one under the calibrated probabilities, which a small dev set estimates with far
    less noise than the observed one.

    Args:
        logits: (reviews, aspects, levels) the network's output on dev.
        targets: One-hot ratings of the same shape; all zero where not rated.
        level_counts: (aspects,) the number of levels of each scale.

    Returns:
        The temperature and λ.
    """
    is_rated = targets.any(2)

    def compute_negative_log_posterior(log_temperature: float) -> float:
        penalty = (log_temperature / _LOG_TEMPERATURE_PRIOR_STD) ** 2 / 2
        log_probabilities = log_softmax(logits[is_rated] / np.exp(log_temperature), 1)
        return penalty - float((log_probabilities * targets[is_rated]).sum())

    temperature = float(np.exp(minimize_scalar(compute_negative_log_posterior, bounds=_LOG_TEMPERATURE_BOUNDS).x))
    probabilities = compute_softmax(logits / temperature)

    def compute_expected_accuracy(squared_weight: float) -> float:
        level_indices = decode_levels(probabilities, level_counts, squared_weight)
        return float(np.take_along_axis(probabilities, level_indices[..., None], 2)[is_rated].mean())

    min_accuracy = compute_expected_accuracy(0) * (1 - _MAX_ACCURACY_LOSS)
    acceptable_weights = [weight for weight in _SQUARED_WEIGHTS if compute_expected_accuracy(weight) >= min_accuracy]
    return Calibration(temperature=temperature, squared_weight=max(acceptable_weights, default=_SQUARED_WEIGHTS[0]))
