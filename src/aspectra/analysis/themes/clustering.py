"""Grouping the patterns that word one cause differently."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from aspectra.arrays import l2_normalize

# These were chosen by reading the themes of app, airline and hotel reviews. A similarity is a weighted mean of cosines.
_FEATURE_WEIGHTS = (0.42, 0.42, 0.16)  # of the words, the contexts and the aspects
_SAME_CAUSE_SIMILARITY = 0.77  # between a pattern and the first of its group
_TOPIC_MARGIN = 0.1  # added to that for a cause, such as "payment pending", to join a topic, such as "payment"
_SAME_GROUP_SIMILARITY = 0.73  # between two groups
# Two large groups are merged more readily, since their vectors are precise and a duplicate would be prominent.
_PEER_BONUS = 0.05
_PEER_SIZE_RATIO = 0.15  # from which the whole bonus applies
_OVERLAP_BONUS = 0.4  # times the share of the smaller group's opinions that are in both
_MIN_LARGE_SIZE = 5
_MAX_LARGE_GROUPS = 100


@dataclass(frozen=True)
class PatternFeatures:
    """What patterns, or groups of them, are compared by.

    Attributes:
        sizes: (patterns,) the weight of each one's opinions.
        word_vectors: (patterns, dimensions) the direction of its own words.
        context_vectors: (patterns, dimensions) the direction of all words of its opinions.
        aspect_counts: (patterns, aspects) the weight of its opinions about each aspect.
        mentions: (patterns, opinions) positive for its opinions, and for any that mentions it if it is a topic.
    """

    sizes: np.ndarray
    word_vectors: np.ndarray
    context_vectors: np.ndarray
    aspect_counts: np.ndarray
    mentions: sparse.csr_array

    def take(self, indices: np.ndarray) -> Self:
        """Return the features of the patterns at `indices`."""
        return type(self)(*(array[indices] for array in vars(self).values()))

    def average_groups(self, group_indices: np.ndarray) -> Self:
        """Return the features of groups, given each pattern's index among them."""
        weights = sparse.csr_array((self.sizes, (group_indices, np.arange(len(self.sizes)))))
        return type(self)(weights.sum(1), *(weights @ array for array in (*self._normalize(), self.mentions)))

    def to_vectors(self) -> np.ndarray:
        """Return vectors whose dot product is the similarity."""
        parts = zip(_FEATURE_WEIGHTS, self._normalize(), strict=True)
        return np.hstack([np.sqrt(weight) * vectors for weight, vectors in parts], dtype=np.float32)

    def _normalize(self) -> list[np.ndarray]:
        return [l2_normalize(vectors) for vectors in (self.word_vectors, self.context_vectors, self.aspect_counts)]


def group_patterns(patterns: PatternFeatures, is_topic: np.ndarray, is_single: np.ndarray) -> np.ndarray:
    """Group similar patterns, and then similar groups.

    Args:
        patterns: One or more, in order of descending size.
        is_topic: (patterns,) True for a pattern that both complaints and praise use.
        is_single: (patterns,) True for a pattern of one concept.

    Returns:
        (patterns,) each one's group, a non-negative integer.
    """
    # Single topics lead, so that "battery performance" does not gather the opinions on performance.
    order = np.argsort(~(is_single & is_topic), kind="stable")
    leaders = _find_leaders(patterns.to_vectors()[order], _SAME_CAUSE_SIMILARITY, is_topic[order])
    groups = _rank_groups(leaders[np.argsort(order)], patterns.sizes)
    vectors = patterns.average_groups(groups).to_vectors()
    leaders = _find_leaders(vectors, _SAME_GROUP_SIMILARITY, np.zeros(len(vectors), bool))
    groups = leaders[groups]
    for peer_bonus in (_PEER_BONUS, 0):  # the second pass finds an overlap that was spread over the parts of a group
        groups = _rank_groups(groups, patterns.sizes)
        groups = _merge_large_groups(patterns.average_groups(groups), peer_bonus)[groups]
    return groups


def _rank_groups(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Replace each of `labels` with its rank by the total of `sizes`, from 0 for the largest."""
    return np.argsort(np.argsort(-np.bincount(labels, sizes), kind="stable"))[labels]


def _find_leaders(vectors: np.ndarray, min_similarity: float, is_topic: np.ndarray) -> np.ndarray:
    """Return, for each of `vectors` in turn, the nearest leader so far. One with none near enough becomes a leader.

    A vector is compared only with leaders, so a chain of similar patterns does not join two causes.
    """
    nearest_leaders, leaders = np.arange(len(vectors)), np.arange(len(vectors))
    leader_vectors, leader_count = np.empty_like(vectors), 0
    for index, vector in enumerate(vectors):
        similarities = leader_vectors[:leader_count] @ vector
        if not is_topic[index]:
            similarities -= _TOPIC_MARGIN * is_topic[leaders[:leader_count]]
        if similarities.max(initial=-1) >= min_similarity:
            nearest_leaders[index] = leaders[similarities.argmax()]
        else:
            leaders[leader_count], leader_vectors[leader_count] = index, vector
            leader_count += 1
    return nearest_leaders


def _merge_large_groups(groups: PatternFeatures, peer_bonus: float) -> np.ndarray:
    """Merge duplicates among the largest `groups` by size-weighted average linkage, and return each one's label."""
    labels = np.arange(len(groups.sizes))
    large_count = min((groups.sizes >= _MIN_LARGE_SIZE).sum(), _MAX_LARGE_GROUPS)
    if large_count < 2:
        return labels
    vectors, sizes = groups.to_vectors()[:large_count], groups.sizes[:large_count]
    mentions = groups.mentions[:large_count].sign()
    shared_counts = (mentions @ mentions.T).toarray()
    overlaps = shared_counts / np.minimum.outer(shared_counts.diagonal(), shared_counts.diagonal())
    size_ratios = np.minimum.outer(sizes, sizes) / np.maximum.outer(sizes, sizes)
    bonuses = (peer_bonus + _OVERLAP_BONUS * overlaps) * np.minimum(size_ratios / _PEER_SIZE_RATIO, 1)
    similarities = vectors @ vectors.T + bonuses
    np.fill_diagonal(similarities, -np.inf)
    sizes = sizes.copy()
    while similarities.max() >= _SAME_GROUP_SIMILARITY:
        pair = sorted(np.unravel_index(similarities.argmax(), similarities.shape))
        first, second = pair
        similarities[first] = similarities[:, first] = np.average(similarities[pair], 0, sizes[pair])
        similarities[second] = similarities[:, second] = -np.inf
        sizes[first] += sizes[second]
        labels[labels == second] = first
    return labels
