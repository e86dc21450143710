"""The affinity of words and clauses to each aspect."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aspectra.text.corpus import Corpus

# The minimum affinity of a seed keyword. Any other word's affinity is its cosine similarity to the aspect.
KEYWORD_AFFINITY = 0.88


@dataclass(frozen=True)
class KeywordIndex:
    """Each aspect's word affinities and multi-token keywords. An aspect without keywords has all zeros."""

    affinity: np.ndarray  # (aspects, vocabulary)
    # (phrases, 1 + tokens) each phrase's aspect index, then its token ids, padded with 0
    phrases: np.ndarray = field(default_factory=lambda: np.zeros((0, 1), np.int32))

    def compute_clause_affinity(self, corpus: Corpus, clause_starts: np.ndarray) -> np.ndarray:
        """Return the (aspects, clauses) maximum token affinity in the clauses of `corpus` at `clause_starts`."""
        affinity = self.affinity.take(corpus.ids, axis=1)  # (aspects, tokens)
        for aspect_index, *padded_ids in self.phrases.tolist():
            positions = find_phrase(corpus, [token_id for token_id in padded_ids if token_id])
            affinity[aspect_index, positions] = np.maximum(affinity[aspect_index, positions], KEYWORD_AFFINITY)
        return np.maximum.reduceat(affinity, clause_starts, axis=1)


def find_phrase(corpus: Corpus, phrase: Sequence[int]) -> np.ndarray:
    """Return the start position of each occurrence of the token ids `phrase` within one clause of `corpus`."""
    starts = np.flatnonzero(corpus.ids[: max(0, len(corpus.ids) - len(phrase) + 1)] == phrase[0])
    for offset, token_id in enumerate(phrase[1:], 1):
        starts = starts[(corpus.ids[starts + offset] == token_id) & (corpus.boundaries[starts + offset] == 0)]
    return starts
