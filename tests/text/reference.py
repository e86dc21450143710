"""Tokenization and segmentation, as regular expressions and plain loops.

This is the specification of both tokenizer versions, which saved models were trained with. It must not change.
"""

import html
import re
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
import polars as pl

from aspectra.text.formulas import blank_formula_escapes
from aspectra.text.rules import RULES_BY_VERSION, SENTENCE_TERMINATORS

CLAUSE, SENTENCE = 1, 2
WORD = r"[\p{L}\p{N}\p{Sc}\p{Extended_Pictographic}]"
MARKUP = re.compile(
    r"(?:<|&lt;)/?(?:(?P<block>br|hr|p|div|li|ul|ol|tr|h[1-6]|blockquote)|a|b|i|u|em|strong|span|font|td|img|sup|sub)"
    r"""(?:\s+[\w-]+=(?:"[^"<>]*"|'[^'<>]*'|[\w#%.-]+))*\s*/?(?:>|&gt;)"""
    r"|&(?:amp;){0,2}(?P<entity>#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,31});",
    re.IGNORECASE | re.ASCII,
)
LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
LETTERS = rf"{LETTER}[{LETTER}\p{{M}}]*"
APOSTROPHE = r"['’´]\p{M}*"
ABBREVIATION = r"(?:[a-z]\.){2,}|(?:mrs?|ms|dr|vs)\."
NUMBER = r"\p{N}+(?:[.,:]\p{N}+)*"
LINE_BREAK = r"[\r\n]\s*"
MODIFIERS = r"[\p{M}\p{Emoji_Modifier}]*"
SYMBOL = rf"[^\s\p{{Cc}}\p{{Cf}}\p{{M}}]{MODIFIERS}"
BOUNDARY = r"(?-u:\b)"
URL_TAIL = r"[!#-;=?-~à-ÿ\p{M}]*[a-z0-9/=#_~à-ÿ-]"
EMOJI = rf"\p{{Extended_Pictographic}}{MODIFIERS}"
TOKEN_PATTERNS = {
    1: [ABBREVIATION, rf"{LETTERS}(?:{APOSTROPHE}{LETTERS})*", NUMBER, LINE_BREAK, SYMBOL],
    2: [
        rf"(?:https?://|www\.){URL_TAIL}",
        r"[a-z0-9][a-z0-9._%+-]{0,40}@[a-z0-9-]+(?:\.[a-z0-9-]+)+",
        r"[a-z0-9][a-z0-9.-]{0,30}\."
        rf"(?:(?:com|org|net|io|ly|co\.uk)/(?:{URL_TAIL})?|(?:com|org|co\.uk){BOUNDARY})",
        ABBREVIATION,
        rf"[a-z]+n(?:{APOSTROPHE}|[`‘])t{BOUNDARY}",
        LETTERS,
        rf"{APOSTROPHE}(?:s|re|ve|ll|m|d){BOUNDARY}",
        NUMBER,
        LINE_BREAK,
        rf"[:;]-?(?:\)+|\(+)|:-?[dp]{BOUNDARY}",
        r"-+[ \t]|--+",
        rf"{EMOJI}(?:\u200d{EMOJI})*|\p{{Regional_Indicator}}{{2}}",
        SYMBOL,
    ],
}
IGNORED_PERIOD = (
    rf"{BOUNDARY}([Aa]pp?rox|incl|excl|esp|Prof|St)\."
    rf"|{BOUNDARY}(etc|mins?|max|hrs?|appt|dept|lbs?|oz|ft)\.( ?[,;)]| [a-z0-9(])"
    rf"|{BOUNDARY}([Nn][or]|ca)\.( ?[0-9])"
)
SUBSTITUTIONS = (
    (r"^(?:https?://|www\.).+|^.+[@/].*", "<word>"),
    (r"^(?:-+[ \t]|--+)$", "–"),
    (r"^([:;])-?(?:(\))+|(\()+|([dp]))$", "$1$2$3$4"),
    (
        r"^(?:(do|does|did|is|are|was|were|has|have|had|could|would|should|must|need|wo|ca|ai)nt|(ca)nnot"
        r"|([a-z]+)n[`‘]t)$",
        "$1$2${3}n't",
    ),
    (r"^can't$", "cann't"),
    (r"^won't$", "willn't"),
    (r"^shan't$", "shalln't"),
    (r"^ain't$", "isn't"),
    (
        "|".join(f"({letter}{letter}){letter}+" for letter in ascii_lowercase),
        "".join(f"${group}" for group in range(1, 27)),
    ),
)


