"""Which words may name the cause of an opinion. All coefficients were chosen on app and airline reviews."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aspectra.analysis.themes.word_statistics import WordStatistics
from aspectra.arrays import l2_normalize

# These name no cause. The word vectors extend them to synonyms, misspellings and translations.
_VERDICT_WORDS = (
    "bad worst terrible horrible awful poor pathetic useless rubbish disappointing disappointed frustrating annoying "
    "ridiculous unacceptable disgusting appalling disgrace nightmare disaster abysmal miserable embarrassing joke "
    "waste pain avoid mediocre average okay ok fine decent good great excellent nice amazing superb best perfect super "
    "love hate happy satisfied enjoyed pleasant yuck meh weird garbage problem issue error unable refused no any "
    "without lacking working impressed"
)
_NEGATION_WORDS = "not never cannot no none without"
_FILLER_WORDS = (
    "like thanks please sorry very really extremely absolutely overall ever again nothing experience thing product "
    "company trip able showing says days months years today unfortunately sadly resolved solve fix tried properly "
    "negative positive downside pros cons complained reviews upset scared recommend expected mistake shame stars "
    "improve better would could soon"
)

# Cosines to a generic or subject word, from which a word is one too.
_GENERIC_SIMILARITY = 0.6  # for a word that belongs to no aspect, unlike "friendly" or "error"
_SYNONYM_SIMILARITY = 0.75
_SEED_SIMILARITY = 0.9  # for a word that is nearer still to an aspect word

_MIN_CONTENT_LENGTH = 0.7  # a word with a shorter vector is a function word
_MAX_SUBJECT_POLARITY = 0.6
_MAX_FUNCTION_WORD_LENGTH = 0.8  # a shorter vector may be a subject word's at any polarity, as that of "not" is
_MIN_SUBJECT_NOUN_LENGTH = 1.0

_LENGTH_DAMPING = 0.3  # an exponent
_FREQUENCY_SMOOTHING = 0.05  # a word in this share of opinions has its weight divided by √2
_NEUTRALITY_DAMPING = 0.3
_PROPER_NOUN_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class WordRoles:
    """The role of each word in the opinions. The properties are arrays that start with the dimension (vocabulary,).

    Attributes:
        statistics: How the opinions use the words.
        word_vectors: Their vectors, whose typical length is 1.
    """

    statistics: WordStatistics
    word_vectors: np.ndarray

    @cached_property
    def directions(self) -> np.ndarray:
        """`word_vectors` with length 1."""
        return l2_normalize(self.word_vectors)

    @cached_property
    def is_verdict(self) -> np.ndarray:
        """Whether the word judges without giving a cause."""
        is_negation = self._compare_with_seeds(_NEGATION_WORDS) > self._compare_with_seeds(_VERDICT_WORDS)
        return self._find_generic_words(_VERDICT_WORDS) & ~is_negation

    @cached_property
    def is_negation(self) -> np.ndarray:
        """Whether the word negates another."""
        is_verdict = self._compare_with_seeds(_VERDICT_WORDS) > self._compare_with_seeds(_NEGATION_WORDS)
        return self._find_generic_words(_NEGATION_WORDS) & ~is_verdict

    @cached_property
    def is_generic(self) -> np.ndarray:
        """Whether the word could be part of an opinion on anything."""
        return self.is_verdict | self.is_negation | self._find_generic_words(_FILLER_WORDS)

    @property
    def is_subject_noun(self) -> np.ndarray:
        """Whether the word is a common noun for what all reviews are about, such as "app"."""
        return (
            self._is_subject
            & (self._lengths >= _MIN_SUBJECT_NOUN_LENGTH)
            & ~self.statistics.is_proper_noun
            & ~self.is_verdict
        )

    @property
    def is_cause(self) -> np.ndarray:
        """Whether the word may name a cause."""
        is_content = self.statistics.vocabulary.has_letter & (self._lengths >= _MIN_CONTENT_LENGTH)
        return is_content & ~self.is_generic & (self._compare_with(self._is_subject) < self._min_similarities)

    @property
    def weights(self) -> np.ndarray:
        """The factor for the word's vector, if it names a cause."""
        statistics = self.statistics
        shares = statistics.counts / max(statistics.opinions.height, 1)
        # A sentence encoder gives most weight to the topic, and would not tell "payment failed" from "payment fee". A
        # topic word has a long vector, is frequent, and is as common in praise as in complaints.
        weights = (
            np.maximum(self._lengths, 1) ** -_LENGTH_DAMPING
            * np.sqrt(_FREQUENCY_SMOOTHING / (_FREQUENCY_SMOOTHING + shares))
            * (1 - _NEUTRALITY_DAMPING * (1 - np.abs(statistics.polarities)))
        )
        weights[statistics.is_proper_noun] *= _PROPER_NOUN_WEIGHT  # a place is where something happened, not its cause
        return weights.astype(np.float32)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.linalg.norm(self.word_vectors, axis=1)

    @cached_property
    def _is_subject(self) -> np.ndarray:
        is_neutral = np.abs(self.statistics.polarities) <= _MAX_SUBJECT_POLARITY
        return self.statistics.is_common_to_aspects & (
            is_neutral | self.statistics.is_proper_noun | (self._lengths < _MAX_FUNCTION_WORD_LENGTH)
        )

    @cached_property
    def _min_similarities(self) -> np.ndarray:
        """The cosine to a generic or subject word from which the word is one too."""
        return np.where(self.statistics.is_aspect_word, _SYNONYM_SIMILARITY, _GENERIC_SIMILARITY)

    @cached_property
    def _aspect_word_similarities(self) -> np.ndarray:
        """The word's highest cosine to an aspect word that is not generic."""
        seed_similarities = self._compare_with_seeds(f"{_VERDICT_WORDS} {_NEGATION_WORDS} {_FILLER_WORDS}")
        return self._compare_with(self.statistics.is_aspect_word & (seed_similarities < _SYNONYM_SIMILARITY))

    def _find_generic_words(self, seed_words: str) -> np.ndarray:
        """Return a mask of the synonyms of the space-separated `seed_words`."""
        similarities = self._compare_with_seeds(seed_words)
        # "Filthy" resembles "disgusting", but it resembles the aspect word "dirty" more.
        is_nearer_to_seed = similarities >= np.minimum(self._aspect_word_similarities, _SEED_SIMILARITY)
        return (similarities >= self._min_similarities) & is_nearer_to_seed

    def _compare_with_seeds(self, seed_words: str) -> np.ndarray:
        return self._compare_with(self.statistics.vocabulary.lookup(pl.Series(seed_words.split())))

    def _compare_with(self, selection: np.ndarray) -> np.ndarray:
        """Return each word's highest cosine to the words that the ids or the mask `selection` select."""
        return (self.directions @ self.directions[selection].T).max(1, initial=0)
