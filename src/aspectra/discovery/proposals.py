"""Aspect proposals: the keywords and examples of each cluster of words that people judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aspectra.arrays import l2_normalize
from aspectra.discovery.clause_words import ClauseWords
from aspectra.discovery.word_clusters import WordCluster, WordClusterer
from aspectra.discovery.word_scores import Encoders, WordScores, score_words

_MIN_ASPECT_SHARE = 0.01  # of the weight of all words
_MAX_KEYWORDS = 10
_MIN_KEYWORD_SHARE = 0.015  # of its aspect's weight
_MIN_PHRASE_COUNT = 5
_MIN_PHRASE_SHARE = 0.5
_EXAMPLE_COUNT = 3
_MIN_EXAMPLE_TOKENS = 6


@dataclass(frozen=True)
class KeywordGroup:
    """A proposed aspect.

    Attributes:
        name: A word or a phrase of the reviews.
        keywords: The words and phrases that refer to it, the name first.
        examples: Typical clauses, each with another keyword.
    """

    name: str
    keywords: tuple[str, ...]
    examples: tuple[str, ...]


def propose_keyword_groups(
    clauses: Sequence[str],
    clause_vectors: np.ndarray,
    review_indices: np.ndarray,
    ratings: np.ndarray,
    encoders: Encoders,
    max_count: int,
) -> list[KeywordGroup]:
    """Find the distinct things that some clauses judge.

    Args:
        clauses: The clauses of some reviews, in reading order.
        clause_vectors: (clauses, dimensions) their unit sentence vectors.
        review_indices: (clauses,) equal for the clauses of one review.
        ratings: (clauses,) the overall rating of each clause's review, from -1 to 1, or NaN.
        encoders: The pretrained models.
        max_count: The maximum number of aspects.

    Returns:
        The aspects, the one with the most opinions first. Empty if no word recurs as a topic.
    """
    # Boilerplate, such as a site's "Read more", counts once.
    rows = np.sort(np.unique(np.array(clauses, object), return_index=True)[1])
    clause_vectors, ratings = clause_vectors[rows], ratings[rows]
    words = ClauseWords.from_clauses([clauses[row] for row in rows], review_indices[rows], encoders.split_words)
    if not words.words:
        return []
    scores = score_words(words, clause_vectors, ratings, encoders)
    centered_vectors = l2_normalize(clause_vectors - clause_vectors.mean(0))
    clusters = WordClusterer(words, scores, centered_vectors, encoders).find_clusters()

    groups: list[KeywordGroup] = []
    for cluster in clusters:
        if len(groups) == max_count or cluster.weight < _MIN_ASPECT_SHARE * scores.weights.sum():
            break
        can_extend = scores.weights > 0  # a phrase must not borrow a word of another aspect
        for other in clusters[:max_count]:
            can_extend[other.word_ids] = other is cluster
        keywords = _select_keywords(cluster, words, scores, can_extend)
        if not any(group.name in (keywords[0], *keywords[0].split()) for group in groups):
            example_indices = _select_examples(cluster.word_ids, words, centered_vectors)
            groups.append(KeywordGroup(keywords[0], keywords, tuple(clauses[row] for row in rows[example_indices])))
    # A name may come from another aspect's words.
    names = {group.name for group in groups}
    return [
        replace(group, keywords=(group.name, *(word for word in group.keywords if word not in names)))
        for group in groups
    ]


def _select_keywords(
    cluster: WordCluster, words: ClauseWords, scores: WordScores, can_extend: np.ndarray
) -> tuple[str, ...]:
    """Return the name of `cluster` and then its heaviest words, each in the singular or the plural only."""
    weights = scores.weights[cluster.word_ids]
    keywords: list[str] = []
    for word_id in (cluster.name_id, *cluster.word_ids[weights >= _MIN_KEYWORD_SHARE * weights.sum()]):
        keyword = _extend_to_phrase(word_id, words, can_extend)
        if keyword.removesuffix("s") not in (other.removesuffix("s") for other in keywords):
            keywords.append(keyword)
    return tuple(keywords[:_MAX_KEYWORDS])


def _select_examples(word_ids: np.ndarray, words: ClauseWords, clause_vectors: np.ndarray) -> list[int]:
    """Return, for each of the first `word_ids`, the index of its most typical clause that is not a fragment."""
    is_long_enough = np.bincount(words.clause_indices, minlength=len(clause_vectors)) >= _MIN_EXAMPLE_TOKENS
    indices = []
    for has_word in words.presence[:, word_ids[:_EXAMPLE_COUNT]].toarray().T > 0:
        cosines = clause_vectors[has_word] @ l2_normalize(clause_vectors[has_word].sum(0))
        indices.append(int(np.flatnonzero(has_word)[(cosines + is_long_enough[has_word]).argmax()]))
    return list(dict.fromkeys(indices))


def _extend_to_phrase(word_id: int, words: ClauseWords, can_extend: np.ndarray) -> str:
    """Return the word, or its usual pair with a word of the mask `can_extend`, as "front desk" is for "desk"."""
    is_occurrence = words.word_ids == word_id
    counts = np.array(
        [np.bincount(words.find_neighbors(offset)[is_occurrence], minlength=len(words.words) + 2) for offset in (-1, 1)]
    )
    counts = counts[:, :-2] * can_extend  # (before and after, words)
    if counts.max() < max(_MIN_PHRASE_COUNT, _MIN_PHRASE_SHARE * is_occurrence.sum()):
        return words.words[word_id]
    is_after, other_id = np.unravel_index(counts.argmax(), counts.shape)
    return words.join_words([words.words[other_id], words.words[word_id]][:: -1 if is_after else 1])
