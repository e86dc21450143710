from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.ngrams import NgramVocabulary, _compute_keys


@pytest.fixture
def corpus(encode_columns):
    return encode_columns(text=["very good film. " * 7, "very good film.", "very good film. very"])[1]


def test_ngrams_do_not_span_sentences(corpus):
    rows = NgramVocabulary.from_corpus(corpus, 100).encode(corpus).ids
    assert (rows[:5] > 0).sum(1).tolist() == [1, 2, 3, 3, 1]


@pytest.mark.parametrize(("review_index", "expected_count"), [(0, 3), (1, 1)])
def test_bag_counts_are_sublinear(corpus, review_index, expected_count):
    bags = NgramVocabulary.from_corpus(corpus, 100).encode_bags(corpus)
    rows = bags.take(np.array([review_index])).ids
    assert np.unique(rows[rows > 0], return_counts=True)[1].tolist() == [expected_count] * 9


def test_bags_keep_sentences_apart_and_omit_empty_ones(corpus):
    sentences = NgramVocabulary.from_corpus(corpus, 100).encode_bags(corpus).split(SENTENCE)
    row_counts = [np.count_nonzero(sentences.ids[start:end]) for start, end in pairwise(sentences.offsets)]
    assert row_counts == [9] * 5  # sentences 1, 3 and 7 of the first review; "very" is a second occurrence in the last


def test_ngram_of_two_reviews_is_not_stored_at_any_count(encode_columns):
    _, corpus = encode_columns(text=["jane roe " * 50, "jane roe", "roe. jane"])
    assert not NgramVocabulary.from_corpus(corpus, 100).encode(corpus).ids[:, 1:].any()


def test_word_with_count_zero_is_in_no_ngram(encode_columns):
    vocabulary = encode_columns(text=["good film"])[0].with_tokens(["superb"])
    corpus = vocabulary.encode(pl.DataFrame({"text": ["superb good film"] * 3}))
    ngrams = NgramVocabulary.from_corpus(corpus, 100, is_unknown=vocabulary.is_unknown)
    assert (ngrams.encode(corpus).ids[:3] > 0).sum(1).tolist() == [0, 1, 2]


def test_rows_and_bags_of_random_text_match_a_dictionary_lookup():
    rng = np.random.default_rng(0)

    def create_corpus():
        offsets = np.cumsum([0, *rng.integers(0, 90, 60)])
        boundaries = np.where(rng.random(offsets[-1]) < 0.1, SENTENCE, 0).astype(np.uint8)
        boundaries[offsets[offsets < offsets[-1]]] = SENTENCE
        ids = rng.zipf(1.3, offsets[-1]).clip(max=40).astype(np.int32)
        return Corpus(ids, np.zeros_like(boundaries), boundaries, offsets)

    ngrams, corpus = NgramVocabulary.from_corpus(create_corpus(), 1000), create_corpus()
    row_by_key = {key: row for row, key in enumerate(ngrams.keys.tolist())}
    expected = np.array(
        [[row_by_key.get(key, 0) for key in _compute_keys(corpus, length).tolist()] for length in (1, 2, 3)]
    ).T
    assert (expected > 0).any(0).all()
    np.testing.assert_array_equal(ngrams.encode(corpus).ids, expected)
    bags = ngrams.encode_bags(corpus)
    for (start, end), (bag_start, bag_end) in zip(pairwise(corpus.offsets), pairwise(bags.offsets), strict=True):
        counts = Counter(filter(None, expected[start:end].ravel().tolist()))
        expected_counts = {row: (count + 1).bit_length() - 1 for row, count in counts.items()}
        assert Counter(filter(None, bags.ids[bag_start:bag_end].ravel().tolist())) == expected_counts
