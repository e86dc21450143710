"""The lowercase form and the classes of each Unicode character, as a table for the compiled scanner.

The data comes from Polars, so that it agrees with the package's patterns and does not depend on Python's version.
"""

import sys

import numpy as np
import polars as pl

from aspectra.text.rules import UNSPACED_SCRIPTS

# Matches a character that makes a token a word: a letter, digit, currency symbol or emoji.
WORD_PATTERN = r"[\p{L}\p{N}\p{Sc}\p{Extended_Pictographic}]"

# An entry of the table has the lowercase code point in these low bits, and a bit for each class above them. The
# scanner's cached machine code contains these values, so after changing one, change `scanner.py` too.
CODE_POINT_BITS = 21
LETTER, MARK, NUMBER, SPACE, INVISIBLE, MODIFIER, PICTOGRAPH, WORD, CASED, CASE_IGNORABLE, CLASSIFIED = (
    1 << bit for bit in range(11)
)

# Tokens are matched in lowercase text, so these are classes of a character's lowercase form.
_LOWERCASE_PATTERNS = {
    LETTER: rf"[\p{{L}}--[{UNSPACED_SCRIPTS}]]",
    MARK: r"\p{M}",
    NUMBER: r"\p{N}",
    SPACE: r"\s",
    INVISIBLE: r"[\s\p{Cc}\p{Cf}\p{M}]",
    MODIFIER: r"[\p{M}\p{Emoji_Modifier}]",
    PICTOGRAPH: r"\p{Extended_Pictographic}",
}
_PAGE_SIZE = 4096

# By code point; 0 until `classify_characters` has filled its page. Filling all pages would take about a second.
CHARACTER_TABLE = np.zeros(sys.maxunicode + 1, np.uint32)


def to_code_points(text: str) -> np.ndarray:
    """Return the code points of `text`, as a writable uint32 array."""
    return np.frombuffer(bytearray(text, "utf-32"), np.uint32, offset=4)  # the offset skips the byte-order mark


def classify_characters(code_points: np.ndarray) -> None:
    """Fill the pages of `CHARACTER_TABLE` that `code_points` need. Concurrent calls write equal values."""
    pages = np.unique(code_points[CHARACTER_TABLE[code_points] == 0] // _PAGE_SIZE)
    page_points = (pages[:, None] * _PAGE_SIZE + np.arange(_PAGE_SIZE)).ravel()
    page_points = page_points[(page_points < 0xD800) | (page_points > 0xDFFF)]  # UTF-8 has no surrogates
    originals = pl.Series(list(map(chr, page_points.tolist())), dtype=pl.String)
    # İ is the only letter whose lowercase form is longer than itself: i and a combining dot.
    lowercase = originals.str.to_lowercase().str.head(1)
    classes = np.full(len(page_points), CLASSIFIED, np.uint32)
    for class_bit, pattern in _LOWERCASE_PATTERNS.items():
        classes[lowercase.str.contains(pattern).to_numpy()] |= class_bit
    classes[originals.str.contains(WORD_PATTERN).to_numpy()] |= WORD
    # These two decide whether a sigma is final. Polars has newer Unicode data for lowercasing than for patterns.
    is_cased, is_cased_or_ignorable = (
        (prefix + originals + "Σ").str.to_lowercase().str.ends_with("ς").to_numpy() for prefix in ("", "a")
    )
    classes[is_cased] |= CASED
    classes[is_cased_or_ignorable & ~is_cased] |= CASE_IGNORABLE
    CHARACTER_TABLE[page_points] = classes << CODE_POINT_BITS | to_code_points("".join(lowercase.to_list()))


def is_word(token: str) -> bool:
    """Return whether `token` has a character that matches `WORD_PATTERN`."""
    for character in token:
        if not CHARACTER_TABLE.item(ord(character)):
            classify_characters(to_code_points(token))
        if CHARACTER_TABLE.item(ord(character)) >> CODE_POINT_BITS & WORD:
            return True
    return False
