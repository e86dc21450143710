"""Keyword expansion: each aspect's keywords, from the user's seeds or the aspect's name, and from its ratings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.arrays import l2_normalize
from aspectra.discovery.word_vectors import WordVectors
from aspectra.schema.aspects import Aspect
from aspectra.text.corpus import Corpus
from aspectra.text.keyword_index import KEYWORD_AFFINITY, KeywordIndex, find_phrase
from aspectra.text.rules import UNSPACED_SCRIPTS
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, Vocabulary

Phrase = tuple[int, ...]  # token ids

# Words in a column's name that do not describe its subject.
_NAME_STOP_WORDS = frozenset(
    "a an and aspect at avg average by col column for from grade in item level mark n no of on or our overall per q "  # noqa: SIM905
    "question rate rated rating ratings review satisfaction score scores star stars sub the to with your".split()
)
_MIN_NAME_WORD_COUNT = 3  # occurrences that a word of an aspect's name needs to become a seed
_MIN_KEYWORD_FREQUENCY = 1e-5  # as a fraction of all tokens; the nearest words of all are rare misspellings

# Seeds inferred from which reviews rate an aspect.
_MIN_GROUP_SIZE = 10  # of rated reviews, and of unrated ones
_MAX_INFERRED_SEEDS = 4
_MIN_Z_SCORE = 4.5
_MIN_RELATIVE_Z_SCORE = 0.7  # as a fraction of the highest
_VARIANCE_SMOOTHING = 2  # lowers the z-scores of rare words

# Keywords from attention, in units of the aspect's mean attention for a token.
_MIN_ATTENTION = 2
_SATURATING_ATTENTION = 8  # affinity rises linearly up to this attention
_MAX_ATTENTION_AFFINITY = 0.6

# An aspect overlaps another if their directions have this cosine and the other is this many times as frequent.
_OVERLAP_COSINE = 0.75
_OVERLAP_COUNT_RATIO = 3


@dataclass(frozen=True)
class AspectKeywords:
    """The link between one aspect and the text.

    Attributes:
        seeds: Phrases that mention the aspect wherever they occur.
        unused_seeds: The user's seeds that do not occur in the corpus.
        direction: (dimensions,) a unit vector in the word vectors' space, or zeros if nothing identifies the aspect.
        attention_affinity: (words,) a lower bound on each word's affinity, from the network's attention; -1 for none.
    """

    seeds: tuple[Phrase, ...]
    unused_seeds: tuple[str, ...]
    direction: np.ndarray
    attention_affinity: np.ndarray | float = -1.0

    @property
    def has_direction(self) -> bool:
        """Whether `direction` is nonzero."""
        return bool(self.direction.any())

    def compute_affinity(self, word_vectors: WordVectors) -> np.ndarray:
        """Return the aspect's affinity with each word of `word_vectors`, as (words,)."""
        cosine_affinity = word_vectors.compute_affinity(self.direction[None])[0]
        return np.maximum(cosine_affinity, self.attention_affinity).astype(np.float32)


