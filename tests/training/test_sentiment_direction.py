import numpy as np
from sklearn.linear_model import RidgeCV

from aspectra.arrays import l2_normalize
from aspectra.training.teachers.regressors import SentimentDirection


def test_alpha_from_sample_is_as_accurate_as_alpha_from_all_reviews():
    rng = np.random.default_rng(0)
    vectors, coefficients = l2_normalize(rng.normal(size=(20_000, 100))), rng.normal(0, 0.2, 100)
    ratings = vectors @ coefficients + rng.normal(0, 0.5, len(vectors))
    expected_error = np.linalg.norm(RidgeCV(np.logspace(-1, 2, 7)).fit(vectors, ratings).coef_ - coefficients)
    assert np.linalg.norm(SentimentDirection.fit(vectors, ratings).coefficients - coefficients) < 1.05 * expected_error
