"""Yin, Song and Zhang's two strongest baselines, built from the layers of `comprehension`.

Both encode a review as one vector that all aspects share, with a softmax classifier for each aspect.
"""

import torch
from torch import nn

from aspectra.networks.base import ModelInputs
from aspectra.networks.comprehension import AttentionOutput, ComprehensionNetwork, ComprehensionSettings, Question
from aspectra.networks.layers.hierarchy import AttentionMemory
from aspectra.networks.rating import DataSpec, RatingOutput


class Pooling(nn.Module):
    """Mean pooling, or the attention pooling of Yang et al. (2016). Both ignore the question."""

    def __init__(self, width: int, use_attention: bool) -> None:
        super().__init__()
        self.scorer = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)) if use_attention else None

    def forward(self, memory: AttentionMemory, question: Question) -> AttentionOutput:
        scores = self.scorer(memory.vectors) if self.scorer else torch.zeros_like(memory.vectors)
        weights = memory.compute_softmax(scores[..., 0])
        return AttentionOutput(memory.pool(weights), weights.transpose(1, 2)[..., None], weights.new_zeros(0))


class MhlstmNetwork(ComprehensionNetwork):
    """A multi-task hierarchical LSTM with mean pooling."""

    name = "MHLSTM"
    attention_output_names = ()
    use_attention = False

    def __init__(self, settings: ComprehensionSettings, data_spec: DataSpec) -> None:
        super().__init__(settings.model_copy(update={"word_hops": 1, "sentence_hops": 1}), data_spec)
        self.word_attention, self.sentence_attention = (Pooling(settings.width, self.use_attention) for _ in range(2))

    def forward(self, inputs: ModelInputs) -> RatingOutput:
        output = super().forward(inputs)
        return output._replace(relevance=output.relevance.expand_as(output.polarity), attention=())


class MhanNetwork(MhlstmNetwork):
    """A multi-task hierarchical attention network."""

    name = "MHAN"
    use_attention = True
