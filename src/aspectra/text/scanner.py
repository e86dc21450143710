"""The compiled passes that lowercase text and find its tokens.

Each `_match_*` function takes the lowercase code points, their classes and a position. It returns the end of its match
there, or 0. Every cell ends in a sentinel with code point 0 and no class, which nothing matches, so none of them needs
a bounds check. `tests/text/reference.py` states the same rules as regular expressions.
"""

import numpy as np

from aspectra.compiled import cast_to_int, compile_helper, compile_kernel
from aspectra.text.characters import (
    CASE_IGNORABLE,
    CASED,
    CODE_POINT_BITS,
    INVISIBLE,
    LETTER,
    MARK,
    MODIFIER,
    NUMBER,
    PICTOGRAPH,
    SPACE,
    WORD,
)

# What must follow an abbreviation's period for it to be ignored.
ANY_TEXT, CONTINUATION, DIGIT = range(3)

_MAX_ABBREVIATION_LENGTH = 7  # its ASCII codes are packed into one integer
# These bounds keep text such as "a-a-a-..." linear in time.
_MAX_HOST_LENGTH = 31
_MAX_MAILBOX_LENGTH = 41

_A, _Z, _ZERO, _NINE, _BLANK, _TAB, _CR, _LF = map(ord, "az09 \t\r\n")
_PERIOD, _COMMA, _COLON, _SEMICOLON, _HYPHEN, _SLASH, _AT, _OPENING, _CLOSING = map(ord, ".,:;-/@()")
_D, _N, _P, _T = map(ord, "dnpt")
_SIGMA, _FINAL_SIGMA, _JOINER, _BACKTICK, _LEFT_QUOTE = map(ord, "Σς\u200d`‘")
_FIRST_FLAG_LETTER, _LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF


def _build_set(characters: str) -> np.ndarray:
    """Return a mask of `characters` over Latin-1, followed by an entry for all other code points."""
    return np.isin(np.arange(257), list(map(ord, characters)))


def _build_literals(*literals: str) -> np.ndarray:
    """Return the ASCII `literals` as rows of code points, each followed by at least one 0."""
    return np.array(literals, f"U{1 + max(map(len, literals))}").view(np.uint32).reshape(len(literals), -1)


_ALPHANUMERICS = "abcdefghijklmnopqrstuvwxyz0123456789"
_ACCENTED = "".join(map(chr, range(ord("à"), ord("ÿ") + 1)))
_ASCII_WORD = _build_set(_ALPHANUMERICS + _ALPHANUMERICS.upper() + "_")
_ALPHANUMERIC = _build_set(_ALPHANUMERICS)
_DOMAIN_LABEL = _build_set(_ALPHANUMERICS + "-")
_HOST = _build_set(_ALPHANUMERICS + ".-")
_MAILBOX = _build_set(_ALPHANUMERICS + "._%+-")
_URL_BODY = _build_set(_ALPHANUMERICS + _ACCENTED + "!#$%&'()*+,-./:;=?@[\\]^_`{|}~")
_URL_END = _build_set(_ALPHANUMERICS + _ACCENTED + "/=#_~-")  # leaves out the punctuation that follows a URL
_APOSTROPHES = tuple(map(ord, "'’´"))

_URL_PREFIXES = _build_literals("http://", "https://", "www.")
_DOMAINS_WITH_PATH = _build_literals(".com/", ".org/", ".net/", ".io/", ".ly/", ".co.uk/")
_BARE_DOMAINS = _build_literals(".com", ".org", ".co.uk")
_TITLES = _build_literals("mr.", "mrs.", "ms.", "dr.", "vs.")
_CLITICS = _build_literals("s", "re", "ve", "ll", "m", "d")


def pack_abbreviation(abbreviation: str) -> int:
    """Return the key by which `normalize_text` finds the ASCII `abbreviation`, given without its period."""
    assert len(abbreviation) <= _MAX_ABBREVIATION_LENGTH
    return int.from_bytes(abbreviation.encode("ascii"), "little")


