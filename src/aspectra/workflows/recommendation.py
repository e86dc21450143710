"""Recommend a network and a preset from the token count and the writing systems of a table's text."""

from dataclasses import dataclass

import polars as pl

from aspectra.text.tokenizer import tokenize

_SCRIPT_PATTERNS = {
    "Latin": r"\p{Latin}",
    "Chinese or Japanese": r"[\p{Han}\p{Hiragana}\p{Katakana}]",
    "Korean": r"\p{Hangul}",
} | {name: rf"\p{{{name}}}" for name in ("Cyrillic", "Arabic", "Devanagari", "Bengali", "Greek", "Hebrew", "Thai")}
_SAMPLE_ROWS = 1000
_SCRIPT_PREFIX_CHARACTERS = 300  # a review's script is detected from a prefix of this length
_MIN_SCRIPT_SHARE = 0.03  # a script counts if it dominates more than this share of the reviews
# Tokens needed to train without a pretrained encoder, for one script. The threshold is multiplied by the squared
# script count, because the rarest of several scripts gets a small share of the tokens.
_MIN_TOKENS_FROM_SCRATCH = 1_000_000
_MAX_TOKENS_FOR_BEST_PRESET = 60_000_000  # above this, `best` takes too long on a laptop


@dataclass(frozen=True)
class Recommendation:
    """Values for the `network` and `preset` parameters of `train`, and the reason for them."""

    network: str
    preset: str
    reason: str


def recommend_network(texts: pl.DataFrame, row_count: int) -> Recommendation:
    """Return the recommendation for a table of `row_count` rows, of whose text columns `texts` is a subset."""
    sample = texts.gather_every(1 + len(texts) // _SAMPLE_ROWS)
    joined_texts = sample.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()
    token_count = round(tokenize(joined_texts).list.len().to_numpy().mean() * row_count)
    scripts = _detect_scripts(joined_texts)
    size = f"About {float(f'{token_count:.2g}'):,.0f} words"
    if len(scripts) > 1:
        size += f" in {len(scripts)} scripts ({', '.join(scripts)})"

    if token_count < _MIN_TOKENS_FROM_SCRATCH * max(1, len(scripts)) ** 2:
        reason = "are few to learn a language from. A pretrained encoder is a little more accurate, and far slower."
        return Recommendation("transformer", "default", f"{size} {reason}")
    if token_count < _MAX_TOKENS_FOR_BEST_PRESET:
        reason = "are enough to learn from, and few enough for the most accurate preset."
        return Recommendation("fast", "best", f"{size} {reason}")
    return Recommendation("fast", "default", f"{size} are enough to learn from, and `best` would be slow on them.")


def _detect_scripts(texts: pl.Series) -> list[str]:
    """Return the names of the scripts that dominate more than _MIN_SCRIPT_SHARE of the `texts` with letters."""
    prefixes = texts.str.head(_SCRIPT_PREFIX_CHARACTERS)
    letter_counts = pl.DataFrame(
        {name: prefixes.str.count_matches(pattern) for name, pattern in _SCRIPT_PATTERNS.items()}
    )
    script_indices = letter_counts.to_numpy()[letter_counts.sum_horizontal().to_numpy() > 0].argmax(1)
    min_count = _MIN_SCRIPT_SHARE * len(script_indices)
    return [name for index, name in enumerate(_SCRIPT_PATTERNS) if (script_indices == index).sum() > min_count]
