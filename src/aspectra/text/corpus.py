"""Tokenized reviews as flat arrays, with their clause and sentence boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aspectra.arrays import compute_offsets, concatenate_ranges

# Boundary levels. They are ordered, because a sentence boundary is also a clause boundary.
CLAUSE, SENTENCE = 1, 2


@dataclass(frozen=True)
class Corpus:
    """Tokenized reviews. Review `i` has the token positions `offsets[i]:offsets[i + 1]`, and may be empty."""

    ids: np.ndarray  # (tokens,), or (tokens, 3) after n-gram encoding
    column_indices: np.ndarray  # (tokens,) the text column of each token
    boundaries: np.ndarray  # (tokens,) SENTENCE or CLAUSE at the first token of one, else 0
    offsets: np.ndarray  # (reviews + 1,)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        """The token count of each review."""
        return self.offsets[1:] - self.offsets[:-1]

    def find_starts(self, level: int) -> np.ndarray:
        """Return the position of the first token of each segment at `level`, CLAUSE or SENTENCE."""
        return (self.boundaries >= level).nonzero()[0]

    def find_review_indices(self, token_positions: np.ndarray) -> np.ndarray:
        """Return the index of the review that contains each of `token_positions`."""
        return np.searchsorted(self.offsets, token_positions, side="right") - 1

    def get_token_positions(self, rows: np.ndarray) -> np.ndarray:
        """Return the positions of all tokens of the reviews at the indices `rows`."""
        return concatenate_ranges(self.offsets[rows], self.lengths[rows])

    def take(self, rows: np.ndarray) -> "Corpus":
        """Return a corpus of the reviews at the indices `rows`, in that order."""
        positions = self.get_token_positions(rows)
        return Corpus(
            self.ids.take(positions, 0),
            self.column_indices[positions],
            self.boundaries[positions],
            compute_offsets(self.lengths[rows]),
        )

    def slice_nonempty(self, start: int, stop: int) -> "Corpus":
        """Return the non-empty reviews among `start:stop`, as views of this corpus's token arrays."""
        if stop - start == np.count_nonzero(self.lengths) == len(self):
            return self
        offsets = self.offsets[start : stop + 1][np.append(True, self.lengths[start:stop] > 0)]
        span = slice(offsets[0], offsets[-1])
        return Corpus(self.ids[span], self.column_indices[span], self.boundaries[span], offsets - offsets[0])

    def split(self, level: int) -> "Corpus":
        """Return the same tokens with each segment at `level`, CLAUSE or SENTENCE, as a separate review."""
        starts = self.find_starts(level)
        boundaries = self.boundaries.copy()
        boundaries[starts] = SENTENCE
        return Corpus(self.ids, self.column_indices, boundaries, np.append(starts, len(self.ids)))

    @staticmethod
    def concatenate(corpora: Sequence["Corpus"]) -> "Corpus":
        """Return one corpus with the reviews of all `corpora`, in order."""
        if len(corpora) == 1:
            return corpora[0]
        return Corpus(
            np.concatenate([corpus.ids for corpus in corpora]),
            np.concatenate([corpus.column_indices for corpus in corpora]),
            np.concatenate([corpus.boundaries for corpus in corpora]),
            compute_offsets(np.concatenate([corpus.lengths for corpus in corpora])),
        )
