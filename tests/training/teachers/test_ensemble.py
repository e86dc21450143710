import numpy as np

from aspectra.training.teachers import ensemble


def test_soft_labels_are_softmax_of_mean_logits(monkeypatch):
    member_logits = {"first": np.log([[[1, 4]]]), "second": np.log([[[1, 16]]])}
    monkeypatch.setattr(ensemble, "predict_logits", lambda network, *_: member_logits[network])
    teacher = ensemble.EnsembleTeacher([lambda: "first", lambda: "second"], context=None)
    probabilities = teacher.predict_soft_labels(reviews=None, examples=None).review_probabilities
    assert probabilities.dtype == np.float16
    np.testing.assert_allclose(probabilities, [[[1 / 9, 8 / 9]]], atol=1e-3)  # the geometric mean of the odds is 8
