"""Aspect heads: gated pooling of the tokens for each aspect, and one small MLP from each pooled vector to logits."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import ModelInputs, segment_sum
from aspectra.networks.layers.opinions import OpinionHead
from aspectra.networks.rating import DataSpec, RatingNetwork, RatingOutput, RatingSettings

_INIT_STD = 0.1  # of the aspect embeddings and the polarity weight
_INITIAL_GATE_BIAS = -3.0  # gates start nearly closed
_ASPECT_GATE_GAIN = 3.0  # a token's maximum weight in an aspect's pool
_GLOBAL_GATE_GAIN = 0.1  # every token's weight in the global pool
_LOG_MASS_SCALE = 0.3  # of the feature that encodes a pool's total weight
_ORDINAL_SCALE = 3  # of the shared ordinal head's output
_OPINION_PRIOR_COUNT = (
    0.5  # neutral opinions added to a review's, which shrink the balance of its praise and complaints
)


class GatedSettings(RatingSettings):
    """The settings of the aspect heads."""

    values: int = Field(32, ge=4, le=256)  # the dimension of the pooled value vectors
    hidden: int = Field(128, ge=8, le=1024)
    clause_width: int = Field(32, ge=4, le=256)  # the dimension of the opinion head's clause features
    dropout: float = Field(0.1, ge=0, lt=1)


class GatedNetwork(RatingNetwork):
    """A rating network whose subclass encodes tokens as features of dimension `width`, and calls `apply_heads`."""

    stored_weight_keys: ClassVar = {
        "column_scale": "column_scale",
        "column_shift": "column_shift",
        "gate_projection": "gates",
        "value_projection": "values",
        "aspect_projection": "own",
        "context_projection": "general",
        "aspect_embeddings": "aspects",
        "overall_embeddings": "stars",
        "overall_slope": "star_slope",
        "ordinal_head": "centre_and_spread",
        "level_weights": "level_weights",
        "level_biases": "level_biases",
        "polarity_weight": "leans",
        "polarity_bias": "neutral",
        "opinion_head": "opinion_head",
        "opinion_projection": "opinion_projection",
    }
    supports_opinions = True
    positions_per_block: ClassVar[int]
    gate_gains: Tensor  # (2, aspects + 1) for padding and for tokens; the last pool is global, with a constant gate

    def __init__(self, settings: GatedSettings, data_spec: DataSpec, width: int) -> None:
        super().__init__(settings, data_spec)
        value_size, hidden_size = settings.values, settings.hidden
        aspect_count, max_level_count = len(data_spec.level_counts), max(data_spec.level_counts)
        self.column_scale = nn.Parameter(torch.zeros(data_spec.column_count, width))
        self.column_shift = nn.Parameter(torch.zeros(data_spec.column_count, width))
        self.gate_projection = nn.Linear(width, aspect_count)
        self.value_projection = nn.Linear(width, value_size)
        self.aspect_projection = nn.Linear(value_size + 1, hidden_size)
        self.context_projection = nn.Linear((value_size + 1) * 2, hidden_size, bias=False)
        self.aspect_embeddings = nn.Parameter(torch.randn(aspect_count, hidden_size) * _INIT_STD)
        self.overall_embeddings = nn.Parameter(torch.zeros(data_spec.overall_level_count + 1, hidden_size))
        self.overall_slope = nn.Parameter(torch.zeros(hidden_size))
        # All aspects share the ordinal head, for sample efficiency. The level weights and biases are per aspect.
        self.ordinal_head = nn.Linear(hidden_size, 2)
        self.level_weights = nn.Parameter(torch.zeros(aspect_count, hidden_size, max_level_count))
        self.level_biases = nn.Parameter(torch.zeros(aspect_count, max_level_count))
        self.polarity_weight = nn.Parameter(torch.randn(value_size) * _INIT_STD)
        self.polarity_bias = nn.Parameter(torch.zeros(aspect_count))
        nn.init.constant_(self.gate_projection.bias, _INITIAL_GATE_BIAS)
        gate_gains = [[0.0] * (aspect_count + 1), [_ASPECT_GATE_GAIN] * aspect_count + [_GLOBAL_GATE_GAIN]]
        self.register_buffer("gate_gains", torch.tensor(gate_gains), persistent=False)
        if data_spec.has_opinion_head:
            self.packing = replace(self.packing, clause_alignment=self.packing.block // self.positions_per_block)
            self.opinion_head = OpinionHead(width, settings.clause_width, aspect_count)
            self.opinion_projection = nn.Linear(6, hidden_size, bias=False)

    def apply_column_affine(self, features: Tensor, column_indices: Tensor, ids: Tensor) -> Tensor:
        """Scale and shift (tokens, width) `features` by their text column, and zero them where `ids` is padding.

        With one text column, `features` is returned unchanged.
        """
        if self.data_spec.column_count == 1:
            return features
        rows = (column_indices + 1) * (ids > 0)
        scale, shift = (
            F.pad(table.to(features.dtype), (0, 0, 1, 0)) for table in (1 + self.column_scale, self.column_shift)
        )
        return features * scale.index_select(0, rows) + shift.index_select(0, rows)

    def apply_heads(self, features: Tensor, mask: Tensor, gate_logits: Tensor, inputs: ModelInputs) -> RatingOutput:
        """Pool the features for each aspect, and rate it.

        Operations on all positions avoid broadcasting, which is slow in ONNX Runtime on short rows.

        Args:
            features: (positions, width), with `positions_per_block` positions for each block of `inputs`.
            mask: (positions,) False for padding.
            gate_logits: (positions, aspects).
            inputs: The batch that `features` encodes.

        Returns:
            The output, with relevance and polarity of shape (positions, aspects).
        """
        review_count, block_shape = inputs.overall.shape[0], (-1, self.positions_per_block)
        block_to_review = inputs.unit_to_review[inputs.block_to_unit]
        gates = F.pad(gate_logits.sigmoid(), (0, 1), value=1)
        gates = gates * self.gate_gains.to(gate_logits.dtype).index_select(0, mask.long())
        values = self.value_projection(features).tanh()
        weights = gates.unflatten(0, block_shape).transpose(1, 2)  # (blocks, aspects + 1, positions_per_block)
        sums = segment_sum((weights @ values.unflatten(0, block_shape)).float(), block_to_review, review_count)
        mass = segment_sum(weights.sum(2).float(), block_to_review, review_count)[..., None]
        opinions = opinion_counts = None
        if inputs.clause_numbers is not None:
            clause_numbers = inputs.clause_numbers.flatten()[:: self.packing.clause_alignment]
            opinions = self.opinion_head(features, clause_numbers, inputs.continues_sentence)
            opinion_counts = opinions.count_opinions(inputs)
        with torch.autocast(features.device.type, enabled=False):
            pooled = sums / (mass + 1)  # (reviews, aspects + 1, values)
            logits = self._compute_logits(
                torch.cat([pooled, mass.log1p() * _LOG_MASS_SCALE], 2), inputs.overall, opinion_counts
            )
            pooled_polarity = pooled[:, :-1] @ self.polarity_weight + self.polarity_bias
        polarity = F.linear(values, self.polarity_weight.expand(len(self.polarity_bias), -1), self.polarity_bias)
        return RatingOutput(logits, gates[:, :-1], polarity, pooled_polarity, (), opinions, opinion_counts)

    def _compute_logits(self, pooled: Tensor, overall: Tensor, opinion_counts: Tensor | None) -> Tensor:
        """Return (reviews, aspects, levels) logits for `pooled`, which is (reviews, aspects + 1, values + 1)."""
        aspect_pools, global_pool = pooled[:, :-1], pooled[:, -1]
        context = self.context_projection(torch.cat([aspect_pools.mean(1), global_pool], 1))
        if level_count := self.data_spec.overall_level_count:
            normalized_overall = (2 * (overall - 1) / (level_count - 1) - 1) * (overall > 0)
            context = context + F.embedding(overall, self.overall_embeddings)
            context = context + normalized_overall[:, None] * self.overall_slope
        hidden = F.linear(aspect_pools, self.aspect_projection.weight)
        if opinion_counts is not None:  # lets the ratings follow the evidence
            complaints, praise = opinion_counts[..., :1], opinion_counts[..., 1:]
            balance = (praise - complaints) / (praise + complaints + _OPINION_PRIOR_COUNT)
            summary = torch.cat([opinion_counts.log1p(), balance], 2)  # (reviews, aspects + 1, 3)
            aspect_weight, review_weight = self.opinion_projection.weight.chunk(2, 1)
            hidden = hidden + F.linear(summary[:, :-1], aspect_weight)
            context = context + F.linear(summary[:, -1], review_weight)
        hidden = hidden + context[:, None] + (self.aspect_projection.bias + self.aspect_embeddings)
        hidden = F.dropout(hidden.relu(), self.settings.dropout, self.training)
        # The ordinal logits are quadratic in the normalized rating, as in a discretized Gaussian. Its head gives the
        # slope and the curvature, so they are linear in `hidden`, and are added to each aspect's own weights.
        powers = _ORDINAL_SCALE * torch.stack([self.normalized_ratings, -self.normalized_ratings.square()], 1)
        weights = self.level_weights + self.ordinal_head.weight.T @ powers  # (aspects, hidden, levels)
        biases = self.level_biases + self.ordinal_head.bias @ powers + self.level_mask
        return (hidden.transpose(0, 1) @ weights).transpose(0, 1) + biases
