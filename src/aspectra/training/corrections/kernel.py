"""The similarity of clauses, along which a label spreads to other clauses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.arrays import l2_normalize, sum_segments
from aspectra.text.bags import count_tokens
from aspectra.text.phrases import count_words
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.teachers.clause_sample import ClauseSample

# Chosen by cross-validation on the dev sentences of restaurant and laptop.
_WORD_WEIGHTS = (0.28, 0.17)  # of the cosine of two words, and of its square
_CLAUSE_WEIGHTS = (0.28, 0.16)  # of the cosine of two clauses, and of the Gaussian kernel
_SENTENCE_WEIGHT = 0.11  # of the cosine of their sentences
_SHARPNESS = 2.0  # of the Gaussian kernel on unit vectors
_HALF_WEIGHT_FREQUENCY = 2e-3  # a word this frequent has half the weight of a rare one


@dataclass(frozen=True)
class ClauseFeatures:
    """What the kernel compares.

    Attributes:
        clause_vectors: (clauses, dimensions) unit vectors.
        sentence_vectors: (clauses, dimensions) the same for each clause's sentence.
        word_weights: (clauses, words) rows of unit length, or zero.
        word_vectors: (words, dimensions) unit vectors, or zero.
    """

    clause_vectors: np.ndarray
    sentence_vectors: np.ndarray
    word_weights: sparse.csr_array
    word_vectors: np.ndarray

    @classmethod
    def from_sample(
        cls, sample: ClauseSample, clause_vectors: np.ndarray, vocabulary: Vocabulary, word_features: np.ndarray
    ) -> Self:
        """Describe `sample` by its pretrained `clause_vectors`, and the `word_features` of `vocabulary`."""
        clause_vectors = l2_normalize(clause_vectors - clause_vectors.mean(0))
        offsets = np.append(np.flatnonzero(sample.starts_sentence), len(sample))
        clause_weights = np.sqrt(1 + count_words(sample.texts), dtype=np.float32)[:, None]
        sentence_vectors = l2_normalize(sum_segments(clause_vectors * clause_weights, offsets))

        presence = count_tokens(pl.Series(sample.texts.tolist(), dtype=pl.String), vocabulary).sign()
        word_ids = np.unique(presence.indices)
        frequencies = vocabulary.counts[word_ids] / vocabulary.counts.sum()
        weights = presence[:, word_ids] * (_HALF_WEIGHT_FREQUENCY / (_HALF_WEIGHT_FREQUENCY + frequencies))
        weights = sparse.csr_array(weights / np.sqrt(weights.power(2).sum(1) + 1e-6)[:, None], dtype=np.float32)
        word_vectors = l2_normalize(word_features[word_ids])
        return cls(clause_vectors, np.repeat(sentence_vectors, np.diff(offsets), 0), weights, word_vectors)

    def compute_kernel(self, row_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
        """Return the similarity of each clause at `row_indices` to each at `column_indices`; about 1 for itself."""
        rows, columns = self.word_weights[row_indices], self.word_weights[column_indices]
        row_words, column_words = np.unique(rows.indices), np.unique(columns.indices)
        cosines = self.word_vectors[column_words] @ self.word_vectors[row_words].T
        word_kernel = cosines * (_WORD_WEIGHTS[0] + _WORD_WEIGHTS[1] * cosines)
        kernel = rows[:, row_words] @ (columns[:, column_words] @ word_kernel).T
        cosines = self.clause_vectors[row_indices] @ self.clause_vectors[column_indices].T
        kernel += _CLAUSE_WEIGHTS[0] * cosines + _CLAUSE_WEIGHTS[1] * np.exp(_SHARPNESS * (cosines - 1))
        kernel += self.sentence_vectors[row_indices] @ (_SENTENCE_WEIGHT * self.sentence_vectors[column_indices].T)
        return kernel
