"""A teacher that averages several rating networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aspectra.arrays import compute_softmax
from aspectra.networks.rating import RatingNetwork
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples, LabeledReviews
from aspectra.training.prediction import predict_logits
from aspectra.training.teachers.base import SoftLabels, Teacher


@dataclass(frozen=True)
class EnsembleTeacher(Teacher):
    """Labels reviews with the softmax of its members' mean logits.

    Attributes:
        member_factories: Each returns one trained member. They are called in turn at every prediction, so that only
            one member is in memory at a time.
        context: The training run.
    """

    member_factories: Sequence[Callable[[], RatingNetwork]]
    context: TrainingContext

    def predict_soft_labels(self, reviews: LabeledReviews, examples: Examples) -> SoftLabels:
        logit_sum = sum(predict_logits(factory(), examples, self.context) for factory in self.member_factories)
        probabilities = compute_softmax(np.divide(logit_sum, len(self.member_factories)))
        return SoftLabels(review_probabilities=probabilities.astype(np.float16))
