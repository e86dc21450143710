"""The opinion head: for each clause, which aspects it mentions, and with what polarity."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import ModelInputs, segment_sum

_CONTEXT_LAYER_COUNT = 2  # each reaches one further clause of the sentence, in both directions
_INITIAL_GATE_BIAS = -3.0  # gates start nearly closed
_MIN_GATE_MASS = 0.02  # bounds the logarithm of a clause's gate mass, and shrinks the sentiment under closed gates


class OpinionOutput(NamedTuple):
    """Logits for each clause. Polarities are ordered negative, neutral, positive."""

    mention_logits: Tensor  # (clauses, aspects)
    polarity_logits: Tensor  # (clauses, aspects + 1, 3); the last entry is for the clause as a whole

    def compute_probabilities(self) -> tuple[Tensor, Tensor]:
        """Return the probabilities of mentions and of polarities, with the shapes of the logits."""
        return self.mention_logits.sigmoid(), self.polarity_logits.softmax(2)

    def count_opinions(self, inputs: ModelInputs) -> Tensor:
        """Return each review's expected numbers of complaints and of praise, as (reviews, aspects + 1, 2).

        The last entry counts all clauses, whatever their aspect. No gradient flows through the result.
        """
        assert inputs.clause_to_review is not None
        mentions, polarities = (probabilities.detach() for probabilities in self.compute_probabilities())
        # A product repeats each mention for the three polarities, as ONNX Runtime broadcasts slowly along short rows.
        repetition = torch.eye(polarities.shape[1], device=mentions.device).repeat_interleave(3, 0)
        with torch.autocast(mentions.device.type, enabled=False):
            opinions = F.linear(mentions, repetition[:, :-1], repetition[:, -1]) * polarities.flatten(1)
        counts = segment_sum(opinions, inputs.clause_to_review, inputs.overall.shape[0])
        return counts.unflatten(1, (-1, 3))[..., ::2]


class OpinionHead(nn.Module):
    """Pools token features over each clause, mixes neighboring clauses of a sentence, and classifies.

    A gate for each aspect also averages the sentiment around the tokens that name the aspect, so that one clause can
    praise one aspect and fault another.

    Args:
        feature_width: The dimension of the token features.
        width: The dimension of the clause features.
        aspect_count: The number of aspects.
    """

    # These map to the flattened polarity logits, because ONNX Runtime broadcasts slowly along short rows.
    projection_to_logits: Tensor  # (3 * (aspects + 1), 6) adds the clause's logits and, for an aspect, the offsets
    sentiment_to_logits: Tensor  # (3 * (aspects + 1), aspects) with the sign of each of an aspect's polarities

    def __init__(self, feature_width: int, width: int, aspect_count: int) -> None:
        super().__init__()
        self.token_projection = nn.Linear(feature_width, width)
        self.gate_projection = nn.Linear(feature_width, aspect_count)
        self.sentiment_weight = nn.Parameter(torch.zeros(feature_width))
        self.context_layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(_CONTEXT_LAYER_COUNT))
        self.mention_projection = nn.Linear(width, aspect_count)
        self.polarity_projection = nn.Linear(width, 6)  # the aspects' offset from the clause's logits, and those
        self.polarity_bias = nn.Parameter(torch.zeros(aspect_count, 3))
        nn.init.constant_(self.gate_projection.bias, _INITIAL_GATE_BIAS)
        aspect_rows = torch.eye(aspect_count + 1, aspect_count)
        terms = torch.stack([aspect_rows.sum(1), torch.ones(aspect_count + 1)], 1)
        self.register_buffer("projection_to_logits", torch.kron(terms, torch.eye(3)), persistent=False)
        signs = torch.tensor([[-1.0], [0.0], [1.0]])
        self.register_buffer("sentiment_to_logits", torch.kron(aspect_rows, signs), persistent=False)

    def forward(self, features: Tensor, clause_numbers: Tensor, continues_sentence: Tensor) -> OpinionOutput:
        """Classify each clause.

        Args:
            features: (positions, feature_width).
            clause_numbers: (positions,) the index of each position's clause plus 1; 0 for padding.
            continues_sentence: (clauses,) 1 if the clause is in the same sentence as the one before, else 0.
        """

        def sum_over_clauses(values: Tensor) -> Tensor:
            return segment_sum(values.float(), clause_numbers, continues_sentence.shape[0] + 1)[1:]

        gates = self.gate_projection(features).sigmoid()  # (positions, aspects)
        # The weight is expanded because ONNX Runtime broadcasts slowly along short rows.
        sentiment = F.linear(features, self.sentiment_weight.expand(gates.shape[1], -1))
        x = sum_over_clauses(self.token_projection(features).relu()).log1p()  # (clauses, width)
        gate_mass = sum_over_clauses(gates) + _MIN_GATE_MASS  # (clauses, aspects)
        local_sentiment = sum_over_clauses(gates * sentiment) / gate_mass

        with torch.autocast(features.device.type, enabled=False):
            # The numbers of the previous clause, the clause and the next; 0 selects a row of zeros.
            indices = torch.arange(continues_sentence.shape[0], device=x.device)[:, None]
            continues = continues_sentence[:, None]
            has_next = F.pad(continues, (0, 0, 0, 1))[1:]
            window = torch.cat([indices * continues, indices + 1, (indices + 2) * has_next], 1).flatten()
            for layer in self.context_layers:
                x = x + layer(F.pad(x, (0, 0, 1, 0)).index_select(0, window).view(-1, 3 * x.shape[1])).relu()
            weight = self.projection_to_logits @ self.polarity_projection.weight
            bias = self.projection_to_logits @ self.polarity_projection.bias + F.pad(
                self.polarity_bias.flatten(), (0, 3)
            )
            polarity_logits = F.linear(x, weight, bias) + F.linear(local_sentiment, self.sentiment_to_logits)
            mention_logits = self.mention_projection(x) + gate_mass.log()
        return OpinionOutput(mention_logits, polarity_logits.unflatten(1, (-1, 3)))
