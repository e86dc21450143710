"""The space of causes: word vectors without sentiment, and without the subject that all reviews share."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.analysis.themes.concepts import find_concepts
from aspectra.analysis.themes.word_roles import WordRoles
from aspectra.analysis.themes.word_statistics import WordStatistics
from aspectra.arrays import l2_normalize
from aspectra.inference.sentence_encoder import SentenceEncoder
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, UNKNOWN_WORD, Vocabulary

# Verdicts that name no cause, although their words could.
_SENTIMENT_PHRASES = (
    *("will never use it again", "do not use it", "do not buy", "avoid at all costs", "would never stay again"),
    *("waste of time", "will come back again", "go for it", "must buy", "please help me", "I am uninstalling it"),
    *("nothing special", "keep it up", "gone downhill", "never trust them", "not a big problem"),
)

# These were chosen by reading the themes of app and airline reviews. Lengths are relative to a typical word's vector.
_TYPICAL_LENGTH_QUANTILE = 0.7  # among the words of the opinions, half of which are function words
_MAX_NEUTRAL_POLARITY = 0.65
_MAX_SENTIMENT_WORDS = 3  # that may name a cause, in an opinion that is compared with the phrases
_SENTIMENT_SIMILARITY = 0.75  # the cosine to a sentiment phrase at which an opinion is bare sentiment
_MAX_UNKNOWN_WORDS = 1  # in bare sentiment; more may state a cause that the encoder cannot read
_NEUTRAL_WEIGHT = 0.35  # of a word that both polarities use equally, in a pattern's vector
_NEW_WORD_LENGTH = 1.5
_MAX_NEW_WORDS = 20_000


@dataclass(frozen=True, eq=False)
class CauseSpace:
    """What each word says about the cause of an opinion. All arrays start with the dimension (vocabulary,).

    Attributes:
        vocabulary: The encoder's, with the words that recur in the opinions and that it lacks.
        word_vectors: Scaled so that a typical word has length 1.
        cause_weights: Each word's factor in an opinion's vector; 0 for a word that names no cause.
        concepts: As in `find_concepts`.
        word_polarities: From -1 for a word of complaints alone to 1 for a word of praise alone.
        is_subject_noun: True for a word for what all reviews are about, such as "app".
        is_verdict: True for a word such as "poor" or "no", which judges without giving a cause.
        is_negation: True for a word such as "not".
        is_generic: True for a verdict, a negation or a word such as "please".
        is_aspect_word: As in `WordStatistics`.
    """

    vocabulary: Vocabulary
    word_vectors: np.ndarray
    cause_weights: np.ndarray
    concepts: np.ndarray
    word_polarities: np.ndarray
    is_subject_noun: np.ndarray
    is_verdict: np.ndarray
    is_negation: np.ndarray
    is_generic: np.ndarray
    is_aspect_word: np.ndarray

    @classmethod
    def from_opinions(
        cls, encoder: SentenceEncoder, opinions: pl.DataFrame, aspect_count: int, known_words: Sequence[str] = ()
    ) -> Self:
        """Adapt `encoder` to some opinions.

        Args:
            encoder: The model's word vectors.
            opinions: As in `WordStatistics`, like `aspect_count`.
            known_words: The words that define earlier themes. They name a cause, however `opinions` use them.
        """
        max_size = len(encoder.vocabulary) + _MAX_NEW_WORDS
        vocabulary = Vocabulary.from_texts(opinions.select("text"), max_size, encoder.vocabulary, keywords=known_words)
        statistics = WordStatistics(opinions, aspect_count, vocabulary)
        vectors = _extend_word_vectors(encoder, statistics)
        roles = WordRoles(statistics, vectors)
        known_ids = np.unique(vocabulary.lookup(pl.Series(known_words, dtype=pl.String)))
        known_ids = known_ids[known_ids > UNKNOWN_SYMBOL]
        is_cause = roles.is_cause
        is_cause[known_ids] = True
        concepts = find_concepts(roles.directions, statistics.polarities, statistics.counts, is_cause, known_ids)
        weights = roles.weights * is_cause
        return cls(
            vocabulary,
            vectors,
            weights,
            concepts,
            statistics.polarities,
            roles.is_subject_noun,
            roles.is_verdict,
            roles.is_negation,
            roles.is_generic,
            statistics.is_aspect_word,
        )

    @cached_property
    def cause_vectors(self) -> np.ndarray:
        """`word_vectors` times `cause_weights`."""
        return self.word_vectors * self.cause_weights[:, None]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The lengths of `word_vectors`."""
        return np.linalg.norm(self.word_vectors, axis=1)

    @cached_property
    def masses(self) -> np.ndarray:
        """The squared lengths of `cause_vectors`."""
        return (self.lengths * self.cause_weights) ** 2

    @cached_property
    def is_unknown(self) -> np.ndarray:
        """True for a word without a vector."""
        return self.vocabulary.has_letter & (self.lengths == 0)

    @cached_property
    def is_neutral(self) -> np.ndarray:
        """True for a word that both complaints and praise use."""
        return np.abs(self.word_polarities) < _MAX_NEUTRAL_POLARITY

    def embed_patterns(self, first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
        """Return a unit vector for each pair of word ids, in which "small" outweighs a neutral word such as "room"."""
        word_ids = np.stack([first_ids, second_ids])
        weights = _NEUTRAL_WEIGHT + (1 - _NEUTRAL_WEIGHT) * np.abs(self.word_polarities[word_ids])
        weights *= np.sqrt(self.lengths[word_ids])
        return l2_normalize((weights[..., None] * l2_normalize(self.word_vectors[word_ids])).sum(0))

    def count_words(self, corpus: Corpus) -> sparse.csr_array:
        """Return a (texts, vocabulary) matrix: 1 where a text has the token, and a count for UNKNOWN_WORD."""
        shape = (len(corpus), len(self.vocabulary))
        counts = sparse.csr_array((np.ones(len(corpus.ids), np.float32), corpus.ids, corpus.offsets), shape, copy=True)
        counts.sum_duplicates()
        counts.data[counts.indices != UNKNOWN_WORD] = 1
        return counts

    def find_words(self, texts: pl.Series) -> sparse.csr_array:
        """As `count_words`, for `texts` that are not encoded yet."""
        return self.count_words(self.vocabulary.encode(texts.to_frame()))

    def find_sentiment(self, corpus: Corpus, cause_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the opinions that are bare sentiment, and of those that state a cause in known words.

        Args:
            corpus: The opinions.
            cause_counts: (opinions,) the number of words that may name a cause.
        """
        occurrences = self.count_words(corpus)
        has_cause = cause_counts > 0
        short_indices = np.flatnonzero(has_cause & (cause_counts <= _MAX_SENTIMENT_WORDS))
        vectors = l2_normalize(occurrences[short_indices] @ self._statement_vectors)
        has_cause[short_indices] = (vectors @ self._sentiment_vectors.T).max(1) < _SENTIMENT_SIMILARITY
        return ~has_cause & (occurrences @ self.is_unknown <= _MAX_UNKNOWN_WORDS), has_cause

    @cached_property
    def _statement_vectors(self) -> np.ndarray:
        # Verdicts are kept: without "avoid", the phrase "avoid at all costs" would mean "expensive".
        return self.word_vectors * ((self.cause_weights > 0) | self.is_generic)[:, None]

    @cached_property
    def _sentiment_vectors(self) -> np.ndarray:
        occurrences = self.find_words(pl.Series(_SENTIMENT_PHRASES))
        # Without a word that the encoder lacks, a phrase may mean something else.
        is_known = occurrences @ self.is_unknown == 0
        return l2_normalize(occurrences @ self._statement_vectors) * is_known[:, None]


def _extend_word_vectors(encoder: SentenceEncoder, statistics: WordStatistics) -> np.ndarray:
    """Return the rescaled vectors of `encoder`, and a pseudorandom one for each further word of `statistics`.

    A theme can then form around a word that first appears after training, such as the name of a new feature.
    """
    known_count, dimensions = encoder.word_vectors.shape
    lengths = np.linalg.norm(encoder.word_vectors, axis=1)
    weights = statistics.counts[:known_count] * (lengths > 0)
    typical_length = (
        np.quantile(lengths, _TYPICAL_LENGTH_QUANTILE, weights=weights, method="inverted_cdf") if weights.any() else 1
    )
    new_vectors = np.zeros((len(statistics.vocabulary) - known_count, dimensions))
    for vector, token in zip(new_vectors, statistics.vocabulary.tokens[known_count:], strict=True):
        vector[:] = np.random.default_rng(zlib.crc32(token.encode())).normal(size=dimensions)
    vectors = [encoder.word_vectors / typical_length, _NEW_WORD_LENGTH * l2_normalize(new_vectors)]
    return np.vstack(vectors, dtype=np.float32)
