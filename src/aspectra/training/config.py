"""The configuration of a rater's training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectra.networks.rating import RatingNetwork
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.aspects import Aspect
from aspectra.schema.manifest import LearnedAspect
from aspectra.schema.scale import get_level_counts
from aspectra.training.encoder import HubEncoder
from aspectra.training.teachers.sentiment_model import SentimentModel


@dataclass(frozen=True)
class TrainingConfig:
    """What to train.

    Attributes:
        aspects: The aspects, each with its scale and supervision. Training adds their learned keywords.
        overall: The overall stars, if there are any.
        network_class: The architecture.
        settings: An instance of the architecture's settings class.
        epochs: The number of epochs on the ratings; None uses the network's default.
        use_teacher: If True, pretrain on the linear teacher's soft labels when rated reviews are few.
        ensemble_size: The number of networks trained first, whose soft labels train the final one; 0 for none.
        sentiment_model: Labels sentences, for aspects that have neither ratings nor overall stars.
        init: A trained rater to continue from.
        encoder: The pretrained encoder, for an architecture that has one.
        pretrained_language: The language whose pretrained teachers label clauses; None to use no such teachers.
        teacher_effort: Multiplies the amount of text that they label.
    """

    aspects: tuple[LearnedAspect, ...]
    overall: Aspect | None
    network_class: type[RatingNetwork]
    settings: Any
    epochs: int | None = None
    use_teacher: bool = True
    ensemble_size: int = 0
    sentiment_model: SentimentModel | None = None
    init: ModelArtifacts | None = None
    encoder: HubEncoder | None = None
    pretrained_language: str | None = None
    teacher_effort: float = 1.0

    @property
    def has_opinion_head(self) -> bool:
        """Whether the network learns opinions from clause labels. A model that is trained further keeps its kind."""
        initial_rating = self.init.manifest.rating if self.init else None
        return bool(initial_rating.opinion_thresholds if initial_rating else self.pretrained_language)

    @property
    def level_counts(self) -> np.ndarray:
        """The number of levels of each aspect's scale."""
        return get_level_counts([aspect.scale for aspect in self.aspects])

    @property
    def overall_level_count(self) -> int:
        """The number of levels of the overall stars; 0 if there are none."""
        return self.overall.scale.level_count if self.overall and self.overall.scale else 0

    @property
    def uses_overall_input(self) -> bool:
        """Whether the overall stars are a network input. Only aspect ratings can show what they add to the text."""
        return bool(self.overall) and any(aspect.supervision == "ratings" for aspect in self.aspects)
