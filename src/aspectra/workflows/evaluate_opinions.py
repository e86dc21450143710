"""Score a model's evidence against labelled opinions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.data import Source, open_table
from aspectra.data.columns import format_names
from aspectra.data.opinion_labels import read_opinion_labels
from aspectra.evaluation.opinions import compute_opinion_scores
from aspectra.inference.rater import Rater
from aspectra.progress import ProgressCallback, report_warning, set_callback
from aspectra.schema.opinions import POLARITY_NAMES, OpinionEvaluation


def evaluate_opinions(rater: Rater, labels: Source, *, callback: ProgressCallback | None = None) -> OpinionEvaluation:
    """Score the opinions in a model's evidence. Each labelled sentence is rated as a review of its own, without stars.

    Args:
        rater: The model.
        labels: A path, records or a table, with `text` and `opinions` (a list of objects with an `aspect` and a
            `polarity`), or with `text`, `aspect` and `polarity`. A polarity is negative, neutral, positive or conflict.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The scores, pooled and for each aspect. Labels of an aspect that the model lacks are counted, but not scored.

    Raises:
        AspectraError: A column is missing, a label is invalid, or no label has one of the model's aspects.
        CancelledError: `callback` cancelled the workflow.
    """
    with set_callback(callback):
        aspect_names = [aspect.name for aspect in rater.aspects]
        opinion_labels = read_opinion_labels(labels, aspect_names)
        if unknown_aspects := opinion_labels.unknown_aspects:
            report_warning(
                f"{sum(unknown_aspects.values()):,} label(s) are not scored, because the model lacks their aspects: "
                f"{format_names(list(unknown_aspects))}."
            )
        y_true, y_pred = opinion_labels.mask, predict_opinions(rater, opinion_labels.texts)
    return OpinionEvaluation(
        **compute_opinion_scores(y_true, y_pred).model_dump(),
        aspects={
            name: compute_opinion_scores(y_true[:, [index]], y_pred[:, [index]])
            for index, name in enumerate(aspect_names)
        },
        sentences=len(y_true),
        unknown_aspects=unknown_aspects,
    )


def predict_opinions(rater: Rater, texts: Sequence[str]) -> np.ndarray:
    """Return a (texts, aspects, 3) mask of the polarities, ordered as `POLARITY_NAMES`, in each text's evidence."""
    batches = rater.predict_table(open_table(list(texts)), evidence=True, overall=False, stage="Scoring")
    ratings = pl.concat(predictions.to_frame(rater.aspects) for _, predictions in batches)
    mask = np.zeros((len(texts), len(rater.aspects), len(POLARITY_NAMES)), bool)
    for aspect_index, aspect in enumerate(rater.aspects):
        polarities = ratings[f"{aspect.name}_evidence"].list.eval(pl.element().struct.field("polarity"))
        for polarity_index, polarity in enumerate(POLARITY_NAMES):
            mask[:, aspect_index, polarity_index] = polarities.list.contains(polarity).fill_null(False).to_numpy()
    return mask
