"""How far each word of some clauses names a thing that people judge, in any language that the encoders read.

The prototypes below are compared by their vectors, never by their spelling, so they also stand for their translations.
The coefficients were chosen as those of `word_clusters` were.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.special import expit

from aspectra.arrays import l2_normalize
from aspectra.discovery.clause_words import ClauseWords

STAGE = "Proposing aspects"

_SENTIMENT_PROTOTYPES: tuple[str, ...] = ("excellent", "very good", "nice", "love it", "super", "satisfied")
_SENTIMENT_PROTOTYPES += ("terrible", "very bad", "worst", "disappointing", "useless")
_SUBJECT_PROTOTYPES = ("product", "place", "company")
# What any review may say, whatever it judges.
_GENERIC_PROTOTYPES: tuple[str, ...] = (
    "overall",
    "everything",
    "experience",
    "quality",
    "problem",
    "issue",
    "review",
    "stars",
    "pros",
    "cons",
)
_GENERIC_PROTOTYPES += ("recommend", "thanks", "today", "evening", "hours", "people", "family")
_GRAMMAR_PROTOTYPES = ("but", "that", "when", "more", "again", "we have", "we will return", "I recommend it")
# The mean difference within these pairs is the direction from adjectives and verbs to nouns.
_NOUN_PAIRS = {"strength": "strong", "beauty": "beautiful", "ease": "easy", "depth": "deep", "choice": "choose"}
_NOUN_PAIRS |= {"accuracy": "accurate", "warmth": "warm", "arrival": "arrived"}

# Cosines between centered word vectors.
_SENTIMENT_RANGE = (0.3, 0.5)  # a word in it is from 0 to 100% bare sentiment
_GENERIC_COSINE = 0.66
_SAME_WORD_COSINE = 0.74  # location, which is an aspect, is nearly this close to place
_GRAMMAR_COSINE = 0.5
_UNRELATED_COSINE = 0.35
_SUBJECT_COSINE = 0.55
_MIN_SALIENCE = 0.27  # a word's mean cosine with its clauses; that of a grammar word is lower
_MIN_TOPIC_COSINE = 0.25  # of the word that is a clause's topic

_OPINION_WINDOW = 3  # tokens on each side
_BASE_OPINION_RATE = 0.08
_LOW_RATING_WEIGHT = 0.3  # complaints are often told without a sentiment word
_SMOOTHING_COUNT = 2  # shrinks the rates of rare words
_CONTEXT_SMOOTHING = 1e-3
_MIN_NOUN_WEIGHT = 0.2  # an adjective such as clean implies its aspect
_NOUN_SLOPE, _NOUN_OFFSET = 4, 0.3

_PROPER_NAME_SHARE = 0.25  # of a word's occurrences in mid-sentence are capitalized
_ACRONYM_SHARE = 0.35
_MIN_SUBWORD_LENGTH = 3  # on average, in a compound such as "legroom"; a misspelling has shorter subwords
_OBSCURE_WEIGHT = 0.2  # of an acronym or a misspelling
_MIN_FAMILIARITY_RATIO = 0.8  # below it, a word occurs in text that the encoders cannot read
_SUBJECT_BASE_SCORE = 0.1
_MAX_ODDS_RATIO = 2.5
_STANDARD_ERRORS = 2
_SUBJECT_DOMINANCE = 1.25  # the ratio of the subject's score to that of any unrelated word


class Encoders(Protocol):
    """The pretrained models that proposals use; see `PretrainedModels`."""

    name: str

    def embed_texts(self, texts: Sequence[str], stage: str) -> np.ndarray: ...
    def embed_words(self, words: Sequence[str]) -> np.ndarray: ...
    def embed_word_forms(self, words: Sequence[str]) -> np.ndarray: ...
    def split_words(self, texts: Sequence[str]) -> list[list[str]]: ...
    def score_entailment(self, premises: Sequence[str], hypotheses: Sequence[str], stage: str) -> np.ndarray: ...


@dataclass(frozen=True)
class WordScores:
    """The roles of the words of a `ClauseWords`. Every array but the last starts with the dimension (words,).

    Attributes:
        vectors: The centered unit sentence vectors of the words themselves.
        static_vectors: Their centered unit static vectors.
        weights: An estimate of the number of opinions about each. It is 0 for grammar words, bare sentiment, proper
            names, generic words and the subject of the reviews as a whole.
        name_scores: From 0 to 1, how good a name each is: high for a plain noun, and 0 for an acronym.
        noun_cosines: The cosine of the word's own vector with the direction to nouns: about 0.1 for a noun and -0.1
            for an adjective in English. The multilingual models have no such direction, and give 0.
        subject_vector: The vector of the word for what is reviewed, such as "hotel"; zeros if there is none.
    """

    vectors: np.ndarray
    static_vectors: np.ndarray
    weights: np.ndarray
    name_scores: np.ndarray
    noun_cosines: np.ndarray
    subject_vector: np.ndarray


def score_words(words: ClauseWords, clause_vectors: np.ndarray, ratings: np.ndarray, encoders: Encoders) -> WordScores:
    """Weigh each word by the opinions of which it is the topic.

    Args:
        words: The words of the clauses; at least one.
        clause_vectors: (clauses, dimensions) unit sentence vectors.
        ratings: (clauses,) the overall rating of each clause's review, from -1 to 1, or NaN.
        encoders: The pretrained models.
    """
    prototypes = [*_SENTIMENT_PROTOTYPES, *_SUBJECT_PROTOTYPES, *_GENERIC_PROTOTYPES, *_GRAMMAR_PROTOTYPES]
    texts, word_count = [*words.words, *prototypes], len(words.words)
    spaces = [
        l2_normalize(space - space[:word_count].mean(0))
        for space in (encoders.embed_texts(texts, STAGE), l2_normalize(encoders.embed_words(texts)))
    ]
    vectors, static_vectors = (space[:word_count] for space in spaces)
    prototype_cosines = np.array([space[:word_count] @ space[word_count:].T for space in spaces])

    def compare_with(selected_prototypes: Sequence[str]) -> np.ndarray:
        return prototype_cosines[..., np.isin(prototypes, selected_prototypes)].max((0, 2))

    # Sentence vectors alone: static ones put words with a topic, such as clean, as near to nice as bare sentiment is.
    sentiment = np.interp(prototype_cosines[0, :, : len(_SENTIMENT_PROTOTYPES)].max(1), _SENTIMENT_RANGE, (0, 1))
    clause_indices, word_ids = words.presence.nonzero()
    cosines = (clause_vectors @ vectors.T)[clause_indices, word_ids]
    is_content = (np.bincount(word_ids, cosines) > _MIN_SALIENCE * words.presence.sum(0)) & (sentiment == 0)
    is_content &= np.array([len(word) > 1 for word in words.words])  # one Chinese character is too vague a keyword
    is_content &= compare_with(_GRAMMAR_PROTOTYPES) < _GRAMMAR_COSINE

    # Each clause votes for the content word that is nearest to it.
    candidates = sparse.csr_array((cosines * is_content[word_ids], (clause_indices, word_ids)), words.presence.shape)
    topic_ids, has_topic = candidates.argmax(axis=1), candidates.max(axis=1).toarray() > _MIN_TOPIC_COSINE
    votes, low_votes = (np.bincount(topic_ids, mask, len(vectors)) for mask in (has_topic, has_topic & (ratings < 0)))
    offsets = [offset for offset in range(-_OPINION_WINDOW, _OPINION_WINDOW + 1) if offset]
    token_sentiment = np.max([np.pad(sentiment, (0, 2))[words.find_neighbors(offset)] for offset in offsets], 0)
    opinion_counts = votes * (_average_by_word(words, token_sentiment) + _BASE_OPINION_RATE)
    noun_scores = _score_nouns(words, opinion_counts * _score_nouns(words, opinion_counts))
    weights = (opinion_counts + _LOW_RATING_WEIGHT * low_votes) * noun_scores.clip(_MIN_NOUN_WEIGHT)

    is_proper_name, is_acronym = _find_capitalized_words(words, votes)
    is_plain = _find_plain_words(words, encoders)
    subject_cosines = compare_with(_SUBJECT_PROTOTYPES)
    is_generic = (subject_cosines > _SAME_WORD_COSINE) | (compare_with(_GENERIC_PROTOTYPES) > _GENERIC_COSINE)
    weights *= ~is_proper_name & ~is_generic & ~_find_foreign_words(words, is_plain)
    can_name = is_plain & ~is_acronym & (weights > 0)
    # The subject is the kind of thing that the brands are.
    brand_cosines = vectors @ l2_normalize((np.sqrt(votes) * is_proper_name) @ vectors)
    subject_priors = (_SUBJECT_BASE_SCORE + subject_cosines.clip(0) + brand_cosines.clip(0)) * can_name
    subject_vector = _find_subject(words, vectors, subject_priors)
    weights *= (vectors @ subject_vector < _SUBJECT_COSINE) * np.where(can_name, 1, _OBSCURE_WEIGHT)
    return WordScores(
        vectors,
        static_vectors,
        weights,
        can_name * noun_scores,
        _compute_noun_cosines(words.words, encoders),
        subject_vector,
    )


def _average_by_word(words: ClauseWords, token_values: np.ndarray, token_mask: np.ndarray | None = None) -> np.ndarray:
    """Return each word's smoothed mean of `token_values`, over the tokens in `token_mask` or else over all."""
    mask = np.ones(len(token_values)) if token_mask is None else token_mask
    return words.sum_by_word(token_values * mask) / (words.sum_by_word(mask) + _SMOOTHING_COUNT)


