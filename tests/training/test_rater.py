import numpy as np
import polars as pl

from aspectra import Rater
from aspectra.networks.fast import FastNetwork
from aspectra.schema.manifest import LearnedAspect
from aspectra.schema.scale import Scale
from aspectra.training import rater
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import LabeledReviews
from aspectra.training.teachers.base import SoftLabels


class TextMatchingTeacher:
    """Gives the highest level to reviews whose raw text contains "blue", and the lowest to the others."""

    def predict_soft_labels(self, reviews, examples):
        is_blue = reviews.texts["review"].gather(examples.row_indices).str.contains("blue").to_numpy()
        return SoftLabels(review_probabilities=np.eye(3, dtype=np.float16)[2 * is_blue][:, None])


def test_student_learns_from_any_teacher_and_is_returned_in_memory(monkeypatch):
    monkeypatch.setattr(rater, "_fit_teacher", lambda *_: TextMatchingTeacher())
    texts = pl.DataFrame(
        {"review": [f"Room {index} was {color}." for index in range(500) for color in ("blue", "green")]}
    )
    reviews = LabeledReviews(texts, np.full((len(texts), 1), -1), np.full(len(texts), -1))
    aspect = LearnedAspect(name="room", column=None, scale=Scale(low=1, high=3, step=1), supervision="model-labelled")
    config = TrainingConfig((aspect,), None, FastNetwork, FastNetwork.settings_class(width=16))

    artifacts = rater.train_rater(config, reviews, reviews[np.arange(0)], TrainingContext())

    assert artifacts.directory is None
    assert Rater(artifacts).rate(texts.head(2))["room_pred"].to_list() == [3, 1]
