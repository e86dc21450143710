"""The sample of clauses that a clause teacher labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.text.clauses import extract_clause_texts
from aspectra.text.corpus import CLAUSE, SENTENCE
from aspectra.text.hashes import hash_texts
from aspectra.text.vocabulary import Vocabulary, iter_chunks

_CLAUSE_OVERHEAD_TOKENS = 7  # of special tokens and a hypothesis, which a teacher reads with every clause
_MAX_REVIEW_CLAUSES = 60  # taken from one review, so that one very long review cannot use up the budget
_MIN_REVIEW_TOKENS = 8  # bounds the number of reviews that a budget can cover
_BALANCE_EXPONENT = 0.5  # 0 keeps the shares of the star levels, and 1 makes them equal


@dataclass(frozen=True)
class ClauseSample:
    """The clauses of some reviews, in reading order. All arrays are (clauses,).

    Attributes:
        texts: Each clause's text, as Python strings.
        column_indices: Its text column.
        starts_sentence: Whether it is the first of its sentence.
        review_indices: Equal for the clauses of one review.
        normalized_ratings: Its review's overall rating from -1 to 1; NaN if unknown.
    """

    texts: np.ndarray
    column_indices: np.ndarray
    starts_sentence: np.ndarray
    review_indices: np.ndarray
    normalized_ratings: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    def from_texts(
        cls, texts: pl.DataFrame, normalized_ratings: np.ndarray, vocabulary: Vocabulary, token_budget: float = np.inf
    ) -> "ClauseSample":
        """Split reviews into clauses.

        Args:
            texts: The text columns.
            normalized_ratings: (reviews,) the overall ratings from -1 to 1, or NaN.
            vocabulary: Finds the clauses.
            token_budget: If finite, only the first clauses that fit in it are taken, and few from each review.
        """
        chunk_arrays, first_row = [], 0
        for chunk in iter_chunks(texts, 200_000):
            corpus, spans = vocabulary.encode_with_spans(chunk)
            starts = corpus.find_starts(CLAUSE)
            rows = corpus.find_review_indices(starts)
            ranks = np.arange(len(starts)) - np.searchsorted(rows, rows)
            is_eligible = (ranks < _MAX_REVIEW_CLAUSES) | np.isinf(token_budget)
            costs = np.cumsum((np.diff(starts, append=len(corpus.ids)) + _CLAUSE_OVERHEAD_TOKENS) * is_eligible)
            arrays = (
                np.array(extract_clause_texts(chunk, corpus, spans), object),
                corpus.column_indices[starts],
                corpus.boundaries[starts] == SENTENCE,
                rows + first_row,
                normalized_ratings[rows + first_row],
            )
            chunk_arrays.append([array[is_eligible & (costs <= token_budget)] for array in arrays])
            token_budget -= costs.max(initial=0)
            first_row += len(chunk)
            if token_budget <= 0:
                break
        return cls(*map(np.concatenate, zip(*chunk_arrays, strict=True)))

    @classmethod
    def draw(
        cls,
        texts: pl.DataFrame,
        normalized_ratings: np.ndarray,
        vocabulary: Vocabulary,
        token_budget: int,
        rng: np.random.Generator,
    ) -> "ClauseSample":
        """As `from_texts`, for distinct reviews drawn by `rng`. Rare ratings, usually complaints, are drawn more."""
        rows = np.sort(np.unique(hash_texts(texts), return_index=True)[1])
        levels = np.nan_to_num(normalized_ratings[rows], nan=2).round(1)
        _, level_indices, level_counts = np.unique(levels, return_inverse=True, return_counts=True)
        # Sorting by exponential keys over weights is weighted sampling without replacement.
        keys = rng.exponential(size=len(rows)) * level_counts[level_indices] ** _BALANCE_EXPONENT
        rows = rows[np.argsort(keys)[: token_budget // _MIN_REVIEW_TOKENS]]
        return cls.from_texts(texts[rows], normalized_ratings[rows], vocabulary, token_budget)