def _score_nouns(words: ClauseWords, opinion_counts: np.ndarray) -> np.ndarray:
    """Return from 0 to 1 how far each word has the neighbors, such as articles, that topics of opinions have."""
    counts = words.sum_by_word(np.ones(len(words.word_ids)))
    topic_weights, all_weights = (
        np.append(np.sqrt(values) / counts, 0)[words.word_ids] for values in (opinion_counts**2 / counts, counts)
    )
    log_ratios = np.zeros(len(counts))
    for offset in (-1, 1):
        neighbors = words.find_neighbors(offset)
        topic_shares, all_shares = (
            np.bincount(neighbors, weights) / (weights.sum() or 1) + _CONTEXT_SMOOTHING
            for weights in (topic_weights, all_weights)
        )
        log_ratios += _average_by_word(words, np.log(topic_shares / all_shares)[neighbors])
    return expit(_NOUN_SLOPE * (log_ratios + _NOUN_OFFSET))


def _compute_noun_cosines(words: Sequence[str], encoders: Encoders) -> np.ndarray:
    if encoders.name != "english":
        return np.zeros(len(words))
    vectors = l2_normalize(encoders.embed_word_forms([*_NOUN_PAIRS, *_NOUN_PAIRS.values(), *words]))
    nouns, other_forms, vectors = np.split(vectors, [len(_NOUN_PAIRS), 2 * len(_NOUN_PAIRS)])
    return vectors @ l2_normalize((nouns - other_forms).sum(0))