@compile_kernel
def normalize_text(
    text: np.ndarray,
    cell_offsets: np.ndarray,
    character_table: np.ndarray,
    abbreviations: np.ndarray,
    lowercase: np.ndarray,
    classes: np.ndarray,
) -> bool:
    """Lowercase and classify the characters of `text`, and blank what is not to be tokenized.

    That is the whitespace around a cell, an abbreviation's period, and a cell that has no word or is only NA or N/A.

    Args:
        text: (characters,) the cells' code points, with a NUL after each cell.
        cell_offsets: (cells + 1,) the start of each cell.
        character_table: `CHARACTER_TABLE`.
        abbreviations: (abbreviations, 2) each key from `pack_abbreviation`, and what must follow its period.
        lowercase: (characters,) receives the lowercase code points; 0 outside the stripped cells.
        classes: (characters,) receives their classes; 0 outside the stripped cells.

    Returns:
        False if `character_table` lacks a character of `text`. The outputs are then incomplete.
    """
    for cell in range(len(cell_offsets) - 1):
        start, end = cell_offsets[cell], cell_offsets[cell + 1] - 1
        cell_classes, has_context_rule = 0, False
        for position in range(np.uintp(start), np.uintp(end)):  # unsigned indices need no check for a negative value
            entry = character_table[text[position]]
            if entry == 0:
                return False
            lowercase[position] = entry & ((1 << CODE_POINT_BITS) - 1)
            classes[position] = entry >> CODE_POINT_BITS
            cell_classes |= entry >> CODE_POINT_BITS
            has_context_rule |= text[position] == _SIGMA
        lowercase[end] = classes[end] = 0
        while start < end and classes[start] & SPACE:
            lowercase[start] = classes[start] = 0
            start += 1
        while start < end and classes[end - 1] & SPACE:
            end -= 1
            lowercase[end] = classes[end] = 0
        is_not_applicable = end - start == 2 or (end - start == 3 and lowercase[start + 1] == _SLASH)
        if not cell_classes & WORD or (is_not_applicable and lowercase[start] == _N and lowercase[end - 1] == _A):
            for position in range(start, end):
                lowercase[position] = classes[position] = 0
            continue
        matched_until = start
        for position in range(np.uintp(start), np.uintp(end)):
            if text[position] == _PERIOD:
                match_end = _match_ignored_period(text, cast_to_int(position), start, matched_until, abbreviations)
                if match_end:
                    lowercase[position], classes[position], matched_until = _BLANK, SPACE | INVISIBLE, match_end
        if has_context_rule:
            for position in range(start, end):
                if text[position] == _SIGMA and _is_word_final(classes, position, start):
                    lowercase[position] = _FINAL_SIGMA
    return True


@compile_kernel
def find_tokens(
    lowercase: np.ndarray, classes: np.ndarray, is_version_1: bool, starts: np.ndarray, ends: np.ndarray
) -> int:
    """Write the position of each token to `starts` and `ends`, and return the token count.

    Args:
        lowercase: From `normalize_text`.
        classes: From `normalize_text`.
        is_version_1: Whether to apply the rules of tokenizer version 1, instead of version 2.
        starts: Has at least the length of `lowercase`.
        ends: Has at least the length of `lowercase`.
    """
    token_count = position = 0
    while position < len(lowercase):
        end = position
        while _A <= lowercase[np.uintp(end)] <= _Z:
            end += 1
        # Most tokens are plain words before a space, which no other rule can match.
        if end > position and lowercase[np.uintp(end)] == _BLANK:
            starts[np.uintp(token_count)], ends[np.uintp(token_count)] = position, end
            token_count += 1
            position = end + 1
            continue
        if lowercase[position] == _CR or lowercase[position] == _LF:
            end = _skip_class(classes, position, SPACE)
        elif classes[position] == 0 or classes[position] & INVISIBLE:
            position += 1
            continue
        elif is_version_1:
            end = _match_version_1(lowercase, classes, position)
        else:
            end = _match_version_2(lowercase, classes, position, end)
        starts[token_count], ends[token_count] = position, end
        token_count += 1
        position = end
    return token_count


