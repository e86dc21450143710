"""Heuristic detection of each column's role in a table of reviews. The roles are suggested, never applied silently."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.dates import detect_dates
from aspectra.data.parsing.labels import LabelCounts, detect_labels
from aspectra.data.parsing.placeholders import find_placeholders
from aspectra.data.parsing.ratings import parse_ratings

Role = Literal["text", "reply", "rating", "overall", "count", "id", "date", "group", "other", "empty"]

# Patterns for a column's name, after `split_column_name`.
_TEXT_NAME = re.compile(r"\b(text|body|content|review|comments?|feedback|title|head(er|line|ing)|summary|pros|cons)\b")
_TITLE_NAME = re.compile(r"\b(title|head(er|line|ing)|summary|comments?)$")
_METADATA_NAME = re.compile(r"\b(id|url|link|name|author|type|status|language|source|product|address)\b")
_REPLY_NAME = re.compile(r"\brepl(y|ies)\b")
# In a questionnaire, a "response" is the review. With one of the responders, it is a reply.
_RESPONDERS = r"owner|developer|dev|manage(r|ment)|host|business|seller|merchant|vendor|company|agent|admin"
_RESPONSE_NAME = re.compile(
    rf"\b({_RESPONDERS}|hotel|property|brand|shop|store|support|our)( s)? (response|answer|reply)\b"
    rf"|\b(response|answer|reply) (from|by|of) (the )?({_RESPONDERS})\b"
)
_ID_NAME = re.compile(r"\b(id|uid|uuid|guid|key|code|sku|asin|zip|ref|index|idx)$|^(id|unnamed)\b")
_COUNT_NAME = re.compile(
    r"\b(counts?|(up|down)?votes?|likes|dislikes|thumbs|reactions|shares|views|replies|followers|numerator|denominator"
    r"|quantity|qty)\b"
)
_VOTE_NAME = re.compile(r"\b((un)?helpful(ness)?|useful|funny|cool)\b")  # also the subjects of some ratings
_MEASUREMENT_NAME = re.compile(
    r"\b(no|nr|num|number|version|year|month|week|days?|hour|age|nights|guests|length|words)\b"
)
_AGGREGATE_NAME = re.compile(r"\b(average|avg|mean)\b")
_RATING_NAME = re.compile(r"\b(ratings?|score|stars?|overall)\b")
_GENERIC_RATING_NAME = re.compile(r"((ratings?|score|stars?|total|reviews?|reviewer|user|customer) ?)+")

# Phrases with which a business addresses a reviewer.
_REPLY_PHRASES = (
    r"(?i)^\W*dear\b|\bthank(?:s| you)(?: \w+){0,3} for (?:your|the (?:\w+ )?(?:feedback|review|words)|taking|sharing"
    r"|choosing|staying|reaching|letting)|\b(?:we(?:['’]re| are)|i(?:['’]m| am)) (?:\w+ )?(?:sorry|glad|delighted)"
    r" (?:to hear|(?:that )?you)|\bwe apologi[sz]e|\bplease (?:contact|e-?mail|reach out to) (?:us|our)"
    r"|\byour (?:feedback|review)\b|\bwelcom(?:e|ing) you (?:back|again)"
)

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_SAMPLE_SIZE = 5000
_MAX_SAMPLED_CHARACTERS = 500  # of each cell, when counting words

_MIN_NUMBERS_PER_INVALID_CELL = 4  # a numeric column exceeds this ratio
_LONG_TEXT_WORDS = 12  # mean word count from which a column is text, whatever its name
_SHORT_TEXT_WORDS = 5  # mean word count from which a column of mostly unique cells is text
_MAX_DESCRIPTION_UNIQUE_SHARE = 0.1
_MIN_REPLY_SHARE = 0.5  # of the filled cells have one of _REPLY_PHRASES
_MAX_NAMED_RATING = 100  # in absolute value, if the column's name indicates ratings
_MAX_UNNAMED_RATING = 20
_MIN_UNNAMED_RATING_SHARE = 0.8
_MIN_EVIDENCE_ROWS = 30  # for a correlation or a distribution to decide a role
_MIN_RATING_CORRELATION = 0.3  # with the overall stars; votes are about uncorrelated with them


def detect_roles(frame: pl.DataFrame, questions: Mapping[str, str] | None = None) -> dict[str, Role]:
    """Return a role for each column of `frame`.

    At most one column is `overall`. If none qualifies as `text`, the String column with the most words per cell is.
    `questions`, the question text of a survey's columns, can identify the `overall` column.
    """
    roles = {cells.name: _detect_role(cells) for cells in frame}
    rating_columns = [name for name, role in roles.items() if role == "rating"]
    overall_columns = [name for name in rating_columns if "overall" in split_column_name(name)]
    overall_columns += [name for name in rating_columns if _GENERIC_RATING_NAME.fullmatch(split_column_name(name))]
    overall_columns += [
        name for name in rating_columns if "overall" in split_column_name((questions or {}).get(name, ""))
    ]
    if overall_columns:
        roles[overall_columns[0]] = "overall"

    sample = frame.gather_every(frame.height // _SAMPLE_SIZE + 1)
    stars = _parse_values(sample.get_column(overall_columns[0]))[0] if overall_columns else None
    for name in rating_columns:
        if roles[name] == "rating":
            roles[name] = _detect_numeric_role(sample.get_column(name), stars)

    text_columns = [name for name, role in roles.items() if role == "text"]
    reply_columns = [name for name in text_columns if _is_reply_column(_sample_filled_cells(frame.get_column(name)))]
    if len(reply_columns) < len(text_columns):
        roles.update(dict.fromkeys(reply_columns, "reply"))
    description_columns = [name for name in text_columns if _is_description_column(sample.get_column(name))]
    if any(roles[name] == "text" and name not in description_columns for name in text_columns):
        roles.update({name: "group" for name in description_columns if roles[name] == "text"})
    if not text_columns:
        candidates = [cells for cells in frame if cells.dtype == pl.String and roles[cells.name] in ("group", "other")]
        if candidates and _compute_mean_word_count(longest := max(candidates, key=_compute_mean_word_count)) > 1:
            roles[longest.name] = "text"
    return roles


def _detect_role(column: pl.Series) -> Role:
    """Return the role that `column` has by itself. `rating` and `text` are provisional."""
    if column.dtype.is_nested():
        return "other"
    cells, name = _sample_filled_cells(column), split_column_name(column.name)
    all_values, invalid_count, has_labels = _parse_values(cells)
    values = all_values[~np.isnan(all_values)]
    if not values.size and not invalid_count:
        return "empty"
    if len(values) > _MIN_NUMBERS_PER_INVALID_CELL * invalid_count:
        if not has_labels:
            return _detect_role_of_numbers(name, values)
        if not _TITLE_NAME.search(name):
            return "rating" if len(np.unique(values)) > 1 or _RATING_NAME.search(name) else "group"
    if detect_dates(cells) is not None:
        return "date"
    is_mostly_unique = 2 * cast_to_text(cells).n_unique() > len(cells)
    if cells.dtype in (pl.String, pl.Categorical):
        word_count = _compute_mean_word_count(cells)
        if word_count > 1 and _RESPONSE_NAME.search(name):
            return "reply"
        is_prose = word_count > 1 if _TEXT_NAME.search(name) else word_count >= _SHORT_TEXT_WORDS and is_mostly_unique
        if word_count >= _LONG_TEXT_WORDS or (is_prose and not _METADATA_NAME.search(name)):
            return "text"
    if not is_mostly_unique:
        return "group"
    return "id" if _ID_NAME.search(name) else "other"


def _detect_role_of_numbers(name: str, values: np.ndarray) -> Role:
    """Return the provisional role of the column `name`, from `split_column_name`, whose numbers are `values`."""
    has_rating_name = bool(_RATING_NAME.search(name))
    if _ID_NAME.search(name) and (not has_rating_name or name.endswith("id")):
        return "id"
    if _COUNT_NAME.search(name) and (not has_rating_name or name.endswith(("count", "votes"))):
        return "count"
    if _AGGREGATE_NAME.search(name) or (_MEASUREMENT_NAME.search(name) and not has_rating_name):
        return "other"
    if _is_rating_column(values, has_rating_name):
        return "rating"
    return "count" if _VOTE_NAME.search(name) else "other"


def _is_rating_column(values: np.ndarray, has_rating_name: bool) -> bool:
    """Return whether `values` are mostly small numbers, and either multiples of 0.5 or decimal scores from 1.

    Unless `has_rating_name`, a binary flag, a constant and consecutive row numbers are rejected too.
    """
    max_rating = _MAX_NAMED_RATING if has_rating_name else _MAX_UNNAMED_RATING
    is_decimal_score = (values >= 1) & (has_rating_name | (values <= 10))
    plausible_values = values[(np.abs(values) <= max_rating) & ((values % 0.5 == 0) | is_decimal_score)]
    if has_rating_name:
        return 2 * len(plausible_values) > len(values)
    unique_values = set(np.unique(plausible_values).tolist())
    is_row_number = len(values) > 5 and bool((np.diff(values) == 1).all())
    is_binary = unique_values <= {0, 1}
    is_constant = len(unique_values) <= 1 and len(values) >= 10
    is_plausible = len(plausible_values) >= _MIN_UNNAMED_RATING_SHARE * len(values)
    return is_plausible and not (is_row_number or is_binary or is_constant)


def _detect_numeric_role(cells: pl.Series, stars: np.ndarray | None) -> Role:
    """Tell ratings from counts and measurements of the same range. `stars` has the overall stars of `cells`, if any."""
    name = split_column_name(cells.name)
    all_values, _, has_labels = _parse_values(cells)
    values = all_values[~np.isnan(all_values)]
    if has_labels or _RATING_NAME.search(name) or not values.size:
        return "rating"
    correlation = None if stars is None else _compute_correlation(all_values, stars)
    is_correlated = correlation is not None and correlation >= _MIN_RATING_CORRELATION
    starts_at_zero = values.min() == 0
    if _VOTE_NAME.search(name):
        return "rating" if is_correlated and not starts_at_zero else "count"
    if is_correlated:
        return "rating"
    if np.mean(values % 0.5 == 0) < _MIN_UNNAMED_RATING_SHARE:
        return "other"
    is_count = starts_at_zero and (values % 1 == 0).all() and (correlation is not None or _is_long_tailed(values))
    return "count" if is_count else "rating"


def _compute_correlation(values: np.ndarray, stars: np.ndarray) -> float | None:
    """Return the correlation of `values` with `stars`, or None if too few rows have both.

    Values up to 0 may mean "not rated", so this is the higher of the correlations with and without them.
    """
    paired_mask = ~np.isnan(values) & ~np.isnan(stars)
    correlations = [
        float(np.corrcoef(values[mask], stars[mask])[0, 1])
        for mask in (paired_mask, paired_mask & (values > 0))
        if mask.sum() >= _MIN_EVIDENCE_ROWS and np.ptp(values[mask]) and np.ptp(stars[mask])
    ]
    return max(correlations, default=None)


def _is_long_tailed(values: np.ndarray) -> bool:
    """Return whether the non-negative `values` are distributed as votes are: mostly low, and rarely high."""
    if len(values) < _MIN_EVIDENCE_ROWS:
        return False
    positive_values = values[values > 0]
    is_low = positive_values <= max(positive_values.max(initial=0) / 3, 1)
    return bool(np.mean(values == 0) >= np.mean(values == 1) and 3 * is_low.sum() >= 2 * len(positive_values))


def _is_reply_column(cells: pl.Series) -> bool:
    """Return whether the text `cells` are, by their name or their phrases, replies to reviews."""
    if _REPLY_NAME.search(split_column_name(cells.name)):
        return True
    reply_count = cast_to_text(cells).str.head(_MAX_SAMPLED_CHARACTERS).str.contains(_REPLY_PHRASES).sum()
    return reply_count > _MIN_REPLY_SHARE * len(cells)


def _is_description_column(column: pl.Series) -> bool:
    """Return whether the text `column` repeats a few long cells, as the title or description of a product does."""
    cells = _sample_filled_cells(column)
    is_repetitive = cells.n_unique() < _MAX_DESCRIPTION_UNIQUE_SHARE * len(cells)
    return is_repetitive and _compute_mean_word_count(cells) >= _SHORT_TEXT_WORDS


def _sample_filled_cells(column: pl.Series) -> pl.Series:
    """Return up to _SAMPLE_SIZE evenly spaced cells of `column` that are not null, blank or a placeholder."""
    cells = column.drop_nulls()
    if cells.dtype == pl.String:
        cells = cells.filter(cells.str.len_bytes() > 0)
    cells = cells.gather_every(len(cells) // _SAMPLE_SIZE + 1)
    return cells.filter(~find_placeholders(cells)) if cells.dtype == pl.String else cells


def _parse_values(cells: pl.Series) -> tuple[np.ndarray, int, bool]:
    """Return `cells` as numbers with NaN for the others, the count of invalid cells, and whether there are labels."""
    parsed = parse_ratings(cells)
    if labels := detect_labels(LabelCounts.from_cells(cells, parsed)):
        parsed = parse_ratings(cells, labels=labels)
    return parsed.values, int(parsed.invalid_mask.sum()), bool(labels)


def _compute_mean_word_count(cells: pl.Series) -> float:
    """Return the mean word count of the non-blank `cells`. In scripts without spaces, two characters are one word."""
    text = cast_to_text(cells).drop_nulls().head(_SAMPLE_SIZE).str.head(_MAX_SAMPLED_CHARACTERS)
    word_counts = text.str.count_matches(rf"[{_UNSPACED_SCRIPTS}]{{2}}|[^\s{_UNSPACED_SCRIPTS}]+")
    return float(word_counts.sum()) / max(int((word_counts > 0).sum()), 1)


def split_column_name(name: str) -> str:
    """Return a `name` such as `ReviewBody` or `star_rating` as lowercase words separated by spaces."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
