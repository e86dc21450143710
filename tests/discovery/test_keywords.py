import numpy as np
import polars as pl
import pytest

from aspectra.arrays import l2_normalize
from aspectra.discovery.keywords import (
    AspectKeywords,
    build_keyword_index,
    decode_phrases,
    expand_keywords,
    find_keywords,
    restrict_overlapping_aspects,
    split_aspect_name,
)
from aspectra.discovery.word_vectors import WordVectors
from aspectra.schema.aspects import Aspect
from aspectra.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("name", "expected_words"),
    [
        ("SeatComfort", ["seat", "comfort"]),
        ("score_comp_and_benefits", ["comp", "benefits"]),
        ("Food&Beverages", ["food", "beverages"]),
        ("Q3 TVRating", ["tv"]),
    ],
)
def test_split_aspect_name_drops_stop_words(name, expected_words):
    assert split_aspect_name(name) == expected_words


@pytest.fixture(scope="module")
def expand_aspect():
    """Return an aspect's keywords and unused seeds, over six word vectors that are 30 degrees apart on a circle."""
    texts = pl.DataFrame({"text": [f"bed pillow sheet towel front desk {number}" for number in range(50)]})
    vocabulary = Vocabulary.from_texts(texts)
    corpus, vectors = vocabulary.encode(texts), np.zeros((len(vocabulary), 2), np.float32)
    angles = np.radians(30 * np.arange(6))
    vectors[corpus.ids[:6]] = np.column_stack([np.cos(angles), np.sin(angles)])
    word_vectors = WordVectors(vocabulary, l2_normalize(vectors))

    def expand_aspect(keyword_count, name="x", seeds=()):
        (keywords,) = find_keywords([Aspect(name=name, column=None, keywords=seeds)], corpus, word_vectors)
        return decode_phrases(expand_keywords(keywords, word_vectors, keyword_count), vocabulary), keywords.unused_seeds

    return expand_aspect


def test_seeds_expand_by_cosine_and_unused_seeds_are_reported(expand_aspect):
    assert expand_aspect(3, seeds=("Bed", "duvet")) == (("bed", "pillow", "sheet"), ("duvet",))
    assert expand_aspect(1, seeds=("desk front", "front desk")) == (("front desk",), ("desk front",))


def test_aspect_without_seeds_falls_back_to_its_name(expand_aspect):
    assert expand_aspect(2, name="BedsRating")[0] == ("bed", "pillow")
    assert expand_aspect(2, name="q7")[0] == ()


def test_rare_aspect_near_frequent_aspect_is_restricted_to_its_seeds():
    vocabulary = Vocabulary(["<pad>", "<word>", "<sign>", "film", "screen", "wifi"], [0, 0, 0, 900, 900, 100])
    word_vectors = WordVectors(vocabulary, np.array([[0, 0]] * 3 + [[1, 0], [1, 0], [0.8, 0.6]], np.float32))
    overlapping = [AspectKeywords(((word_id,),), (), word_vectors.vectors[word_id]) for word_id in (3, 5)]
    assert build_keyword_index(overlapping, word_vectors).affinity[1, 4] > 0.7
    affinity = build_keyword_index(restrict_overlapping_aspects(overlapping, word_vectors), word_vectors).affinity
    np.testing.assert_allclose(affinity[:, 4:], [[1, 0.76], [0, 0.88]], atol=0.01)
