"""Correcting clause labels from sentence labels: a Gaussian process on the residuals of the logits."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional as F

from aspectra.networks.base import segment_sum
from aspectra.schema.opinions import NEUTRAL
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.corrections.kernel import ClauseFeatures
from aspectra.training.corrections.labels import SentenceLabels

# Prior standard deviations, chosen by cross-validation on the dev sentences of restaurant and laptop.
_MENTION_STD = 4.2
_POLARITY_STD = 1.9
_BIAS_STD = 0.5
_LOG_SCALE_STD = 0.2
_POSITIVE_WEIGHT = 2.0  # of a labelled opinion against an absent one: F1 is highest at a probability below one half
# Some unlabelled clauses count as labelled with their current probabilities. Otherwise labels that only remove opinions
# would lower the recall on all text, and labels that only add one would add it everywhere.
_ANCHOR_COUNT = 1000
_ANCHOR_WEIGHT = 0.02
# A few labels say little about the text as a whole, so they act through the squared kernel, which is more local. They
# overturn an error by a margin in the logits, so that similar clauses cross the threshold too. Both effects are halved
# at this many labels, and fade as the labels define the boundary themselves.
_HALF_LOCALITY_SENTENCES = 30
_MARGIN = 6.0
_MIN_PROBABILITY = 1e-3  # bounds the logits, so that a label can overturn any of them
_UNKNOWN_ASPECT_PROBABILITY = 0.05  # of a mention, for an aspect that no clause mentions yet
_MAX_BASIS_CLAUSES = 3000  # of the Nyström approximation
_JITTER = 0.02
_POOLING_SHARPNESS = 4  # of the smooth maximum over a sentence's clauses
_ITERATIONS = 25
_CHUNK_SIZE = 8192  # clauses whose kernel is in memory at once


def correct_clause_labels(
    clauses: ClauseLabels,
    features: ClauseFeatures,
    clause_indices: np.ndarray,
    sentence_indices: np.ndarray,
    labels: SentenceLabels,
) -> ClauseLabels:
    """Move the probabilities of all `clauses` towards what the `labels` say of similar clauses.

    Args:
        clauses: The current probabilities.
        features: Describes `clauses`.
        clause_indices: The clauses of the labelled sentences, in order.
        sentence_indices: For each of those, its sentence's index in `labels`.
        labels: The sentence labels. Aspects that they do not cover keep their probabilities.

    Returns:
        The new probabilities. Those at `clause_indices` give exactly the labels.
    """
    covered = np.flatnonzero(labels.is_covered)
    y_true, mentions = labels.mask[:, covered], clauses.mentions[:, covered]
    is_unknown = y_true.any((0, 2)) & (mentions.max(0) < 0.5)
    mentions = np.where(is_unknown, _UNKNOWN_ASPECT_PROBABILITY, mentions)
    mention_logits = torch.from_numpy(logit(mentions.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))).float()
    polarity_indices = np.append(covered, -1)
    polarity_logits = torch.from_numpy(clauses.polarities[:, polarity_indices]).clamp(min=_MIN_PROBABILITY).log()

    basis_indices = clause_indices[:_MAX_BASIS_CLAUSES]
    locality = 1 / (1 + len(y_true) / _HALF_LOCALITY_SENTENCES)

    def compute_kernel(row_indices: np.ndarray) -> np.ndarray:
        similarities = features.compute_kernel(row_indices, basis_indices)
        return similarities * (1 - locality + locality * similarities)

    unlabelled_indices = np.setdiff1d(np.arange(len(clauses)), clause_indices)
    anchor_indices = unlabelled_indices[:: 1 + len(unlabelled_indices) // _ANCHOR_COUNT]
    train_indices = np.append(clause_indices, anchor_indices)
    kernel = torch.from_numpy(compute_kernel(train_indices))
    cholesky = torch.linalg.cholesky(kernel[: len(basis_indices)] + _JITTER * torch.eye(len(basis_indices)))
    residuals = _Residuals(len(basis_indices), len(covered))
    residuals.fit(
        torch.linalg.solve_triangular(cholesky.T, kernel, upper=True, left=False),
        mention_logits[train_indices],
        polarity_logits[train_indices],
        torch.from_numpy(np.append(sentence_indices, len(y_true) + np.arange(len(anchor_indices)))),
        torch.from_numpy(y_true).float(),
        _MARGIN * locality,
    )

    with torch.no_grad():
        coefficients = torch.linalg.solve_triangular(cholesky.T, residuals.weights, upper=True).numpy()
        chunks = np.array_split(np.arange(len(clauses)), 1 + len(clauses) // _CHUNK_SIZE)
        outputs = np.concatenate([compute_kernel(chunk) @ coefficients for chunk in chunks])
        mentions, polarities = (
            tensor.numpy() for tensor in residuals(torch.from_numpy(outputs), mention_logits, polarity_logits)
        )
    mentions[clause_indices], polarities[clause_indices] = assign_clause_labels(
        mentions[clause_indices], polarities[clause_indices], sentence_indices, y_true
    )
    corrected = replace(clauses, mentions=clauses.mentions.copy(), polarities=clauses.polarities.copy())
    corrected.mentions[:, covered], corrected.polarities[:, polarity_indices] = mentions, polarities
    return corrected


def assign_clause_labels(
    mentions: np.ndarray, polarities: np.ndarray, sentence_indices: np.ndarray, y_true: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Condition the clauses' probabilities on their sentences' labels, and give each label to its likeliest clause.

    Args:
        mentions: (clauses, aspects), as in `ClauseLabels`.
        polarities: (clauses, aspects + 1, 3), as in `ClauseLabels`.
        sentence_indices: (clauses,) ascending indices into `y_true`.
        y_true: (sentences, aspects, 3) the labels.

    Returns:
        The new `mentions` and `polarities`.
    """
    opinions = mentions[..., None] * polarities[:, :-1] * y_true[sentence_indices]
    masses = opinions.sum(2, keepdims=True)
    polarities = polarities.copy()
    np.divide(opinions, masses, out=polarities[:, :-1], where=masses > 0)
    mentions = masses[..., 0] / (masses[..., 0] + 1 - mentions + 1e-6)
    offsets = np.searchsorted(sentence_indices, np.arange(len(y_true) + 1))
    is_assigned = np.zeros(mentions.shape, bool)
    # Neutral is assigned first, so that an opinion replaces it in a sentence of one clause.
    for sentence, aspect, polarity in sorted(np.argwhere(y_true).tolist(), key=lambda label: label[2] != NEUTRAL):
        span = slice(offsets[sentence], offsets[sentence + 1])
        if span.start < span.stop:
            clause = span.start + (opinions[span, aspect, polarity] - is_assigned[span, aspect]).argmax()
            mentions[clause, aspect], is_assigned[clause, aspect] = 1, True
            polarities[clause, aspect] = np.arange(3) == polarity
    return mentions, polarities


