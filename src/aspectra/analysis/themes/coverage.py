"""Coverage: how many dissatisfied reviews the complaints and their themes account for."""

import numpy as np
import polars as pl

from aspectra.analysis.dataset import AnalysisDataset
from aspectra.analysis.themes.detection import Themes

_LOW_STAR_DIVISOR = 3  # low stars lie in the lowest third of the scale: 1-2 of 5, or 1-4 of 10
_COLUMNS = (
    *("low_star_reviews", "with_complaint", "with_theme", "sentiment_only"),
    *("complaining_reviews", "complaining_with_theme", "complaining_sentiment_only"),
)


def compute_coverage(dataset: AnalysisDataset, themes: Themes | None) -> pl.DataFrame:
    """Return one row with the length of each entry of `get_coverage_rows`, and null where that has no entry."""
    counts = {name: len(rows) for name, rows in get_coverage_rows(dataset, themes).items()}
    return pl.DataFrame([[counts.get(name)] for name in _COLUMNS], dict.fromkeys(_COLUMNS, pl.Int64), orient="col")


def get_coverage_rows(dataset: AnalysisDataset, themes: Themes | None) -> dict[str, np.ndarray]:
    """Return the sorted row indices of the reviews that each column of the `coverage` table counts.

    Args:
        dataset: The reviews.
        themes: Their themes, if any were sought.

    Returns:
        `complaining_reviews`, and with `themes` those of them in a complaint theme (`complaining_with_theme`) and
        those whose complaints are all bare sentiment (`complaining_sentiment_only`). If `dataset` has stars, also
        `low_star_reviews`, and the same three among those: `with_complaint`, `with_theme` and `sentiment_only`.
    """
    rows = {"complaining_reviews": np.unique(dataset.evidence.filter(polarity="negative")["row"].to_numpy())}
    if themes:
        members = themes.members.join(themes.table.filter(polarity="negative"), on="theme", how="semi")
        rows["complaining_with_theme"] = np.unique(members["row"].to_numpy())
        rows["complaining_sentiment_only"] = themes.sentiment_rows["negative"]
    if dataset.overall:
        scale = dataset.overall.scale
        low_star_rows = np.flatnonzero(_LOW_STAR_DIVISOR * (dataset.overall.ratings - scale.low) <= scale.span)
        subsets = [np.intersect1d(low_star_rows, subset) for subset in rows.values()]
        rows |= zip(_COLUMNS, [low_star_rows, *subsets], strict=False)
    return rows
