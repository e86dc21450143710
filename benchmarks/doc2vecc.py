"""Doc2VecC (Chen, 2017): word2vec's CBOW, with the mean of a corrupted copy of the document added to the context.

A review's vector is the mean of its words' vectors. Negatives are shared within a batch, and the optimizer is
row-wise Adagrad, where the original uses SGD in C, so the training time is not comparable with the original's.
"""

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import StageConfig, segment_sum
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.context import TrainingContext
from aspectra.training.loop import Objective, train_network
from aspectra.training.seeds import Stage
from benchmarks.embedding_baselines import DIMENSIONS, EmbedFunction

MAX_WINDOW = 10
DOCUMENT_KEEP_PROBABILITY = 0.1  # of each word, in the corrupted copy of the document
SUBSAMPLING_THRESHOLD = 1e-4
NOISE_EXPONENT = 0.75
NEGATIVES_PER_TOKEN = 5  # the effective number, to which the loss on the shared negatives is scaled
GROUP_COUNT, NEGATIVES_PER_GROUP = 16, 32  # a batch's tokens are split into groups, each of which shares negatives
STAGE_CONFIG = StageConfig(epochs=4, batch_size=32, learning_rate=0, embedding_learning_rate=0.1)


def _lookup_embeddings(embedding: nn.Embedding, token_ids: Tensor) -> Tensor:
    """Embed `token_ids` so that the sparse gradient has one row for each distinct id."""
    unique_ids, inverse_indices = token_ids.unique(return_inverse=True)
    return embedding(unique_ids).index_select(0, inverse_indices)


def _compute_window_means(word_vectors: Tensor, review_indices: Tensor, review_lengths: Tensor) -> Tensor:
    """Return each token's mean over the other tokens of its review in a window of random radius."""
    positions = torch.arange(len(word_vectors))
    review_ends = review_lengths.cumsum(0)[review_indices]
    radii = torch.randint(1, MAX_WINDOW + 1, positions.shape)
    starts = torch.maximum(positions - radii, review_ends - review_lengths[review_indices])
    ends = torch.minimum(positions + radii + 1, review_ends)
    prefix_sums = F.pad(word_vectors.T.contiguous().cumsum(1), (1, 0)).T.contiguous()  # (tokens + 1, dimensions)
    window_sums = prefix_sums.index_select(0, ends) - prefix_sums.index_select(0, starts) - word_vectors
    return window_sums / (ends - starts - 1).clamp(min=1)[:, None]


def _compute_corrupted_means(word_vectors: Tensor, review_indices: Tensor, review_lengths: Tensor) -> Tensor:
    """Return an unbiased estimate of each review's mean vector, from a random sample of its tokens."""
    sampled = (torch.rand(len(word_vectors)) < DOCUMENT_KEEP_PROBABILITY).nonzero()[:, 0]
    sums = segment_sum(word_vectors.index_select(0, sampled), review_indices[sampled], len(review_lengths))
    return sums / (DOCUMENT_KEEP_PROBABILITY * review_lengths.clamp(min=1))[:, None]


def fit_doc2vecc(train_texts: list[str]) -> EmbedFunction:
    """Train on `train_texts`, and return a function that embeds texts."""
    frame = pl.DataFrame({"text": train_texts})
    vocabulary = Vocabulary.from_texts(frame)
    corpus, context = vocabulary.encode(frame), TrainingContext(device=torch.device("cpu"))
    frequencies = vocabulary.counts / vocabulary.counts.sum() + 1e-12
    threshold_ratios = SUBSAMPLING_THRESHOLD / frequencies
    keep_probabilities = np.minimum(1, np.sqrt(threshold_ratios) + threshold_ratios).astype(np.float32)
    noise_cdf = torch.tensor(np.cumsum(frequencies**NOISE_EXPONENT) / np.sum(frequencies**NOISE_EXPONENT))
    with context.seed_torch("start"):
        input_embedding, output_embedding = embeddings = nn.ModuleList(
            nn.Embedding(len(vocabulary), DIMENSIONS, sparse=True) for _ in range(2)
        )
        nn.init.normal_(input_embedding.weight, std=0.01)
        nn.init.normal_(output_embedding.weight, std=0.01)

    @torch.autocast("cpu", enabled=False)
    def compute_loss(row_indices: np.ndarray) -> Tensor:
        batch = corpus.take(row_indices)
        keep_mask = torch.rand(len(batch.ids)) < torch.from_numpy(keep_probabilities[batch.ids])
        token_ids = torch.from_numpy(batch.ids).long()[keep_mask]
        review_indices = torch.repeat_interleave(torch.from_numpy(batch.lengths))[keep_mask]
        review_lengths = torch.bincount(review_indices, minlength=len(row_indices))
        word_vectors = _lookup_embeddings(input_embedding, token_ids)  # (tokens, dimensions)
        window_means = _compute_window_means(word_vectors, review_indices, review_lengths)
        review_means = _compute_corrupted_means(word_vectors, review_indices, review_lengths)
        contexts = window_means + review_means.index_select(0, review_indices)

        noise_quantiles = torch.rand(NEGATIVES_PER_GROUP * GROUP_COUNT).double()
        negative_ids = torch.searchsorted(noise_cdf, noise_quantiles).clamp(max=len(noise_cdf) - 1)
        output_vectors = _lookup_embeddings(output_embedding, torch.cat([token_ids, negative_ids]))
        positives, negatives = output_vectors.split([len(token_ids), len(negative_ids)])
        groups = F.pad(contexts, (0, 0, 0, -len(token_ids) % GROUP_COUNT)).view(GROUP_COUNT, -1, DIMENSIONS)
        # (groups, tokens, negatives)
        negative_logits = groups @ negatives.view(GROUP_COUNT, -1, DIMENSIONS).transpose(1, 2)
        negative_loss = F.softplus(negative_logits).sum() * NEGATIVES_PER_TOKEN / NEGATIVES_PER_GROUP
        return F.softplus(-(contexts * positives).sum(1)).sum() + negative_loss

    objective = Objective(np.flatnonzero(corpus.lengths), compute_loss)
    train_network(embeddings, objective, STAGE_CONFIG, context, Stage("doc2vecc", "Doc2VecC"))
    # As in training, each word is weighted by the probability that subsampling keeps it.
    weighted_vectors = input_embedding.weight.detach().numpy() * keep_probabilities[:, None]

    def embed_texts(texts: list[str]) -> np.ndarray:
        encoded = vocabulary.encode(pl.DataFrame({"text": texts}))
        ones, shape = np.ones(len(encoded.ids), np.float32), (len(texts), len(weighted_vectors))
        return sparse.csr_array((ones, encoded.ids, encoded.offsets), shape) @ weighted_vectors

    return embed_texts
