"""Teach a trained rater from sentences that are labelled with their opinions."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aspectra.data import Source, Table, open_table
from aspectra.data.columns import format_names, match_aspect_columns
from aspectra.data.opinion_labels import OpinionLabels, read_opinion_labels
from aspectra.data.rating_reader import RatingReader
from aspectra.errors import AspectraError, require_extra
from aspectra.inference.column_matching import TextColumns
from aspectra.inference.model import ColumnNames
from aspectra.inference.rater import Rater
from aspectra.progress import ProgressCallback, report_info, report_warning, set_callback
from aspectra.text.tokenizer import has_words
from aspectra.workflows.evaluate_opinions import predict_opinions
from aspectra.workflows.training_context import start_training

if TYPE_CHECKING:
    from aspectra.training.corrections.labels import SentenceLabels
    from aspectra.training.datasets import LabeledReviews


def correct_opinions(
    rater: Rater,
    reviews: Source,
    labels: Source | OpinionLabels | None = None,
    text: ColumnNames = None,
    *,
    machine_labels: OpinionLabels | None = None,
    overall: str | None = None,
    seed: int = 0,
    device: str = "auto",
    callback: ProgressCallback | None = None,
) -> Rater:
    """Train a copy of a model further, so that the labelled sentences get their labels and similar ones follow.

    Args:
        rater: A model that was trained with the pretrained teachers. It is not changed.
        reviews: Reviews like those that the model will rate, normally its training table.
        labels: People's labels, as for `evaluate_opinions`. A sentence's labels list all its opinions.
        text: The text columns of `reviews`, if they differ from the model's.
        machine_labels: An LLM's labels, in the order of the model's aspects. `labels` outrank them.
        overall: The column of overall stars, if it differs from the model's.
        seed: The same seed, data and machine give the same model.
        device: "cpu", "cuda", "cuda:N" for the GPU with index N, or "auto" for a GPU if there is one.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The corrected model. With at least 100 sentences in `labels` that `rater` has not learned,
        `rating.opinion_validation` has its scores on a part of them, from before it learned that part.

    Raises:
        AspectraError: The model has no opinion head, a table is invalid, there is no labelled sentence, or the `train`
            extra is not installed.
        CancelledError: `callback` cancelled the workflow.
    """
    with require_extra("train"):
        from aspectra.training.corrections.rater import correct_rater

    with set_callback(callback):
        check_opinion_head(rater)
        if labels is not None and not isinstance(labels, OpinionLabels):
            labels = read_opinion_labels(labels, [aspect.name for aspect in rater.aspects])
        label_sets = _prepare_labels(rater, labels, "labels"), _prepare_labels(rater, machine_labels, "machine_labels")
        if not any(label_sets):
            raise AspectraError("There is no labelled sentence with a word to learn from. Give at least one.")
        table = open_table(reviews)
        text_columns = rater.resolve_text_columns(table, text)
        labelled_reviews = _read_reviews(rater, table, text_columns, overall)
        with start_training(seed, None, False, [], device) as context:
            artifacts = correct_rater(
                rater.artifacts,
                labelled_reviews,
                text_columns,
                *label_sets,
                lambda artifacts, texts: predict_opinions(Rater(artifacts, rater.threads), texts),
                context,
            )
        corrected_rater = Rater(artifacts, rater.threads)
        _report_validation(corrected_rater)
        return corrected_rater


def check_opinion_head(rater: Rater) -> None:
    """Raise AspectraError if `rater` finds its evidence by keywords, and so cannot learn from labelled sentences."""
    if not rater.rating.opinion_thresholds:
        raise AspectraError(
            f"The model {rater.artifacts.name} finds its evidence by keywords, and cannot learn from labelled "
            "sentences. Train a fast or transformer model with the pretrained teachers, which is the default."
        )


def _prepare_labels(rater: Rater, labels: OpinionLabels | None, parameter_name: str) -> "SentenceLabels | None":
    """Validate `labels`, report what will not be learned, and return their distinct sentences that have words."""
    from aspectra.training.corrections.labels import SentenceLabels

    if labels is None or not labels.texts:
        return None
    names = [aspect.name for aspect in rater.aspects]
    if labels.mask.shape != (len(labels.texts), len(names), 3) or labels.aspect_names not in ((), tuple(names)):
        raise AspectraError(f"`{parameter_name}` must have the model's aspects, in its order: {format_names(names)}.")
    if labels.unknown_aspects:
        report_warning(
            f"{sum(labels.unknown_aspects.values()):,} label(s) are not learned, because the model lacks their "
            f"aspects: {format_names(list(labels.unknown_aspects))}."
        )
    sentences = SentenceLabels.from_opinion_labels(labels)
    if omitted_names := [name for name, is_covered in zip(names, sentences.is_covered, strict=True) if not is_covered]:
        report_info(f"No label names {format_names(omitted_names)}, so the model's opinions on these are kept.")
    keep_mask = has_words(pl.DataFrame({"text": sentences.texts.tolist()}))
    if not keep_mask.all():
        report_warning(f"{(~keep_mask).sum():,} labelled sentence(s) have no words, and are skipped.")
    return sentences[keep_mask] or None


def _read_reviews(rater: Rater, table: Table, text_columns: TextColumns, overall: str | None) -> "LabeledReviews":
    """Return the reviews of `table` that have words, with their overall stars if the model was trained with any."""
    from aspectra.training.datasets import LabeledReviews

    stars = rater.rating.overall
    if stars and overall:
        stars = stars.model_copy(update={"column": table.find_column(overall)})
    elif stars:
        (stars,) = match_aspect_columns([stars], table.columns, table.name, by_name=False)
    batch = table.read([*text_columns.names, *([stars.column] if stars and stars.column else [])])
    texts = batch.get_texts(text_columns.names)
    overall_indices = RatingReader(stars).read_level_indices(batch) if stars else np.full(len(texts), -1)
    rows = np.flatnonzero(has_words(texts))
    if not len(rows):
        raise AspectraError(f"{table.name} has no text in {', '.join(text_columns.names)}.")
    return LabeledReviews(texts, np.full((len(texts), len(rater.aspects)), -1, np.int16), overall_indices)[rows]


def _report_validation(rater: Rater) -> None:
    validation = rater.rating.opinion_validation
    if validation and validation.before.opinion_f1 is not None and validation.after.opinion_f1 is not None:
        report_info(
            f"Opinion F1 on {validation.held_out_sentences:,} held-out of {validation.labelled_sentences:,} labelled "
            f"sentences: {validation.before.opinion_f1:.1f} before, {validation.after.opinion_f1:.1f} after. The model "
            "has since learned those too."
        )
