"""Correcting a rater: relabel a pool of clauses, fine-tune, score on held-out labels, and then learn those too."""

from collections.abc import Callable

import numpy as np
import polars as pl

from aspectra.discovery.labelled_keywords import find_labelled_keywords
from aspectra.evaluation.opinions import compute_opinion_scores
from aspectra.inference.column_matching import TextColumns
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.manifest import RatingMetadata
from aspectra.schema.opinions import OpinionScores, OpinionValidation
from aspectra.text.vocabulary import UNKNOWN_SYMBOL
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.context import TrainingContext
from aspectra.training.corrections.fine_tuning import FineTuner, label_reviews
from aspectra.training.corrections.labels import SentenceLabels, get_learned_hashes
from aspectra.training.corrections.pool import ClausePool, draw_sample
from aspectra.training.corrections.student import Student
from aspectra.training.datasets import LabeledReviews
from aspectra.training.pretrained.catalog import MULTILINGUAL
from aspectra.training.pretrained.models import load_pretrained_models
from aspectra.training.seeds import Stage

_VALIDATION_STAGE = Stage("corrections without held-out labels", "Corrections, for scoring")
_FINAL_STAGE = Stage("corrections", "Corrections")
_REPLAY_STAGE = Stage("corrections replay", "Remaining corrections")
_KEYWORD_COUNT = 20


def correct_rater(
    artifacts: ModelArtifacts,
    reviews: LabeledReviews,
    text_columns: TextColumns,
    labels: SentenceLabels | None,
    machine_labels: SentenceLabels | None,
    predict_opinions: Callable[[ModelArtifacts, list[str]], np.ndarray],
    context: TrainingContext,
) -> ModelArtifacts:
    """Train a copy of a rater further on labelled sentences.

    Args:
        artifacts: A rater with an opinion head.
        reviews: Text like that which it will rate. Only their overall stars are used beside it.
        text_columns: Maps the columns of `reviews` to the model's.
        labels: People's labels. Every sentence has a word.
        machine_labels: An LLM's labels, which `labels` outrank. At least one of the two is given.
        predict_opinions: Returns the (texts, aspects, 3) mask of the opinions that a rater finds in some texts.
        context: The training run.

    Returns:
        The corrected rater.

    Raises:
        AspectraError: The pretrained models cannot be obtained, or `artifacts` are damaged.
        CancelledError: The progress callback asked to stop.
    """
    student = Student.from_artifacts(artifacts, context)
    is_english = MULTILINGUAL.sentence.name not in student.rating.teachers
    models = load_pretrained_models("en" if is_english else "es", context.device)
    word_features = models.compute_word_features(artifacts.vocabulary.tokens.to_list())
    word_features[: UNKNOWN_SYMBOL + 1] = 0
    label_sets = list(filter(None, (machine_labels, labels)))
    sample = draw_sample(student, models, reviews, text_columns)
    pool = ClausePool.from_sample(student, models, word_features, sample, label_sets)
    del models
    tuner = FineTuner(student, label_reviews(student, reviews, text_columns), word_features, is_english)
    if machine_labels and labels:
        pool = pool.apply_labels(machine_labels)

    def learn_labels(train_labels: SentenceLabels, is_excluded: np.ndarray, stage: Stage) -> RatingMetadata:
        clauses, is_labelled = pool.apply_labels(train_labels).clauses, pool.find_clauses(train_labels)
        unlabelled, labelled = clauses[~is_labelled & ~is_excluded], clauses[is_labelled]
        tuner.train_stage(unlabelled, labelled, stage)
        if train_labels is labels:  # an LLM's labels are not worth fitting exactly
            tuner.replay_errors(unlabelled, labelled, _REPLAY_STAGE)
        return _update_keywords(student, clauses[~is_excluded], train_labels)

    learned_hashes = get_learned_hashes(artifacts)
    validation = None
    if labels and (is_held_out := labels.select_held_out(learned_hashes)).any():
        held_out = labels[is_held_out]

        def score_rater(scored_artifacts: ModelArtifacts) -> OpinionScores:
            y_pred = predict_opinions(scored_artifacts, held_out.texts.tolist())
            return compute_opinion_scores(held_out.mask[:, held_out.is_covered], y_pred[:, held_out.is_covered])

        rating = learn_labels(labels[~is_held_out], pool.find_clauses(held_out), _VALIDATION_STAGE)
        validation = OpinionValidation(
            before=score_rater(artifacts),
            after=score_rater(student.export_artifacts(rating, {})),
            held_out_sentences=len(held_out),
            labelled_sentences=len(labels),
        )
    rating = learn_labels(label_sets[-1], np.zeros(len(pool.clauses), bool), _FINAL_STAGE)
    arrays = {keys.LABELLED_HASHES: np.union1d(learned_hashes, labels.hashes) if labels else learned_hashes}
    return student.export_artifacts(rating.model_copy(update={"opinion_validation": validation}), arrays)


def _update_keywords(student: Student, clauses: ClauseLabels, labels: SentenceLabels) -> RatingMetadata:
    """Return the student's metadata with the keywords that the corrected `clauses` imply."""
    vocabulary, aspects = student.artifacts.vocabulary, student.rating.aspects
    keyword_lists = find_labelled_keywords(
        vocabulary.encode(pl.DataFrame({"text": clauses.texts.tolist()}, {"text": pl.String})),
        clauses.mentions,
        vocabulary,
        [aspect.keywords for aspect in aspects],
        [aspect.exclude for aspect in aspects],
        _KEYWORD_COUNT,
    )
    # A rater reports no mention of an aspect without keywords, so a labelled one has at least its name.
    is_mentioned = labels.mask.any((0, 2)) | (clauses.mentions.max(0) > 0.5)
    updated_aspects = tuple(
        aspect.model_copy(update={"learned_keywords": keywords or aspect.learned_keywords or (aspect.name,) * is_named})
        for aspect, keywords, is_named in zip(aspects, keyword_lists, is_mentioned.tolist(), strict=True)
    )
    return student.rating.model_copy(update={"aspects": updated_aspects})
