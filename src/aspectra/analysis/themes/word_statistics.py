"""How a sample of opinions uses each word. All coefficients were chosen on app and airline reviews."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.text.bags import count_tokens
from aspectra.text.tokenizer import flatten_tokens
from aspectra.text.vocabulary import Vocabulary

_MIN_GROUP_OPINIONS = 30  # of an aspect or a polarity, for its word shares to be used
_POLARITY_PRIOR_COUNT = 4

_MIN_ASPECT_WORD_LIFT = 4  # a word's share in an aspect's opinions, over its share in all others
_MIN_ASPECT_WORD_COUNT = 10

# A subject word, such as a brand or "was", is frequent in the opinions about every aspect.
_MIN_SUBJECT_SHARE = 0.025  # of the median aspect's opinions
_MIN_PROPER_SUBJECT_SHARE = 0.01  # the same for a proper noun
_MAX_SUBJECT_LIFT = 3.7  # the highest share over the median

_MIN_CAPITALIZED_SHARE = 0.5  # of a proper noun's occurrences
_MAX_CAPITALIZED_TEXT_SHARE = 0.15  # of all words; above it, the language capitalizes common nouns too


@dataclass(frozen=True, eq=False)
class WordStatistics:
    """How a sample of opinions uses each word. The properties are arrays of the shape (vocabulary,).

    Attributes:
        opinions: The sample, with the columns `text`, `aspect` and `polarity`.
        aspect_count: The number of aspects, which is also the `aspect` of an opinion that fits none.
        vocabulary: The words.
    """

    opinions: pl.DataFrame
    aspect_count: int
    vocabulary: Vocabulary

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of opinions that use the word."""
        return self._occurrences.sum(0)

    @cached_property
    def polarities(self) -> np.ndarray:
        """From -1 for a word of complaints alone to 1 for a word of praise alone; 0 if either kind is too rare."""
        is_negative = (self.opinions["polarity"] == "negative").to_numpy()
        if min(is_negative.sum(), (~is_negative).sum()) < _MIN_GROUP_OPINIONS:
            return np.zeros(len(self.vocabulary))
        negative_counts, positive_counts = (self._occurrences[mask].sum(0) for mask in (is_negative, ~is_negative))
        negative_rates, positive_rates = (counts / counts.sum() for counts in (negative_counts, positive_counts))
        prior_rate = _POLARITY_PRIOR_COUNT / self.counts.sum()
        return (positive_rates - negative_rates) / (positive_rates + negative_rates + prior_rate)

    @cached_property
    def is_proper_noun(self) -> np.ndarray:
        """Whether the word is mostly capitalized where it does not start an opinion."""
        words = flatten_tokens(self.opinions["text"].str.extract_all(r"\p{L}+").list.slice(1))
        is_capitalized = words.str.contains(r"^\p{Lu}\p{Ll}+$").to_numpy()
        if is_capitalized.sum() >= _MAX_CAPITALIZED_TEXT_SHARE * len(words):
            return np.zeros(len(self.vocabulary), bool)
        word_ids = self.vocabulary.lookup(words.str.to_lowercase())
        return np.bincount(word_ids, is_capitalized - _MIN_CAPITALIZED_SHARE, len(self.vocabulary)) > 0

    @property
    def is_common_to_aspects(self) -> np.ndarray:
        """Whether the word is frequent in every aspect. That needs two of them, counting the opinions that fit none."""
        counts, sizes = self._aspect_counts
        shares = counts[sizes >= _MIN_GROUP_OPINIONS] / sizes[sizes >= _MIN_GROUP_OPINIONS, None]
        if len(shares) < 2:
            return np.zeros(len(self.vocabulary), bool)
        medians = np.quantile(shares, 0.5, axis=0, method="lower")
        return (medians >= np.where(self.is_proper_noun, _MIN_PROPER_SUBJECT_SHARE, _MIN_SUBJECT_SHARE)) & (
            shares.max(0) <= _MAX_SUBJECT_LIFT * medians
        )

    @cached_property
    def is_aspect_word(self) -> np.ndarray:
        """Whether the word is much more frequent in the opinions about one aspect than in all other opinions."""
        counts, sizes = (array[: self.aspect_count] for array in self._aspect_counts)
        other_counts, other_sizes = self.counts - counts, self.opinions.height - sizes
        has_lift = counts * other_sizes[:, None] > _MIN_ASPECT_WORD_LIFT * other_counts * sizes[:, None]
        return (has_lift & (counts >= _MIN_ASPECT_WORD_COUNT)).any(0)

    @cached_property
    def _occurrences(self) -> sparse.csr_array:
        return count_tokens(self.opinions["text"], self.vocabulary).sign()

    @cached_property
    def _aspect_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The (aspects + 1, vocabulary) numbers of opinions with each word, and the (aspects + 1,) totals."""
        masks = self.opinions["aspect"].to_numpy() == np.arange(self.aspect_count + 1)[:, None]
        return np.array([self._occurrences[mask].sum(0) for mask in masks]), masks.sum(1)
