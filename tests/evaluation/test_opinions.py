import numpy as np
import pytest

from aspectra.evaluation.opinions import compute_opinion_scores


def build_mask(*sentences):
    """Return the mask of one aspect, from each sentence's polarities as characters of "-0+"."""
    return np.array([[[sign in sentence for sign in "-0+"]] for sentence in sentences])


def test_scores_match_counts():
    scores = compute_opinion_scores(
        build_mask("+", "-", "-", "0", "", "-+", "-", "0"), build_mask("+", "-0", "+", "-", "+", "+", "0", "0")
    )
    assert (scores.opinion_labelled, scores.opinion_predicted, scores.opinion_correct) == (6, 6, 3)
    assert (scores.opinion_f1, scores.polarity_accuracy, scores.polarity_pairs) == (50, 50, 4)
    assert (scores.complaint_precision, scores.complaint_recall) == (50, 25)
    assert scores.complaint_f1 == pytest.approx(100 / 3)


def test_undefined_scores_are_none():
    scores = compute_opinion_scores(build_mask("+"), build_mask(""))
    assert (scores.opinion_f1, scores.opinion_recall) == (0, 0)
    assert scores.opinion_precision is scores.complaint_f1 is scores.polarity_accuracy is None


@pytest.mark.parametrize("y_pred", [np.zeros((1, 2, 3), bool), np.zeros((1, 1, 3))])
def test_invalid_array_raises(y_pred):
    with pytest.raises(ValueError, match="y_pred"):
        compute_opinion_scores(build_mask("+"), y_pred)
