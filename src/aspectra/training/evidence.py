"""What a trained rater stores, beside its network, to find evidence and to show what each aspect means."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from aspectra.arrays import compute_softmax
from aspectra.discovery import keywords
from aspectra.discovery.keywords import AspectKeywords
from aspectra.discovery.labelled_keywords import find_labelled_keywords
from aspectra.discovery.word_vectors import WordVectors
from aspectra.networks.rating import RatingNetwork
from aspectra.persistence import keys
from aspectra.training.attention import compute_attention_statistics, find_distinguished_aspects
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.opinions import build_query
from aspectra.training.training_data import TrainingData

_DEFAULT_KEYWORD_COUNT = 20  # listed in the manifest if the network's `keywords` setting is 0


class EvidenceParameters(NamedTuple):
    """The keywords of each aspect, empty for one that cannot be found in text, and arrays by stored key."""

    learned_keywords: list[tuple[str, ...]]
    arrays: dict[str, np.ndarray]


def describe_opinion_evidence(
    config: TrainingConfig, data: TrainingData, aspect_keywords: Sequence[AspectKeywords], labels: ClauseLabels
) -> EvidenceParameters:
    """List the keywords that the clause `labels` imply. A network with an opinion head needs no arrays."""
    queries = [build_query(*pair, data.vocabulary) for pair in zip(config.aspects, aspect_keywords, strict=True)]
    learned_keywords = find_labelled_keywords(
        data.vocabulary.encode(pl.DataFrame({"text": labels.texts.tolist()}, {"text": pl.String})),
        labels.mentions,
        data.vocabulary,
        [query.keywords or query.inferred_keywords or query.phrases[:1] for query in queries],
        [query.exclude for query in queries],
        config.settings.keywords or _DEFAULT_KEYWORD_COUNT,
    )
    return EvidenceParameters(learned_keywords, {})


def fit_keyword_evidence(
    config: TrainingConfig,
    data: TrainingData,
    context: TrainingContext,
    network: RatingNetwork,
    aspect_keywords: Sequence[AspectKeywords],
    word_vectors: WordVectors,
    dev_logits: np.ndarray,
) -> EvidenceParameters:
    """Refine `aspect_keywords` by the attention of a trained `network` without an opinion head, and index them."""
    attention = compute_attention_statistics(network, data.sample, context)
    is_distinguished = find_distinguished_aspects(compute_softmax(dev_logits), data.dev, config.level_counts)
    aspect_keywords = _refine_keywords(
        config, aspect_keywords, word_vectors, attention.word_attention, is_distinguished
    )
    keyword_count = config.settings.keywords or _DEFAULT_KEYWORD_COUNT
    learned_keywords = [
        keywords.decode_phrases(keywords.expand_keywords(refined, word_vectors, keyword_count), data.vocabulary)
        for refined in aspect_keywords
    ]
    index = keywords.build_keyword_index(aspect_keywords, word_vectors)
    arrays = {keys.AFFINITY: index.affinity, keys.PHRASES: index.phrases, keys.RELEVANCE: attention.mean_relevance}
    return EvidenceParameters(learned_keywords, arrays)


def _refine_keywords(
    config: TrainingConfig,
    aspect_keywords: Sequence[AspectKeywords],
    word_vectors: WordVectors,
    word_attention: np.ndarray,
    is_distinguished: np.ndarray,
) -> list[AspectKeywords]:
    """Adjust the keywords by the trained network's (aspects, words) attention, where that is informative."""
    refined_keywords = list(aspect_keywords)
    for index, aspect in enumerate(config.aspects):
        # Without ratings, attention only reflects the initial keywords, mixed with sentiment words.
        if aspect.supervision == "ratings" and (aspect_keywords[index].has_direction or is_distinguished[index]):
            refined_keywords[index] = keywords.refine_with_attention(
                aspect_keywords[index], word_attention[index], word_vectors
            )
    return keywords.restrict_overlapping_aspects(refined_keywords, word_vectors)