def split_aspect_name(name: str) -> list[str]:
    """Split a `name` such as `SeatComfort` or `score_comp_and_benefits` into lowercase words, without stop words."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.split(r"[\s\d!-/:-@\[-`{-~]+", spaced_name.lower())
    return [word for word in words if word and word not in _NAME_STOP_WORDS]


def find_keywords(aspects: Sequence[Aspect], corpus: Corpus, word_vectors: WordVectors) -> list[AspectKeywords]:
    """Derive each aspect's seeds and direction from its keywords or, if none of them occurs, from its name.

    Args:
        aspects: The aspects, with any keywords that the user gave.
        corpus: The text in which phrases must occur.
        word_vectors: Vectors over the vocabulary of `corpus`.

    Returns:
        One item for each aspect, in order.
    """
    vocabulary = word_vectors.vocabulary
    phrases_by_aspect = [_find_name_phrases(aspect.name, corpus, vocabulary) for aspect in aspects]
    name_counts = Counter(phrase for phrases in phrases_by_aspect for phrase in phrases)
    aspect_keywords = []
    for aspect, name_phrases in zip(aspects, phrases_by_aspect, strict=True):
        user_seeds = {seed: _encode_phrase(seed, corpus, vocabulary, min_count=1) for seed in aspect.keywords}
        if seed_phrases := [phrase for phrase in user_seeds.values() if phrase]:
            weights = dict.fromkeys(seed_phrases, 1.0)
        else:
            # A word that several names share, as in GroundService and CabinService, discriminates least between them.
            weights = {phrase: name_counts[phrase] ** -2.0 for phrase in name_phrases}
        weighted_vectors = (weight * _embed_phrase(phrase, word_vectors) for phrase, weight in weights.items())
        aspect_keywords.append(
            AspectKeywords(
                seeds=tuple(phrase for phrase, weight in weights.items() if weight == 1),
                unused_seeds=tuple(seed for seed, phrase in user_seeds.items() if not phrase),
                direction=l2_normalize(sum(weighted_vectors, 0 * word_vectors.vectors[0])),
            )
        )
    return aspect_keywords


def infer_seeds_from_ratings(
    keywords: AspectKeywords, corpus: Corpus, is_rated: np.ndarray, word_vectors: WordVectors
) -> AspectKeywords:
    """Seed an aspect that has no direction with the words that predict whether a review rates it.

    People rate what they write about, so the aspect's name need not occur in the text, nor be in its language.

    Args:
        keywords: The aspect's current keywords.
        corpus: The reviews.
        is_rated: (reviews,) whether each review has a rating for the aspect.
        word_vectors: Vectors over the vocabulary of `corpus`.

    Returns:
        The updated keywords, or `keywords` itself if it has a direction or no word is significant.
    """
    if keywords.has_direction or min(is_rated.sum(), (~is_rated).sum()) < _MIN_GROUP_SIZE:
        return keywords
    presence = build_presence_matrix(corpus.ids, corpus.offsets, len(word_vectors.vocabulary))
    # Longer reviews contain more words and rate more aspects, so length is regressed out.
    log_lengths = np.log1p(corpus.lengths)
    baseline = np.polyval(np.polyfit(log_lengths, is_rated, 1), log_lengths) if log_lengths.std() else is_rated.mean()
    residuals = is_rated - baseline
    review_counts = np.asarray(presence.sum(0)).ravel()  # (words,)
    variances = review_counts * (1 - review_counts / len(corpus)) + _VARIANCE_SMOOTHING
    z_scores = presence.T @ residuals / (residuals.std() * np.sqrt(variances))
    z_scores *= word_vectors.vocabulary.is_word & (np.arange(len(z_scores)) > UNKNOWN_SYMBOL)
    threshold = max(_MIN_Z_SCORE, _MIN_RELATIVE_Z_SCORE * z_scores.max())
    top_ids = np.argsort(-z_scores)[:_MAX_INFERRED_SEEDS]
    seed_ids = [int(word_id) for word_id in top_ids if z_scores[word_id] >= threshold]
    if not seed_ids:
        return keywords
    direction = l2_normalize(word_vectors.vectors[seed_ids].sum(0))
    return replace(keywords, seeds=tuple((word_id,) for word_id in seed_ids), direction=direction)


def refine_with_attention(keywords: AspectKeywords, attention: np.ndarray, word_vectors: WordVectors) -> AspectKeywords:
    """Rotate an aspect's direction halfway towards the words that the network attends to for it.

    Those words also get a minimum affinity regardless of their vectors, which are noisy on a small corpus.

    Args:
        keywords: The aspect's current keywords.
        attention: (words,) each word's mean attention for this aspect, in excess of its mean over all aspects.
        word_vectors: Vectors over the same vocabulary.

    Returns:
        A copy of `keywords` with a new `direction` and `attention_affinity`.
    """
    vocabulary = word_vectors.vocabulary
    weights = attention * (attention > _MIN_ATTENTION) * np.sqrt(vocabulary.counts) * vocabulary.is_word
    affinity = np.where(weights > 0, np.interp(attention, (0, _SATURATING_ATTENTION), (0, _MAX_ATTENTION_AFFINITY)), -1)
    affinity[: UNKNOWN_SYMBOL + 1] = -1
    direction = l2_normalize(keywords.direction + l2_normalize(weights @ word_vectors.vectors))
    return replace(keywords, direction=direction, attention_affinity=affinity)


def restrict_overlapping_aspects(
    aspect_keywords: Sequence[AspectKeywords], word_vectors: WordVectors
) -> list[AspectKeywords]:
    """Restrict an aspect to its seeds if its direction is close to that of a much more frequent aspect.

    The vector of a rare word such as "wifi" encodes little more than that it occurs near "entertainment".

    Args:
        aspect_keywords: The keywords of all aspects.
        word_vectors: Vectors whose vocabulary has the word counts.

    Returns:
        The keywords in the same order. A restricted aspect has a zero direction and no attention affinity.
    """
    word_counts = word_vectors.vocabulary.counts
    seed_counts = np.array(
        [sum(word_counts[list(seed)].min() for seed in keywords.seeds) for keywords in aspect_keywords]
    )
    directions = np.stack([keywords.direction for keywords in aspect_keywords])  # (aspects, dimensions)

    def is_overlapping(keywords: AspectKeywords, seed_count: int) -> bool:
        is_similar = directions @ keywords.direction > _OVERLAP_COSINE
        return bool((is_similar & (seed_counts > _OVERLAP_COUNT_RATIO * seed_count)).any())

    return [
        AspectKeywords(keywords.seeds, keywords.unused_seeds, 0 * keywords.direction)
        if keywords.seeds and is_overlapping(keywords, seed_count)
        else keywords
        for keywords, seed_count in zip(aspect_keywords, seed_counts, strict=True)
    ]


def build_keyword_index(aspect_keywords: Sequence[AspectKeywords], word_vectors: WordVectors) -> KeywordIndex:
    """Return the index that inference uses: the affinities of `aspect_keywords` with the words of `word_vectors`."""
    affinity = np.stack([keywords.compute_affinity(word_vectors) for keywords in aspect_keywords])  # (aspects, words)
    phrase_rows = []
    for aspect_index, keywords in enumerate(aspect_keywords):
        for seed in keywords.seeds:
            if len(seed) == 1:
                affinity[aspect_index, seed[0]] = max(affinity[aspect_index, seed[0]], KEYWORD_AFFINITY)
            else:
                phrase_rows.append((aspect_index, *seed))
    return KeywordIndex(affinity, _pad_rows(phrase_rows))


def build_keyword_ids(
    aspect_keywords: Sequence[AspectKeywords], word_vectors: WordVectors, keyword_count: int
) -> np.ndarray:
    """Encode each aspect's expanded keywords for a network that takes them as its question.

    Args:
        aspect_keywords: The keywords of all aspects.
        word_vectors: The vectors in which to find neighbors.
        keyword_count: The maximum number of keywords for each aspect.

    Returns:
        (aspects, tokens) token ids, padded with 0.
    """
    phrases_by_aspect = (expand_keywords(keywords, word_vectors, keyword_count) for keywords in aspect_keywords)
    return _pad_rows([[token_id for phrase in phrases for token_id in phrase] for phrases in phrases_by_aspect])


def expand_keywords(keywords: AspectKeywords, word_vectors: WordVectors, keyword_count: int) -> list[Phrase]:
    """Extend an aspect's seeds with the words of highest affinity.

    Args:
        keywords: The aspect's seeds and direction.
        word_vectors: The vectors in which to find neighbors.
        keyword_count: The maximum number of phrases to return.

    Returns:
        The seeds, then words by descending affinity. Empty if the aspect has no seed and no positive affinity.
    """
    counts = word_vectors.vocabulary.counts
    affinity = keywords.compute_affinity(word_vectors) * (counts >= counts.sum() * _MIN_KEYWORD_FREQUENCY)
    top_ids = np.argsort(-affinity, kind="stable")[:keyword_count]
    neighbors = [(int(word_id),) for word_id in top_ids if affinity[word_id] > 0]
    return list(dict.fromkeys([*keywords.seeds, *neighbors]))[:keyword_count]


def decode_phrases(phrases: Sequence[Phrase], vocabulary: Vocabulary) -> tuple[str, ...]:
    """Convert `phrases` of `vocabulary` ids to strings, with no space around hyphens or within unspaced scripts."""
    texts = pl.Series([" ".join(vocabulary.tokens.gather(list(phrase))) for phrase in phrases], dtype=pl.String)
    return tuple(texts.str.replace_all(f" ([{UNSPACED_SCRIPTS}-])", "$1").str.replace_all("- ", "-"))


def build_presence_matrix(token_ids: np.ndarray, offsets: np.ndarray, vocabulary_size: int) -> sparse.csr_array:
    """Return a binary (segments, `vocabulary_size`) matrix of the words in each `offsets` segment of `token_ids`."""
    shape = (len(offsets) - 1, vocabulary_size)
    presence = sparse.csr_array((np.ones(len(token_ids), np.float32), token_ids, offsets), shape, copy=True)
    presence.sum_duplicates()
    presence.data[:] = 1
    return presence


def _find_name_phrases(name: str, corpus: Corpus, vocabulary: Vocabulary) -> list[Phrase]:
    """Return the words of an aspect's `name`, singular and plural, that recur in `corpus`."""
    words = split_aspect_name(name)
    if len(words) > 1 and (compound := _encode_phrase("".join(words), corpus, vocabulary, _MIN_NAME_WORD_COUNT)):
        return [compound]  # WiFi, check_in
    forms = [form for word in words for form in (word, word[:-1] if word.endswith("s") else word + "s")]
    phrases = (_encode_phrase(form, corpus, vocabulary, _MIN_NAME_WORD_COUNT) for form in forms if len(form) > 1)
    return list(dict.fromkeys(filter(None, phrases)))


def _encode_phrase(text: str, corpus: Corpus, vocabulary: Vocabulary, min_count: int) -> Phrase | None:
    """Return the token ids of `text`, or None if one is unknown or the phrase occurs under `min_count` times."""
    token_ids = vocabulary.encode_phrase(text)
    if not token_ids:
        return None
    count = vocabulary.counts[token_ids[0]] if len(token_ids) == 1 else len(find_phrase(corpus, token_ids))
    return token_ids if count >= min_count else None


def _pad_rows(rows: Sequence[Sequence[int]]) -> np.ndarray:
    padded = np.zeros((len(rows), max([1, *map(len, rows)])), np.int32)
    for padded_row, row in zip(padded, rows, strict=True):
        padded_row[: len(row)] = row
    return padded


def _embed_phrase(phrase: Phrase, word_vectors: WordVectors) -> np.ndarray:
    return l2_normalize(word_vectors.vectors[list(phrase)].sum(0))