@compile_helper
def _match_version_1(text: np.ndarray, classes: np.ndarray, start: int) -> int:
    if classes[start] & LETTER:
        end = _match_abbreviation(text, start)
        if end:
            return end
        end = _skip_class(classes, start, LETTER | MARK)
        while text[end] in _APOSTROPHES and classes[_skip_class(classes, end + 1, MARK)] & LETTER:
            end = _skip_class(classes, end + 1, LETTER | MARK)
        return end
    if classes[start] & NUMBER:
        return _match_number(text, classes, start)
    return _skip_class(classes, start + 1, MODIFIER)


@compile_helper
def _match_version_2(text: np.ndarray, classes: np.ndarray, start: int, ascii_end: int) -> int:
    """`ascii_end` is the end of the run of ASCII letters at `start`."""
    if _ALPHANUMERIC[min(text[start], 256)]:
        end = _match_address(text, classes, start) or _match_abbreviation(text, start)
        if end:
            return end
    if classes[start] & LETTER:
        if ascii_end - start > 1 and text[ascii_end - 1] == _N:  # a negative contraction
            end = 0
            if text[ascii_end] in _APOSTROPHES:
                end = _skip_class(classes, ascii_end + 1, MARK)  # the marks are the padding of a decoded entity
            elif text[ascii_end] == _BACKTICK or text[ascii_end] == _LEFT_QUOTE:
                end = ascii_end + 1
            if end and text[end] == _T and not _ASCII_WORD[min(text[end + 1], 256)]:
                return end + 1
        return _skip_class(classes, ascii_end, LETTER | MARK)
    if classes[start] & NUMBER:
        return _match_number(text, classes, start)
    return _match_compound_symbol(text, classes, start) or _skip_class(classes, start + 1, MODIFIER)


@compile_helper
def _match_compound_symbol(text: np.ndarray, classes: np.ndarray, start: int) -> int:
    """Match a clitic such as 's, an emoticon, hyphens that act as a dash, an emoji sequence or a flag."""
    first, end = text[start], start + 1
    if first in _APOSTROPHES:
        end = _match_literal(text, _skip_class(classes, end, MARK), _CLITICS)
        return 0 if _ASCII_WORD[min(text[end], 256)] else end
    if first in (_COLON, _SEMICOLON):
        end += text[end] == _HYPHEN
        mouth = text[end]
        if mouth in (_OPENING, _CLOSING):
            while text[end] == mouth:
                end += 1
            return end
        return end + 1 if first == _COLON and mouth in (_D, _P) and not _ASCII_WORD[min(text[end + 1], 256)] else 0
    if first == _HYPHEN:
        while text[end] == _HYPHEN:
            end += 1
        return end + 1 if text[end] in (_BLANK, _TAB) else end * (end - start > 1)
    if classes[start] & PICTOGRAPH:
        end = _skip_class(classes, end, MODIFIER)
        while text[end] == _JOINER and classes[end + 1] & PICTOGRAPH:
            end = _skip_class(classes, end + 2, MODIFIER)
        return end
    is_flag = _FIRST_FLAG_LETTER <= first <= _LAST_FLAG_LETTER and _FIRST_FLAG_LETTER <= text[end] <= _LAST_FLAG_LETTER
    return end + 1 if is_flag else 0


