"""Layers of a hierarchical network: a Bi-LSTM over packed sequences, and attention pooling within each unit."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import MASK_VALUE, segment_sum


class AttentionMemory(NamedTuple):
    """The vectors to attend over. A unit is a sentence of word vectors, or a review of sentence vectors."""

    vectors: Tensor  # (blocks, 1, block_size, width), or (blocks, aspects, 1, width) if they are aspect-specific
    mask: Tensor  # (blocks, 1, block_size) False for padding
    block_to_unit: Tensor  # (blocks,)
    unit_count: int

    def compute_softmax(self, scores: Tensor) -> Tensor:
        """Return weights that sum to 1 within each unit, for `scores` of shape (blocks, aspects, block_size)."""
        scores = scores.float().masked_fill(~self.mask, MASK_VALUE)
        block_maxima = scores.detach().amax(2)
        unit_maxima = block_maxima.new_full((self.unit_count, block_maxima.shape[1]), MASK_VALUE)
        unit_indices = self.block_to_unit[:, None].expand_as(block_maxima)
        unit_maxima = unit_maxima.scatter_reduce(0, unit_indices, block_maxima, "amax")
        exponentials = (scores - unit_maxima[self.block_to_unit, :, None]).exp()
        unit_sums = segment_sum(exponentials.sum(2), self.block_to_unit, self.unit_count)
        return exponentials / unit_sums.index_select(0, self.block_to_unit)[..., None]

    def pool(self, weights: Tensor) -> Tensor:
        """Return the (units, aspects, width) weighted sums of the vectors, for `weights` from `compute_softmax`."""
        if self.vectors.shape[1] == 1:
            block_sums = weights.to(self.vectors.dtype) @ self.vectors[:, 0]
        else:
            block_sums = weights * self.vectors[:, :, 0]
        return segment_sum(block_sums.float(), self.block_to_unit, self.unit_count)


class BiLstm(nn.Module):
    """A Bi-LSTM over rows that each contain many sequences, separated by padding.

    Padding saturates every gate at zero, which resets the hidden and cell states to exactly zero. Each sequence is
    therefore encoded independently, and none is padded to the length of the longest.
    """

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, output_size // 2, bidirectional=True)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """(steps, rows, input_size) -> (steps, rows, output_size). `mask` is (steps, rows), and False for padding."""
        # An extra input feature flags the padding, and has the weight MASK_VALUE in every gate.
        weights = [
            F.pad(weight, (0, 1), value=MASK_VALUE) if name.startswith("weight_ih") else weight
            for name, weight in self.lstm.named_parameters()
        ]
        flagged = torch.cat([x, (~mask)[..., None].to(x.dtype)], 2)
        if not x.is_cuda:
            return self._run_lstm(flagged, weights)
        # cuDNN processes a row in one call, but not in bfloat16. It warns that it copies the weights.
        with torch.autocast("cuda", enabled=False), warnings.catch_warnings(action="ignore", category=UserWarning):
            return self._run_lstm(flagged.float(), weights)

    def _run_lstm(self, x: Tensor, weights: list[Tensor]) -> Tensor:
        initial_state = x.new_zeros(2, x.shape[1], self.lstm.hidden_size)
        # After the weights: has_biases, num_layers, dropout, train, bidirectional, batch_first.
        return torch.lstm(x, (initial_state, initial_state), weights, True, 1, 0.0, self.training, True, False)[0]
