"""Mentions and their polarity, from the outputs of a network's opinion head."""

from collections.abc import Sequence

import numpy as np

from aspectra.arrays import sum_segments
from aspectra.inference.evidence import ClauseOpinions, OpinionDetector
from aspectra.inference.session import BatchOutput
from aspectra.persistence import keys
from aspectra.schema.manifest import OpinionThresholds
from aspectra.schema.opinions import NEUTRAL, POSITIVE
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus

_PRIOR_OPINION_COUNT = 2  # shrinks the balance of a review with few opinions
_OPPOSITION_RANGE = (0.0, 0.4)  # over this balance against an opinion, its least probability rises to `contrary`


class OpinionDecoder(OpinionDetector):
    """Applies `thresholds` to the probabilities that the network gives for each clause."""

    def __init__(self, thresholds: OpinionThresholds) -> None:
        self._thresholds = thresholds

    def get_output_names(self, with_polarity: bool) -> list[str]:
        return [keys.MENTIONS_OUTPUT, keys.CLAUSE_POLARITIES_OUTPUT][: 1 + with_polarity]

    def pool_outputs(self, batch: BatchOutput, outputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return outputs

    def detect_mentions(self, scores: Sequence[np.ndarray], corpus: Corpus, inputs: Corpus) -> np.ndarray:
        return self._thresholds.mention <= scores[0].T

    def classify_polarities(
        self, scores: Sequence[np.ndarray], mention_mask: np.ndarray, corpus: Corpus
    ) -> ClauseOpinions:
        """Also return, with the aspect index after the last, the clear opinions of clauses that mention no aspect."""
        probabilities = scores[1]  # (clauses, aspects + 1, 3)
        clause_opinions = probabilities[:, -1, ::2]
        # (clauses, 3) a complaint in a delighted review is less likely than the clause alone suggests, and so is the
        # reverse. A doubtful one counts as neutral.
        opposition = _compute_review_balance(clause_opinions, corpus)[:, None] * [1, 0, -1]
        min_probabilities = self._thresholds.contrary * np.interp(opposition, _OPPOSITION_RANGE, (0, 1))
        is_clear = clause_opinions >= np.maximum(min_probabilities[:, ::2], self._thresholds.other)
        aspect_indices, clause_indices = np.nonzero(np.vstack([mention_mask, ~mention_mask.any(0) & is_clear.any(1)]))
        probabilities = probabilities[clause_indices, aspect_indices]
        polarity_indices = (probabilities * [1, self._thresholds.neutral_weight, 1]).argmax(1)
        is_doubtful = np.choose(polarity_indices, (probabilities < min_probabilities[clause_indices]).T)
        # A sentence rarely both praises and faults one aspect, so there the weaker reading must be clear too.
        sentence_indices = np.cumsum(corpus.boundaries[corpus.find_starts(CLAUSE)] == SENTENCE)[clause_indices]
        groups = np.cumsum((np.diff(sentence_indices, prepend=0) != 0) | (np.diff(aspect_indices, prepend=-1) != 0))
        confidences, group_confidences = probabilities.max(1), np.zeros((len(groups) + 1, 3), np.float32)
        np.maximum.at(group_confidences, (groups, polarity_indices), confidences)
        rival_confidences = group_confidences[groups, POSITIVE - polarity_indices]
        is_doubtful |= confidences < np.minimum(rival_confidences, self._thresholds.conflicting)
        return ClauseOpinions(aspect_indices, clause_indices, np.where(is_doubtful, NEUTRAL, polarity_indices))


def _compute_review_balance(opinions: np.ndarray, corpus: Corpus) -> np.ndarray:
    """Return each clause's balance, -1 to 1, of the (clauses, 2) `opinions` in its review's other sentences."""
    clause_starts = corpus.find_starts(CLAUSE)

    def sum_within(token_offsets: np.ndarray) -> np.ndarray:
        offsets = np.searchsorted(clause_starts, token_offsets)
        return np.repeat(sum_segments(opinions, offsets), np.diff(offsets), 0)

    sentence_offsets = np.append(corpus.find_starts(SENTENCE), len(corpus.ids))
    complaints, praise = (sum_within(corpus.offsets) - sum_within(sentence_offsets)).T
    return (praise - complaints) / (praise + complaints + _PRIOR_OPINION_COUNT)
