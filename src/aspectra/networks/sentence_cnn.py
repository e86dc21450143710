"""Review vectors from sentence CNNs (Fu and Cheng, 2019). Equation and table numbers are the paper's."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import (
    ModelInputs,
    NetworkSettings,
    StageConfig,
    VectorNetwork,
    cast_to_autocast_dtype,
    segment_mean,
)
from aspectra.schema.packing import Packing

_EMBEDDING_SIZE = 100
_EMBEDDING_INIT_STD = 0.1
_OUTPUT_DROPOUT = 0.5


class SentenceCnnSettings(NetworkSettings):
    """The settings of the `sentence-cnn` network."""

    dimensions: int = Field(100, ge=2, le=1024)
    width: int = Field(256, ge=4, le=1024)  # convolution channels; the first has half, and the hidden layer four times
    context_weight: float = Field(0.7, ge=0, le=1)  # alpha
    context: int = Field(1, ge=1)  # k, the number of context sentences on each side
    negatives: int = Field(1, ge=1)  # r, the number of negative samples


class SentenceEncoder(nn.Module):
    """The CNN of table 1. Sentences are padded to a multiple of four tokens, so both poolings have an output."""

    def __init__(self, width: int, output_size: int) -> None:
        super().__init__()
        channels = [(_EMBEDDING_SIZE, width // 2), (width // 2, width), (width, width), (width, width)]
        # A convolution of kernel size 2 is a linear layer over each position and the next.
        self.convolutions = nn.ModuleList(
            nn.Linear(2 * in_channels, out_channels) for in_channels, out_channels in channels
        )
        self.hidden = nn.Linear(width, 4 * width)
        self.output = nn.Linear(4 * width, output_size)
        for layer in (*self.convolutions, self.hidden):
            assert isinstance(layer, nn.Linear)
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)

    def forward(self, embeddings: Tensor, inputs: ModelInputs) -> Tensor:
        """(blocks, 4, embedding_size) -> (sentences, output_size)."""
        has_next_block = F.pad(inputs.block_to_unit[1:] == inputs.block_to_unit[:-1], (0, 1))
        x = embeddings
        for depth, convolution in enumerate(self.convolutions):
            next_block_start = F.pad(x[1:, :1], (0, 0, 0, 0, 0, 1)) * has_next_block[:, None, None]
            x = convolution(torch.cat([x, torch.cat([x[:, 1:], next_block_start], 1)], 2)).relu()
            if depth % 2:
                left, right = x.unflatten(1, (-1, 2)).unbind(2)
                x = left + (right - left).relu()  # max pooling, with a much cheaper gradient than torch.maximum
        sentence_count = inputs.unit_to_review.shape[0]
        pooled = segment_mean(x[:, 0].float(), inputs.block_to_unit, sentence_count)  # (sentences, width)
        return F.dropout(self.output(self.hidden(pooled).relu()).float(), _OUTPUT_DROPOUT, self.training)


class SentenceCnnNetwork(VectorNetwork):
    """A context encoder and a candidate encoder that share only the word embedding."""

    name = "sentence-cnn"
    settings_class = SentenceCnnSettings
    packing = Packing("sentence", block=4)
    stored_weight_keys: ClassVar = {
        "word_embedding": "words",
        "context_encoder": "context_encoder",
        "candidate_encoder": "candidate_encoder",
    }

    def __init__(self, settings: SentenceCnnSettings, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.word_embedding = nn.Embedding(vocabulary_size, _EMBEDDING_SIZE, padding_idx=0, sparse=True)
        nn.init.normal_(self.word_embedding.weight[1:], std=_EMBEDDING_INIT_STD)
        self.context_encoder = SentenceEncoder(settings.width, settings.dimensions)
        self.candidate_encoder = SentenceEncoder(settings.width, settings.dimensions)

    def get_stage_config(self, review_count: int) -> StageConfig:
        return StageConfig(epochs=9, batch_size=32, learning_rate=1e-3, embedding_learning_rate=0.1)

    def forward(self, inputs: ModelInputs) -> Tensor:
        sentence_vectors = self.context_encoder(self.word_embedding(inputs.ids), inputs)
        return compute_length_adjusted_mean(sentence_vectors, inputs.unit_to_review, inputs.overall.shape[0])

    def compute_loss(self, inputs: ModelInputs) -> Tensor:
        embeddings = cast_to_autocast_dtype(self.word_embedding(inputs.ids))
        contexts, candidates = self.context_encoder(embeddings, inputs), self.candidate_encoder(embeddings, inputs)
        with torch.autocast(embeddings.device.type, enabled=False):
            return compute_total_loss(contexts, candidates, inputs.unit_to_review, self.settings)


# In the functions below, `contexts` and `candidates` are the two encoders' (sentences, dimensions) outputs, and
# `sentence_to_review` has each sentence's review index, in ascending order.


def compute_length_adjusted_mean(sentence_vectors: Tensor, sentence_to_review: Tensor, review_count: int) -> Tensor:
    """Equation 2: the mean of each review's `sentence_vectors`, rescaled to their mean norm."""
    mean_norms = segment_mean(sentence_vectors.norm(dim=1, keepdim=True), sentence_to_review, review_count)
    return F.normalize(segment_mean(sentence_vectors, sentence_to_review, review_count), dim=1) * mean_norms