@compile_helper
def _match_address(text: np.ndarray, classes: np.ndarray, start: int) -> int:
    """Match a URL, an email address or a host name, in that order."""
    prefix_end = _match_literal(text, start, _URL_PREFIXES)
    if prefix_end:
        end = _match_url_tail(text, classes, prefix_end)
        if end:
            return end

    position = start
    while position - start < _MAX_MAILBOX_LENGTH and _MAILBOX[min(text[position], 256)]:
        position += 1
    if text[position] == _AT:
        label_count = 0
        while (label_count == 0 or text[position] == _PERIOD) and _DOMAIN_LABEL[min(text[position + 1], 256)]:
            label_count += 1
            position += 1
            while _DOMAIN_LABEL[min(text[position], 256)]:
                position += 1
        if label_count > 1:
            return position

    position = start
    while position - start < _MAX_HOST_LENGTH and _HOST[min(text[position], 256)]:
        position += 1
    while position > start:  # the longest host name first
        if text[position] == _PERIOD and _A <= text[position + 1] <= _Z:
            end = _match_literal(text, position, _DOMAINS_WITH_PATH)
            if end:
                return _match_url_tail(text, classes, end) or end
            end = _match_literal(text, position, _BARE_DOMAINS)
            if end and not _ASCII_WORD[min(text[end], 256)]:
                return end
        position -= 1
    return 0


@compile_helper
def _match_url_tail(text: np.ndarray, classes: np.ndarray, position: int) -> int:
    end = 0
    while _URL_BODY[min(text[position], 256)] or classes[position] & MARK:
        if _URL_END[min(text[position], 256)]:
            end = position + 1
        position += 1
    return end


@compile_helper
def _match_abbreviation(text: np.ndarray, start: int) -> int:
    """Match an abbreviation whose periods never end a sentence: a title, or initials such as "p.m."."""
    end = start
    while _A <= text[end] <= _Z and text[end + 1] == _PERIOD:
        end += 2
    return end if end - start > 2 else _match_literal(text, start, _TITLES)


@compile_helper
def _match_number(text: np.ndarray, classes: np.ndarray, start: int) -> int:
    end = _skip_class(classes, start, NUMBER)
    while text[end] in (_PERIOD, _COMMA, _COLON) and classes[end + 1] & NUMBER:
        end = _skip_class(classes, end + 1, NUMBER)
    return end


@compile_helper
def _match_literal(text: np.ndarray, start: int, literals: np.ndarray) -> int:
    for row in range(len(literals)):
        length = 0
        while literals[row, length] and literals[row, length] == text[start + length]:
            length += 1
        if literals[row, length] == 0:
            return start + length
    return 0


@compile_helper
def _match_ignored_period(
    text: np.ndarray, period: int, cell_start: int, matched_until: int, abbreviations: np.ndarray
) -> int:
    """Match the `period` of one of `abbreviations` in the original `text`, with what must follow it.

    Matches do not overlap: an abbreviation that starts before `matched_until` is skipped.
    """
    start, key = period, 0
    while start > cell_start and _ASCII_WORD[min(text[start - 1], 256)]:
        if period - start == _MAX_ABBREVIATION_LENGTH:
            return 0
        start -= 1
        key = key << 8 | cast_to_int(text[start])
    if start < matched_until:
        return 0
    for row in range(len(abbreviations)):
        if abbreviations[row, 0] == key:
            if abbreviations[row, 1] == ANY_TEXT:
                return period + 1
            has_space = text[period + 1] == _BLANK
            end = period + 2 + has_space
            follower = text[end - 1]
            if abbreviations[row, 1] == DIGIT:
                return end if _ZERO <= follower <= _NINE else 0
            continues = has_space and (_ALPHANUMERIC[min(follower, 256)] or follower == _OPENING)
            return end if continues or follower in (_COMMA, _SEMICOLON, _CLOSING) else 0
    return 0


@compile_helper
def _is_word_final(classes: np.ndarray, position: int, cell_start: int) -> bool:
    """Return whether Unicode's Final_Sigma condition holds at `position`."""
    previous = position - 1
    while previous >= cell_start and classes[previous] & CASE_IGNORABLE:
        previous -= 1
    if previous < cell_start or not classes[previous] & CASED:
        return False
    return not classes[_skip_class(classes, position + 1, CASE_IGNORABLE)] & CASED


@compile_helper
def _skip_class(classes: np.ndarray, position: int, class_bits: int) -> int:
    """Return the first position from `position` on whose character has none of `class_bits`."""
    while classes[position] & class_bits:
        position += 1
    return position
