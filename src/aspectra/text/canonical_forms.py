"""The form in which a vocabulary stores a token."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import polars as pl

from aspectra.text.rules import RULES_BY_VERSION

# An invisible combining mark. It pads a decoded entity to its original length without ending the word.
ENTITY_PADDING = "\u034f"

_SKIN_TONES = "".join(map(chr, range(0x1F3FB, 0x1F400)))
_CHARACTER_REPLACEMENTS = str.maketrans("’´…", "''.", f"{ENTITY_PADDING}\ufe0f{_SKIN_TONES}")
_LINE_BREAK = re.compile(r"[\r\n][^\S\x1c-\x1f]*")  # unlike Unicode, Python counts these four as whitespace
_ELONGATION = re.compile(r"([a-z])\1\1++")


def canonicalize_tokens(tokens: Sequence[str], version: int) -> tuple[list[str], list[bool]]:
    """Convert tokens to the form in which a vocabulary stores them.

    Args:
        tokens: Tokens as `tokenize` spells them.
        version: The tokenizer version.

    Returns:
        The converted tokens, and whether each is a negative contraction. Such a token is converted to its stem, and
        `NEGATION_TOKEN` must follow it: "wasn't" is "was" and "not".
    """
    rules, any_substitution = RULES_BY_VERSION[version], _compile_any_substitution(version)
    canonical_tokens = normalize_tokens(tokens)
    is_negated = [False] * len(tokens)
    for index, token in enumerate(canonical_tokens):
        if any_substitution.fullmatch(token):
            for pattern, replacement in rules.substitutions:
                if match := pattern.fullmatch(token):
                    token = replacement.format(*match.groups(""))
        if rules.shortens_elongations and _ELONGATION.search(token):
            token = _ELONGATION.sub(r"\1\1", token)
        if rules.negation_suffix and token.endswith(rules.negation_suffix):
            token, is_negated[index] = token.removesuffix(rules.negation_suffix), True
        canonical_tokens[index] = token
    return canonical_tokens, is_negated


def normalize_tokens(tokens: Sequence[str]) -> list[str]:
    """Return `tokens` with case, Unicode forms, apostrophes, emoji variants and line endings normalized."""
    normalized_tokens, unassigned_tokens = [], {}
    for index, token in enumerate(tokens):
        if not token.isascii():
            token = token.translate(_CHARACTER_REPLACEMENTS)
            if not token.isprintable() and "Cn" in map(unicodedata.category, token):
                unassigned_tokens[index] = token
            token = unicodedata.normalize("NFKC", token)
        line_break = _LINE_BREAK.match(token)
        normalized_tokens.append("\n" + token[line_break.end() :].lower() if line_break else token.lower())
    if unassigned_tokens:  # their characters are newer than Python's Unicode data, and tokens must not depend on that
        series = pl.Series(list(unassigned_tokens.values())).str.normalize("NFKC").str.to_lowercase()
        for index, token in zip(unassigned_tokens, series, strict=True):
            normalized_tokens[index] = token
    return normalized_tokens


@cache
def _compile_any_substitution(version: int) -> re.Pattern[str]:
    """Return a pattern for the tokens that any substitution changes. Most tokens are then tested only once."""
    return re.compile("|".join(pattern.pattern for pattern, _ in RULES_BY_VERSION[version].substitutions) or "(?!)")
