"""Summary statistics and rating distributions over all reviews."""

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE, AnalysisDataset, Measure
from aspectra.analysis.means import GroupMoments


def compute_overview(dataset: AnalysisDataset) -> pl.DataFrame:
    """Return a row for each measure of `dataset`: the means of its values, ratings and estimates, and its mentions."""
    aspect_names = [aspect.name for aspect in dataset.aspects]
    complaint_counts, praise_counts = (
        dict(zip(aspect_names, dataset.get_polarity_mask(polarity).sum(1).tolist(), strict=True))
        for polarity in ("negative", "positive")
    )
    rows = []
    for measure in dataset.measures:
        has_mentions = bool(np.isfinite(measure.mentioned).any())
        rows.append(
            {"aspect": measure.name, "scale": str(measure.scale), "source": measure.source}
            | _summarize_mean(measure.values, measure, "")
            | _summarize_mean(measure.ratings, measure, "rated_")
            | _summarize_mean(measure.estimates, measure, "estimate_")
            | {
                "validated": measure.supervision == "ratings",
                "mention_share": float(np.nansum(measure.mentioned)) / len(dataset) if has_mentions else None,
                "complaints": complaint_counts[measure.name] if has_mentions else None,
                "praise": praise_counts[measure.name] if has_mentions else None,
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None)


def compute_distribution(dataset: AnalysisDataset) -> pl.DataFrame:
    """Return a row for each level of each measure of `dataset`, with the count and share of its values.

    Both are null for a measure that has values, but fewer than MIN_GROUP_SIZE.
    """
    frames = []
    for measure in dataset.measures:
        scale = measure.scale
        ratings = measure.levels[np.isfinite(measure.values)]
        counts = np.bincount(scale.to_level_indices(ratings), minlength=scale.level_count)
        shares = counts / max(len(ratings), 1)
        frame = pl.DataFrame({"aspect": measure.name, "rating": scale.level_values, "n": counts, "share": shares})
        frames.append(frame.with_columns(pl.when(not 0 < len(ratings) < MIN_GROUP_SIZE).then(pl.col("n", "share"))))
    return pl.concat(frames)


def _summarize_mean(values: np.ndarray, measure: Measure, column_prefix: str) -> dict[str, float | None]:
    summary = GroupMoments.from_values(values, measure.scale).to_frame().row(0, named=True)
    return {column_prefix + name: value for name, value in summary.items()}
