"""Word vectors over a vocabulary, and their similarity to aspect directions."""

from dataclasses import dataclass

import numpy as np

from aspectra.arrays import l2_normalize
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, Vocabulary

_RELIABILITY_PRIOR_COUNT = 5  # the affinity of a word with this many occurrences is halved


@dataclass(frozen=True)
class WordVectors:
    """A vector for each token of a vocabulary.

    Attributes:
        vocabulary: Maps tokens to rows of `vectors`.
        vectors: (words, dimensions) unit or zero vectors. They are centred, so unrelated words have a cosine near 0.
    """

    vocabulary: Vocabulary
    vectors: np.ndarray

    def compute_affinity(self, directions: np.ndarray) -> np.ndarray:
        """Compute each word's cosine with each direction, shrunk towards 0 for rare words, whose vectors are noisy.

        Args:
            directions: (directions, dimensions) vectors of any length.

        Returns:
            (directions, words) affinities, which are 0 for punctuation and special tokens.
        """
        counts = self.vocabulary.counts
        reliability = self.vocabulary.is_word * counts / (counts + _RELIABILITY_PRIOR_COUNT)
        reliability[: UNKNOWN_SYMBOL + 1] = 0
        return (l2_normalize(directions) @ self.vectors.T * reliability).astype(np.float32)
