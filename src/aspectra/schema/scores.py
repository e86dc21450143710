"""Evaluation scores. They are stored in the manifest, so the field names are stored keys."""

from aspectra.schema.base import FrozenModel


class Scores(FrozenModel):
    """Scores of the `_pred` columns over `n` rated (review, aspect) pairs.

    Accuracies, `within_one` and `contrast` are percentages, and the intervals are 95% confidence intervals. The
    `majority_` scores are those of the baseline that always predicts the most frequent training rating.
    """

    accuracy: float
    mse: float
    n: int
    mae: float
    within_one: float
    accuracy_interval: tuple[float, float]
    mse_interval: tuple[float, float]
    calibration_error: float | None
    contrast: float | None
    majority_accuracy: float | None
    majority_mse: float | None

    @property
    def beats_majority(self) -> bool:
        """Whether both accuracy and MSE are better than the majority baseline's. True if there is no baseline."""
        if self.majority_accuracy is None or self.majority_mse is None:
            return True
        return self.accuracy > self.majority_accuracy and self.mse < self.majority_mse


class AspectScores(Scores):
    """One aspect's scores. `confusion[i][j]` counts ratings of `levels[i]` that were predicted as `levels[j]`."""

    levels: tuple[float, ...]
    confusion: list[list[int]]


class Evaluation(Scores):
    """Scores pooled over all aspects.

    Attributes:
        aspects: The scores of each aspect that has ratings, by name.
        reviews: The number of reviews scored.
        left_out: The number of rated reviews excluded because the model was trained on them.
        without_text: The number of rated reviews excluded because they have no tokens.
    """

    aspects: dict[str, AspectScores]
    reviews: int
    left_out: int
    without_text: int
