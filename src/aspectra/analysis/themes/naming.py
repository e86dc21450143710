"""Describing themes in their reviews' own words: names, keywords and quotes."""

from collections.abc import Collection, Sequence
from itertools import chain, count

import polars as pl

from aspectra.analysis.themes.space import CauseSpace
from aspectra.analysis.themes.wording import ThemeWording
from aspectra.text.redaction import MASK_CHARACTER
from aspectra.text.rules import RULES_BY_VERSION, TOKENIZER_VERSION, UNSPACED_SCRIPTS
from aspectra.text.tokenizer import decode_markup

_MAX_DESCRIBED_OPINIONS = 100  # of a theme, among which its name and quotes are chosen
_PROMINENT_THEME_COUNT, _MAX_PROMINENT_OPINIONS = 30, 1000  # the same for the largest themes
_MAX_QUOTES = 3
_MAX_NAME_CANDIDATES = 20

# These adjust the score of `ThemeWording`. They were chosen by reading the names of app, airline and hotel themes.
_NAME_WORD_RANGE = (3, 7)
_QUOTE_WORD_RANGE = (10, 24)  # a shorter quote would only repeat the name
_LENGTH_PENALTY = 0.5  # times the logarithm of the factor by which the word count is out of range
_QUOTE_PENALTY_WEIGHT = 0.3  # a quote may add detail that a name should not
_SIMILARITY_BONUS = 0.5
_REPETITION_BONUS = 0.05  # times the logarithm of the number of texts with the same words
_SENTENCE_START_BONUS = 0.1
_SENTENCE_END_BONUS = 0.05
_FRAGMENT_PENALTY = 0.05  # for a part of an opinion
_NOISE_PENALTY = 0.2

_WORD_PATTERN = rf"[{UNSPACED_SCRIPTS}]{{1,2}}|[\w'’--{UNSPACED_SCRIPTS}]+"
_NOISE_PATTERN = (
    r"(?i:^(?:if|when|as|oh|please|such|every)\s)"  # not a plain statement
    r"|^\P{Ll}*\p{Lu}{3}\P{Ll}*$|\p{Lu}{5}"  # in capitals
    rf"|[?\p{{N}}\p{{Extended_Pictographic}}\p{{Cc}}\p{{Co}}\uFFFD()\[\]#\\{MASK_CHARACTER}]"
)
_CONJUNCTIONS = "|".join(("and", "because", "which", *RULES_BY_VERSION[TOKENIZER_VERSION].contrast_words))
_FRAGMENT_BOUNDARY_PATTERN = rf"(?i)[,;:.!?]+(?:\s|$)|[()，。；！]|\s[-–—]+\s|\s(?:{_CONJUNCTIONS})\s"
_NAME_TRIM_PATTERN = (
    rf"(?i)^[^\w{MASK_CHARACTER}]*(?:(?:{_CONJUNCTIONS}|also|then|plus)[\s,]+)*"
    r"|[\s.,;:!。！，…\-–—\p{Extended_Pictographic}\uFE0F]+$"
)


def clean_texts(texts: pl.Series) -> pl.Series:
    """Return `texts` without markup, and with each run of whitespace replaced by one space."""
    return pl.Series([" ".join(decode_markup(text)[0].split()) for text in texts], dtype=pl.String)


def describe_themes(space: CauseSpace, spans: pl.DataFrame, polarity: str) -> pl.DataFrame:
    """Describe themes by their opinions.

    Args:
        space: The space that the themes were found in.
        spans: The distinct opinions of each theme in random order, with `draft`, `row`, `text` and `similarity`.
        polarity: That of the themes.

    Returns:
        For each `draft`, its candidate `names` from the best, its key `words` and its `quotes`.
    """
    is_prominent = pl.len().over("draft").rank("dense", descending=True) <= _PROMINENT_THEME_COUNT
    max_count = pl.when(is_prominent).then(_MAX_PROMINENT_OPINIONS).otherwise(_MAX_DESCRIBED_OPINIONS)
    spans = spans.filter(pl.int_range(pl.len()).over("draft") < max_count)
    spans = spans.select("draft", "row", "similarity", text=clean_texts(spans["text"]))
    spans = spans.with_columns(
        form=_SENTENCE_START_BONUS * pl.col("text").str.contains(r"^[\p{Lu}\p{Lo}]")
        + _SENTENCE_END_BONUS * pl.col("text").str.contains(r"[.!。！]$")
    )
    wording = ThemeWording.from_opinions(space, spans, polarity)
    quotes = wording.score_texts(spans).with_columns(pl.col("score") - _QUOTE_PENALTY_WEIGHT * pl.col("penalty"))
    quotes = _rank_texts(quotes, _QUOTE_WORD_RANGE)
    quotes = quotes.unique(["draft", "row"], keep="first", maintain_order=True)
    quotes = quotes.group_by("draft").agg(quotes=pl.col("text").head(_MAX_QUOTES))
    names = wording.score_texts(_list_name_candidates(spans)).with_columns(pl.col("score") - pl.col("penalty"))
    names = _rank_texts(names, _NAME_WORD_RANGE).group_by("draft").agg(names=pl.col("text").head(_MAX_NAME_CANDIDATES))
    descriptions = quotes.join(names, on="draft").join(wording.select_keywords(), on="draft", how="left")
    return descriptions.with_columns(pl.col("words").fill_null(""))


def choose_name(candidates: Sequence[str], used_keys: Collection[str]) -> str:
    """Return the first of `candidates` that is not in the casefolded `used_keys`, or the first with a number added."""
    names = [name[:1].upper() + name[1:] if name[:2].islower() else name for name in candidates]
    numbered_names = (f"{names[0]} ({number})" for number in count(2))
    return next(name for name in chain(names, numbered_names) if name.casefold() not in used_keys)


def _list_name_candidates(spans: pl.DataFrame) -> pl.DataFrame:
    """Return each of `spans`, and each of its fragments between punctuation marks and conjunctions, trimmed."""
    text = pl.col("text")
    spans = spans.with_columns(text.str.replace_all('["“”]', ""))
    fragments = spans.with_columns(
        text.str.replace_all(_FRAGMENT_BOUNDARY_PATTERN, "\n").str.split("\n"), form=-_FRAGMENT_PENALTY
    )
    candidates = pl.concat([spans, fragments.filter(text.list.len() > 1).explode("text", empty_as_null=False)])
    return candidates.with_columns(text.str.replace_all(_NAME_TRIM_PATTERN, "")).filter(text != "")


def _rank_texts(texts: pl.DataFrame, word_range: tuple[int, int]) -> pl.DataFrame:
    """Sort `texts` from the best, and keep one of those of a theme that differ only in case and punctuation."""
    text = pl.col("text")
    texts = texts.with_columns(words=text.str.to_lowercase().str.extract_all(_WORD_PATTERN))
    texts = texts.with_columns(key=pl.col("words").list.join(" "))
    word_count = pl.col("words").list.len().clip(1)
    score = (
        pl.col("score")
        + _SIMILARITY_BONUS * pl.col("similarity")
        + pl.col("form")
        + _REPETITION_BONUS * pl.len().over("draft", "key").log()
        - _NOISE_PENALTY * text.str.contains(_NOISE_PATTERN)
        - _LENGTH_PENALTY * (word_count / word_count.clip(*word_range)).log().abs()
    )
    ranked = texts.sort(-score.round(4), maintain_order=True)
    return ranked.unique(["draft", "key"], keep="first", maintain_order=True)
