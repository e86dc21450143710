"""Choosing the pretrained words that a student gets beside those of the user's reviews."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log
from string import ascii_lowercase

import polars as pl

from aspectra.training.pretrained.symbols import list_emotive_symbols

_MAX_WORD_COUNT = 50_000  # bounds a student's size, and the time to load it
_SAMPLE_ROW_COUNT, _SAMPLE_CELL_LENGTH = 2000, 1000
_MIN_LETTER_SHARE = 2e-4
_TRIGRAM_PRIOR_COUNT = 0.5
_RANK_OFFSET = 1000  # of the Zipf distribution that turns a word's rank into its prior


def select_words(pretrained_words: Sequence[str], texts: pl.DataFrame) -> list[str]:
    """Return the emoji, and those of `pretrained_words` that are most likely to occur in reviews like `texts`.

    A multilingual model has far more words than a student can hold, mostly from other languages. A word is therefore
    ranked by its frequency, and by how much its character trigrams resemble those of `texts`.

    Args:
        pretrained_words: Lowercase words, the most frequent first.
        texts: The text columns.
    """
    rows = texts.gather_every(1 + len(texts) // _SAMPLE_ROW_COUNT).rows()
    text = " ".join(cell[:_SAMPLE_CELL_LENGTH] for row in rows for cell in row if cell).lower()
    letter_counts = Counter(filter(str.isalpha, text))
    min_count = _MIN_LETTER_SHARE * letter_counts.total()
    alphabet = {*ascii_lowercase, *(letter for letter, count in letter_counts.items() if count > min_count)}
    words = [word for word in pretrained_words if alphabet.issuperset(word)]
    if len(words) > _MAX_WORD_COUNT:
        text_words = pl.Series([text]).str.extract_all(r"\p{L}+").item().unique()
        log_ratios = _compute_trigram_log_ratios(text_words, words)
        scores = {
            word: sum(map(log_ratios.__getitem__, _split_trigrams(word))) - log(rank + _RANK_OFFSET)
            for rank, word in enumerate(words)
        }
        words = sorted(words, key=scores.__getitem__, reverse=True)[:_MAX_WORD_COUNT]
    return [*words, *list_emotive_symbols()]


def _compute_trigram_log_ratios(text_words: Iterable[str], words: Iterable[str]) -> dict[str, float]:
    """Return, for each trigram of `words`, the log of its count in `text_words` over the count expected there."""
    text_counts, counts = (
        Counter(trigram for word in source for trigram in _split_trigrams(word)) for source in (text_words, words)
    )
    scale = text_counts.total() / counts.total()
    return {
        trigram: log((text_counts[trigram] + _TRIGRAM_PRIOR_COUNT) / (scale * count + _TRIGRAM_PRIOR_COUNT))
        for trigram, count in counts.items()
    }


def _split_trigrams(word: str) -> list[str]:
    padded = f"^^{word}$"
    return [padded[start : start + 3] for start in range(len(word) + 1)]
