"""The text of a corpus's clauses."""

import numpy as np
import polars as pl

from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.tokenizer import extract_clean_substrings
from aspectra.text.vocabulary import TokenSpans, flatten_cells


def extract_clause_texts(texts: pl.DataFrame, corpus: Corpus, spans: TokenSpans) -> list[str]:
    """Return the text of each clause, in its original case, without markup and with single spaces.

    Args:
        texts: One chunk of the text columns.
        corpus: `texts` as encoded by `Vocabulary.encode_with_spans`.
        spans: The token spans from the same call.

    Returns:
        One string for each position in `corpus.find_starts(CLAUSE)`.
    """
    first_tokens = corpus.find_starts(CLAUSE)
    last_tokens = np.append(first_tokens, len(corpus.ids))[1:] - 1
    cell_indices = corpus.find_review_indices(first_tokens) * texts.width + corpus.column_indices[first_tokens]
    return extract_clean_substrings(
        flatten_cells(texts), cell_indices, spans.starts[first_tokens], spans.ends[last_tokens]
    )
