import numpy as np
import polars as pl
import pytest

from aspectra.discovery.labelled_keywords import find_labelled_keywords
from aspectra.text.vocabulary import Vocabulary


def learn_keywords(clauses, given=(["room"], ["food"]), excluded=((), ()), keyword_count=20):
    """`clauses` has each clause's text, the mentions of two aspects, and its number of occurrences."""
    rows = [(text, mentions) for text, mentions, count in clauses for _ in range(count)]
    texts = pl.DataFrame({"text": [f"{text} {index}" for index, (text, _) in enumerate(rows)]})
    vocabulary, mentions = Vocabulary.from_texts(texts), np.array([mentions for _, mentions in rows], np.float32)
    return find_labelled_keywords(vocabulary.encode(texts), mentions, vocabulary, given, excluded, keyword_count)


def test_only_frequent_words_of_one_aspect_are_learned_most_frequent_first():
    clauses = [
        ("best bed!", [1, 0], 20),
        ("shower", [1, 0], 25),
        ("best soup", [0, 1], 20),
        ("minibar", [1, 1], 20),
        ("curtain", [1, 0], 4),
        ("parking", [0, 0], 20),
    ]
    assert learn_keywords(clauses) == [("room", "shower", "bed"), ("food", "soup")]


@pytest.mark.parametrize(
    ("keyword", "word"), [("crash", "crash"), ("Crash", "crashing"), ("ad", "ads"), ("update", "updating")]
)
def test_form_of_a_rival_keyword_or_excluded_phrase_is_never_learned(keyword, word):
    clauses = [(word, [1, 0], 20)]
    assert learn_keywords(clauses)[0] == ("room", word)
    assert learn_keywords(clauses, given=(["room"], [keyword]))[0] == ("room",)
    assert learn_keywords(clauses, excluded=([keyword], []))[0] == ("room",)


def test_keyword_count_limits_new_words_but_not_given_ones():
    clauses = [("bed", [1, 0], 20), ("soup", [0, 1], 30), ("salad", [0, 1], 20)]
    keywords = learn_keywords(clauses, given=(["room", "suite", "sea view"], ["food"]), keyword_count=2)
    assert keywords == [("room", "suite", "sea view"), ("food", "soup")]
