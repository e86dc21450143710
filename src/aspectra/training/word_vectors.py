"""Skip-gram word vectors with negative sampling, trained in mini-batches with NumPy.

Each block of consecutive tokens shares its negative samples, so a step is three batched matrix products. It runs beside
a network's training, and so avoids PyTorch, whose thread count and seed are global.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
import torch
from scipy import sparse

from aspectra.arrays import l2_normalize
from aspectra.discovery.word_vectors import WordVectors
from aspectra.progress import track_stage
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import PAD, Vocabulary
from aspectra.training.context import TrainingContext
from aspectra.training.seeds import WORD_VECTORS_STAGE

_TOKEN_BUDGET = 15_000_000  # a smaller corpus is trained on for several epochs
_MAX_EPOCHS = 18
# word2vec's defaults. The cosine thresholds of keywords, proposals and mentions are tuned on vectors trained with them.
_WINDOW = 5
_NEGATIVES_PER_PAIR = 5
_NOISE_EXPONENT = 0.75
# The thresholds for subsampling frequent words, and the corpus size that selects between them.
_SMALL_CORPUS_SUBSAMPLING = 1e-3
_LARGE_CORPUS_SUBSAMPLING = 1e-4
_LARGE_CORPUS_TOKENS = 3_000_000

# At the start and at the end. Chosen on hotel and airline reviews, so that cosines are distributed as word2vec's are.
_LEARNING_RATES = (0.02, 0.0001)
_CURVATURE_SCALE = 0.04  # the sigmoid's typical slope, times the share of a vector's squared norm along one direction
_BLOCK_TOKENS = 32
_BLOCK_NEGATIVES = 16
_MAX_BATCH_BLOCKS = 32
_MIN_BATCHES_PER_EPOCH = 40  # a small corpus gets smaller batches, because damping limits the size of each step
_CHUNK_TOKENS = 100_000  # shuffled and subsampled at a time, which bounds the temporary arrays

_PROJECTION_WORD_COUNT = 10_000  # the most frequent words, which determine the principal axes
_POLL_INTERVAL_SECONDS = 0.2
_CHECKPOINT_TENSOR_KEY = "vectors"


def reduce_dimensions(vectors: np.ndarray, max_width: int) -> np.ndarray:
    """Project unit word `vectors` onto at most `max_width` principal axes of the frequent words, and renormalize."""
    if vectors.shape[1] <= max_width:
        return vectors
    frequent_vectors = vectors[:_PROJECTION_WORD_COUNT]
    _, eigenvectors = np.linalg.eigh(frequent_vectors.T @ frequent_vectors)
    return l2_normalize(vectors @ eigenvectors[:, -max_width:])


@contextmanager
def start_skipgram_training(
    corpus: Corpus, vocabulary: Vocabulary, width: int, context: TrainingContext
) -> Iterator[Callable[[], WordVectors]]:
    """Train word vectors in a background thread, which stops when the block ends.

    Args:
        corpus: The reviews, encoded with `vocabulary`.
        vocabulary: The words to learn vectors for.
        width: The number of dimensions.
        context: The training run. If it has a checkpoint of the vectors, no thread starts.

    Yields:
        A function that waits for the vectors and returns them, reporting progress meanwhile.
    """
    stage, checkpoints = WORD_VECTORS_STAGE, context.checkpoints
    if checkpoints and (checkpoint := checkpoints.load(stage.seed_key)):
        yield lambda: WordVectors(vocabulary, checkpoint.tensors[_CHECKPOINT_TENSOR_KEY].numpy())
        return
    trainer = _SkipgramTrainer(corpus, len(vocabulary), width, context.create_rng(stage.seed_key))
    start_time = time.monotonic()

    def wait_for_vectors() -> WordVectors:
        with track_stage(stage.name, trainer.epochs * len(corpus)) as report_steps:
            reported_count = 0
            while not wait([future], _POLL_INTERVAL_SECONDS).done:
                review_count = trainer.review_count
                report_steps(review_count - reported_count)
                reported_count = review_count
        vectors = future.result()
        if checkpoints and time.monotonic() - start_time >= checkpoints.interval_seconds:
            checkpoints.save(stage.seed_key, {_CHECKPOINT_TENSOR_KEY: torch.from_numpy(vectors)}, {})
        return WordVectors(vocabulary, vectors)

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(trainer.train_vectors)
        try:
            yield wait_for_vectors
        finally:
            trainer.is_stopped = True  # so that an interrupt or a cancellation need not wait for the last epoch


class _SkipgramTrainer:
    """One training run. Another thread may read `review_count` and set `is_stopped`."""

    def __init__(self, corpus: Corpus, vocabulary_size: int, width: int, rng: np.random.Generator) -> None:
        token_count = max(len(corpus.ids), 1)
        self.epochs = int(np.clip(_TOKEN_BUDGET // token_count, 1, _MAX_EPOCHS))
        self.review_count = 0  # trained on so far, over all epochs
        self.is_stopped = False
        self._corpus, self._rng = corpus, rng

        self._counts = np.zeros(vocabulary_size, np.int64)
        np.add.at(self._counts, corpus.ids, 1)  # np.bincount would copy the ids as int64
        threshold = _LARGE_CORPUS_SUBSAMPLING if token_count > _LARGE_CORPUS_TOKENS else _SMALL_CORPUS_SUBSAMPLING
        ratios = threshold * token_count / np.maximum(self._counts, 1)
        self._keep_probabilities = np.minimum(np.sqrt(ratios) + ratios, 1)
        self._noise_cumulative_weights = np.cumsum(self._counts**_NOISE_EXPONENT)
        epoch_blocks = self._counts @ self._keep_probabilities / _BLOCK_TOKENS
        self._batch_blocks = int(np.clip(epoch_blocks // _MIN_BATCHES_PER_EPOCH, 1, _MAX_BATCH_BLOCKS))

        # word2vec draws each window's size from 1 to _WINDOW. These are the expected counts of each pair.
        distances = np.abs(np.subtract.outer(np.arange(_BLOCK_TOKENS), np.arange(_BLOCK_TOKENS)))
        self._window_weights = (np.maximum(1 - (distances - 1) / _WINDOW, 0) * (distances > 0)).astype(np.float32)
        self._label_signs = np.repeat(np.array([1, -1], np.float32), [_BLOCK_TOKENS, _BLOCK_NEGATIVES])
        self._word_vectors = (2 * rng.random((vocabulary_size, width), np.float32) - 1) / width
        self._context_vectors = np.zeros_like(self._word_vectors)

    def train_vectors(self) -> np.ndarray:
        """Return (words, width) centred unit vectors, with zeros for words that the corpus lacks."""
        if not self._counts.any():
            return np.zeros_like(self._word_vectors)
        for word_ids, review_indices, learning_rate in self._iter_batches():
            if self.is_stopped:
                break
            self._train_batch(word_ids, review_indices, learning_rate)
        weights = np.sqrt(self._counts, dtype=np.float32)
        mean_vector = np.einsum("w,wd->d", weights, self._word_vectors) / weights.sum()
        return l2_normalize(self._word_vectors - mean_vector) * (self._counts > 0)[:, None]

    def _iter_batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Yield (blocks, block) word ids and review indices, which are -1 for padding, and the learning rate."""
        corpus, progress = self._corpus, 0.0
        for _ in range(self.epochs):
            order = self._rng.permutation(len(corpus))  # files are often sorted by rating
            chunk_starts = np.flatnonzero(np.diff(np.cumsum(corpus.lengths[order]) // _CHUNK_TOKENS)) + 1
            for rows in np.split(order, chunk_starts):
                token_ids = corpus.ids[corpus.get_token_positions(rows)]
                keep_mask = self._rng.random(len(token_ids)) < self._keep_probabilities[token_ids]
                word_ids = _split_into_blocks(token_ids[keep_mask], PAD)
                review_indices = _split_into_blocks(np.repeat(rows, corpus.lengths[rows])[keep_mask], -1)
                chunk_share = len(token_ids) / (self.epochs * len(corpus.ids))
                for start in range(0, len(word_ids), self._batch_blocks):
                    batch = slice(start, start + self._batch_blocks)
                    learning_rate = np.interp(progress + chunk_share * start / len(word_ids), (0, 1), _LEARNING_RATES)
                    yield word_ids[batch], review_indices[batch], float(learning_rate)
                progress += chunk_share
                self.review_count += len(rows)

    def _train_batch(self, word_ids: np.ndarray, review_indices: np.ndarray, learning_rate: float) -> None:
        """Take one step of gradient ascent on the negative sampling objective, summed over the pairs in each block."""
        draws = self._rng.random((len(word_ids), _BLOCK_NEGATIVES)) * self._noise_cumulative_weights[-1]
        negative_ids = np.searchsorted(self._noise_cumulative_weights[:-1], draws, side="right")
        context_ids = np.hstack([word_ids, negative_ids])
        words, contexts = self._word_vectors.take(word_ids, 0), self._context_vectors.take(context_ids, 0)

        # (blocks, block, block + negatives): the weight of each pair of a word and a context
        weights = np.empty((*word_ids.shape, context_ids.shape[1]), np.float32)
        is_same_review = review_indices[:, :, None] == review_indices[:, None, :]
        positive_weights = self._window_weights * (is_same_review & (review_indices >= 0)[:, :, None])
        pair_counts = np.einsum("bwc->bw", positive_weights)  # several times faster than `sum`
        weights[..., :_BLOCK_TOKENS] = positive_weights
        weights[..., _BLOCK_TOKENS:] = pair_counts[..., None] * (_NEGATIVES_PER_PAIR / _BLOCK_NEGATIVES)

        # 2 * (label - sigmoid(score)), through tanh, which cannot overflow
        errors = words @ contexts.transpose(0, 2, 1)
        errors *= 0.5
        np.subtract(self._label_signs, np.tanh(errors, out=errors), out=errors)
        errors *= weights
        errors *= 0.5 * learning_rate

        # A frequent word has many pairs in a batch. Their summed steps would overshoot, where word2vec's sequential
        # steps converge, so each is damped by the curvature: the pair's weight times the other vector's squared norm.
        scale = _CURVATURE_SCALE * learning_rate
        word_curvatures = weights @ (scale * np.vecdot(contexts, contexts))[..., None]
        context_curvatures = scale * np.vecdot(words, words)[:, None] @ weights
        _update_rows(self._word_vectors, word_ids, errors @ contexts, word_curvatures)
        _update_rows(self._context_vectors, context_ids, errors.transpose(0, 2, 1) @ words, context_curvatures)


def _split_into_blocks(values: np.ndarray, padding_value: int) -> np.ndarray:
    padded = np.pad(values.astype(np.int32), (0, -len(values) % _BLOCK_TOKENS), constant_values=padding_value)
    return padded.reshape(-1, _BLOCK_TOKENS)


def _update_rows(table: np.ndarray, row_indices: np.ndarray, steps: np.ndarray, curvatures: np.ndarray) -> None:
    """Add the sum of each row's `steps` to `table`, divided by the sum of its `curvatures` if that exceeds 1."""
    rows, inverse = np.unique(row_indices.ravel(), return_inverse=True)
    factors = 1 / np.maximum(np.bincount(inverse, curvatures.ravel()), 1).astype(np.float32)
    summation = sparse.csc_array((factors[inverse], inverse, np.arange(len(inverse) + 1)), (len(rows), len(inverse)))
    table[rows] += summation @ steps.reshape(len(inverse), -1)
