"""The linear teacher's features: n-gram vectors of each review, and of its clauses about each aspect."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from aspectra.arrays import l2_normalize, sum_segments
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.keyword_index import KeywordIndex
from aspectra.text.ngrams import NgramVocabulary
from aspectra.text.packing import iter_batch_rows
from aspectra.training.export import load_weights

MAX_FEATURE_ELEMENTS = 50_000_000  # array elements in memory at once

_AFFINITY_RANGE = (0.35, 0.7)  # over this range, a clause's weight for an aspect rises from 0 to 1
_CLAUSE_COUNT_EXPONENT = 0.75  # between a sum (0) and a mean (1) of an aspect's clause vectors
_NGRAMS_PER_TOKEN = 3
# Vectors learned from a small corpus are weak, so there each of the most frequent words gets a one-hot dimension.
_SMALL_CORPUS_TOKENS = 1_500_000
_ONE_HOT_WORD_COUNT = 1000
_ONE_HOT_SCALE = 15  # relative to the mean norm of those words' vectors, for an empty corpus
_ONE_HOT_HALVING_TOKENS = 400_000  # the corpus size at which that scale has halved


@dataclass(frozen=True)
class ReviewFeatures:
    """The features of a batch of reviews."""

    review_vectors: np.ndarray  # (reviews, dimensions)
    aspect_vectors: np.ndarray  # (reviews, aspects, dimensions) pooled over the clauses about each aspect
    clause_counts: np.ndarray  # (reviews, aspects) the total weight of those clauses

    def __getitem__(self, row_indices: np.ndarray) -> "ReviewFeatures":
        return ReviewFeatures(
            self.review_vectors[row_indices], self.aspect_vectors[row_indices], self.clause_counts[row_indices]
        )


def compute_pooling_divisor(clause_counts: np.ndarray) -> np.ndarray:
    """Return what a sum over `clause_counts` clauses is divided by, to give an aspect vector."""
    return (clause_counts + 1) ** _CLAUSE_COUNT_EXPONENT


@dataclass(frozen=True)
class FeatureExtractor:
    """Converts reviews to features."""

    ngrams: NgramVocabulary
    embeddings: np.ndarray  # (n-grams, dimensions) weighted vectors
    one_hot_embeddings: sparse.csr_array  # (n-grams, words) further dimensions, one for each frequent word
    keyword_index: KeywordIndex

    @classmethod
    def from_vector_model(cls, vector_model: ModelArtifacts, keyword_index: KeywordIndex) -> "FeatureExtractor":
        """Embed text with an `ngram` `vector_model`, and assign clauses to aspects with `keyword_index`."""
        ngrams = vector_model.ngrams
        assert ngrams is not None
        stored_weights = load_weights(vector_model)
        vectors = stored_weights[keys.NGRAM_TABLE].float().numpy()  # (n-grams, dimensions)
        ngram_weights = stored_weights[keys.NGRAM_WEIGHTS].float().numpy()  # (n-grams,)
        token_count = int(vector_model.vocabulary.counts.sum())

        word_rows = ngrams.unigram_rows[: _ONE_HOT_WORD_COUNT if token_count < _SMALL_CORPUS_TOKENS else 0]
        mean_norm = np.linalg.norm(vectors[word_rows], axis=1).sum() / max(len(word_rows), 1)
        one_hot_norm = np.float32(mean_norm * _ONE_HOT_SCALE / (1 + token_count / _ONE_HOT_HALVING_TOKENS))
        one_hot_embeddings = sparse.csr_array(
            (one_hot_norm * ngram_weights[word_rows], (word_rows, np.arange(len(word_rows)))),
            (len(vectors), len(word_rows)),
        )
        return cls(ngrams, vectors * ngram_weights[:, None], one_hot_embeddings, keyword_index)

    @property
    def dimensions(self) -> int:
        """The length of a feature vector."""
        return self.embeddings.shape[1] + self.one_hot_embeddings.shape[1]

    def extract_features(self, corpus: Corpus) -> ReviewFeatures:
        """Return the features of the reviews in `corpus`, each of which must have a token."""
        batches = [
            self._extract_batch(corpus.slice_nonempty(row_indices[0], row_indices[-1] + 1))
            for row_indices in iter_batch_rows(corpus, MAX_FEATURE_ELEMENTS // self.dimensions)
        ]
        return ReviewFeatures(
            np.concatenate([batch.review_vectors for batch in batches]),
            np.concatenate([batch.aspect_vectors for batch in batches]),
            np.concatenate([batch.clause_counts for batch in batches]),
        )

    def embed_reviews(self, corpus: Corpus) -> np.ndarray:
        """Return only the (reviews, dimensions) review vectors of `corpus`."""
        return l2_normalize(self._sum_embeddings(corpus, corpus.offsets[:-1]))

    def _sum_embeddings(self, corpus: Corpus, segment_starts: np.ndarray) -> np.ndarray:
        """Return (segments, dimensions) sums over the consecutive token segments that begin at `segment_starts`."""
        ngram_ids = self.ngrams.encode(corpus).ids.ravel()
        offsets = np.append(segment_starts * _NGRAMS_PER_TOKEN, len(ngram_ids))
        bags = sparse.csr_array(
            (np.ones(len(ngram_ids), np.float32), ngram_ids, offsets), (len(segment_starts), len(self.embeddings))
        )
        return np.hstack([bags @ self.embeddings, (bags @ self.one_hot_embeddings).toarray()])

    def _extract_batch(self, corpus: Corpus) -> ReviewFeatures:
        clause_starts = corpus.find_starts(CLAUSE)
        review_offsets = np.searchsorted(clause_starts, corpus.offsets)  # in clauses
        clause_sums = self._sum_embeddings(corpus, clause_starts)
        clause_vectors = l2_normalize(clause_sums)
        low, high = _AFFINITY_RANGE
        affinity = self.keyword_index.compute_clause_affinity(corpus, clause_starts)
        clause_weights = np.clip((affinity - low) / (high - low), 0, 1)  # (aspects, clauses)
        clause_counts = sum_segments(clause_weights.T, review_offsets)  # (reviews, aspects)
        # One sparse product pools all aspects. Its rows are pairs of a review and an aspect.
        aspect_indices, clause_indices = np.nonzero(clause_weights)
        review_indices = np.searchsorted(review_offsets, clause_indices, "right") - 1
        rows = np.ravel_multi_index((review_indices, aspect_indices), clause_counts.shape)
        weights = clause_weights[aspect_indices, clause_indices] / compute_pooling_divisor(clause_counts).ravel()[rows]
        pooling = sparse.csr_array((weights, (rows, clause_indices)), (clause_counts.size, len(clause_starts)))
        return ReviewFeatures(
            review_vectors=l2_normalize(sum_segments(clause_sums, review_offsets)),
            aspect_vectors=(pooling @ clause_vectors).reshape(*clause_counts.shape, -1),
            clause_counts=clause_counts,
        )
