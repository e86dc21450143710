"""Clustering the words that people judge into distinct things, each named by one of its words.

The coefficients were chosen by reading the proposals for app, restaurant, laptop, hotel, airline and beer reviews.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from aspectra.arrays import l2_normalize
from aspectra.discovery.clause_words import ClauseWords
from aspectra.discovery.labelled_keywords import is_inflection
from aspectra.discovery.word_scores import STAGE, Encoders, WordScores

_MAX_CLUSTERED_WORDS = 250
_MAX_CLUSTER_DISTANCE = 0.68  # cosine distance, with average linkage
_NEIGHBOR_COUNT = 2  # clauses on each side, within a review
_MIN_PLAIN_SHARE = 0.4  # of a cluster's weight; with less, it consists of acronyms or misspellings
_MAX_CLUSTERS = 45  # bounds the entailment tests
_LARGE_SHARE = 0.06  # of the weight of all clusters

_PREMISE_WORDS = 4
_NAME_CANDIDATES = 5
_MIN_NAME_RATIO = 0.3  # of a candidate's weight to the highest
_DERIVED_NAME_WEIGHT = 0.2  # of the adjective's weight
_NOUN_COSINE_SLOPE, _CLEAR_NOUN_COSINE = 15, 0.08
_NAME_ENTAILMENT_WEIGHT = 0.3  # of the log-odds that the other words are about it, beside the log of its weight
_NAME_ENTAILMENT_RANGE = (-4, 2)
# A small cluster whose name is below either limit is a set of adjectives or verbs.
_MIN_NOUN_COSINE = -0.04
_MIN_NAME_SCORE = 0.4
_MAX_SUBJECT_COSINE = 0.46  # above it, a small cluster is other words for the subject, as trip and journey are

# A cluster joins another if the log-odds that it is about it + slope * (their cosine - offset) is positive.
_MERGE_SLOPE = 12
# Each pass has an offset, and a margin by which the cosine may be below that of the cluster's nearest one.
_MERGE_PASSES = ((0.25, 0.04), (0.33, 1.0))
_MERGE_VIEW_WEIGHTS = (0.33, 0.25, 0.3, 0.12)  # of the views in that cosine
_MERGE_WORDS = 2  # tested beside the name
_MIN_MERGE_COSINE = 0.22
_SYNONYM_COSINE = 0.56  # above it, the log-odds do not matter
_MIN_COVER_RATIO = 0.5  # of the other cluster's weight to its own
_LARGE_SHARE_PENALTY = 60  # times the share beyond _LARGE_SHARE, so that a large cluster tends to stay apart


class WordCluster(NamedTuple):
    """The ids of some words, the heaviest first, with the id of their name and their total weight."""

    word_ids: np.ndarray
    name_id: int
    weight: float


class WordClusterer:
    """Groups words by their vectors, and then the groups by entailment: pizza is about food, and wine is not.

    Args:
        words: The words of some clauses.
        scores: Their scores.
        clause_vectors: (clauses, dimensions) centered unit sentence vectors.
        encoders: The pretrained models.
    """

    def __init__(self, words: ClauseWords, scores: WordScores, clause_vectors: np.ndarray, encoders: Encoders) -> None:
        self._words = words.words
        self._scores = scores
        self._encoders = encoders
        self._views = _build_views(words, scores, clause_vectors)
        self._logits: dict[tuple[str, str], float] = {}  # by premise and hypothesis; merging repeats most tests

    def find_clusters(self) -> list[WordCluster]:
        """Return the clusters that name a thing, the heaviest first."""
        clusters = list(map(self._create_cluster, self._group_words()[:_MAX_CLUSTERS]))
        for offset, margin in _MERGE_PASSES:
            while pair := self._find_merge(clusters, offset, margin):
                merged_cluster = self._create_cluster(np.concatenate([clusters[index].word_ids for index in pair]))
                clusters = [*(cluster for index, cluster in enumerate(clusters) if index not in pair), merged_cluster]
        large_weight = _LARGE_SHARE * sum(cluster.weight for cluster in clusters)
        clusters = [cluster for cluster in clusters if cluster.weight > large_weight or self._is_thing(cluster)]
        return sorted(clusters, key=lambda cluster: -cluster.weight)

    def _is_thing(self, cluster: WordCluster) -> bool:
        """Return whether `cluster` is named by a noun, and is not the subject of the reviews as a whole."""
        scores, word_ids, name_id = self._scores, cluster.word_ids, cluster.name_id
        has_plural = f"{self._words[name_id]}s" in self._words  # update is a noun, although its vector is a verb's
        is_noun = has_plural or scores.noun_cosines[name_id] > _MIN_NOUN_COSINE
        is_noun &= scores.name_scores[name_id] > _MIN_NAME_SCORE
        centroid = l2_normalize(scores.weights[word_ids] @ scores.vectors[word_ids])
        return is_noun and centroid @ scores.subject_vector < _MAX_SUBJECT_COSINE

    def _group_words(self) -> list[np.ndarray]:
        """Return the word ids of each group of similar words that can be named, the heaviest group first."""
        weights, can_name = self._scores.weights, self._scores.name_scores > 0
        word_ids = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MAX_CLUSTERED_WORDS)]
        labels = np.zeros(len(word_ids))
        if len(word_ids) > 1:
            dendrogram = linkage(np.hstack(list(self._views[:, word_ids])), "average", "cosine")
            labels = fcluster(dendrogram, _MAX_CLUSTER_DISTANCE, "distance")
        groups = [word_ids[labels == label] for label in np.unique(labels)]
        groups = [ids for ids in groups if np.average(can_name[ids], weights=weights[ids]) > _MIN_PLAIN_SHARE]
        return sorted(groups, key=lambda ids: -weights[ids].sum())

    def _create_cluster(self, word_ids: np.ndarray) -> WordCluster:
        """Name `word_ids` by a frequent noun that the others are about."""
        scores = self._scores
        word_ids = word_ids[np.argsort(-scores.weights[word_ids], kind="stable")]
        weights = np.zeros_like(scores.weights)
        weights[word_ids] = scores.weights[word_ids]
        if scores.noun_cosines[word_ids[0]] < _MIN_NOUN_COSINE:  # a rare noun may name it, as security does secure
            is_form = [is_inflection(word, self._words[word_ids[0]]) for word in self._words]
            weights[is_form] = weights[is_form].clip(_DERIVED_NAME_WEIGHT * weights.max())
        weights *= scores.name_scores * np.exp(_NOUN_COSINE_SLOPE * np.minimum(scores.noun_cosines, _CLEAR_NOUN_COSINE))
        nouns: list[str] = []
        for word_id in word_ids[weights[word_ids] > 0]:  # no word displaces a heavier noun with its stem
            if any(is_inflection(self._words[word_id], noun) for noun in nouns):
                weights[word_id] = 0
            elif scores.noun_cosines[word_id] > _MIN_NOUN_COSINE:
                nouns.append(self._words[word_id])
        candidates = np.argsort(-weights, kind="stable")[:_NAME_CANDIDATES]
        candidates = candidates[weights[candidates] > _MIN_NAME_RATIO * weights.max()]
        name_scores = np.log(weights[candidates])
        if min(len(candidates), len(word_ids)) > 1:
            logits = self._score_topics([(word_ids[word_ids != word_id], word_id) for word_id in candidates])
            name_scores += _NAME_ENTAILMENT_WEIGHT * logits.clip(*_NAME_ENTAILMENT_RANGE)
        return WordCluster(word_ids, candidates[name_scores.argmax()], scores.weights[word_ids].sum())

    def _find_merge(self, clusters: list[WordCluster], offset: float, margin: float) -> tuple[int, int] | None:
        """Return the indices of the closest pair of `clusters` of which the first is about the second, or None."""
        if len(clusters) < 2:
            return None
        weights = np.array([cluster.weight for cluster in clusters])
        centroids = l2_normalize(
            np.array([np.sqrt(self._scores.weights[ids]) @ self._views[:, ids] for ids, *_ in clusters])
        )  # (clusters, views, dimensions)
        cosines = np.einsum("avd,bvd,v->ab", centroids, centroids, _MERGE_VIEW_WEIGHTS) - np.eye(len(clusters))
        is_candidate = (cosines > _MIN_MERGE_COSINE) & (weights > _MIN_COVER_RATIO * weights[:, None])
        is_candidate &= cosines > (cosines * is_candidate).max(1, keepdims=True) - margin
        for index, cover_index in np.argwhere(is_candidate)[np.argsort(-cosines[is_candidate], kind="stable")]:
            cluster, cosine = clusters[index], cosines[index, cover_index]
            premise_ids = np.append(cluster.name_id, cluster.word_ids[:_MERGE_WORDS])[:, None]
            logit = self._score_topics([(ids, clusters[cover_index].name_id) for ids in premise_ids]).mean()
            logit = max(logit + _MERGE_SLOPE * (cosine - offset), _MERGE_SLOPE * (cosine - _SYNONYM_COSINE))
            if logit > _LARGE_SHARE_PENALTY * max(cluster.weight / weights.sum() - _LARGE_SHARE, 0):
                return index, cover_index
        return None

    def _score_topics(self, tests: Sequence[tuple[np.ndarray, int]]) -> np.ndarray:
        """Return the log-odds that some words are about a topic. Each of `tests` has their ids, and the topic's."""
        pairs = [
            (
                ", ".join(self._words[word_id] for word_id in ids[:_PREMISE_WORDS]),
                f"This is about {self._words[topic]}.",
            )
            for ids, topic in tests
        ]
        if new_pairs := [pair for pair in pairs if pair not in self._logits]:
            premises, hypotheses = zip(*new_pairs, strict=True)
            self._logits.update(
                zip(new_pairs, self._encoders.score_entailment(premises, hypotheses, STAGE), strict=True)
            )
        return np.array([self._logits[pair] for pair in pairs])


def _build_views(words: ClauseWords, scores: WordScores, clause_vectors: np.ndarray) -> np.ndarray:
    """Return (views, words, dimensions) unit vectors: two of the word, one of its clauses, one of their neighbors."""
    neighbor_sums = np.zeros_like(clause_vectors)
    for distance in range(1, _NEIGHBOR_COUNT + 1):
        is_same_review = (words.review_indices[distance:] == words.review_indices[:-distance])[:, None]
        neighbor_sums[distance:] += clause_vectors[:-distance] * is_same_review
        neighbor_sums[:-distance] += clause_vectors[distance:] * is_same_review
    views = [
        scores.vectors,
        scores.static_vectors,
        words.presence.T @ clause_vectors,
        words.presence.T @ (neighbor_sums - neighbor_sums.mean(0)),
    ]
    width = max(view.shape[1] for view in views)
    return l2_normalize(np.stack([np.pad(view, ((0, 0), (0, width - view.shape[1]))) for view in views]))
