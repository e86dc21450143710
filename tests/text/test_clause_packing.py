"""Packing for networks that take clauses as inputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.schema.packing import Packing
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus
from aspectra.text.packing import pack_corpus

# Each review is a list of clauses, each with its token count and whether it continues a sentence.
REVIEWS = st.lists(
    st.lists(st.tuples(st.integers(1, 20), st.booleans()), min_size=1, max_size=6), min_size=1, max_size=40
)
PAIR_PACKING = Packing("review", block=16, gap=4, clause_alignment=2)


def build_corpus(reviews):
    """Return a corpus whose token ids count from 1."""
    boundaries, offsets = [], [0]
    for clauses in reviews:
        for index, (length, continues) in enumerate(clauses):
            boundaries += [CLAUSE if index and continues else SENTENCE] + [0] * (length - 1)
        offsets.append(len(boundaries))
    ids = np.arange(1, len(boundaries) + 1)
    return Corpus(ids, np.zeros(len(ids), np.uint8), np.array(boundaries, np.uint8), np.array(offsets))


def test_odd_clause_is_padded_to_a_pair():
    corpus = build_corpus([[(3, False), (2, True)], [(1, False)]])
    packed = pack_corpus(corpus, Packing("review", block=4, gap=1, clause_alignment=2))
    assert packed.ids.tolist() == [[1, 2, 3, 0], [4, 5, 0, 0], [6, 0, 0, 0]]
    assert packed.clause_inputs[0].tolist() == [[1, 1, 1, 0], [2, 2, 0, 0], [3, 0, 0, 0]]


@pytest.mark.parametrize("packing", [PAIR_PACKING, Packing("window", block=14, clause_alignment=1)], ids=str)
@given(reviews=REVIEWS, bucket_shapes=st.booleans())
def test_clause_inputs_describe_every_token(packing, reviews, bucket_shapes):
    corpus = build_corpus(reviews)
    packed = pack_corpus(corpus, packing, bucket_shapes=bucket_shapes)
    clause_numbers, continues_sentence, clause_to_review = packed.clause_inputs
    lengths = [length for clauses in reviews for length, _ in clauses]
    assert packed.ids[packed.ids > 0].tolist() == packed.ids.ravel()[packed.positions].tolist() == corpus.ids.tolist()
    assert clause_numbers[packed.ids > 0].tolist() == np.repeat(np.arange(len(lengths)) + 1, lengths).tolist()
    assert not clause_numbers[packed.ids == 0].any()
    assert continues_sentence.tolist() == [
        index > 0 and continues for clauses in reviews for index, (_, continues) in enumerate(clauses)
    ]
    assert clause_to_review.tolist() == [row for row, clauses in enumerate(reviews) for _ in clauses]
    token_reviews = packed.unit_to_review[packed.block_to_unit[packed.positions // packing.block]]
    assert token_reviews.tolist() == np.repeat(clause_to_review, lengths).tolist()


@given(REVIEWS, st.booleans())
def test_no_pair_spans_two_clauses_and_reviews_keep_their_gap(reviews, bucket_shapes):
    corpus = build_corpus(reviews)
    packed = pack_corpus(corpus, PAIR_PACKING, bucket_shapes=bucket_shapes)
    first, second = packed.clause_inputs[0].reshape(-1, 2).T
    assert ((second == first) | (second == 0)).all()
    next_starts = np.append(packed.positions[corpus.offsets[1:-1]], packed.ids.size)
    assert (next_starts - packed.positions[corpus.offsets[1:] - 1] > PAIR_PACKING.gap).all()
