"""Unsupervised training of review vectors."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from torch import Tensor

from aspectra.networks.base import VectorNetwork
from aspectra.networks.ngram import NgramNetwork
from aspectra.networks.sentence_cnn import SentenceCnnNetwork
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.corpus import Corpus
from aspectra.text.ngrams import NgramVocabulary
from aspectra.text.packing import pack_corpus
from aspectra.text.privacy import select_storable_text
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.batches import to_model_inputs
from aspectra.training.context import TrainingContext
from aspectra.training.export import build_manifest, export_network, load_weights
from aspectra.training.loop import Objective, train_network
from aspectra.training.seeds import REVIEW_VECTORS_STAGE, SeedKey

VECTOR_NETWORKS: dict[str, type[VectorNetwork]] = {
    network_class.name: network_class for network_class in (NgramNetwork, SentenceCnnNetwork)
}


def train_vector_model(
    network_class: Any,
    settings: Any,
    corpus: Corpus,
    vocabulary: Vocabulary,
    texts: pl.DataFrame,
    context: TrainingContext,
    *,
    epochs: int | None = None,
    init: ModelArtifacts | None = None,
) -> ModelArtifacts:
    """Train a review vector model on text alone.

    Args:
        network_class: One of `VECTOR_NETWORKS`.
        settings: An instance of its settings class.
        corpus: The reviews, encoded with `vocabulary`.
        vocabulary: The model's vocabulary.
        texts: The text columns that `corpus` was encoded from.
        context: The training run.
        epochs: The number of epochs; 0 leaves the network untrained, and None uses its default.
        init: A trained vector model to continue from.

    Returns:
        The model, in memory.

    Raises:
        AspectraError: `init` or a checkpoint is unusable.
        CancelledError: The progress callback asked to stop.
    """
    ngrams = None
    if network_class.uses_ngrams:
        ngrams = NgramVocabulary.from_corpus(
            vocabulary.encode(select_storable_text(texts)),
            settings.ngrams,
            init.ngrams if init else None,
            is_unknown=vocabulary.is_unknown,
        )
    with context.seed_torch(SeedKey.REVIEW_VECTORS):
        network = network_class(settings, ngrams.frequencies if ngrams else len(vocabulary))
    if init:
        network.load_weights(load_weights(init))

    def compute_loss(batch_indices: np.ndarray) -> Tensor:
        batch = corpus.take(batch_indices)
        packed = pack_corpus(ngrams.encode(batch) if ngrams else batch, network.packing)
        return network.compute_loss(to_model_inputs(packed, context.device))

    row_indices = np.flatnonzero(corpus.lengths)
    stage_config = network.get_stage_config(len(row_indices))
    if epochs is not None:
        stage_config = replace(stage_config, epochs=epochs)
    objective = Objective(row_indices, compute_loss, is_contrastive=True)
    train_network(network, objective, stage_config, context, REVIEW_VECTORS_STAGE)

    if isinstance(network, NgramNetwork):
        network.embedding.half()  # halves the model's largest tensor, and moves a vector by under 0.001
    exported = export_network(network)
    return ModelArtifacts.from_components(
        build_manifest(network, corpus, tuple(texts.columns), context.seed),
        vocabulary=vocabulary,
        arrays={keys.NGRAM_KEYS: ngrams.keys, keys.NGRAM_FREQUENCIES: ngrams.frequencies} if ngrams else {},
        graph=exported.graph,
        weights=exported.weights,
    )
