"""Statistics of a trained network's attention, which refine the aspects' keywords."""

from typing import NamedTuple

import numpy as np
import torch

from aspectra.evaluation.metrics import compute_contrasts
from aspectra.networks.rating import RatingNetwork
from aspectra.text.packing import iter_batch_rows, pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples
from aspectra.training.prediction import EVALUATION_BATCH_TOKENS

# The sample is limited to this many pairs of token and aspect, with fewer aspects counted as the minimum.
_MAX_TOKEN_ASPECT_PAIRS = 10_000_000
_MIN_ASPECT_COUNT = 8
_MAX_ENCODER_TOKENS = 15_000  # the limit for a pretrained encoder, which is far slower
_WORD_COUNT_SMOOTHING = 10  # shrinks a rare word's mean attention towards 0
_MIN_CONTRAST = 0.6  # for the lower bound of an aspect's contrast; 0.5 is chance


class AttentionStatistics(NamedTuple):
    """A network's attention, averaged over a sample of reviews."""

    mean_relevance: np.ndarray  # (aspects,) of a token
    word_attention: np.ndarray  # (aspects, words) each word's mean relative relevance, in excess of other aspects'


@torch.no_grad()
def compute_attention_statistics(
    network: RatingNetwork, sample: Examples, context: TrainingContext
) -> AttentionStatistics:
    """Average the attention of `network` over the first reviews of `sample`, up to a limit of tokens."""
    aspect_count, vocabulary_size = len(network.data_spec.level_counts), network.data_spec.vocabulary_size
    uses_subwords = sample.subword_corpus is not None
    max_tokens = (
        _MAX_ENCODER_TOKENS if uses_subwords else _MAX_TOKEN_ASPECT_PAIRS // max(_MIN_ASPECT_COUNT, aspect_count)
    )
    lengths = sample.corpus.lengths[sample.row_indices]
    corpus = sample.take(np.flatnonzero(np.cumsum(lengths) - lengths < max_tokens)).get_input_corpus()

    network.eval()
    batch_relevances = []
    for row_indices in iter_batch_rows(corpus, EVALUATION_BATCH_TOKENS):
        packed = pack_corpus(corpus.take(row_indices), network.packing, bucket_shapes=True)
        with context.enable_autocast():
            output = network(to_model_inputs(packed, context.device))
        batch_relevances.append(output.relevance.flatten(0, 1).float().cpu().numpy()[packed.positions])
    relevance = np.concatenate(batch_relevances).T  # (aspects, tokens)
    mean_relevance = relevance.mean(1) + 1e-9
    if uses_subwords:  # an encoder's keywords are expanded among its subwords instead
        return AttentionStatistics(mean_relevance, np.zeros((aspect_count, vocabulary_size)))

    relative_relevance = relevance / mean_relevance[:, None]
    excess = np.maximum(relative_relevance - (relative_relevance.sum(0) + 1) / (aspect_count + 1), 0)
    word_sums = np.stack([np.bincount(corpus.ids, aspect_excess, vocabulary_size) for aspect_excess in excess])
    word_counts = np.bincount(corpus.ids, minlength=vocabulary_size)
    return AttentionStatistics(mean_relevance, word_sums / (word_counts + _WORD_COUNT_SMOOTHING))


def find_distinguished_aspects(probabilities: np.ndarray, dev: Examples, level_counts: np.ndarray) -> np.ndarray:
    """Find the aspects that the network clearly distinguishes from the others, so that their attention is informative.

    Args:
        probabilities: (reviews, aspects, levels) the network's predictions for `dev`.
        dev: The rated dev examples.
        level_counts: (aspects,) the number of levels of each scale.

    Returns:
        An (aspects,) mask.
    """
    y_expected = probabilities @ np.arange(probabilities.shape[2]) / (level_counts - 1)
    aucs, pair_counts = compute_contrasts(dev.get_normalized_ratings(level_counts), y_expected)
    contrast = (aucs * pair_counts).sum(1) / np.maximum(pair_counts.sum(1), 1)
    margin = 1 / np.sqrt(pair_counts.max(1) + 1)  # about three standard errors
    return contrast - margin > _MIN_CONTRAST
