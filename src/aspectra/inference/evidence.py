"""Building evidence spans from clause-level opinions, independently of how those were detected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from aspectra.inference.quotes import extract_quotes
from aspectra.inference.session import BatchOutput
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus
from aspectra.text.vocabulary import TokenSpans

POLARITIES = np.array(["negative", "neutral", "positive"], object)


@dataclass(frozen=True)
class ClauseOpinions:
    """Parallel arrays with an entry for each mention of an aspect in a clause, sorted by aspect and then by clause."""

    aspect_indices: np.ndarray
    clause_indices: np.ndarray
    polarity_indices: np.ndarray  # into POLARITIES


class OpinionDetector(Protocol):
    """Turns a graph's outputs into the opinions of each clause."""

    def get_output_names(self, with_polarity: bool) -> list[str]:
        """Return the graph outputs that mentions need and, if `with_polarity`, polarities."""
        ...

    def pool_outputs(self, batch: BatchOutput, outputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Convert those `outputs` of one `batch` to scores, each with a row for each clause."""
        ...

    def detect_mentions(self, scores: Sequence[np.ndarray], corpus: Corpus, inputs: Corpus) -> np.ndarray:
        """Return an (aspects, clauses) mask from the `scores` of `corpus`, which the network read as `inputs`."""
        ...

    def classify_polarities(
        self, scores: Sequence[np.ndarray], mention_mask: np.ndarray, corpus: Corpus
    ) -> ClauseOpinions:
        """Return an opinion for each true entry of `mention_mask`, with its polarity from the `scores` of `corpus`."""
        ...


def build_evidence(texts: pl.DataFrame, corpus: Corpus, spans: TokenSpans, opinions: ClauseOpinions) -> pl.DataFrame:
    """Merge adjacent clauses of the same sentence, aspect and polarity into spans.

    Args:
        texts: The text columns.
        corpus: The tokens of `texts`.
        spans: The character offsets of those tokens.
        opinions: The opinions in the clauses of `corpus`.

    Returns:
        A row for each span, in the order of `opinions`: row, aspect (its index), column, start, end, text, polarity.
    """
    clause_offsets = np.append(corpus.find_starts(CLAUSE), len(corpus.ids))
    is_span_start = (
        (corpus.boundaries[clause_offsets[opinions.clause_indices]] == SENTENCE)
        | (np.diff(opinions.aspect_indices, prepend=-1) != 0)
        | (np.diff(opinions.polarity_indices, prepend=-1) != 0)
        | (np.diff(opinions.clause_indices, prepend=-1) != 1)
    )
    is_span_end = np.roll(is_span_start, -1)
    first_tokens = clause_offsets[opinions.clause_indices[is_span_start]]
    end_tokens = clause_offsets[opinions.clause_indices[is_span_end] + 1]
    rows = corpus.find_review_indices(first_tokens)
    polarities = POLARITIES[opinions.polarity_indices[is_span_start]].tolist()
    return pl.DataFrame(
        [
            pl.Series("row", rows),
            pl.Series("aspect", opinions.aspect_indices[is_span_start]),
            *extract_quotes(texts, corpus, spans, first_tokens, end_tokens),
            pl.Series("polarity", polarities, pl.String),
        ]
    )
