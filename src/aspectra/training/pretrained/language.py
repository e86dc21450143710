"""Detecting the languages of reviews, which decide the pretrained models."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import polars as pl
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from aspectra.progress import report_info, report_warning
from aspectra.training.pretrained.catalog import get_model_set

_DEFAULT_LANGUAGE = "en"
_SAMPLE_SIZE = 1000
_MAX_CHARACTERS = 300  # of one review
_MIN_CONFIDENCE = 0.6  # "good" scores 0.08 for Somali, and a sentence of five words about 0.7 for its language
_MIN_WARNING_SHARE = 0.02
_LISTED_LANGUAGE_COUNT = 5


@dataclass(frozen=True)
class DetectedLanguages:
    """The languages of a table.

    Attributes:
        main: The ISO 639-1 code of the most frequent language.
        shares: Each language's share of the reviews that contain letters, largest first.
    """

    main: str
    shares: Mapping[str, float]


def choose_teacher_language(texts: pl.DataFrame) -> str:
    """Return the main language of `texts`, and report the share of them that its teachers do not understand."""
    languages = detect_languages(texts)
    report_unsupported_languages(languages, get_model_set(languages.main).languages)
    return languages.main


def detect_languages(texts: pl.DataFrame) -> DetectedLanguages:
    """Detect the languages in a deterministic sample of reviews.

    A review that is too short to identify gets the most probable of the languages that were identified in the others.

    Args:
        texts: One row for each review, with string columns that may hold nulls.

    Returns:
        The languages. English, if no text identifies another.
    """
    rows = texts.filter(pl.any_horizontal(pl.all().cast(pl.String).str.contains(r"\p{L}")))
    rows = rows.sample(min(len(rows), _SAMPLE_SIZE), seed=0)
    joined = pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)
    reviews = rows.select(joined.str.slice(0, _MAX_CHARACTERS).str.to_lowercase()).to_series().to_list()
    identifier = _load_identifier()
    rankings = [identifier.rank(review) for review in reviews]
    # Together, short reviews can identify a language that none of them does alone.
    best_guesses = [*(ranking[0] for ranking in rankings), identifier.classify(" ".join(dict.fromkeys(reviews)))]
    prior = Counter(code for code, probability in best_guesses if probability >= _MIN_CONFIDENCE)
    if not (reviews and prior):
        return DetectedLanguages(_DEFAULT_LANGUAGE, {_DEFAULT_LANGUAGE: 1.0})
    counts = Counter(
        ranking[0][0]
        if ranking[0][1] >= _MIN_CONFIDENCE
        else max(ranking, key=lambda pair: prior[pair[0]] * pair[1])[0]
        for ranking in rankings
    )
    shares = {code: count / len(reviews) for code, count in counts.most_common()}
    return DetectedLanguages(next(iter(shares)), shares)


def report_unsupported_languages(detected: DetectedLanguages, supported: Collection[str]) -> float:
    """Report the share of the reviews whose language is not among the codes in `supported`, and return it."""
    shares = {code: share for code, share in detected.shares.items() if code not in supported}
    total_share = sum(shares.values(), 0.0)
    if shares:
        listed = ", ".join(f"{code} {share:.1%}" for code, share in list(shares.items())[:_LISTED_LANGUAGE_COUNT])
        report = report_warning if total_share >= _MIN_WARNING_SHARE else report_info
        report(
            f"About {total_share:.1%} of the reviews are in languages that the pretrained models for this file do not "
            f"understand ({listed}). Their opinions may be missed or wrong."
        )
    return total_share


@cache
def _load_identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # The three-letter codes are mostly close relatives of other languages, such as Nigerian Pidgin and Wu Chinese.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    return identifier
