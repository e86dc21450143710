"""Mentions and their polarity for a network without an opinion head, from keyword affinity and its attention."""

from collections.abc import Sequence

import numpy as np

from aspectra.inference.evidence import ClauseOpinions, OpinionDetector
from aspectra.inference.session import BatchOutput
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.manifest import KeywordThresholds
from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.keyword_index import KeywordIndex


class KeywordScorer(OpinionDetector):
    """Detects a mention from a clause's nearest keyword and its share of attention.

    The share is relative to the other aspects, because a word such as "wonderful" is relevant to all and mentions none,
    and to the clause's length.

    Args:
        artifacts: The rater, with its keyword affinities and each aspect's mean relevance.
        thresholds: The rater's thresholds.
        is_rated: (aspects,) whether the aspect was trained on ratings.
    """

    def __init__(self, artifacts: ModelArtifacts, thresholds: KeywordThresholds, is_rated: np.ndarray) -> None:
        self._artifacts = artifacts
        self._thresholds = thresholds
        self._mention_thresholds = np.where(is_rated, thresholds.mention, thresholds.unrated_mention)[:, None]

    def get_output_names(self, with_polarity: bool) -> list[str]:
        return [keys.RELEVANCE_OUTPUT, keys.POLARITY_OUTPUT][: 1 + with_polarity]

    def pool_outputs(self, batch: BatchOutput, outputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Return each clause's summed relevance and, if `outputs` has it, its polarity weighted by relevance."""
        clause_starts = batch.packed.positions[batch.corpus.find_starts(CLAUSE)]

        def sum_over_clauses(token_values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(token_values.reshape(-1, token_values.shape[2]), clause_starts)

        relevance = outputs[0]  # (blocks, block, aspects)
        if len(outputs) == 1:
            return [sum_over_clauses(relevance)]
        # A sentiment word counts for every aspect, whichever aspect attended to it.
        weights = relevance + relevance.sum(2, keepdims=True)
        polarity = sum_over_clauses(weights * outputs[1]) / (sum_over_clauses(weights) + 1e-12)
        return [sum_over_clauses(relevance), polarity]

    def detect_mentions(self, scores: Sequence[np.ndarray], corpus: Corpus, inputs: Corpus) -> np.ndarray:
        arrays, clause_starts = self._artifacts.arrays, corpus.find_starts(CLAUSE)
        affinity = self._artifacts.keyword_index.compute_clause_affinity(corpus, clause_starts)
        if self._artifacts.manifest.uses_subwords:
            clause_starts = inputs.find_starts(CLAUSE)
            subword_affinity = KeywordIndex(arrays[keys.SUBWORD_AFFINITY]).compute_clause_affinity(
                inputs, clause_starts
            )
            affinity = np.maximum(affinity, subword_affinity)
        # One normalizer for all aspects: with its own, a rare aspect would be detected everywhere.
        relevance = np.ascontiguousarray(scores[0].T) / arrays[keys.RELEVANCE].mean()
        lengths = np.diff(clause_starts, append=len(inputs.ids))
        competing_relevance = (relevance.sum(0) - relevance + lengths) / len(relevance)
        shares = relevance / (relevance + self._thresholds.competition_weight * competing_relevance)
        return affinity + shares >= self._mention_thresholds

    def classify_polarities(
        self, scores: Sequence[np.ndarray], mention_mask: np.ndarray, corpus: Corpus
    ) -> ClauseOpinions:
        aspect_indices, clause_indices = np.nonzero(mention_mask)
        polarity_indices = np.searchsorted(self._thresholds.neutral_range, scores[1][clause_indices, aspect_indices])
        return ClauseOpinions(aspect_indices, clause_indices, polarity_indices)
