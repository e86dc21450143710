"""Distinct labelled sentences, the aspects that they cover, and the split that validates a correction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.data.opinion_labels import OpinionLabels
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.hashes import hash_texts

MIN_VALIDATION_SENTENCES = 100  # that the model has not learned yet

_HELD_OUT_DIVISOR = 5
_MAX_HELD_OUT_SENTENCES = 500
_MIN_PARTIAL_SENTENCES = 50  # fewer may well omit an aspect by chance


def hash_sentences(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """Return the hash of each of `texts`, which ignores case and whitespace."""
    return hash_texts(pl.DataFrame({"text": list(texts)}, {"text": pl.String}))


def get_learned_hashes(artifacts: ModelArtifacts) -> np.ndarray:
    """Return the hashes of the sentences whose labels from people the rater in `artifacts` has learned."""
    return artifacts.arrays.get(keys.LABELLED_HASHES, np.zeros(0, np.uint64))


@dataclass(frozen=True)
class SentenceLabels:
    """Distinct sentences in the order of their hashes, so that a result does not depend on the order of a file.

    Attributes:
        texts: (sentences,) Python strings.
        hashes: (sentences,) from `hash_sentences`.
        mask: (sentences, aspects, 3) as in `OpinionLabels`.
        is_covered: (aspects,) False for an aspect on which the labels are silent, so that its absence means nothing.
    """

    texts: np.ndarray
    hashes: np.ndarray
    mask: np.ndarray
    is_covered: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, indices: np.ndarray) -> "SentenceLabels":
        return SentenceLabels(self.texts[indices], self.hashes[indices], self.mask[indices], self.is_covered)

    @classmethod
    def from_opinion_labels(cls, labels: OpinionLabels) -> "SentenceLabels":
        """Merge the opinions of equal sentences. Many sentences that never name an aspect do not cover it."""
        hashes, first_indices, indices = np.unique(hash_sentences(labels.texts), return_index=True, return_inverse=True)
        mask = np.zeros((len(hashes), *labels.mask.shape[1:]), bool)
        np.logical_or.at(mask, indices, labels.mask)
        is_named = mask.any((0, 2)) | np.isin(np.arange(mask.shape[1]), labels.denied_aspects)
        is_covered = is_named | (len(hashes) < _MIN_PARTIAL_SENTENCES or not is_named.any())
        return cls(np.array(labels.texts, object)[first_indices], hashes, mask, is_covered)

    def select_held_out(self, learned_hashes: np.ndarray) -> np.ndarray:
        """Return a mask of the sentences to score on. None is in `learned_hashes`, and all are False if few remain."""
        new_indices = np.flatnonzero(~np.isin(self.hashes, learned_hashes))
        count = min(len(new_indices) // _HELD_OUT_DIVISOR, _MAX_HELD_OUT_SENTENCES)
        # The lowest hashes are a random sample that changes little when labels are added.
        return np.isin(np.arange(len(self)), new_indices[: count * (len(new_indices) >= MIN_VALIDATION_SENTENCES)])
