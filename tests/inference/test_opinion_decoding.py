import numpy as np
import pytest

from aspectra.inference.opinion_decoding import OpinionDecoder
from aspectra.schema.manifest import OpinionThresholds
from aspectra.schema.opinions import NEGATIVE, NEUTRAL, POSITIVE
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus

COMPLAINT, PRAISE = (0.8, 0.1, 0.1), (0.1, 0.1, 0.8)
OTHER = 2  # the index after the two aspects


def decode_opinions(mentions, polarities, review_offsets=None, boundaries=SENTENCE, **thresholds):
    """Return (aspect index, clause index, polarity) for each opinion, and check that the scores are not modified.

    By default each clause is a sentence and a review.
    """
    decoder = OpinionDecoder(OpinionThresholds(**{"mention": 0.5, "neutral_weight": 0.5, "other": 0.75} | thresholds))
    scores = [np.array(mentions, float), np.array(polarities, float)]
    ones = np.ones(len(mentions), np.uint8)
    corpus = Corpus(ones, ones, boundaries * ones, np.array(review_offsets or range(len(mentions) + 1)))
    opinions = decoder.classify_polarities(scores, decoder.detect_mentions(scores, corpus, corpus), corpus)
    np.testing.assert_array_equal(scores[1], polarities)
    return list(zip(opinions.aspect_indices, opinions.clause_indices, opinions.polarity_indices, strict=True))


def test_each_mention_has_its_own_polarity_and_is_sorted_by_aspect():
    opinions = decode_opinions([[0.49, 0.5], [0.9, 0.9]], [[PRAISE, COMPLAINT, PRAISE], [COMPLAINT, PRAISE, PRAISE]])
    assert opinions == [(0, 1, NEGATIVE), (1, 0, NEGATIVE), (1, 1, POSITIVE)]


@pytest.mark.parametrize(
    ("polarity", "review_offsets", "expected"),
    [(COMPLAINT, [0, 5], NEUTRAL), ((0.99, 0.01, 0), [0, 5], NEGATIVE), (COMPLAINT, [0, 4, 5], NEGATIVE)],
    ids=["doubtful", "clear", "other review"],
)
def test_complaint_among_praise_must_be_clear(polarity, review_offsets, expected):
    opinions = decode_opinions([[1, 0]] * 5, [[(0, 0, 1)] * 3] * 4 + [[polarity] * 3], review_offsets)
    assert [polarity for *_, polarity in opinions] == [POSITIVE] * 4 + [expected]


@pytest.mark.parametrize(("probability", "expected"), [(0.6, NEUTRAL), (0.85, NEGATIVE)])
def test_weaker_opposite_opinion_in_one_sentence_must_be_clear(probability, expected):
    polarities = [[(0, 0.1, 0.9)] * 3, [(probability, 1 - probability, 0)] * 3]
    opinions = decode_opinions([[1, 0], [1, 1]], polarities, [0, 2], np.array([SENTENCE, CLAUSE]))
    assert opinions == [(0, 0, POSITIVE), (0, 1, expected), (1, 1, NEGATIVE)]


def test_mention_threshold_is_applied():
    assert decode_opinions([[0.3, 0.1]], [[PRAISE] * 3], mention=0.2) == [(0, 0, POSITIVE)]


@pytest.mark.parametrize(("neutral_weight", "expected"), [(1, NEUTRAL), (0.5, POSITIVE)])
def test_neutral_is_weighted(neutral_weight, expected):
    assert decode_opinions([[1, 0]], [[(0.1, 0.5, 0.4)] * 3], neutral_weight=neutral_weight) == [(0, 0, expected)]


def test_only_clear_opinions_without_an_aspect_are_other():
    clause_polarities = [COMPLAINT, (0.05, 0.9, 0.05), (0.3, 0, 0.7), PRAISE, PRAISE]
    polarities = [[COMPLAINT, COMPLAINT, polarity] for polarity in clause_polarities]
    opinions = decode_opinions([[0, 0]] * 4 + [[1, 0]], polarities)
    assert opinions == [(0, 4, NEGATIVE), (OTHER, 0, NEGATIVE), (OTHER, 3, POSITIVE)]
