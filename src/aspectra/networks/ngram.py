"""Review vectors as weighted sums of n-gram embeddings, with a cheaper variant of Fu and Cheng's document loss."""

from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import ModelInputs, NetworkSettings, StageConfig, VectorNetwork, segment_sum
from aspectra.persistence import keys
from aspectra.schema.packing import Packing

_FREQUENCY_SMOOTHING = 1e-3  # an n-gram of this frequency has weight √½, and rarer ones approach 1
_EMBEDDING_INIT_STD = 0.02
_NORM_EPSILON = 1e-4
# The extra weight at a review's start and at its end, where verdicts are. Chosen on held-out IMDB training reviews.
_START_WEIGHT, _END_WEIGHT = 0.3, 1.0


class NgramSettings(NetworkSettings):
    """The settings of the `ngram` network."""

    dimensions: int = Field(100, ge=2, le=1024)
    temperature: float = Field(0.2, gt=0)
    dropout: float = Field(0.3, ge=0, lt=1)
    ngrams: int = Field(500_000, ge=0)  # the maximum number of bigrams, and of trigrams


class NgramNetwork(VectorNetwork):
    """A bag of n-grams, trained to match each sentence to the remainder of its review against in-batch negatives."""

    name = "ngram"
    settings_class = NgramSettings
    packing = Packing("sentence", block=8)
    uses_ngrams = True
    is_traceable = True
    stored_weight_keys: ClassVar = {"embedding.weight": keys.NGRAM_TABLE, "pooling_weights": keys.NGRAM_WEIGHTS}
    pooling_weights: Tensor  # (n-grams,)

    def __init__(self, settings: NgramSettings, frequencies: np.ndarray) -> None:
        super().__init__()
        self.settings = settings
        initial_embeddings = torch.randn(len(frequencies), settings.dimensions).mul_(_EMBEDDING_INIT_STD)
        self.embedding = nn.Embedding.from_pretrained(initial_embeddings, freeze=False, sparse=True)
        pooling_weights = (_FREQUENCY_SMOOTHING / (_FREQUENCY_SMOOTHING + torch.tensor(frequencies))).sqrt()
        pooling_weights[0] = 0
        self.register_buffer("pooling_weights", pooling_weights)

    def get_stage_config(self, review_count: int) -> StageConfig:
        return StageConfig(
            epochs=int(np.clip(round(1000 / review_count**0.5), 1, 12)),
            batch_size=128 if review_count > 20_000 else 32,
            learning_rate=0,
            embedding_learning_rate=0.02,
        )

    def forward(self, inputs: ModelInputs) -> Tensor:
        ids = inputs.ids.flatten(1)  # (blocks, 3 * block_size)
        block_sums = (self.pooling_weights[ids][:, None] @ self.embedding(ids).float())[:, 0]
        sentence_vectors = segment_sum(block_sums, inputs.block_to_unit, inputs.unit_to_review.shape[0])
        return pool_sentences(sentence_vectors, inputs.unit_to_review, inputs.overall.shape[0])

    def compute_loss(self, inputs: ModelInputs) -> Tensor:
        ids, sentence_to_review = inputs.ids.flatten(1), inputs.unit_to_review
        keep_mask = (ids > 0) & (torch.rand(ids.shape, device=ids.device) >= self.settings.dropout)
        block_indices, positions = keep_mask.nonzero(as_tuple=True)
        rows = ids[block_indices, positions]
        with torch.autocast(ids.device.type, enabled=False):
            sentence_vectors = _SparseEmbeddingBag.apply(
                self.embedding.weight,
                rows,
                self.pooling_weights[rows],
                inputs.block_to_unit[block_indices],
                len(sentence_to_review),
            )
            return compute_document_loss(sentence_vectors, sentence_to_review, self.settings.temperature)


def pool_sentences(sentence_vectors: Tensor, sentence_to_review: Tensor, review_count: int) -> Tensor:
    """Sum each review's sentences, with more weight near its ends and with each norm reduced to its square root.

    Args:
        sentence_vectors: (sentences, dimensions).
        sentence_to_review: (sentences,) review indices, in ascending order.
        review_count: The number of reviews, each of which has a sentence.

    Returns:
        (reviews, dimensions) unit vectors.
    """
    indices = torch.arange(sentence_to_review.shape[0], device=sentence_to_review.device).float()[:, None]
    counts = segment_sum(0 * indices + 1, sentence_to_review, review_count)[sentence_to_review]
    mean_indices = segment_sum(indices, sentence_to_review, review_count)[sentence_to_review] / counts
    offsets = (indices - mean_indices) / counts  # from -½ at the review's start to ½ at its end
    start_squares, end_squares = (offsets - 0.5) * (offsets - 0.5), (offsets + 0.5) * (offsets + 0.5)
    weights = 1 + _START_WEIGHT * start_squares * start_squares + _END_WEIGHT * end_squares * end_squares
    norms = (sentence_vectors * sentence_vectors).sum(1).sqrt()[:, None]
    weighted_vectors = sentence_vectors * (weights / (norms + _NORM_EPSILON).sqrt())
    return F.normalize(segment_sum(weighted_vectors, sentence_to_review, review_count))


def compute_document_loss(sentence_vectors: Tensor, sentence_to_review: Tensor, temperature: float) -> Tensor:
    """Compute the contrastive loss of each sentence: its review minus itself is positive, and other reviews negative.

    Args:
        sentence_vectors: (sentences, dimensions).
        sentence_to_review: (sentences,) review indices.
        temperature: The divisor of the cosine similarities before the softmax.

    Returns:
        The mean cross-entropy over the sentences.
    """
    sentence_counts = torch.bincount(sentence_to_review)
    review_vectors = segment_sum(sentence_vectors, sentence_to_review, len(sentence_counts))
    queries = F.normalize(sentence_vectors, eps=_NORM_EPSILON)
    positives = F.normalize(review_vectors.index_select(0, sentence_to_review) - sentence_vectors, eps=_NORM_EPSILON)
    cosines = queries @ F.normalize(review_vectors, eps=_NORM_EPSILON).T  # (sentences, reviews)
    cosines = cosines.scatter(1, sentence_to_review[:, None], (queries * positives).sum(1, keepdim=True))
    losses = F.cross_entropy(cosines / temperature, sentence_to_review, reduction="none")
    # A review's only sentence has no positive.
    return (losses * (sentence_counts[sentence_to_review] > 1)).mean()


class _SparseEmbeddingBag(torch.autograd.Function):
    """Weighted sums of embedding rows, with a coalesced sparse gradient.

    The sparse gradient of `embedding_bag` has one row per occurrence, and coalescing it takes most of a training step.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, weights: Tensor, bag_indices: Tensor, bag_count: int) -> Tensor:
        ctx.save_for_backward(rows, weights, bag_indices)
        ctx.table_shape = table.shape
        offsets = torch.searchsorted(bag_indices, torch.arange(bag_count, device=bag_indices.device))
        return F.embedding_bag(rows, table.detach(), offsets, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor, None, None, None, None]:
        rows, weights, bag_indices = ctx.saved_tensors
        sorted_rows, order = rows.int().sort(stable=True)
        unique_rows, counts = sorted_rows.unique_consecutive(return_counts=True)
        offsets = counts.cumsum(0) - counts
        row_gradients = F.embedding_bag(
            bag_indices[order], output_gradients[0].contiguous(), offsets, mode="sum", per_sample_weights=weights[order]
        )
        table_gradient = torch.sparse_coo_tensor(
            unique_rows[None].long(), row_gradients, ctx.table_shape, is_coalesced=True, check_invariants=False
        )
        return table_gradient, None, None, None, None
