"""Choosing the sentences whose labels would teach a rater most."""

import numpy as np

from aspectra.arrays import l2_normalize
from aspectra.training.clause_labels import ClauseLabels

_UNCERTAINTY_FLOOR = 0.01  # lets a sentence be chosen for its novelty alone
_NOISE_RANGE = (0.8, 1.2)  # of a random factor on each weight, so that seeds differ


def compute_uncertainty(clauses: ClauseLabels, sentence_indices: np.ndarray, sentence_count: int) -> np.ndarray:
    """Return, for each sentence, the summed variance of its opinions. `sentence_indices` has one for each clause."""
    probabilities = np.zeros((sentence_count, clauses.mentions.shape[1], 2), np.float32)
    np.maximum.at(probabilities, sentence_indices, clauses.mentions[..., None] * clauses.polarities[:, :-1, ::2])
    return (probabilities * (1 - probabilities)).sum((1, 2))


def select_sentences(vectors: np.ndarray, uncertainty: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Select up to `count` indices greedily, by `uncertainty` times the distance of `vectors` from those selected."""
    vectors = l2_normalize(vectors - vectors.mean(0))
    weights = (uncertainty + _UNCERTAINTY_FLOOR) * rng.uniform(*_NOISE_RANGE, len(vectors))
    distances, indices = np.ones(len(vectors), np.float32), []
    for _ in range(min(count, len(vectors))):
        index = int(np.argmax(weights * (distances + 1e-3)))
        indices.append(index)
        weights[index] = -np.inf
        np.minimum(distances, 1 - vectors @ vectors[index], out=distances)
    return np.array(indices, np.int64)
