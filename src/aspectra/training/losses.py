"""The rating loss, for one-hot targets and soft labels alike."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aspectra.networks.rating import RatingNetwork, RatingOutput
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples
from aspectra.training.loop import Objective
from aspectra.training.opinion_losses import align_rating_targets
from aspectra.training.prediction import iter_evaluation_batches, run_network

_POLARITY_LOSS_WEIGHT = 0.1
_SQUARED_ERROR_SCALE = 4  # converts squared errors on -1..1 to those on a scale of length 4, such as 1 to 5 stars
_OVERALL_DROPOUT = 0.5  # the probability of hiding the overall stars, so that one model works with and without them


def compute_rating_loss(network: RatingNetwork, output: RatingOutput, targets: Tensor) -> Tensor:
    """Compute the cross-entropy (equation 7 of Yin et al.) plus two weighted squared errors.

    The squared errors are those of the expected rating and of the pooled polarity.

    Args:
        network: Supplies each level's normalized rating, and the weight of the first squared error.
        output: The network's output for a batch.
        targets: (reviews, aspects, levels) probabilities; all zero where an aspect is not rated.

    Returns:
        The mean loss over the rated pairs of review and aspect.
    """
    is_rated = targets.sum(2)  # (reviews, aspects) 1 or 0
    y_true = (targets * network.normalized_ratings).sum(2)
    log_probabilities = output.logits.float().log_softmax(2)
    y_expected = (log_probabilities.exp() * network.normalized_ratings).sum(2)
    squared_errors = (
        network.mse_weight * (y_expected - y_true).square()
        + _POLARITY_LOSS_WEIGHT * (output.pooled_polarity - y_true).square()
    )
    losses = _SQUARED_ERROR_SCALE * squared_errors * is_rated - (targets * log_probabilities).sum(2)
    return losses.sum() / is_rated.sum().clamp(min=1)


def create_rating_objective(
    network: RatingNetwork,
    train_examples: Examples,
    dev_examples: Examples | None,
    context: TrainingContext,
    aligned_aspects: np.ndarray | None = None,
) -> Objective:
    """Return the rating loss of `network` on `train_examples`, with early stopping on `dev_examples` if any.

    The targets of the aspects in the mask `aligned_aspects` are moved towards the opinions that the network finds.
    """

    def compute_batch_loss(batch: Examples) -> Tensor:
        targets = torch.from_numpy(batch.targets).to(context.device).float()
        output = run_network(network, batch, context)
        if aligned_aspects is not None and output.opinion_counts is not None:
            is_aligned = torch.from_numpy(aligned_aspects).to(context.device)[:, None]
            targets = torch.where(is_aligned, align_rating_targets(network, targets, output.opinion_counts), targets)
        return compute_rating_loss(network, output, targets)

    def compute_train_loss(indices: np.ndarray) -> Tensor:
        batch = train_examples.take(indices)
        keep_mask = (torch.rand(len(indices)) >= _OVERALL_DROPOUT).numpy()
        return compute_batch_loss(replace(batch, overall=batch.overall * keep_mask))

    def compute_dev_loss() -> float:
        assert dev_examples is not None
        batches = list(iter_evaluation_batches(dev_examples))
        rating_counts = [batch.targets.sum(dtype=float) for batch in batches]
        return float(np.average([compute_batch_loss(batch).item() for batch in batches], weights=rating_counts))

    return Objective(np.arange(len(train_examples)), compute_train_loss, compute_dev_loss if dev_examples else None)
