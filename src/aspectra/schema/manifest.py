"""The schema of `model.json`. The field names are stored keys: renaming one changes the model format."""

from typing import Any, Literal

from pydantic import Field

from aspectra.schema.aspects import Aspect
from aspectra.schema.base import FrozenModel
from aspectra.schema.opinions import OpinionValidation
from aspectra.schema.packing import Packing
from aspectra.schema.scale import Scale
from aspectra.schema.scores import Evaluation

FORMAT_VERSION = 2

Supervision = Literal["ratings", "overall stars", "other aspects", "model-labelled"]


class LearnedAspect(Aspect):
    """An aspect with the results of training. `keywords` remains the user's list.

    Attributes:
        scale: The rating scale.
        supervision: The source of the aspect's training labels.
        majority: The most frequent rating in training; None without ratings.
        learned_keywords: The expanded keywords; empty if no keyword links the aspect to the text.
        unused_keywords: The user's keywords that do not occur in the training text.
    """

    scale: Scale
    supervision: Supervision
    majority: float | None = None
    learned_keywords: tuple[str, ...] = ()
    unused_keywords: tuple[str, ...] = ()


class Calibration(FrozenModel):
    """The parameters that convert logits to ratings, fitted on the dev set.

    Attributes:
        temperature: The divisor of the logits.
        squared_weight: λ in argmax P(r) - λ E[(r - rating)²], with the scale's range normalized to 4.
    """

    temperature: float = 1.0
    squared_weight: float = 0.1


class OodStatistics(FrozenModel):
    """The distribution of the share of rare words in held-out reviews, for out-of-distribution detection.

    Attributes:
        mean: A robust estimate of the mean share.
        spread: Its standard deviation between reviews, excluding sampling noise.
    """

    mean: float
    spread: float


class KeywordThresholds(FrozenModel):
    """The thresholds of evidence from keywords and attention. Format 1 does not store them, and has these defaults.

    They were tuned on a third of the hotel reviews that have labelled sentences.

    Attributes:
        mention: The least sum of keyword affinity and share of attention.
        unrated_mention: The same for an aspect without ratings, whose attention says less, so a keyword suffices.
        competition_weight: The weight of the other aspects' attention in that share.
        neutral_range: Polarities within it are neither praise nor complaint.
    """

    mention: float = 0.92
    unrated_mention: float = 0.75
    competition_weight: float = 7
    neutral_range: tuple[float, float] = (-0.14, -0.1)


class OpinionThresholds(FrozenModel):
    """The thresholds of evidence from an opinion head, chosen on the dev sentences of four sets together.

    Attributes:
        mention: The least probability of a mention.
        neutral_weight: Multiplies the probability of neutral before the likeliest polarity is chosen.
        other: The least probability of praise or of a complaint, in a clause that mentions no aspect.
        contrary: The least probability of an opinion that goes against the rest of its review, if that is one-sided.
        conflicting: The same for one that is weaker than an opposite opinion on its aspect in its sentence.
    """

    mention: float = 0.45
    neutral_weight: float = 1.0
    other: float = 0.7
    contrary: float = 0.96
    conflicting: float = 0.8


class RatingMetadata(FrozenModel):
    """The part of the manifest that only a rater has.

    Attributes:
        aspects: The aspects, in the order of the network's outputs.
        overall: The overall stars used in training, if any.
        reads_overall: Whether the stars are a network input. False if they were only training labels.
        calibration: The decoding parameters.
        familiarity: The reference statistics for out-of-distribution detection.
        dev: Dev scores from the text alone; None without aspect ratings.
        dev_with_overall: Dev scores with the overall stars as an input.
        keyword_thresholds: Used if the network has no opinion head.
        opinion_thresholds: None unless the network has an opinion head.
        teachers: The pretrained models whose labels the opinion head learned.
        opinion_validation: None unless the model was corrected with enough of people's labels to hold some out.
    """

    aspects: tuple[LearnedAspect, ...]
    overall: Aspect | None
    reads_overall: bool
    calibration: Calibration
    familiarity: OodStatistics
    dev: Evaluation | None = None
    dev_with_overall: Evaluation | None = None
    keyword_thresholds: KeywordThresholds = Field(default_factory=KeywordThresholds)
    opinion_thresholds: OpinionThresholds | None = None
    teachers: tuple[str, ...] = ()
    opinion_validation: OpinionValidation | None = None


class Manifest(FrozenModel):
    """A model's metadata.

    Attributes:
        format: The version of the model format.
        tokenizer_version: The version of the tokenization and segmentation rules. Format 1 does not store it.
        network: The network's name.
        settings: The network's hyperparameters.
        packing: The network's batch layout.
        text: The names of the text columns used in training.
        main_text: The index in `text` of the column with the most tokens. Plain strings are read as this column.
        seed: The random seed of the training run.
        reviews: The number of training reviews that have text.
        rating: None for a vector model.
        checksums: The CRC-32 of each of the model's other files, by file name.
    """

    format: int = FORMAT_VERSION
    tokenizer_version: Literal[1, 2] = 1
    network: str
    settings: dict[str, Any]
    packing: Packing
    text: tuple[str, ...]
    main_text: int
    seed: int
    reviews: int
    rating: RatingMetadata | None = None
    checksums: dict[str, int] = Field(default_factory=dict)

    @property
    def uses_subwords(self) -> bool:
        """Whether the network's input is a pretrained encoder's subwords instead of the vocabulary's tokens."""
        return "encoder" in self.settings

    def model_dump_json(self, **options: Any) -> str:
        """Serialize the manifest. One that was loaded from an earlier format gains no field of a later format."""
        if self.format < FORMAT_VERSION:
            # `exclude_unset` does not apply to the fields of a dataclass.
            options = {"exclude_unset": True, "exclude": {"packing": {"clause_alignment"}}, **options}
        return super().model_dump_json(**options)
