"""A trained network as the teacher of its own opinions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from aspectra.networks.rating import RatingNetwork
from aspectra.text.packing import iter_batch_rows, pack_corpus
from aspectra.training.batches import to_model_inputs
from aspectra.training.clause_labels import ClauseExamples, ClauseLabels
from aspectra.training.context import TrainingContext
from aspectra.training.prediction import EVALUATION_BATCH_TOKENS
from aspectra.training.teachers.base import ClauseTeacher
from aspectra.training.teachers.clause_sample import ClauseSample


@dataclass(frozen=True)
class NetworkTeacher(ClauseTeacher):
    """Labels clauses with the opinion head of `network`, whose input `encode_labels` makes."""

    network: RatingNetwork
    encode_labels: Callable[[ClauseLabels], ClauseExamples]
    context: TrainingContext

    @torch.no_grad()
    def predict_clause_labels(self, sample: ClauseSample) -> ClauseLabels:
        # Encoding drops a clause without tokens, so the indices of the others travel in the place of labels.
        indices = np.arange(len(sample))
        clauses = ClauseLabels(sample.texts, sample.column_indices, sample.starts_sentence, indices, indices)
        examples, batches = self.encode_labels(clauses), []
        for rows in iter_batch_rows(examples.corpus, EVALUATION_BATCH_TOKENS):
            inputs = to_model_inputs(pack_corpus(examples.corpus.take(rows), self.network.packing), self.context.device)
            batches.append(self.network.eval()(inputs).opinions.compute_probabilities())
        mentions, polarities = (torch.cat(tensors).cpu().numpy() for tensors in zip(*batches, strict=True))
        return replace(clauses[examples.mentions], mentions=mentions, polarities=polarities)
