"""Finding phrases in raw text, and measuring its length, in any script."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.text.rules import UNSPACED_SCRIPTS

# A digit, or a Latin, Greek or Cyrillic letter. Other scripts join words, or attach particles to them.
_WORD_CHARACTER = "[0-9a-z\u00c0-\u052f]"
_CHARACTERS_PER_WORD = 2  # in a script without spaces


def compile_phrases(phrases: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern for any of `phrases` as whole words, in any case, with an optional plural s."""
    alternatives = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True))) or "(?!)"
    return re.compile(f"(?<!{_WORD_CHARACTER})(?:{alternatives})s?(?!{_WORD_CHARACTER})", re.IGNORECASE)


def match_phrases(texts: np.ndarray, phrase_lists: Sequence[Sequence[str]]) -> np.ndarray:
    """Return (texts, lists): whether each of `texts` contains a phrase of each of `phrase_lists`."""
    matches = np.zeros((len(texts), len(phrase_lists)), bool)
    for index, phrases in enumerate(phrase_lists):
        if phrases:
            matches[:, index] = list(map(bool, map(compile_phrases(phrases).search, texts)))
    return matches


def count_words(texts: np.ndarray) -> np.ndarray:
    """Return the approximate number of words in each of `texts`."""
    series = pl.Series(texts.tolist(), dtype=pl.String)
    spaced_counts = series.str.count_matches(rf"[\w'’--[{UNSPACED_SCRIPTS}]]+").to_numpy()
    return spaced_counts + series.str.count_matches(f"[{UNSPACED_SCRIPTS}]").to_numpy() / _CHARACTERS_PER_WORD