def decode_match(match):
    if match["entity"]:
        return html.unescape(f"&{match['entity']};").ljust(len(match[0]), "\u034f")
    return ("\n" if match["block"] else " ").ljust(len(match[0]))


def find_tokens(cells, version):
    """Return the (token, start, end) triples of each of the `cells`, a list."""
    cells = pl.Series(cells, dtype=pl.String).fill_null("")
    cells = blank_formula_escapes(cells) if version == 2 else cells
    cells = pl.Series([MARKUP.sub(decode_match, cell).replace("İ", "I") for cell in cells], dtype=pl.String)
    cells = cells.set(~cells.str.contains(WORD) | cells.str.contains(r"(?i)^\s*n/?a\s*$"), "")
    indents = cells.str.len_chars() - cells.str.strip_chars_start().str.len_chars()
    cells = cells.str.strip_chars()
    cells = (cells.str.replace_all(IGNORED_PERIOD, "$1$2$4 $3$5") if version == 2 else cells).str.to_lowercase()
    triples = []
    for cell, indent, tokens in zip(
        cells, indents, cells.str.extract_all("|".join(TOKEN_PATTERNS[version])).to_list(), strict=True
    ):
        triples.append([])
        end = 0
        for token in tokens:  # no token starts with a character that the pattern skips
            end = cell.index(token, end) + len(token)
            triples[-1].append((token, indent + end - len(token), indent + end))
    return triples


def canonicalize_tokens(tokens, version):
    """Return the canonical form of each of `tokens`, in which a negative contraction still ends in n't."""
    tokens = (
        pl.Series(tokens, dtype=pl.String)
        .str.replace_all(r"[\u034f\ufe0f\p{Emoji_Modifier}]", "")
        .str.replace_many(["’", "´", "…"], ["'", "'", "."])
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^[\r\n]\s*", "\n")
    )
    for pattern, replacement in SUBSTITUTIONS if version == 2 else ():
        tokens = tokens.str.replace_all(pattern, replacement)
    return tokens.to_list()


def find_boundaries(tokens, is_word, version):
    """Return the boundary level at each of one cell's canonical `tokens`."""
    rules, levels, terminators = RULES_BY_VERSION[version], [0] * len(tokens), {}
    for index, token in enumerate(tokens):
        if token in SENTENCE_TERMINATORS or token in rules.clause_terminators:
            terminators[index] = SENTENCE if token in SENTENCE_TERMINATORS else CLAUSE
    for index, (token, next_token) in enumerate(pairwise([*tokens, "."])):
        if token in rules.contrast_words:
            levels[index], follower = CLAUSE * (version == 1 or next_token not in SENTENCE_TERMINATORS), index + 1
        elif next_token in rules.clause_openers.get(token, ()):
            levels[index], follower = CLAUSE, index + 2
        else:
            continue
        if version == 2 and terminators.get(follower) == CLAUSE:
            del terminators[follower]
    words = np.flatnonzero(is_word)
    for index, level in [*sorted(terminators.items(), key=lambda item: item[1]), (0, 0)]:
        for next_word in words[words >= index][:1]:
            levels[next_word] = level
    sentence_starts = [index for index, level in enumerate(levels) if level == SENTENCE or index == 0]
    for start, end in pairwise([*sentence_starts, len(tokens)]):
        for index in range(start, end, 96):
            levels[index] = SENTENCE
    return levels
