"""Driver analysis: the association between each aspect and the overall stars. It does not establish causation."""

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE, AnalysisDataset, Measure
from aspectra.analysis.means import Z_95
from aspectra.analysis.regression import fit_regression

_EPSILON = 1e-6
_MIN_RATINGS = 2 * MIN_GROUP_SIZE  # for an aspect's ratings to enter the regression
_MIN_REVIEWS_PER_ASPECT = 4  # in the regression, in addition to MIN_GROUP_SIZE
_SCHEMA = {"aspect": pl.String, "method": pl.String, "n": pl.Int64} | dict.fromkeys(
    ("effect", "low", "high", "at_stake", "stars_with", "stars_without", "complaint_share", "rated_share"), pl.Float64
)


def compute_drivers(dataset: AnalysisDataset) -> pl.DataFrame:
    """Rank the aspects of `dataset` by their effect on the overall stars, in one regression on all of them.

    An aspect that the reviewers rated has the method `rating`, and its `effect` is in stars per point. Any other has
    the method `complaint`, and its `effect` is the stars that a review loses with a complaint. The model's estimates
    are never used: they exist only among mentions, and reflect the tone of the whole review.

    Returns:
        A row for each aspect, sorted by `at_stake` and then by `complaint_share`. `at_stake` is the increase in mean
        stars with top ratings, or with no complaints; it is null unless the effect's interval is above zero. It assumes
        that the reviews without a rating of the aspect are like the `rated_share` with one.
    """
    stars = dataset.overall.ratings if dataset.overall else np.full(len(dataset), np.nan)
    has_stars = np.isfinite(stars)
    rows, terms = [], []  # a term is a row with its feature, which is the shortfall from the best value
    for aspect, has_complaint in zip(dataset.aspects, dataset.get_polarity_mask("negative"), strict=True):
        rated_share = np.isfinite(aspect.ratings).mean()
        row = {"aspect": aspect.name, "complaint_share": has_complaint.mean(), "rated_share": rated_share}
        rows.append(row)
        if _has_enough_ratings(aspect, has_stars):
            terms.append((row, "rating", aspect.scale.high - aspect.ratings))
        elif np.bincount(has_complaint[has_stars], minlength=2).min() >= MIN_GROUP_SIZE:
            terms.append((row, "complaint", has_complaint.astype(np.float64)))

    if terms and has_stars.sum() >= MIN_GROUP_SIZE + _MIN_REVIEWS_PER_ASPECT * len(terms) and np.ptp(stars[has_stars]):
        features = np.column_stack([shortfalls[has_stars] for _, _, shortfalls in terms])
        slopes, standard_errors = fit_regression(features, stars[has_stars])
        for (row, method, shortfalls), slope, standard_error in zip(terms, slopes, standard_errors, strict=True):
            row |= _summarize_effect(-slope, standard_error, shortfalls) | _summarize_term(method, shortfalls, stars)
    table = pl.DataFrame(rows, _SCHEMA)
    return table.sort("at_stake", "complaint_share", descending=True, nulls_last=True, maintain_order=True)


def _has_enough_ratings(aspect: Measure, has_stars: np.ndarray) -> bool:
    ratings = aspect.ratings[has_stars & np.isfinite(aspect.ratings)]
    return aspect.uses_ratings and len(ratings) >= _MIN_RATINGS and bool(np.ptp(ratings))


def _summarize_effect(effect: float, standard_error: float, shortfalls: np.ndarray) -> dict[str, object]:
    low, high = effect - Z_95 * standard_error, effect + Z_95 * standard_error
    # The mean includes reviews without stars, like the overview's: otherwise the difference would reveal those few.
    at_stake = effect * np.nanmean(shortfalls) if low > _EPSILON else None
    return {"effect": effect, "low": low, "high": high, "at_stake": at_stake}


def _summarize_term(method: str, shortfalls: np.ndarray, stars: np.ndarray) -> dict[str, object]:
    if method == "rating":
        return {"method": method, "n": int(np.isfinite(shortfalls + stars).sum())}
    stars_with, stars_without = (stars[np.isfinite(stars) & (shortfalls == value)] for value in (1, 0))
    return {
        "method": method,
        "n": len(stars_with),
        "stars_with": stars_with.mean(),
        "stars_without": stars_without.mean(),
    }
