"""The interface between teachers and the stages that distill from them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.datasets import Examples, LabeledReviews
from aspectra.training.teachers.clause_sample import ClauseSample


@dataclass(frozen=True, kw_only=True)
class SoftLabels:
    """A teacher's predictions, which become a student network's targets.

    Attributes:
        review_probabilities: (examples, aspects, levels) each level's probability for the whole review, in float16.
            Levels beyond an aspect's scale have probability 0.
    """

    review_probabilities: np.ndarray


class Teacher(Protocol):
    """Turns text into soft labels for the aspects that it was built for. Teachers run only in training."""

    def predict_soft_labels(self, reviews: LabeledReviews, examples: Examples) -> SoftLabels:
        """Label examples.

        Args:
            reviews: The raw text and overall stars of all training reviews, which `examples.row_indices` index.
            examples: The tokenized reviews to label. Their targets give only the shape of the result.

        Returns:
            Labels in the order of `examples`, with the aspects in the order of the training configuration.
        """
        ...


class ClauseTeacher(Protocol):
    """Turns clauses into soft labels of mentions and polarities, for the aspects that it was built for."""

    def predict_clause_labels(self, sample: ClauseSample) -> ClauseLabels:
        """Return labels for the clauses of `sample`, in its order."""
        ...
