import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from aspectra.evaluation.metrics import compute_calibration_error, compute_contrasts


def test_calibration_error_is_mean_absolute_bin_residual():
    confidence, is_correct = np.array([0.95, 0.95, 0.25, 0.25]), np.array([True, False, False, True])
    assert compute_calibration_error(confidence, is_correct) == pytest.approx((0.45 + 0.25) / 2)


def test_contrast_is_roc_auc_of_rating_difference():
    rng = np.random.default_rng(0)
    y_true = rng.integers(5, size=(200, 2)).astype(float)
    y_expected = (y_true + rng.normal(size=y_true.shape)).round()
    y_true[:20, 0] = np.nan
    mask = np.abs(y_true[:, 0] - y_true[:, 1]) > 0
    aucs, counts = compute_contrasts(y_true, y_expected)
    assert counts[0, 1] == mask.sum()
    assert aucs[0, 1] == pytest.approx(
        roc_auc_score((y_true[:, 0] > y_true[:, 1])[mask], (y_expected[:, 0] - y_expected[:, 1])[mask])
    )


def test_contrast_is_at_chance_for_equal_predictions_across_aspects():
    y_true = np.random.default_rng(0).integers(5, size=(200, 2))
    aucs, _ = compute_contrasts(y_true, np.tile(y_true.mean(1, keepdims=True), 2))
    assert aucs[0, 1] == 0.5
