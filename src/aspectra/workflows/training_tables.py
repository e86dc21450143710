"""Read the training, unlabelled and dev tables of a rater. Needs the `train` extra."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from aspectra.data import RowBatch, Table
from aspectra.data.columns import match_aspect_columns
from aspectra.data.parsing.dates import detect_dates
from aspectra.data.parsing.placeholders import describe_placeholders
from aspectra.data.rating_reader import RatingReader
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.schema.manifest import RatingMetadata
from aspectra.text.hashes import hash_texts
from aspectra.text.tokenizer import has_words
from aspectra.training.datasets import LabeledReviews, select_dev_rows
from aspectra.workflows.aspect_config import infer_scales

_DATE_DETECTION_ROWS = 500


def read_training_table(
    table: Table, text_columns: Sequence[str], config: AspectsConfig, initial_rating: RatingMetadata | None
) -> tuple[LabeledReviews, AspectsConfig]:
    """Return the reviews of `table` that have words, and `config` with its scales and labels inferred from them.

    Raises:
        AspectraError: A rating is invalid, or no row has text.
    """
    # Scale inference uses the dates to detect a scale that changed over time.
    batch = table.read([*text_columns, *_get_rating_columns(config), *_detect_date_columns(table)])
    return _extract_reviews(batch, text_columns, infer_scales(batch, config, initial_rating))


def read_unlabelled_table(
    table: Table, train_texts: pl.DataFrame, config: AspectsConfig, has_ensemble: bool
) -> LabeledReviews:
    """Return the reviews of `table`, in the columns of `train_texts` and without aspect ratings.

    Their overall stars are read only if an aspect has no other supervision, or if an ensemble labels the reviews.
    """
    needs_overall = has_ensemble or any(aspect.column is None for aspect in config.aspects)
    aspects = tuple(aspect.model_copy(update={"column": None}) for aspect in config.aspects)
    return _read_additional_table(table, train_texts, aspects, config.overall if needs_overall else None)


def read_dev_table(table: Table, train_texts: pl.DataFrame, config: AspectsConfig) -> LabeledReviews:
    """Return the rated reviews of `table`, in the columns of `train_texts`.

    Raises:
        AspectraError: No review rates an aspect of `config`.
    """
    reviews = _read_additional_table(table, train_texts, config.aspects, config.overall)
    if not reviews.is_rated.any():
        raise AspectraError(
            f"The dev table {table.name} has no ratings of the aspects. Give one that has, or leave out `dev`.",
            dev=table.name,
        )
    return reviews[np.flatnonzero(reviews.is_rated)]


def split_reviews(
    reviews: LabeledReviews, dev_reviews: LabeledReviews | None, table_name: str, rng: np.random.Generator
) -> tuple[LabeledReviews, LabeledReviews]:
    """Return the training and dev sets, which share no rated text.

    Args:
        reviews: The reviews of the training and unlabelled tables.
        dev_reviews: The reviews of the dev table. If None, a random subset of `reviews` is held out.
        table_name: The training table's name, for messages.
        rng: Selects the subset.
    """
    hashes = hash_texts(reviews.texts)
    if dev_reviews is None:
        dev_mask = select_dev_rows(hashes, reviews.is_rated, rng)
        reviews, dev_reviews = reviews[np.flatnonzero(~dev_mask)], reviews[np.flatnonzero(dev_mask & reviews.is_rated)]
    elif (overlap_mask := np.isin(hash_texts(dev_reviews.texts), hashes[reviews.is_rated])).any():
        report_warning(f"{overlap_mask.sum():,} dev review(s) are also rated in {table_name}, and are left out of dev.")
        dev_reviews = dev_reviews[np.flatnonzero(~overlap_mask)]
    report_info(
        f"Learning from {len(reviews):,} reviews, {reviews.is_rated.sum():,} of them rated; "
        f"{len(dev_reviews):,} more are dev."
    )
    return reviews, dev_reviews


def _get_rating_columns(config: AspectsConfig) -> list[str]:
    return [aspect.column for aspect in (*config.aspects, config.overall) if aspect and aspect.column]


def _detect_date_columns(table: Table) -> list[str]:
    sample = next(table.iter_batches()).frame.head(_DATE_DETECTION_ROWS)
    return [cells.name for cells in sample if detect_dates(cells) is not None]


def _read_additional_table(
    table: Table, train_texts: pl.DataFrame, aspects: Sequence[Aspect], overall: Aspect | None
) -> LabeledReviews:
    """Read a dev or unlabelled table into the text columns of `train_texts`. Rating columns are optional."""
    # Not by name: an aspect with `column = false` must not take ratings from a column that shares its name.
    config = AspectsConfig(
        aspects=match_aspect_columns(aspects, table.columns, table.name, by_name=False),
        overall=overall and match_aspect_columns([overall], table.columns, table.name, by_name=False)[0],
    )
    text_columns = train_texts.columns
    if len(table.columns) > 1 or any(map(table.has_column, text_columns)):
        return _extract_reviews(table.read([*text_columns, *_get_rating_columns(config)]), text_columns, config)[0]

    # A single column of another name stands for the longest text column.
    longest_column = max(text_columns, key=lambda name: train_texts[name].str.len_bytes().sum())
    reviews, _ = _extract_reviews(table.read(), table.columns, config)
    expressions = {name: pl.first() if name == longest_column else pl.lit(None, pl.String) for name in text_columns}
    return replace(reviews, texts=reviews.texts.select(**expressions))


def _extract_reviews(
    batch: RowBatch, text_columns: Sequence[str], config: AspectsConfig
) -> tuple[LabeledReviews, AspectsConfig]:
    """Return the rows of `batch` that have words, with level indices, and `config` with the labels that were read."""

    def read_level_indices(aspect: Aspect) -> tuple[np.ndarray, Aspect]:
        reader = RatingReader(aspect)
        level_indices = reader.read_level_indices(batch)
        reader.report_summary()
        return level_indices, reader.aspect

    level_indices, aspects = zip(*map(read_level_indices, config.aspects), strict=True)
    overall_indices, overall = np.full(batch.frame.height, -1, np.int16), config.overall
    if overall and overall.column:
        overall_indices, overall = read_level_indices(overall)
    config = AspectsConfig(aspects=aspects, overall=overall)
    reviews = LabeledReviews(batch.get_texts(text_columns), np.column_stack(level_indices), overall_indices)
    if placeholder_message := describe_placeholders(batch.get_texts(text_columns, keep_placeholders=True)):
        report_info(placeholder_message)
    keep_mask = has_words(reviews.texts)
    if not keep_mask.any():
        raise AspectraError(
            f"{batch.table_name} has no text in {', '.join(text_columns)}. `aspectra inspect` shows the text columns."
        )
    if keep_mask.all():
        return reviews, config
    report_info(f"{(~keep_mask).sum():,} row(s) of {batch.table_name} have no words, and are skipped.")
    return reviews[np.flatnonzero(keep_mask)], config
