"""Detection of out-of-distribution text: another language, another domain, or noise."""

import numpy as np

from aspectra.compiled import compile_kernel
from aspectra.schema.manifest import OodStatistics
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import UNKNOWN_WORD, Vocabulary

_COMMON_WORD_COVERAGE = 0.95  # the most frequent words that cover this share of the training text are common
_COMMON_WORD_FREQUENCY = 1e-4  # a word of this frequency is common even in a very small vocabulary
_PRIOR_WORD_COUNT = 5  # smoothing, so that a review of two rare words is not an outlier
_Z_SCORE_THRESHOLD = 3.5
_NORMAL_IQR = 1.35  # the interquartile range of a normal distribution, in standard deviations
_MIN_VARIANCE = 1e-4


class OodDetector:
    """Flags reviews by their shares of words that are rare in `vocabulary` or absent from it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        counts = vocabulary.counts * vocabulary.is_word
        total_count = counts.sum()
        counts[UNKNOWN_WORD] = 0
        descending_counts = np.sort(counts)[::-1]
        coverage_rank = np.searchsorted(np.cumsum(descending_counts), _COMMON_WORD_COVERAGE * total_count)
        # In a small corpus the known words do not reach the coverage, and then all of them are common.
        coverage_rank = min(coverage_rank, np.count_nonzero(descending_counts) - 1)
        min_common_count = min(descending_counts[coverage_rank], _COMMON_WORD_FREQUENCY * total_count)
        is_rare = vocabulary.is_word & (counts < min_common_count)
        self._token_flags = np.stack([vocabulary.is_word, is_rare, vocabulary.is_unknown], 1).view(np.uint8)

    def fit_statistics(self, corpus: Corpus) -> OodStatistics:
        """Return the distribution of the share of rare words in `corpus`, a held-out sample of the training domain."""
        word_counts, rare_counts, _ = self._count_words(corpus)
        rare_shares = (rare_counts / np.maximum(word_counts, 1))[word_counts > 0]
        mean = max(float(np.median(rare_shares)), 1 - _COMMON_WORD_COVERAGE)
        # Quartiles are robust to the few foreign-language reviews that most tables contain.
        deviation = np.subtract(*np.quantile(rare_shares, [0.75, 0.25])) / _NORMAL_IQR
        sampling_variance = mean * (1 - mean) / np.median(word_counts)
        return OodStatistics(mean=mean, spread=np.sqrt(max(deviation**2 - sampling_variance, _MIN_VARIANCE)))

    def detect(self, corpus: Corpus, statistics: OodStatistics) -> np.ndarray:
        """Return a mask of the reviews in `corpus` that are mostly unknown words, or outliers under `statistics`."""
        word_counts, rare_counts, unknown_counts = self._count_words(corpus)
        smoothed_counts = word_counts + _PRIOR_WORD_COUNT
        rare_shares = (rare_counts + _PRIOR_WORD_COUNT * statistics.mean) / smoothed_counts
        deviations = np.sqrt(statistics.spread**2 + statistics.mean * (1 - statistics.mean) / smoothed_counts)
        return (2 * unknown_counts > word_counts) | (rare_shares > statistics.mean + _Z_SCORE_THRESHOLD * deviations)

    def _count_words(self, corpus: Corpus) -> np.ndarray:
        """Return (3, reviews): the counts of all words, rare words and unknown words."""
        counts = np.empty((3, len(corpus)))
        _count_flags(corpus.ids, corpus.offsets, self._token_flags, counts)
        return counts


@compile_kernel
def _count_flags(ids: np.ndarray, offsets: np.ndarray, token_flags: np.ndarray, counts: np.ndarray) -> None:
    for review in range(len(offsets) - 1):
        word_count = rare_count = unknown_count = 0
        for position in range(offsets[review], offsets[review + 1]):
            word_count += token_flags[ids[position], 0]
            rare_count += token_flags[ids[position], 1]
            unknown_count += token_flags[ids[position], 2]
        counts[0, review], counts[1, review], counts[2, review] = word_count, rare_count, unknown_count
