"""The mention and polarity teachers, with the stand-in models."""

import numpy as np
import polars as pl
import pytest
import torch

from aspectra.data.synthetic import sample_reviews
from aspectra.schema.opinions import NEGATIVE, NEUTRAL, POSITIVE
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.pretrained.models import load_pretrained_models
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.mentions import AspectQuery
from aspectra.training.teachers.polarities import classify_texts, predict_polarities
from aspectra.training.teachers.pretrained import PretrainedTeacher, compute_token_budget

TEXTS = sample_reviews(80)["review"].to_list()
VOCABULARY = Vocabulary.from_texts(pl.DataFrame({"text": TEXTS}))
ROOMS, SERVICE, FOOD = (
    AspectQuery(name, (keyword,)) for name, keyword in [("rooms", "bed"), ("service", "staff"), ("food", "breakfast")]
)


@pytest.fixture(scope="module")
def models():
    return load_pretrained_models("en", torch.device("cpu"))


def split_clauses(texts, ratings=None):
    ratings = np.full(len(texts), np.nan) if ratings is None else np.array(ratings, float)
    return ClauseSample.from_texts(pl.DataFrame({"text": texts}), ratings, VOCABULARY)


def label_texts(models, queries, texts):
    return PretrainedTeacher(models, queries).predict_clause_labels(split_clauses(texts))


def find_mentions(models, queries, clauses):
    """Return a (clauses, aspects) mask for `clauses`, which are labelled together with the synthetic reviews."""
    return (label_texts(models, queries, [*clauses, *TEXTS]).mentions[: len(clauses)] > 0.5).tolist()


def classify_clauses(models, sample, is_mentioned, is_selected=None):
    is_selected = np.ones(len(sample), bool) if is_selected is None else np.array(is_selected)
    return predict_polarities(sample, is_selected, np.array(is_mentioned, bool), ["rooms", "food"], models)


@pytest.mark.parametrize("aspect_count", [1, 2, 3])
def test_mentions_include_synonyms_and_exclude_other_topics(models, aspect_count):
    clauses = ["The shower was worn.", "The porter was slow.", "The coffee was fresh.", "We stayed for 3 nights."]
    mentions = find_mentions(models, [ROOMS, SERVICE, FOOD][:aspect_count], clauses)
    assert mentions == np.eye(4, aspect_count, dtype=bool).tolist()


def test_aspect_without_phrases_is_never_mentioned(models):
    labels = label_texts(models, [ROOMS, AspectQuery("", ()), FOOD], TEXTS)
    assert not labels.mentions[:, 1].any()
    np.testing.assert_array_equal(labels.mentions[:, ::2], label_texts(models, [ROOMS, FOOD], TEXTS).mentions)


def test_description_identifies_an_aspect(models):
    queries = [ROOMS, SERVICE, AspectQuery("", (), description="the breakfast")]
    assert find_mentions(models, queries, ["The coffee was fresh."]) == [[False, False, True]]


@pytest.mark.parametrize(
    ("phrase", "excluded_clause", "other_clause"),
    [
        ("coffee", "Stale COFFEES at breakfast", "Stale coffeecake at breakfast"),
        ("x*y", "Stale breakfast at x*y", "Stale breakfast at y"),
        ("c++", "Stale breakfast at c++", "Stale breakfast at c"),
        ("咖啡", "Stale breakfast 的咖啡店", "Stale breakfast 的茶店"),
    ],
)
def test_excluded_phrase_is_matched_literally(models, phrase, excluded_clause, other_clause):
    queries = [ROOMS, SERVICE, AspectQuery("food", ("breakfast",), exclude=(phrase,))]
    assert [row[2] for row in find_mentions(models, queries, [excluded_clause, other_clause])] == [False, True]


@pytest.mark.parametrize(
    "texts",
    [
        ["Breakfast"],
        ["Tiny bed."] * 30,
        ["😀", "😡😡", "👍. 👎"],
        ["房间很干净，服务很差。"],
        ["bed " * 3000],
        TEXTS[:20],
    ],
    ids=["one word", "identical", "emoji", "Chinese", "giant", "20 reviews"],
)
def test_degenerate_samples_get_valid_probabilities(models, texts):
    labels = label_texts(models, [ROOMS, SERVICE, AspectQuery("food", ("breakfast", "[a(", "\\1"))], texts)
    assert labels.mentions.shape == (len(split_clauses(texts)), 3)
    assert ((labels.mentions >= 0) & (labels.mentions <= 1)).all()
    totals = labels.polarities.sum(2).round(4)
    assert set(totals.ravel()) <= {0, 1}
    assert totals[(labels.mentions > 0.5).any(1)].all()


def test_texts_are_classified_without_context(models):
    texts = np.array(["The bed was filthy.", "We stayed for 3 nights.", "Delicious coffee"], object)
    probabilities = classify_texts(texts, models)
    assert probabilities.argmax(1).tolist() == [NEGATIVE, NEUTRAL, POSITIVE]


def test_rating_shifts_polarity_and_unselected_clause_is_unlabelled(models):
    sample = split_clauses(["We stayed for 3 nights."] * 4, [-1, np.nan, 1, np.nan])
    polarities = classify_clauses(models, sample, np.zeros((4, 2)), [True, True, True, False])
    low, unrated, high = polarities[:3, -1, POSITIVE]
    assert low < unrated < high
    assert not polarities[3].any()


def test_list_item_takes_polarity_from_its_own_sentence_only(models):
    texts = np.array(["Our bed,", "our coffee were awful.", "Our bed.", "Our coffee was awful."], object)
    sample = ClauseSample(texts, np.zeros(4, int), np.array([1, 0, 1, 1], bool), np.zeros(4, int), np.full(4, np.nan))
    polarities = classify_clauses(models, sample, [[1, 0], [0, 1]] * 2)
    assert polarities[:, -1].argmax(1).tolist() == [NEGATIVE, NEGATIVE, NEUTRAL, NEGATIVE]


def test_lexicon_labels_polarity_but_not_mentions(models):
    labels = PretrainedTeacher(models, [ROOMS, FOOD]).label_words(["filthy", "nights", "superb"])
    polarities = dict(zip(labels.texts, labels.polarities[:, -1].argmax(1), strict=True))
    assert polarities == {"filthy": NEGATIVE, "nights": NEUTRAL, "superb": POSITIVE}
    assert np.isnan(labels.mentions).all()


def test_token_budget_is_bounded_and_scales_with_effort(models):
    small, large, huge = (compute_token_budget(models, count, 1) for count in (20, 10**5, 10**7))
    assert 0 < small < large == huge
    assert compute_token_budget(models, 10**5, 2) == 2 * large
