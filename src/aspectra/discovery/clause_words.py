"""The recurring words of a sample of clauses, with their positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.text.privacy import MIN_REVIEW_COUNT
from aspectra.text.rules import UNSPACED_SCRIPTS

_UNSPACED_RUN = rf"[{UNSPACED_SCRIPTS}]+"
_SPACED_WORD = rf"[\w--[{UNSPACED_SCRIPTS}]]+"
_TOKEN = rf"{_UNSPACED_RUN}|{_SPACED_WORD}(?:-{_SPACED_WORD})*"
_WORD = r"^\p{L}[\p{L}\p{M}-]*$"
_MAX_WORD_COUNT = 1200


@dataclass(frozen=True)
class ClauseWords:
    """The tokens of some clauses, in order.

    Attributes:
        words: The lowercase words that several reviews use, the most widely used first.
        word_ids: (tokens,) each token's index in `words`, or `len(words)` for any other token.
        clause_indices: (tokens,) each token's clause.
        spellings: (tokens,) each token in its original case.
        review_indices: (clauses,) each clause's review.
    """

    words: list[str]
    word_ids: np.ndarray
    clause_indices: np.ndarray
    spellings: pl.Series
    review_indices: np.ndarray

    @classmethod
    def from_clauses(
        cls, clauses: Sequence[str], review_indices: np.ndarray, split_words: Callable[[list[str]], list[list[str]]]
    ) -> Self:
        """Tokenize `clauses`. `split_words` segments runs of the scripts that are written without spaces."""
        frame = pl.DataFrame({"token": pl.Series(clauses, dtype=pl.String), "review": review_indices})
        tokens = frame.with_row_index("clause").with_columns(pl.col("token").str.extract_all(_TOKEN))
        tokens = tokens.explode("token").drop_nulls()
        if runs := tokens["token"].filter(tokens["token"].str.contains(_UNSPACED_RUN)).unique().to_list():
            pieces = pl.col("token").replace_strict(runs, split_words(runs), default=pl.concat_list("token"))
            tokens = tokens.with_columns(pieces).explode("token").drop_nulls()
        tokens = tokens.with_columns(word=pl.col("token").str.to_lowercase())
        counts = tokens.group_by("word").agg(pl.col("review").n_unique())
        counts = counts.filter(pl.col("review") >= MIN_REVIEW_COUNT, pl.col("word").str.contains(_WORD))
        words = counts.sort("review", "word", descending=[True, False])["word"][:_MAX_WORD_COUNT].to_list()
        word_ids = tokens["word"].replace_strict(words, range(len(words)), default=len(words), return_dtype=pl.Int64)
        return cls(words, word_ids.to_numpy(), tokens["clause"].to_numpy().astype(int), tokens["token"], review_indices)

    @cached_property
    def presence(self) -> sparse.csr_array:
        """(clauses, words) 1 where a clause has a word."""
        shape = (len(self.review_indices), len(self.words) + 1)
        counts = sparse.csr_array((np.ones(len(self.word_ids)), (self.clause_indices, self.word_ids)), shape)
        return counts[:, :-1].sign().astype(np.float32)

    def find_neighbors(self, offset: int) -> np.ndarray:
        """Return the (tokens,) word id at `offset` from each token, or `len(words) + 1` beyond its clause."""
        positions = np.arange(len(self.word_ids)) + offset
        is_inside = (positions >= 0) & (positions < len(positions))
        is_inside &= self.clause_indices.take(positions, mode="clip") == self.clause_indices
        return np.where(is_inside, self.word_ids.take(positions, mode="clip"), len(self.words) + 1)

    def sum_by_word(self, token_values: np.ndarray) -> np.ndarray:
        """Return the (words,) sums of the (tokens,) `token_values`."""
        return np.bincount(self.word_ids, token_values, len(self.words) + 1)[:-1]

    @staticmethod
    def join_words(words: Sequence[str]) -> str:
        """Return `words` as a phrase, without spaces if their script has none."""
        return ("" if pl.Series(words).str.contains(_UNSPACED_RUN).all() else " ").join(words)