def _find_capitalized_words(words: ClauseWords, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the proper names and of the acronyms."""

    def match_tokens(pattern: str) -> np.ndarray:
        return words.spellings.str.contains(pattern).to_numpy()

    # A clause without a lowercase word is a heading, or shouted.
    has_lowercase = np.bincount(words.clause_indices, match_tokens(r"^\p{Ll}")) > 0
    is_mid_sentence = has_lowercase[words.clause_indices] & (words.find_neighbors(-1) <= len(words.words))
    title_shares = _average_by_word(words, match_tokens(r"^\p{Lu}\p{Ll}"), is_mid_sentence)
    is_proper_name = title_shares > _PROPER_NAME_SHARE
    if votes @ (title_shares > 0.5) > votes.sum() / 2:  # the language capitalizes all nouns, as German does
        is_proper_name[:] = False
    return is_proper_name, _average_by_word(words, match_tokens(r"^\p{Lu}{2}"), is_mid_sentence) > _ACRONYM_SHARE


def _find_plain_words(words: ClauseWords, encoders: Encoders) -> np.ndarray:
    """Return a mask of the words that the encoders know whole, or as a compound of long subwords."""
    subword_counts = np.array([len(subwords) for subwords in encoders.split_words(words.words)])
    return (subword_counts == 1) | (np.array(list(map(len, words.words))) >= _MIN_SUBWORD_LENGTH * subword_counts)


def _find_foreign_words(words: ClauseWords, is_plain: np.ndarray) -> np.ndarray:
    """Return a mask of the words whose clauses have few plain words, as those in an unsupported language do."""
    is_word = words.word_ids < len(is_plain)
    token_counts, plain_counts = (
        words.presence.T @ np.bincount(words.clause_indices, mask, len(words.review_indices))
        for mask in (is_word, np.append(is_plain, False)[words.word_ids])
    )
    familiarity = plain_counts / token_counts
    return familiarity < _MIN_FAMILIARITY_RATIO * np.median(familiarity)


def _find_subject(words: ClauseWords, vectors: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Return the vector of the word for what is reviewed, which reviews start and end with, or zeros if none is."""
    is_first = np.diff(words.review_indices, prepend=-1) != 0
    is_outer = is_first | np.append(is_first[1:], True)
    outer_counts, inner_counts = words.presence.T @ is_outer, words.presence.T @ ~is_outer
    odds_ratios = (outer_counts + 1) / (inner_counts + 1) * ((~is_outer).sum() + 1) / (is_outer.sum() + 1)
    odds_ratios /= np.exp(_STANDARD_ERRORS * np.sqrt(1 / (outer_counts + 1) + 1 / (inner_counts + 1)))  # a lower bound
    is_synonym = vectors @ vectors.T > _SUBJECT_COSINE
    own_scores = outer_counts * priors * np.minimum(odds_ratios, _MAX_ODDS_RATIO)
    scores = np.sqrt(own_scores * (is_synonym @ own_scores))
    subject_id = scores.argmax()
    rival_score = scores[vectors @ vectors[subject_id] < _UNRELATED_COSINE].max(initial=0)
    is_clear = scores[subject_id] > _SUBJECT_DOMINANCE * rival_score and odds_ratios[subject_id] > _SUBJECT_DOMINANCE
    return vectors[subject_id] * is_clear
