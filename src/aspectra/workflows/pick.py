"""Select the reviews whose manual ratings would improve a model most."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.cluster.vq import vq

from aspectra.data import RowBatch, Source, open_table
from aspectra.data.columns import make_unique_name, match_rating_columns
from aspectra.data.rating_reader import read_ratings
from aspectra.errors import AspectraError
from aspectra.inference.model import ColumnNames
from aspectra.inference.predictions import Predictions
from aspectra.inference.rater import Rater
from aspectra.progress import ProgressCallback, report_warning, set_callback, track_stage
from aspectra.schema.aspects import Aspect, normalize_name
from aspectra.text.hashes import hash_texts

MAX_PICK_COUNT = 10_000

_MAX_CANDIDATES = 50_000
_STD_EPSILON = 1e-6  # avoids a division by zero for an aspect whose estimates are constant


def pick(
    rater: Rater,
    reviews: Source,
    count: int = 200,
    text: ColumnNames = None,
    *,
    seed: int = 0,
    callback: ProgressCallback | None = None,
) -> pl.DataFrame:
    """Select reviews to rate manually.

    The reviews are clustered by their estimated ratings, and each cluster contributes the review whose aspects differ
    most, since overall stars say least about such a review. Duplicates, reviews that already have aspect ratings, and
    out-of-distribution text are skipped.

    Args:
        rater: The model to improve.
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        count: The number of reviews to select, from 1 to MAX_PICK_COUNT.
        text: The text columns, if they differ from the model's.
        seed: The seed of the sampling.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The selected reviews: their `row` (from 1), their cells, and an empty column for each aspect.

    Raises:
        AspectraError: `count` is out of range, a column is missing, or no review is eligible.
        CancelledError: `callback` cancelled the workflow.
    """
    check_pick_options(count, seed)
    with set_callback(callback):
        table, rng = open_table(reviews), np.random.default_rng(seed)
        text_columns, batch = rater.resolve_text_columns(table, text), table.read()
        texts = batch.get_texts(text_columns.names)
        aspects = match_rating_columns(rater.aspects, table, reserved_columns=text_columns.names)
        is_seen = rater.has_seen(batch.get_texts(text_columns.names, keep_placeholders=True))
        candidate_rows = rng.permutation(_find_unrated_rows(aspects, batch, texts, is_seen))[:_MAX_CANDIDATES]
        with track_stage("Rating", len(candidate_rows)) as report_steps:
            predictions = rater.predict_batch(texts[candidate_rows], text_columns)
            report_steps(len(candidate_rows))

        eligible_indices = np.flatnonzero(~np.isnan(predictions.pred[:, 0]) & ~predictions.is_ood)
        if not len(eligible_indices):
            raise AspectraError(
                f"{table.name} has no review left to pick: each is rated already, or has no text that the model knows."
            )
        if len(eligible_indices) < count:
            report_warning(f"Only {len(eligible_indices):,} review(s) of {table.name} are left to pick.")
        selected_indices = _select_diverse_reviews(predictions, eligible_indices, count, rng)
        selected_rows = candidate_rows[rng.permutation(selected_indices)]
        return _build_rating_sheet(rater, aspects, batch, selected_rows, text_columns.names)


def check_pick_options(count: int, seed: int) -> None:
    """Raise AspectraError if `count` is not from 1 to MAX_PICK_COUNT, or `seed` is negative."""
    if not 1 <= count <= MAX_PICK_COUNT:
        raise AspectraError(f"`count` is {count:,}. Give 1 to {MAX_PICK_COUNT:,}.", count=count)
    if seed < 0:
        raise AspectraError(f"`seed` is {seed}. Give an integer of 0 or more.", seed=seed)


def _find_unrated_rows(
    aspects: Sequence[Aspect], batch: RowBatch, texts: pl.DataFrame, is_seen: np.ndarray
) -> np.ndarray:
    """Return the first row of each distinct text that has no rating, in `batch` or (`is_seen`) in training."""
    hashes = hash_texts(texts)
    is_rated = is_seen.copy()
    for aspect in aspects:
        is_rated |= ~np.isnan(read_ratings(batch, aspect))
    first_rows = np.unique(hashes, return_index=True)[1]
    return first_rows[~np.isin(hashes[first_rows], hashes[is_rated])]


def _select_diverse_reviews(
    predictions: Predictions, eligible_indices: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Cluster `eligible_indices` around `count` random centroids, and return each cluster's most mixed review."""
    if len(eligible_indices) <= count:
        return eligible_indices
    expected = predictions.expected[eligible_indices]  # (reviews, aspects)
    points = (expected - expected.mean(0)) / (expected.std(0) + _STD_EPSILON)
    centroid_indices = rng.choice(len(points), count, replace=False)
    cluster_ids = vq(points, points[centroid_indices])[0]
    cluster_ids[centroid_indices] = np.arange(count)  # equal centroids must not leave a cluster empty
    order = np.lexsort((-points.std(1), cluster_ids))
    return eligible_indices[order[np.searchsorted(cluster_ids[order], np.arange(count))]]


def _build_rating_sheet(
    rater: Rater, aspects: Sequence[Aspect], batch: RowBatch, row_indices: np.ndarray, text_columns: tuple[str, ...]
) -> pl.DataFrame:
    """Return these rows of `batch`, with row numbers, and with empty rating columns next to the text.

    A column that has the name of a rating column, but is not one of `aspects`, is kept under a new name.
    """
    rating_columns = [aspect.column or aspect.name for aspect in rater.aspects]
    replaced_names = set(map(normalize_name, rating_columns))
    frame, matched_columns = batch.frame[row_indices], {aspect.column for aspect in aspects}
    new_names = {
        name: make_unique_name(name, [*frame.columns, *rating_columns])
        for name in frame.columns
        if normalize_name(name) in replaced_names and name not in matched_columns
    }
    frame, text_columns = frame.rename(new_names), tuple(new_names.get(name, name) for name in text_columns)
    copied_columns = [name for name in frame.columns if normalize_name(name) not in replaced_names]
    row_column = make_unique_name("row", [*copied_columns, *rating_columns])
    other_columns = [name for name in copied_columns if name not in text_columns]
    sheet = pl.DataFrame({row_column: row_indices + 1}).hstack(frame[copied_columns])
    sheet = sheet.with_columns(**{name: pl.lit(None, pl.Float64) for name in rating_columns})
    return sheet[[row_column, *text_columns, *rating_columns, *other_columns]]
