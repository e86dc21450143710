"""The base class, inputs and outputs of rating networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from aspectra.networks.base import MASK_VALUE, ModelInputs, Network, NetworkSettings, StageConfig
from aspectra.networks.layers.opinions import OpinionOutput
from aspectra.persistence import keys


class RatingSettings(NetworkSettings):
    """The settings of every rating network."""

    width: int = Field(64, ge=8, le=1024)  # the word embedding dimension
    keywords: int = Field(20, ge=0, le=200)  # N, each aspect's keyword count after expansion


class Preset(NamedTuple):
    """A trade-off between training time and accuracy."""

    settings: Mapping[str, Any]
    ensemble_size: int = 0  # the number of teacher networks that are trained first, to label text for the student
    teacher_effort: float = 1.0  # multiplies the amount of text that the pretrained teachers label


class PretrainedEncoder(NamedTuple):
    """A Hugging Face encoder to fine-tune."""

    model: Any
    special_token_ids: list[int]  # of the tokens before and after its input
    affinity: np.ndarray  # (aspects, subwords) each subword's similarity to an aspect's keywords


@dataclass(frozen=True)
class DataSpec:
    """The constructor arguments of a rating network that depend on the training data."""

    vocabulary_size: int
    column_count: int  # of text columns
    level_counts: tuple[int, ...]  # of each aspect's scale
    overall_level_count: int  # 0 if the overall rating is not an input
    keyword_ids: np.ndarray  # (aspects, at least 1) the token ids of each aspect's keywords, padded with 0
    encoder: PretrainedEncoder | None = None
    has_opinion_head: bool = False  # True if there are clause labels to learn from


class RatingOutput(NamedTuple):
    """A rating network's output. A clause's relevance is its tokens' sum, and its polarity their weighted mean."""

    logits: Tensor  # (reviews, aspects, levels)
    relevance: Tensor  # (blocks, block_size, aspects) each token's pooling weight
    polarity: Tensor  # (blocks, block_size, aspects) the normalized rating that each token indicates, from -1 to 1
    pooled_polarity: Tensor  # (reviews, aspects) the rating from polarity alone; its auxiliary loss trains polarity
    attention: tuple[Tensor, ...] = ()  # in the order of `attention_output_names`
    opinions: OpinionOutput | None = None  # only with an opinion head
    opinion_counts: Tensor | None = None  # then, the result of its `count_opinions`


class RatingNetwork(Network):
    """A network whose `forward` returns a `RatingOutput`. Scales are padded to equal level counts, and masked.

    Attributes:
        presets: The presets by user-facing name.
        attention_output_names: The ONNX output names of the attention weights, for a network with attention hops.
        uses_distillation: If True, pretrain on pseudo-labels when labeled reviews are few.
        supports_opinions: If True, the network can have an opinion head.
        max_opinion_sentences: The most labelled sentences in the stage on opinions; None for no limit.
        mse_weight: The loss weight of the expected rating's squared error.
        normalized_ratings: (aspects, levels) each level's position on its scale, from -1 to 1; 0 for padding.
        level_mask: (aspects, levels) an additive mask on the logits, which excludes the padding levels.
    """

    settings_class: ClassVar[type[RatingSettings]]
    presets: ClassVar[Mapping[str, Preset]] = {"default": Preset({})}
    attention_output_names: ClassVar[tuple[str, ...]] = ()
    uses_distillation: ClassVar[bool] = True
    supports_opinions: ClassVar[bool] = False
    max_opinion_sentences: ClassVar[int | None] = None
    mse_weight: ClassVar[float] = 0.3
    normalized_ratings: Tensor
    level_mask: Tensor

    def __init__(self, settings: RatingSettings, data_spec: DataSpec) -> None:
        super().__init__()
        self.settings = settings
        self.data_spec = data_spec
        level_indices = torch.arange(max(data_spec.level_counts))
        level_counts = torch.tensor(data_spec.level_counts)[:, None]
        normalized_ratings = (2 * level_indices / (level_counts - 1) - 1) * (level_indices < level_counts)
        self.register_buffer("normalized_ratings", normalized_ratings, persistent=False)
        self.register_buffer("level_mask", MASK_VALUE * (level_indices >= level_counts), persistent=False)

    def compute_outputs(self, inputs: ModelInputs) -> dict[str, Tensor]:
        output: RatingOutput = self(inputs)
        if output.opinions:
            mentions, polarities = output.opinions.compute_probabilities()
            return {
                keys.LOGITS_OUTPUT: output.logits,
                keys.MENTIONS_OUTPUT: mentions,
                keys.CLAUSE_POLARITIES_OUTPUT: polarities,
            }
        tensors = {
            keys.LOGITS_OUTPUT: output.logits,
            keys.RELEVANCE_OUTPUT: output.relevance,
            keys.POLARITY_OUTPUT: output.polarity,
        }
        return tensors | dict(zip(self.attention_output_names, output.attention, strict=True))

    def get_distillation_config(self, review_count: int) -> StageConfig:
        """Return the hyperparameters for training on a teacher's soft labels for `review_count` reviews."""
        return self.get_stage_config(review_count)

    def predict_labelled_clauses(self, inputs: ModelInputs) -> RatingOutput:
        """As `forward`, for text whose labels are per clause, and so can depend on a single word."""
        return self(inputs)

    def get_opinion_config(self, sentence_count: int) -> StageConfig:
        """Return the hyperparameters for training on the clause labels of `sentence_count` sentences."""
        raise NotImplementedError

    def attach_pretrained_vectors(self, vectors: Tensor) -> None:
        """Also learn from the fixed (vocabulary, dimensions) `vectors`, until `merge_pretrained_vectors`."""
        raise NotImplementedError

    def merge_pretrained_vectors(self) -> None:
        """Make the network independent of the vectors of `attach_pretrained_vectors`, if it has any."""

    def initialize_embeddings(self, vectors: Tensor) -> None:
        """Initialize the word embeddings from pretrained unit `vectors` of shape (vocabulary, width)."""
        raise NotImplementedError
