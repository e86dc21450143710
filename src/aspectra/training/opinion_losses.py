"""The loss on clause labels, and the rating targets that keep ratings in agreement with opinions."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from aspectra.networks.base import segment_sum
from aspectra.networks.rating import RatingNetwork
from aspectra.text.packing import pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.clause_labels import ClauseExamples
from aspectra.training.context import TrainingContext
from aspectra.training.loop import Objective

_NEW_REVIEW_PROBABILITY = 0.6  # otherwise a sentence is appended to the one before, as in real reviews
_SENTENCES_PER_REVIEW = 2  # labelled sentences in a batch of ratings
_AGREEMENT_WEIGHT = 0.1  # of the rating loss on labelled sentences
_OPINION_RATING = 0.8  # the normalized rating that one clause of praise stands for
_PRIOR_OPINION_COUNT = 0.25  # the weight of a rating's prior estimate, in opinions
_RATING_STD = 0.4  # of a target distribution, in normalized ratings


def create_opinion_objective(
    network: RatingNetwork, examples: ClauseExamples, sentence_indices: np.ndarray, context: TrainingContext
) -> Objective:
    """Return the opinion loss of `network` on the `examples` at `sentence_indices`."""
    return Objective(sentence_indices, lambda indices: compute_opinion_loss(network, examples.take(indices), context))


def add_opinion_loss(
    objective: Objective, network: RatingNetwork, examples: ClauseExamples, weight: float, context: TrainingContext
) -> Objective:
    """Return `objective` plus `weight` times the opinion loss on random `examples`, so that `network` learns both."""

    def compute_loss(indices: np.ndarray) -> Tensor:
        batch = examples.take(torch.randint(len(examples), (_SENTENCES_PER_REVIEW * len(indices),)).numpy())
        return objective.compute_loss(indices) + weight * compute_opinion_loss(network, batch, context)

    return replace(objective, compute_loss=compute_loss)


def compute_opinion_loss(network: RatingNetwork, batch: ClauseExamples, context: TrainingContext) -> Tensor:
    """Return the loss of the mentions, polarities and ratings that `network` gives for the sentences in `batch`."""
    corpus = batch.group_sentences((torch.rand(len(batch)) < _NEW_REVIEW_PROBABILITY).numpy())
    inputs = to_model_inputs(pack_corpus(corpus, network.packing, bucket_shapes=True), context.device)
    output = network.predict_labelled_clauses(inputs)
    assert output.opinions is not None
    mentions, polarities = (
        torch.from_numpy(labels.astype(np.float32)).to(context.device) for labels in (batch.mentions, batch.polarities)
    )
    is_labelled, mentions = ~mentions.isnan(), mentions.nan_to_num()
    mention_losses = F.binary_cross_entropy_with_logits(output.opinions.mention_logits, mentions, reduction="none")
    # An aspect's polarity counts as far as the aspect is mentioned.
    opinions = F.pad(mentions, (0, 1), value=1)[..., None] * polarities  # (clauses, aspects + 1, 3)
    polarity_losses = -opinions * output.opinions.polarity_logits.log_softmax(2)
    clause_loss = ((mention_losses * is_labelled).sum() + polarity_losses.sum()) / len(mentions)

    assert inputs.clause_to_review is not None
    opinion_counts = segment_sum(opinions[:, :-1, ::2], inputs.clause_to_review, len(corpus))
    targets = _build_rating_targets(network, opinion_counts, 0.0) * (opinion_counts.sum(2, keepdim=True) > 0.5)
    rating_loss = -(targets * output.logits.float().log_softmax(2)).sum() / targets.sum().clamp(min=1)
    return clause_loss + _AGREEMENT_WEIGHT * rating_loss


def align_rating_targets(network: RatingNetwork, targets: Tensor, opinion_counts: Tensor) -> Tensor:
    """Move soft rating targets towards the opinions that the network finds in the same reviews.

    Args:
        network: Supplies the scales.
        targets: (reviews, aspects, levels) a teacher's probabilities, whose mean is the prior estimate.
        opinion_counts: (reviews, aspects + 1, 2), from `OpinionOutput.count_opinions`.

    Returns:
        Probabilities of the shape of `targets`.
    """
    return _build_rating_targets(network, opinion_counts[:, :-1], (targets * network.normalized_ratings).sum(2))


def _build_rating_targets(network: RatingNetwork, opinion_counts: Tensor, prior_ratings: Tensor | float) -> Tensor:
    """Return discretized Gaussians around the mean of the opinions and the prior estimate."""
    complaints, praise = opinion_counts.unbind(2)
    weighted_sum = _OPINION_RATING * (praise - complaints) + _PRIOR_OPINION_COUNT * prior_ratings
    means = weighted_sum / (praise + complaints + _PRIOR_OPINION_COUNT)
    deviations = (network.normalized_ratings - means[..., None]) / _RATING_STD
    return (network.level_mask - deviations.square() / 2).softmax(2)