class _Residuals(torch.nn.Module):
    """The corrections of the logits. Every parameter has a standard normal prior."""

    def __init__(self, input_size: int, aspect_count: int) -> None:
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(input_size, aspect_count + 3))
        self.biases = torch.nn.Parameter(torch.zeros(aspect_count))
        self.log_scales = torch.nn.Parameter(torch.zeros(2))

    def forward(self, outputs: Tensor, mention_logits: Tensor, polarity_logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probabilities of mentions and polarities, for the `outputs` of the inputs times `weights`."""
        mention_scale, polarity_scale = (_LOG_SCALE_STD * self.log_scales).exp()
        mention_logits = mention_scale * mention_logits + _MENTION_STD * outputs[:, :-3] + _BIAS_STD * self.biases
        polarity_logits = polarity_scale * polarity_logits + _POLARITY_STD * outputs[:, None, -3:]
        return mention_logits.sigmoid(), polarity_logits.softmax(2)

    def fit(
        self,
        inputs: Tensor,
        mention_logits: Tensor,
        polarity_logits: Tensor,
        sentence_indices: Tensor,
        y_true: Tensor,
        margin: float,
    ) -> None:
        """Find the most probable parameters, where a sentence has an opinion if one of its clauses has it.

        Args:
            inputs: (clauses, input size).
            mention_logits: (clauses, aspects).
            polarity_logits: (clauses, aspects + 1, 3).
            sentence_indices: (clauses,) ascending indices into `y_true`. A sentence past its end is an anchor.
            y_true: (sentences, aspects, 3) the labels.
            margin: By which a logit that now contradicts its label should agree with it.
        """
        label_count = len(y_true)
        sentence_count = max(label_count, int(sentence_indices[-1]) + 1)

        def compute_logits() -> Tensor:
            mentions, polarities = self(inputs @ self.weights, mention_logits, polarity_logits)
            opinions = (mentions[..., None] * polarities[:, :-1]).clamp(1e-6, 1 - 1e-6)
            odds = segment_sum((opinions / (1 - opinions)) ** _POOLING_SHARPNESS, sentence_indices, sentence_count)
            return odds.clamp(min=1e-30).log() / _POOLING_SHARPNESS

        initial_logits, signs = compute_logits().detach(), 2 * y_true - 1
        margins = margin * signs * (-signs * initial_logits[:label_count]).sigmoid()
        label_weights, anchor_targets = 1 + (_POSITIVE_WEIGHT - 1) * y_true, initial_logits[label_count:].sigmoid()
        optimizer = torch.optim.LBFGS(
            self.parameters(), max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def compute_loss() -> Tensor:
            optimizer.zero_grad()
            logits, anchor_logits = compute_logits().tensor_split([label_count])
            label_loss = F.binary_cross_entropy_with_logits(logits - margins, y_true, label_weights, reduction="sum")
            anchor_loss = F.binary_cross_entropy_with_logits(anchor_logits, anchor_targets, reduction="sum")
            prior_loss = sum(parameter.square().sum() for parameter in self.parameters()) / 2
            loss = label_loss + _ANCHOR_WEIGHT * anchor_loss + prior_loss
            loss.backward()
            return loss

        optimizer.step(compute_loss)
