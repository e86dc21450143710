"""Parsing ratings in formats such as 4, 4,5, 4/5, "4 stars" and ★★★★☆."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import MAX_PYTHON_LOOP_CELLS, cast_to_text
from aspectra.schema.aspects import Labels, normalize_label
from aspectra.schema.scale import Scale

# Lowercase cell contents that mean "no value".
MISSING_MARKERS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "–", "—"})
MAX_OUTLIER_SHARE = 0.02  # up to this share of a column is treated as typing errors, not as part of its scale

_SMALL_SAMPLE_SIZE = 20  # with fewer ratings, even a single one is not an outlier
_MAX_UNRATED_LABEL_LENGTH = 30
# Normalized answers of questionnaires and APIs that mean "not rated".
_UNRATED_LABEL_PATTERN = re.compile(
    r"not (?:applicable|rated|sure|used)|(?:i )?(?:do not|don'?t) know|(?:does not|doesn't) apply|unsure|unrated"
    r"|(?:did not|didn't) use|no (?:opinion|answer|rating)|prefer not to (?:say|answer)|(?:star rating )?unspecified"
)

# A comma before three digits could be a thousands separator, so it is not accepted as a decimal mark.
_NUMBER = r"(?:\d{1,9}(?:\.\d*|,\d{1,2})?|\.\d+)"
_RATING_PATTERN = re.compile(
    rf"(?P<value>[-+]?{_NUMBER}(?:e[-+]?\d\d?)?)"
    rf"(?:\s*(?:/|of|out of)\s*(?P<denominator>{_NUMBER}))?"
    r"(?:[\s-]*(?:stars?|points?|[★⭐*星分]))?"
)
_STAR_SYMBOLS_PATTERN = re.compile(r"([★⭐]+)☆*")


@dataclass(frozen=True)
class ParsedRatings:
    """A rating column as numbers, not yet validated against a scale. Each array has shape (rows,).

    Attributes:
        values: The rating, or NaN if the cell is missing or invalid.
        denominators: The 5 of `4/5`, or NaN if the cell states none.
        invalid_mask: True where the cell is neither a rating nor a missing value.
    """

    values: np.ndarray
    denominators: np.ndarray
    invalid_mask: np.ndarray


def parse_ratings(cells: pl.Series, missing: tuple[float, ...] = (), labels: Labels = ()) -> ParsedRatings:
    """Parse each of `cells`, of any dtype, as a number or one of `labels`. The values in `missing` mean "not rated"."""
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64).to_numpy(writable=True)
        denominators = np.full(len(values), np.nan)
    else:
        # A rating column has few unique strings, so each is parsed once.
        unique_cells, cell_indices = _factorize_cells(cast_to_text(cells))
        label_values = dict(labels)
        parsed = np.array([_parse_cell(cell, label_values) for cell in unique_cells], dtype=np.float64).reshape(-1, 2)
        values, denominators = parsed[cell_indices].T.copy()
    invalid_mask = np.isinf(values)
    unrated_mask = invalid_mask | np.isin(values, missing)
    values[unrated_mask] = denominators[unrated_mask] = np.nan
    return ParsedRatings(values, denominators, invalid_mask)


def is_frequent(mask: np.ndarray, max_outlier_share: float = MAX_OUTLIER_SHARE) -> bool:
    """Return whether `mask` selects too many ratings for them to be typing errors."""
    return bool(mask.sum() > max(max_outlier_share * len(mask), 1 if len(mask) >= _SMALL_SAMPLE_SIZE else 0))


def has_decimal_scores(values: np.ndarray, scale: Scale) -> bool:
    """Return whether fractions between the levels of `scale` are frequent among the `values` that are not NaN."""
    ratings = values[~np.isnan(values)]
    return is_frequent(scale.round_to_levels(ratings)[1] & scale.is_in_range(ratings) & (ratings % 1 != 0))


def _factorize_cells(text: pl.Series) -> tuple[list[str], np.ndarray]:
    """Return the unique strings of `text`, with null as an empty one, and each cell's index into them."""
    if len(text) <= MAX_PYTHON_LOOP_CELLS:
        indices: dict[str, int] = {}
        cell_indices = np.array([indices.setdefault(cell or "", len(indices)) for cell in text.to_list()], np.intp)
        return list(indices), cell_indices
    text = text.fill_null("")
    unique_cells = text.unique()
    return unique_cells.to_list(), text.cast(pl.Enum(unique_cells)).to_physical().to_numpy()


def _parse_cell(cell: str, label_values: dict[str, float | None]) -> tuple[float, float]:
    """Return the value and the denominator of `cell`. The value is infinite if `cell` is invalid."""
    if label_values and (label := normalize_label(cell)) in label_values:
        value = label_values[label]
        return np.nan if value is None else value, np.nan
    text = cell.strip().lower().replace("−", "-").replace("\ufe0f", "")  # U+FE0F selects an emoji's presentation
    if text in MISSING_MARKERS:
        return np.nan, np.nan
    if match := _STAR_SYMBOLS_PATTERN.fullmatch(text):
        return len(match[1]), np.nan
    if match := _RATING_PATTERN.fullmatch(text):
        return float(match["value"].replace(",", ".")), float((match["denominator"] or "nan").replace(",", "."))
    is_unrated = len(text) <= _MAX_UNRATED_LABEL_LENGTH and _UNRATED_LABEL_PATTERN.fullmatch(normalize_label(text))
    return np.nan if is_unrated else np.inf, np.nan
