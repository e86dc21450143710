"""Distilling the pretrained sentence encoder into a table of word vectors, for themes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.bags import count_tokens
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, Vocabulary
from aspectra.training.pretrained.models import PretrainedModels

# These were chosen by how many of the teacher's nearest neighbors are kept among held-out app clauses.
_DIMENSIONS = 128
_PROJECTION_PENALTY = 0.3
_RESIDUAL_PENALTY = 0.1
_ROUND_COUNT = 2
_SOLVER_ITERATIONS = 20

# A word is foreign if over this share of its context is unlisted. Chosen on app reviews with romanized Hindi.
_FOREIGN_CONTEXT_SHARE = 0.32
_CONTEXT_PRIOR_COUNT = 5

_MIN_SUM_NORM = 1e-6  # a clause whose vectors sum to less has no known word
_INT8_MAX = 127


def distill_sentence_encoder(
    models: PretrainedModels, clauses: Sequence[str], vocabulary: Vocabulary
) -> dict[str, np.ndarray]:
    """Fit word vectors whose sum over a clause points along the pretrained sentence encoder's vector of it.

    Every word starts as a linear map of its pretrained static vector, so a word that the reviews first use after
    training has a meaning too. Only words with a count in `vocabulary` are fitted further, so the table does not
    reveal which rarer words the reviews use.

    Args:
        models: The pretrained models.
        clauses: The clauses that the teachers labelled, whose sentence vectors are therefore cached.
        vocabulary: The model's tokens.

    Returns:
        The arrays that `SentenceEncoder.from_artifacts` reads, by stored key.
    """
    texts = list(dict.fromkeys(clauses))
    static_vectors = models.embed_words(vocabulary.tokens.to_list())
    static_vectors[~vocabulary.is_word | (np.arange(len(vocabulary)) <= UNKNOWN_SYMBOL)] = 0
    counts = count_tokens(pl.Series(texts, dtype=pl.String), vocabulary)
    targets = models.embed_texts(texts, "Sentence vectors")
    is_fitted = static_vectors.any(1) & ~vocabulary.is_unknown
    table = fit_word_vectors(counts, targets, static_vectors, is_fitted)
    if models.name == "english":
        table[is_fitted & find_foreign_words(counts, vocabulary, models.list_words())] = 0
    scales = np.abs(table).max(1) / _INT8_MAX
    quantized_table = np.rint(table / np.where(scales > 0, scales, 1)[:, None]).astype(np.int8)
    return {keys.SENTENCE_TABLE: quantized_table, keys.SENTENCE_SCALES: scales.astype(np.float32)}


def reuse_sentence_encoder(init: ModelArtifacts, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """Return the encoder arrays of `init`, if it has any, with zero vectors for the new words of `vocabulary`."""
    if keys.SENTENCE_TABLE not in init.arrays:
        return {}
    padding = (0, len(vocabulary) - len(init.vocabulary))
    return {
        keys.SENTENCE_TABLE: np.pad(init.arrays[keys.SENTENCE_TABLE], (padding, (0, 0))),
        keys.SENTENCE_SCALES: np.pad(init.arrays[keys.SENTENCE_SCALES], padding),
    }


def fit_word_vectors(
    counts: sparse.csr_array, targets: np.ndarray, static_vectors: np.ndarray, is_fitted: np.ndarray
) -> np.ndarray:
    """Solve for word vectors by ridge regression, alternating with the normalization of each clause's sum.

    Args:
        counts: (clauses, vocabulary) token counts.
        targets: (clauses, teacher dimensions) unit vectors.
        static_vectors: (vocabulary, static dimensions) pretrained vectors.
        is_fitted: (vocabulary,) the words that may depart from the linear map of their static vector.

    Returns:
        (vocabulary, dimensions) vectors, in the space of the principal axes of `targets`.
    """
    axes = np.linalg.eigh(targets.T @ targets)[1][:, ::-1][:, :_DIMENSIONS]
    targets = targets @ axes
    fitted_ids = np.flatnonzero(is_fitted)
    table = static_vectors
    for _ in range(_ROUND_COUNT):
        norms = np.linalg.norm(counts @ table, axis=1)
        weights = sparse.diags_array((norms > _MIN_SUM_NORM) / np.maximum(norms, _MIN_SUM_NORM)) @ counts
        features = weights @ static_vectors  # (clauses, static dimensions)
        penalty = _PROJECTION_PENALTY * np.eye(features.shape[1], dtype=np.float32)
        table = static_vectors @ np.linalg.solve(features.T @ features + penalty, features.T @ targets)
        # A word's residual is penalized relative to its length, so a word of little weight stays one.
        lengths = np.linalg.norm(table[fitted_ids], axis=1)
        design = weights[:, fitted_ids] @ sparse.diags_array(lengths)
        table[fitted_ids] += lengths[:, None] * _solve_sparse_ridge(design, targets - weights @ table)
    return table


def find_foreign_words(counts: sparse.csr_array, vocabulary: Vocabulary, pretrained_words: Sequence[str]) -> np.ndarray:
    """Return a (vocabulary,) mask of the words whose clauses consist largely of words outside `pretrained_words`.

    The teacher gives similar vectors to all text in a language that it cannot read, which would then form one theme.
    A misspelling or a technical term is not foreign, because the other words of its clauses are pretrained.
    """
    is_word = vocabulary.has_letter
    is_unlisted = is_word & ~vocabulary.tokens.is_in(pretrained_words).to_numpy()
    occurrences = counts.sign()
    # For each word, the numbers of other words in its clauses, and of the unlisted ones among them.
    context_counts, unlisted_counts = (
        occurrences.T @ (occurrences @ mask) - occurrences.sum(0) * mask for mask in (is_word, is_unlisted)
    )
    return unlisted_counts > _FOREIGN_CONTEXT_SHARE * (context_counts + _CONTEXT_PRIOR_COUNT)


def _solve_sparse_ridge(design: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Return the (features, outputs) ridge coefficients, by preconditioned conjugate gradients."""
    shape = (design.shape[1], targets.shape[1])
    size = shape[0] * shape[1]

    def multiply_by_gram_matrix(flat_coefficients: np.ndarray) -> np.ndarray:
        coefficients = flat_coefficients.reshape(shape)
        return (design.T @ (design @ coefficients) + _RESIDUAL_PENALTY * coefficients).ravel()

    diagonal = np.repeat(design.power(2).sum(0) + _RESIDUAL_PENALTY, shape[1])
    gram_matrix = LinearOperator((size, size), multiply_by_gram_matrix, dtype=np.float32)
    preconditioner = sparse.diags_array(1 / diagonal)
    solution, _ = cg(gram_matrix, (design.T @ targets).ravel(), maxiter=_SOLVER_ITERATIONS, M=preconditioner)
    return solution.reshape(shape)
