import numpy as np
import polars as pl
import pytest

from aspectra import train_vectors
from aspectra.data.synthetic import sample_reviews
from aspectra.text.vocabulary import Vocabulary


def get_used_tokens(vocabulary):
    return set(vocabulary.tokens.filter(vocabulary.counts > 0)) - {"<word>", "\n"}


def test_word_needs_three_distinct_reviews():
    texts = pl.DataFrame(
        {
            "title": ["Roe", "Doe", "DOE", "Doe ", None, None],
            "review": ["roe roe roe clean", "bed", "bed", "bed", "roe clean", "clean"],
        }
    )
    vocabulary = Vocabulary.from_texts(texts)
    assert get_used_tokens(vocabulary) == {"clean"}
    assert {"roe", "doe"}.isdisjoint(vocabulary.tokens)


def test_spellings_within_one_review_count_once():
    assert "roo" not in Vocabulary.from_texts(pl.DataFrame({"text": ["roo rooo roooo"]})).tokens


def test_keywords_are_kept_at_any_count():
    vocabulary = Vocabulary.from_texts(pl.DataFrame({"text": ["front desk"]}), 0, keywords=["Front Desk", "sauna"])
    assert vocabulary.counts[vocabulary.lookup(pl.Series(["front", "desk", "sauna"]))].tolist() == [1, 1, 0]


def test_rare_use_of_a_base_word_is_not_counted():
    base = Vocabulary.from_texts(pl.DataFrame({"text": ["bed"]})).with_tokens(["jane"])
    assert get_used_tokens(Vocabulary.from_texts(pl.DataFrame({"text": ["jane roe"]}), base=base)) == set()


@pytest.mark.parametrize("identifier", ["jane.roe@example.org", "+44 20 7946 0958", "4111 1111 1111 1111"])
def test_identifier_in_many_reviews_is_not_stored(identifier):
    texts = pl.DataFrame({"text": [f"use {identifier} {word}" for word in ("now", "soon", "today", "later")]})
    assert get_used_tokens(Vocabulary.from_texts(texts)) == {"use"}


def test_vector_model_has_no_ngram_of_an_identifier_or_of_duplicates():
    reviews = sample_reviews(30)["review"].to_list()
    reviews += [
        f"Call 06 12 34 56 78 {word}. Rooms 12, 34, 56. Jane left. Roe left" for word in ("now", "soon", "later")
    ]
    artifacts = train_vectors(reviews + ["Jane Roe"] * 5, epochs=0).artifacts
    corpus = artifacts.vocabulary.encode(pl.DataFrame({"text": ["12 34 56", "Jane Roe", "Jane left"]}))
    assert np.count_nonzero(artifacts.ngrams.encode(corpus).ids, axis=1).tolist() == [1, 1, 1, 1, 1, 1, 2]