def compute_sampling_loss(
    queries: Tensor, target_indices: Tensor, candidates: Tensor, sentence_to_review: Tensor, negative_count: int
) -> Tensor:
    """Equation 1 for each query and its target sentence, in its bounded form: -log σ(l_t) - Σ log σ(-l_neg).

    The sum over `negative_count` random sentences of other reviews is replaced by its expectation over the batch.
    """
    logits = queries @ candidates.T  # (targets, sentences)
    is_negative = sentence_to_review[target_indices, None] != sentence_to_review
    negative_losses = (F.softplus(logits) * is_negative).sum(1) / is_negative.sum(1).clamp(min=1)
    return F.softplus(-logits.gather(1, target_indices[:, None])[:, 0]) + negative_count * negative_losses


def compute_context_loss(
    contexts: Tensor, candidates: Tensor, sentence_to_review: Tensor, radius: int, negative_count: int
) -> Tensor:
    """Equation 3 with k = `radius`, summed over reviews. One with fewer than 2k + 1 sentences contributes zero."""
    target_indices = torch.nonzero(sentence_to_review[: -2 * radius] == sentence_to_review[2 * radius :])[:, 0] + radius
    neighbors = [contexts.index_select(0, target_indices + offset) for offset in range(-radius, radius + 1) if offset]
    queries = torch.stack(neighbors).mean(0)
    losses = compute_sampling_loss(queries, target_indices, candidates, sentence_to_review, negative_count)
    target_counts = torch.bincount(sentence_to_review)[sentence_to_review[target_indices]] - 2 * radius
    return (losses / target_counts).sum()


def compute_document_loss(
    contexts: Tensor, candidates: Tensor, sentence_to_review: Tensor, negative_count: int
) -> Tensor:
    """Equation 4, summed over reviews."""
    sentence_counts = torch.bincount(sentence_to_review)
    review_vectors = compute_length_adjusted_mean(contexts, sentence_to_review, len(sentence_counts))
    queries = review_vectors.index_select(0, sentence_to_review)
    target_indices = torch.arange(len(sentence_to_review), device=sentence_to_review.device)
    losses = compute_sampling_loss(queries, target_indices, candidates, sentence_to_review, negative_count)
    return (losses / sentence_counts[sentence_to_review]).sum()


def compute_total_loss(
    contexts: Tensor, candidates: Tensor, sentence_to_review: Tensor, settings: SentenceCnnSettings
) -> Tensor:
    """Equation 5, averaged over the batch's reviews."""
    context_loss = compute_context_loss(contexts, candidates, sentence_to_review, settings.context, settings.negatives)
    document_loss = compute_document_loss(contexts, candidates, sentence_to_review, settings.negatives)
    review_count = sentence_to_review[-1] + 1
    return (settings.context_weight * context_loss + (1 - settings.context_weight) * document_loss) / review_count
