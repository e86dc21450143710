"""The clauses that a correction relabels: those of the labelled sentences, and a sample of the reviews."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from aspectra.inference.column_matching import TextColumns
from aspectra.schema.scale import normalize_level_indices
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.context import TrainingContext
from aspectra.training.corrections.corrector import correct_clause_labels
from aspectra.training.corrections.kernel import ClauseFeatures
from aspectra.training.corrections.labels import SentenceLabels, hash_sentences
from aspectra.training.corrections.student import Student, take_clauses
from aspectra.training.datasets import LabeledReviews
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.seeds import SeedKey
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.pretrained import compute_token_budget


def draw_sample(
    student: Student, models: PretrainedModels, reviews: LabeledReviews, text_columns: TextColumns
) -> ClauseSample:
    """Draw clauses of `reviews` as the student's training did, so that most of their sentence vectors are cached."""
    artifacts, overall = student.artifacts, student.rating.overall
    level_count = overall.scale.level_count if overall and overall.scale else 0
    ratings = normalize_level_indices(reviews.overall_indices, level_count)
    rng = TrainingContext(artifacts.manifest.seed, device=student.context.device).create_rng(SeedKey.CLAUSE_SAMPLE)
    budget = compute_token_budget(models, len(reviews), 1.0)
    sample = ClauseSample.draw(reviews.texts, ratings, artifacts.vocabulary, budget, rng)
    return student.prepare_clauses(sample, text_columns)


@dataclass(frozen=True)
class ClausePool:
    """Clauses, of which those of labelled sentences come first, in the order of their hashes.

    Attributes:
        clauses: Their current probabilities.
        features: Describes them.
        labelled_hashes: For each clause of a labelled sentence, the hash of that sentence.
    """

    clauses: ClauseLabels
    features: ClauseFeatures
    labelled_hashes: np.ndarray

    @classmethod
    def from_sample(
        cls,
        student: Student,
        models: PretrainedModels,
        word_features: np.ndarray,
        sample: ClauseSample,
        label_sets: Sequence[SentenceLabels],
    ) -> Self:
        """Pool `sample` and the sentences of `label_sets`, with the probabilities of `student`."""
        hashes, indices = np.unique(np.concatenate([labels.hashes for labels in label_sets]), return_index=True)
        labelled = student.split_sentences(np.concatenate([labels.texts for labels in label_sets])[indices])
        # A copy of a labelled sentence would contradict its label, or be trained on while it is held out.
        sentence_texts = np.add.reduceat(sample.texts, np.flatnonzero(sample.starts_sentence))
        is_copy = np.isin(hash_sentences(sentence_texts), hashes)[np.cumsum(sample.starts_sentence) - 1]
        parts = labelled, take_clauses(sample, ~is_copy)
        sample = ClauseSample(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(sample))
        )
        vectors = models.embed_texts(sample.texts.tolist(), "Embedding clauses")
        features = ClauseFeatures.from_sample(sample, vectors, student.artifacts.vocabulary, word_features)
        return cls(student.predict_clause_labels(sample), features, hashes[labelled.review_indices])

    def find_clauses(self, labels: SentenceLabels) -> np.ndarray:
        """Return a mask of the clauses of the sentences in `labels`."""
        mask = np.isin(self.labelled_hashes, labels.hashes)
        return np.pad(mask, (0, len(self.clauses) - len(mask)))

    def apply_labels(self, labels: SentenceLabels) -> Self:
        """Return the pool with its probabilities corrected by `labels`, which outrank those applied earlier."""
        clause_indices = np.flatnonzero(self.find_clauses(labels))
        sentence_indices = np.searchsorted(labels.hashes, self.labelled_hashes[clause_indices])
        clauses = correct_clause_labels(self.clauses, self.features, clause_indices, sentence_indices, labels)
        return replace(self, clauses=clauses)
