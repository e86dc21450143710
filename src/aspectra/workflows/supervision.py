"""Choose the source of supervision for each aspect."""

import numpy as np
import polars as pl

from aspectra.errors import AspectraError
from aspectra.schema.aspects import AspectsConfig
from aspectra.schema.manifest import LearnedAspect, RatingMetadata, Supervision

MIN_REVIEWS = 20  # with an aspect rating, or with overall stars if those are the supervision
MIN_RATINGS = 5  # for each aspect
SUGGESTED_SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def check_distinct_texts(texts: pl.DataFrame, table_name: str) -> None:
    """Raise AspectraError about `table_name` if `texts` has too few distinct rows to learn from text alone."""
    if (distinct_count := texts.n_unique()) < MIN_REVIEWS:
        raise AspectraError(
            f"{table_name} has {distinct_count} distinct review(s), too few to learn from text alone. "
            f"Give at least {MIN_REVIEWS}; a few hundred give a useful model."
        )


def assign_supervision(
    config: AspectsConfig,
    level_indices: np.ndarray,
    overall_indices: np.ndarray,
    table_name: str,
    has_sentiment_model: bool,
    initial_rating: RatingMetadata | None,
    has_pretrained_teachers: bool = False,
) -> tuple[LearnedAspect, ...]:
    """Return the aspects of `config`, each with its source of supervision.

    Args:
        config: The aspects, with their scales.
        level_indices: (reviews, aspects) ratings of the reviews that have text; -1 for not rated.
        overall_indices: (reviews,) overall stars; -1 for none.
        table_name: The training table's name, for messages.
        has_sentiment_model: If True, a sentiment model labels the aspects that have no ratings.
        initial_rating: The metadata of the model that is trained further.
        has_pretrained_teachers: If True, they label the aspects that nothing else supervises.

    Raises:
        AspectraError: There are too few ratings, or no source of supervision.
    """
    is_rated = level_indices >= 0
    rated_review_count, overall_count = is_rated.any(1).sum(), (overall_indices >= 0).sum()
    has_rating_column = any(aspect.column for aspect in config.aspects)
    if (has_rating_column or initial_rating) and rated_review_count < MIN_REVIEWS:
        raise AspectraError(
            f"{table_name} has {rated_review_count} review(s) with both text and an aspect rating, too few to learn "
            f"from. Rate at least {MIN_REVIEWS}; a few hundred give a useful model."
        )

    fallback: Supervision
    if has_sentiment_model:
        fallback = "model-labelled"
    elif overall_count >= MIN_REVIEWS:
        fallback = "overall stars"
    elif has_rating_column:
        fallback = "other aspects"
    elif has_pretrained_teachers:
        fallback = "model-labelled"
    else:
        cause = (
            f"only {overall_count} review(s) have overall stars" if config.overall else "no overall stars were named"
        )
        raise AspectraError(
            f"There is nothing to learn ratings from: no aspect has a rating column, and {cause}. Give `overall`, with "
            f"stars for at least {MIN_REVIEWS} reviews. Text alone needs the pretrained teachers, which the fast and "
            "transformer networks use by default, or `sentiment_model`, such as "
            f"`sentiment_model={SUGGESTED_SENTIMENT_MODEL!r}`, which is downloaded from the Hugging Face hub.",
            overall=config.overall and config.overall.column,
            sentiment_model=None,
        )

    learned_aspects = []
    for index, (aspect, rating_count) in enumerate(zip(config.aspects, is_rated.sum(0), strict=True)):
        initial = initial_rating.aspects[index] if initial_rating else None
        if aspect.column and rating_count < MIN_RATINGS and not initial:
            raise AspectraError(
                f"Column {aspect.column!r} of {table_name} has {rating_count} rating(s) with text, too few to learn "
                f"from. Rate at least {MIN_RATINGS}, leave it out, or give it `column = false` in aspects.toml."
            )
        fields = dict(aspect) | {
            "column": aspect.column or (initial and initial.column),
            "supervision": "ratings" if rating_count >= MIN_RATINGS else initial.supervision if initial else fallback,
            "majority": initial and initial.majority,
        }
        learned_aspects.append(LearnedAspect(**fields))
    return tuple(learned_aspects)
