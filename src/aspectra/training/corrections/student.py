"""A saved rater's network, restored in PyTorch so that it can label clauses and be trained further."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl
import torch

from aspectra.inference.column_matching import TextColumns
from aspectra.networks.fast import FastNetwork
from aspectra.networks.rating import DataSpec, PretrainedEncoder, RatingNetwork
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.manifest import RatingMetadata
from aspectra.schema.scale import get_level_counts
from aspectra.text.corpus import Corpus
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.context import TrainingContext
from aspectra.training.encoder import HubEncoder
from aspectra.training.export import export_network, load_weights
from aspectra.training.rater import RATING_NETWORKS
from aspectra.training.seeds import SeedKey
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.network import NetworkTeacher

_PROJECTION_PENALTY = 1.0  # of the ridge regression from pretrained vectors to embeddings


@dataclass(frozen=True)
class Student:
    """The network of a rater that has an opinion head.

    Attributes:
        artifacts: The rater, which is never changed.
        network: A copy of its network.
        encoder: The network's pretrained encoder, if it has one.
        context: The training run.
    """

    artifacts: ModelArtifacts
    network: RatingNetwork
    encoder: HubEncoder | None
    context: TrainingContext

    @classmethod
    def from_artifacts(cls, artifacts: ModelArtifacts, context: TrainingContext) -> Self:
        """Restore the network of `artifacts` on the device of `context`. Raises AspectraError if they are damaged."""
        manifest, rating = artifacts.manifest, artifacts.manifest.rating
        assert rating is not None
        with artifacts.translate_errors(), context.seed_torch(SeedKey.NETWORK):
            encoder = HubEncoder.from_artifacts(artifacts) if manifest.uses_subwords else None
            overall_scale = rating.overall.scale if rating.overall and rating.reads_overall else None
            data_spec = DataSpec(
                vocabulary_size=len(artifacts.vocabulary),
                column_count=len(manifest.text),
                level_counts=tuple(get_level_counts([aspect.scale for aspect in rating.aspects]).tolist()),
                overall_level_count=overall_scale.level_count if overall_scale else 0,
                keyword_ids=artifacts.arrays[keys.QUESTIONS],
                has_opinion_head=True,
            )
            if encoder:
                special_token_ids, affinity = (
                    encoder.tokenizer.special_token_ids,
                    artifacts.arrays[keys.SUBWORD_AFFINITY],
                )
                data_spec = replace(data_spec, encoder=PretrainedEncoder(encoder.model, special_token_ids, affinity))
            network_class = RATING_NETWORKS[manifest.network]
            network = network_class(network_class.settings_class.parse(manifest.settings), data_spec)
            network.load_weights(load_weights(artifacts))
        return cls(artifacts, network.to(context.device), encoder, context)

    @property
    def rating(self) -> RatingMetadata:
        """The rater's metadata."""
        assert self.artifacts.manifest.rating is not None
        return self.artifacts.manifest.rating

    def encode_texts(self, texts: pl.DataFrame) -> Corpus:
        """Return the columns of `texts` as the network's input."""
        vocabulary = self.artifacts.vocabulary
        return self.encoder.encode_texts(texts, vocabulary) if self.encoder else vocabulary.encode(texts)

    def split_sentences(self, texts: np.ndarray) -> ClauseSample:
        """Return the clauses of `texts`, each of which is a review in the model's main text column."""
        frame = pl.DataFrame({"text": texts.tolist()}, {"text": pl.String})
        sample = ClauseSample.from_texts(frame, np.full(len(texts), np.nan), self.artifacts.vocabulary)
        return self.prepare_clauses(
            sample, TextColumns.from_indices(["text"], [self.artifacts.manifest.main_text], self.artifacts.manifest)
        )

    def prepare_clauses(self, sample: ClauseSample, text_columns: TextColumns) -> ClauseSample:
        """Return `sample` with the model's column indices, and without the clauses that have no tokens on their own."""
        frame = pl.DataFrame({"text": sample.texts.tolist()}, {"text": pl.String})
        sample = replace(sample, column_indices=text_columns.model_indices[sample.column_indices])
        return take_clauses(sample, self.encode_texts(frame).lengths > 0)

    def predict_clause_labels(self, sample: ClauseSample | ClauseLabels) -> ClauseLabels:
        """Return the network's probabilities for a `sample` from `prepare_clauses`, or for the labels of one."""
        if isinstance(sample, ClauseLabels):
            zeros = np.zeros(len(sample))  # the network reads neither the reviews nor their ratings
            sample = ClauseSample(sample.texts, sample.column_indices, sample.starts_sentence, zeros, zeros)
        teacher = NetworkTeacher(self.network, lambda labels: labels.encode(self.encode_texts), self.context)
        return teacher.predict_clause_labels(sample)

    @torch.no_grad()
    def attach_word_features(self, word_features: np.ndarray) -> None:
        """Split the embeddings of a `fast` network into a projection of `word_features` and a residual.

        Its outputs stay the same, and what it then learns about one word carries over to similar words.
        """
        network = self.network
        if not isinstance(network, FastNetwork):
            return
        features, embeddings = torch.from_numpy(word_features).to(self.context.device), network.word_embedding.weight
        penalty = _PROJECTION_PENALTY * torch.eye(features.shape[1], device=features.device)
        projection = torch.linalg.solve(features.T @ features + penalty, features.T @ embeddings)
        network.attach_pretrained_vectors(features)
        network.to(self.context.device)
        assert network.pretrained_projection is not None
        network.pretrained_projection.weight.copy_(projection.T)
        embeddings -= features @ projection

    def export_artifacts(self, rating: RatingMetadata, arrays: dict[str, np.ndarray]) -> ModelArtifacts:
        """Return the rater with the network's current weights, this `rating`, and `arrays` added to its own."""
        artifacts, encoder = self.artifacts, self.encoder
        self.network.merge_pretrained_vectors()
        exported = export_network(self.network, {keys.WORD_VECTORS: load_weights(artifacts)[keys.WORD_VECTORS]})
        return ModelArtifacts.from_components(
            artifacts.manifest.model_copy(update={"rating": rating, "packing": self.network.packing}),
            vocabulary=artifacts.vocabulary,
            arrays=artifacts.arrays | arrays,
            graph=exported.graph,
            weights=exported.weights,
            tokenizer_definition=encoder.tokenizer.definition if encoder else None,
            encoder_config=artifacts.get_file(keys.ENCODER_CONFIG_FILE).decode() if encoder else None,
            vectors=artifacts.vectors,
        )


def take_clauses(sample: ClauseSample, keep_mask: np.ndarray) -> ClauseSample:
    """Return the clauses of `sample` in `keep_mask`. A sentence that loses its first clause starts at the next."""
    sentence_numbers = np.cumsum(sample.starts_sentence)[keep_mask]
    kept_sample = ClauseSample(*(getattr(sample, field.name)[keep_mask] for field in fields(sample)))
    return replace(kept_sample, starts_sentence=np.diff(sentence_numbers, prepend=0) > 0)
