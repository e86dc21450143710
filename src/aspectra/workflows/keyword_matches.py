"""Find the sentences that contain an aspect's keywords, fast enough to follow a user's typing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

from aspectra.text.phrases import compile_phrases
from aspectra.text.redaction import mask_text
from aspectra.text.rules import SENTENCE_TERMINATORS
from aspectra.text.tokenizer import decode_markup

_MAX_SAMPLED_REVIEWS = 20_000
_MAX_SAMPLED_CHARACTERS = 1_000_000
_EXAMPLE_CHARACTERS = 70  # the preferred length: it has context, and fits on a line
_TERMINATORS = re.escape("".join(SENTENCE_TERMINATORS)).replace("\\\n", r"\n")
# A period before a letter or a digit ends no sentence, so that an email address or a URL is masked whole.
_SENTENCE_PATTERN = rf"(?:\.\w|[^{_TERMINATORS}])+[{_TERMINATORS}]*"


@dataclass(frozen=True)
class KeywordMatches:
    """The result of `find_keyword_matches`.

    Attributes:
        share: The fraction of the sampled reviews that have a match.
        examples: Sentences, with identifiers masked, and the (start, end) offsets of the keywords in each.
        unmatched_keywords: The keywords that no sampled sentence has.
    """

    share: float
    examples: list[tuple[str, list[tuple[int, int]]]]
    unmatched_keywords: list[str]


def sample_sentences(texts: pl.DataFrame) -> pl.DataFrame:
    """Return the `sentence` and the `review` number of each sentence in a seeded sample of the rows of `texts`."""
    texts = texts.sample(min(texts.height, _MAX_SAMPLED_REVIEWS), shuffle=True, seed=0)
    reviews = texts.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()
    lengths = reviews.str.len_chars()
    reviews = reviews.filter(lengths.cum_sum() - lengths < _MAX_SAMPLED_CHARACTERS)
    decoded_reviews = pl.Series("sentence", [decode_markup(review)[0] for review in reviews], pl.String)
    sentences = decoded_reviews.str.extract_all(_SENTENCE_PATTERN).to_frame().with_row_index("review")
    sentences = sentences.explode("sentence").with_columns(pl.col("sentence").str.strip_chars())
    return sentences.filter(pl.col("sentence") != "")


def find_keyword_matches(
    sentences: pl.DataFrame, keywords: Sequence[str], exclude: Sequence[str] = (), example_count: int = 4
) -> KeywordMatches:
    """Match keywords as whole words, in any case, with an optional plural s.

    Args:
        sentences: From `sample_sentences`.
        keywords: Words or phrases. The examples take them in turn, starting with the first.
        exclude: Phrases within which a keyword is no match.
        example_count: The maximum number of examples.

    Returns:
        The matches.
    """
    pattern, excluded_pattern = compile_phrases(keywords), compile_phrases(exclude)
    keyword_patterns = {keyword: compile_phrases([keyword]) for keyword in keywords}

    def find_matches(text: str) -> list[re.Match[str]]:
        return list(
            pattern.finditer(excluded_pattern.sub(lambda match: " " * len(match[0]), text) if exclude else text)
        )

    lowercase_sentences = sentences["sentence"].str.to_lowercase()
    candidates = sentences.filter(lowercase_sentences.str.contains_any([keyword.lower() for keyword in keywords]))
    matching_reviews: set[int] = set()
    sentences_by_form: dict[str, list[str]] = {}
    for review, sentence in candidates.iter_rows():
        for match in find_matches(sentence):
            matching_reviews.add(review)
            sentences_by_form.setdefault(match[0], []).append(sentence)

    rankings = {}
    for keyword, keyword_pattern in keyword_patterns.items():
        texts = Counter(
            text for form, group in sentences_by_form.items() if keyword_pattern.search(form) for text in group
        )
        rankings[keyword] = sorted(texts, key=lambda text: abs(len(text) - _EXAMPLE_CHARACTERS))[:example_count]
    examples = dict.fromkeys(text for texts in zip_longest(*rankings.values()) for text in texts if text)
    masked_examples = map(mask_text, list(examples)[:example_count])
    return KeywordMatches(
        share=len(matching_reviews) / max(sentences["review"].n_unique(), 1),
        examples=[(text, [match.span() for match in find_matches(text)]) for text in masked_examples],
        unmatched_keywords=[keyword for keyword, texts in rankings.items() if not texts],
    )
