"""Conversion of token ranges to character spans of the original cells."""

import numpy as np
import polars as pl

from aspectra.compiled import compile_kernel
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import TokenSpans

QUOTE_SCHEMA = {"column": pl.String(), "start": pl.Int64(), "end": pl.Int64(), "text": pl.String()}


def extract_quotes(
    texts: pl.DataFrame, corpus: Corpus, spans: TokenSpans, first_tokens: np.ndarray, end_tokens: np.ndarray
) -> pl.DataFrame:
    """Extract the text of token ranges, without line breaks, commas and bullets at their ends.

    Args:
        texts: The text columns.
        corpus: The tokens of `texts`.
        spans: The character offsets of those tokens.
        first_tokens: The position in `corpus` of each range's first token.
        end_tokens: The position after each range's last token.

    Returns:
        A row of `QUOTE_SCHEMA` for each range, such that `cell[start:end] == text`.
    """
    last_tokens = end_tokens - 1
    first_tokens = first_tokens.astype(np.int64)  # a copy
    _trim_ranges(first_tokens, last_tokens, spans.can_start_quote, spans.can_end_quote)

    starts, ends = spans.starts[first_tokens], spans.ends[last_tokens]
    column_indices, rows = corpus.column_indices[first_tokens], corpus.find_review_indices(first_tokens)
    cells = [column.to_list() for column in texts]
    locations = zip(column_indices.tolist(), rows.tolist(), starts.tolist(), ends.tolist(), strict=True)
    quotes = [cells[column_index][row][start:end] for column_index, row, start, end in locations]
    column_names = np.array(texts.columns, object)[column_indices].tolist()
    values = zip(QUOTE_SCHEMA.items(), (column_names, starts, ends, quotes), strict=True)
    return pl.DataFrame([pl.Series(name, cells, dtype) for (name, dtype), cells in values])


@compile_kernel
def _trim_ranges(
    first_tokens: np.ndarray, last_tokens: np.ndarray, can_start_quote: np.ndarray, can_end_quote: np.ndarray
) -> None:
    """Move the ends of each range inwards, to tokens that a quote may end and start at. One token always remains."""
    for index in range(len(first_tokens)):
        while last_tokens[index] > first_tokens[index] and not can_end_quote[last_tokens[index]]:
            last_tokens[index] -= 1
        while first_tokens[index] < last_tokens[index] and not can_start_quote[first_tokens[index]]:
            first_tokens[index] += 1
