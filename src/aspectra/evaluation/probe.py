"""The linear probe that evaluates review vectors."""

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

_INVERSE_REGULARIZATION = 0.01  # the SVM's C


def fit_linear_probe(vectors: np.ndarray, labels: np.ndarray) -> Pipeline:
    """Return a linear SVM that is fitted to predict `labels` from (reviews, dimensions) `vectors`.

    The vectors are L2-normalized and then standardized, so that one regularization strength suits every network.
    """
    classifier = LinearSVC(C=_INVERSE_REGULARIZATION, dual=False)
    return make_pipeline(Normalizer(), StandardScaler(), classifier).fit(vectors, labels)
