import numpy as np
import pytest

from aspectra.analysis import regression
from aspectra.analysis.regression import fit_regression


def sample_data(seed, row_count, feature_count, missing_share=0):
    """Return correlated features, and a target whose slope is 2 for the first of them and 0 for the others."""
    rng = np.random.default_rng(seed)
    features = rng.normal(5, 1, (row_count, 1)) + rng.normal(0, 0.7, (row_count, feature_count))
    targets = 2 * features[:, 0] + rng.normal(size=row_count)
    features[rng.random(features.shape) < missing_share] = np.nan
    return features, targets


def test_complete_data_give_least_squares_with_robust_errors():
    features, targets = sample_data(0, 300, 1)
    targets += np.random.default_rng(1).normal(0, (features[:, 0] - 5) ** 2)
    design = np.column_stack([features, np.ones(300)])
    projection = np.linalg.pinv(design)
    residuals = targets - design @ projection @ targets
    hc1_errors = np.sqrt(projection**2 @ residuals**2 * 300 / 298)
    slopes, standard_errors = fit_regression(features, targets)
    assert (slopes[0], standard_errors[0]) == pytest.approx(((projection @ targets)[0], hc1_errors[0]), rel=1e-4)


def test_intervals_have_nominal_coverage_with_missing_values():
    fits = [fit_regression(*sample_data(seed, 400, 3, 0.4)) for seed in range(100)]
    coverage = np.mean([np.abs(slopes - [2, 0, 0]) < 1.96 * errors for slopes, errors in fits])
    assert 0.92 <= coverage <= 0.985


def test_identical_features_have_no_significant_slope():
    features, targets = sample_data(0, 300, 1)
    slopes, standard_errors = fit_regression(np.tile(features, 2), targets)
    assert slopes.sum() == pytest.approx(2, abs=0.2)
    assert (standard_errors > np.abs(slopes)).all()


def test_too_many_patterns_give_a_fit_on_a_sample(monkeypatch):
    data = sample_data(0, 5000, 8, 0.3)
    _, full_errors = fit_regression(*data)
    monkeypatch.setattr(regression, "_MAX_PATTERNS", 150)
    slopes, standard_errors = fit_regression(*data)
    assert (standard_errors > full_errors).all()
    assert (np.abs(slopes - 2 * np.eye(8)[0]) < 4 * standard_errors).all()
