import numpy as np
import polars as pl
import pytest

from aspectra.data.synthetic import sample_reviews
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.teachers.clause_sample import ClauseSample

TEXTS = sample_reviews(60)[["review"]]
VOCABULARY = Vocabulary.from_texts(TEXTS)


def split_clauses(texts, token_budget=np.inf):
    return ClauseSample.from_texts(texts, np.full(len(texts), np.nan), VOCABULARY, token_budget)


def draw_clauses(texts, ratings, token_budget, seed=0):
    frame = pl.DataFrame({"review": texts})
    return ClauseSample.draw(frame, np.array(ratings, float), VOCABULARY, token_budget, np.random.default_rng(seed))


def test_clauses_keep_their_review_column_sentence_and_rating():
    texts = pl.DataFrame(
        {"title": ["A good stay", None, None], "review": ["The bed was worn, the porter was kind. We left.", "", "😀"]}
    )
    sample = ClauseSample.from_texts(texts, np.array([0.5, 1, -1]), VOCABULARY)
    assert sample.texts.tolist() == ["A good stay", "The bed was worn,", "the porter was kind.", "We left.", "😀"]
    assert sample.column_indices.tolist() == [0, 1, 1, 1, 1]
    assert sample.starts_sentence.tolist() == [True, True, False, True, True]
    assert sample.review_indices.tolist() == [0, 0, 0, 0, 2]
    assert sample.normalized_ratings.tolist() == [0.5, 0.5, 0.5, 0.5, -1]


@pytest.mark.parametrize("token_budget", [30, 333, 2000])
def test_budget_selects_a_prefix_that_fits(token_budget):
    clauses, all_clauses = split_clauses(TEXTS, token_budget).texts.tolist(), split_clauses(TEXTS).texts.tolist()
    assert clauses == all_clauses[: len(clauses)]
    assert 0 < len(VOCABULARY.encode(pl.DataFrame({"review": clauses})).ids) <= token_budget
    assert len(split_clauses(TEXTS, token_budget + 30)) > len(clauses)


def test_giant_review_leaves_budget_for_the_others():
    texts = pl.DataFrame({"review": ["The bed was worn. " * 20_000, "Tasty coffee."]})
    assert split_clauses(texts, 5000).texts[-1] == "Tasty coffee."
    assert len(split_clauses(texts)) == 20_001


def test_identical_reviews_are_drawn_once():
    sample = draw_clauses(["Tiny room."] * 50 + ["Fair price."], [np.nan] * 51, 10_000)
    assert sorted(sample.texts) == ["Fair price.", "Tiny room."]


def test_draw_is_seeded_and_favors_rare_ratings():
    texts = [f"Stay {index}" for index in range(2000)]
    ratings = [-1] * 100 + [1] * 1900
    sample, repeated, reseeded = (draw_clauses(texts, ratings, 2000, seed) for seed in (0, 0, 1))
    assert sample.texts.tolist() == repeated.texts.tolist() != reseeded.texts.tolist()
    assert sample.normalized_ratings.tolist() == [ratings[texts.index(text)] for text in sample.texts]
    assert 0.1 < (sample.normalized_ratings == -1).mean() < 0.6
