import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from aspectra.data.synthetic import sample_reviews
from aspectra.sklearn import AspectRater, ReviewVectorizer

ASPECTS = ["rooms", "food"]


@pytest.fixture(scope="module")
def frame():
    """Filtered, so that the index has gaps."""
    return sample_reviews(600).to_pandas().query("trip != 'Family'")


@pytest.mark.parametrize("estimator", [AspectRater(["a"], settings={"width": 8}), ReviewVectorizer(8)], ids=str)
@pytest.mark.parametrize(
    "check",
    [
        # scikit-learn's other checks pass numeric input.
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_estimator_passes_sklearn_check(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_rater_works_in_pipeline_and_survives_joblib(frame, tmp_path):
    pipeline = make_pipeline(AspectRater()).fit(frame["review"][:300], frame[ASPECTS][:300])
    test_frame = frame[300:]
    y_pred = pipeline.predict(test_frame["review"])
    assert y_pred.shape == (len(test_frame), 2)
    assert set(y_pred.ravel()) <= {1, 2, 3, 4, 5}
    assert [aspect.name for aspect in pipeline[0].rater_.aspects] == ASPECTS
    assert pipeline[0].rater_.rating.teachers
    assert pipeline.score(test_frame["review"], test_frame[ASPECTS]) > 0.2
    assert np.isnan(pipeline.predict(np.array([["Tiny room"], [""]]))).tolist() == [[False] * 2, [True] * 2]
    joblib.dump(pipeline, tmp_path / "saved")
    np.testing.assert_array_equal(joblib.load(tmp_path / "saved").predict(test_frame["review"].tolist()), y_pred)
    with pytest.raises(ValueError, match="2 text column"):
        pipeline.predict(test_frame[["title", "review"]])
    with pytest.raises(NotFittedError):
        clone(pipeline).predict(["Tiny room"])


def test_named_columns_are_matched_by_name(frame):
    texts, ratings = frame[["title", "review"]], frame[ASPECTS]
    rater = AspectRater({"food": ["breakfast"], "Rooms": ["bed"]}, pretrained=False).fit(texts, ratings)
    assert rater.rater_.rating.teachers == ()
    assert [(aspect.name, aspect.keywords) for aspect in rater.rater_.aspects] == [
        ("Rooms", ("bed",)),
        ("food", ("breakfast",)),
    ]
    expected_score = rater.score(texts, ratings.to_numpy())
    assert expected_score > rater.score(texts, ratings.to_numpy()[:, ::-1])
    reversed_ratings = ratings[ASPECTS[::-1]]
    for y in (ratings, reversed_ratings, pl.from_pandas(reversed_ratings), pl.from_pandas(reversed_ratings).to_arrow()):
        assert rater.score(texts, y) == pytest.approx(expected_score)
    assert rater.score(texts, reversed_ratings.rename(columns={"rooms": "q1"})) == pytest.approx(expected_score)
    with pytest.raises(ValueError, match="y has 1 column"):
        rater.score(texts, ratings["food"])
    renamed_texts = frame[["review", "title"]].set_axis(["body", "headline"], axis=1)
    np.testing.assert_array_equal(rater.predict(renamed_texts), rater.predict(texts))


def test_cross_validation_with_one_aspect_and_two_text_columns(frame):
    rater = AspectRater({"food": ["breakfast", "dinner"]}, output="expected", pretrained=False)
    scores = cross_val_score(rater, frame[["title", "review"]], frame["food"].to_numpy(), cv=2, error_score="raise")
    assert scores.min() > 0.2


def test_grid_search_selects_vector_dimensions(frame):
    pipeline = make_pipeline(ReviewVectorizer(), Ridge())
    folds = [(np.arange(300), np.arange(300, len(frame)))]
    search = GridSearchCV(pipeline, {"reviewvectorizer__dimensions": [2, 64]}, cv=folds, error_score="raise")
    vectorizer = search.fit(frame["review"], frame["stars"]).best_estimator_[0]
    assert len(vectorizer.get_feature_names_out()) == 64
    assert vectorizer.transform(["qqq", "Tiny room"]).any(1).tolist() == [False, True]
