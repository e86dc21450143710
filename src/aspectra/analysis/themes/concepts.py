"""Concepts: sets of words with nearly one meaning, such as "noise", "noisy" and "loud"."""

import numpy as np

NO_CONCEPT = -1

_SYNONYM_SIMILARITY = 0.68  # a cosine, chosen by reading the themes of app and airline reviews
_MAX_POLARITY_GAP = 1.0  # antonyms, such as "clean" and "dirty", have similar vectors
_MAX_CANDIDATES = 4000  # for the head of a concept; the memory is quadratic in this
_MIN_HEAD_COUNT = 2
_BATCH_SIZE = 2000


def find_concepts(
    directions: np.ndarray, polarities: np.ndarray, counts: np.ndarray, is_cause: np.ndarray, known_ids: np.ndarray
) -> np.ndarray:
    """Map each word to the head of its concept: a frequent word that no more frequent head resembles.

    Args:
        directions: (vocabulary, dimensions) unit word vectors.
        polarities: (vocabulary,) from -1 for a word of complaints alone to 1 for a word of praise alone.
        counts: (vocabulary,) the number of opinions with each word.
        is_cause: (vocabulary,) the words that may have a concept.
        known_ids: The words that were heads in earlier runs. They remain heads.

    Returns:
        (vocabulary,) the id of the nearest head, or NO_CONCEPT if none is a synonym.
    """

    def compare_words(row_ids: np.ndarray, column_ids: np.ndarray) -> np.ndarray:
        is_opposite = np.abs(polarities[row_ids, None] - polarities[column_ids]) > _MAX_POLARITY_GAP
        return directions[row_ids] @ directions[column_ids].T * ~is_opposite

    polarities = polarities.astype(np.float32)
    frequent_ids = np.flatnonzero(is_cause & (counts >= _MIN_HEAD_COUNT))
    candidates = frequent_ids[np.argsort(-counts[frequent_ids], kind="stable")][:_MAX_CANDIDATES]
    heads = list(known_ids)
    is_covered = np.asarray((compare_words(candidates, known_ids) >= _SYNONYM_SIMILARITY).any(1))
    for index, is_synonym in enumerate(compare_words(candidates, candidates) >= _SYNONYM_SIMILARITY):
        if not is_covered[index]:
            heads.append(candidates[index])
            is_covered |= is_synonym

    concepts = np.full(len(counts), NO_CONCEPT)
    if not heads:
        return concepts
    head_ids, word_ids = np.unique(heads), np.flatnonzero(is_cause & (counts > 0))
    for batch_ids in np.split(word_ids, range(_BATCH_SIZE, len(word_ids), _BATCH_SIZE)):
        similarities = compare_words(batch_ids, head_ids)
        has_head = similarities.max(1) >= _SYNONYM_SIMILARITY
        concepts[batch_ids[has_head]] = head_ids[similarities.argmax(1)[has_head]]
    concepts[head_ids] = head_ids
    return concepts
