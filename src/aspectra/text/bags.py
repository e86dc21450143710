"""Texts as bags of tokens."""

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.text.vocabulary import Vocabulary


def count_tokens(texts: pl.Series, vocabulary: Vocabulary) -> sparse.csr_array:
    """Return a float32 (texts, vocabulary) matrix of how often each token occurs in each of `texts`."""
    corpus = vocabulary.encode(texts.to_frame())
    counts = sparse.csr_array(
        (np.ones(len(corpus.ids), np.float32), corpus.ids, corpus.offsets), (len(texts), len(vocabulary))
    )
    counts.sum_duplicates()
    return counts
