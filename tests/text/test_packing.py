import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aspectra.schema.packing import Packing
from aspectra.text.packing import pack_corpus
from aspectra.text.segmentation import MAX_SENTENCE_TOKENS


@given(st.lists(st.integers(1, MAX_SENTENCE_TOKENS), min_size=1, max_size=20))
def test_each_sentence_is_within_one_row_and_followed_by_padding(encode_columns, lengths):
    _, corpus = encode_columns(text=["w " * length for length in lengths])
    packed = pack_corpus(corpus, Packing("sentence", block=4, gap=1, row=32))
    ids = packed.ids.reshape(-1, 128)
    assert np.count_nonzero(ids) == sum(lengths)
    assert not ids[:, -1].any()
    assert not ids.ravel()[packed.positions[corpus.offsets[1:] - 1] + 1].any()
    assert packed.block_to_unit[packed.positions // 4].tolist() == np.repeat(range(len(lengths)), lengths).tolist()
