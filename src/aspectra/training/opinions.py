"""Preparing the clause labels that a network's opinion head learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aspectra.discovery import keywords
from aspectra.discovery.keywords import AspectKeywords
from aspectra.networks.rating import RatingNetwork
from aspectra.progress import report_info
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import normalize_level_indices
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, Vocabulary
from aspectra.training.augmentation import augment_clauses, pad_opinions, substitute_opinion_words
from aspectra.training.clause_labels import ClauseExamples, ClauseLabels
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.seeds import SeedKey
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.mentions import AspectQuery
from aspectra.training.teachers.network import NetworkTeacher
from aspectra.training.teachers.pretrained import PretrainedTeacher, compute_token_budget
from aspectra.training.teachers.rating_relevance import RatingRelevance
from aspectra.training.training_data import TrainingData

_NEGATION_SEARCH_FACTOR = 4  # times the sample's tokens
_NEGATION_SHARE = 0.08  # of the sample's clauses
_MAX_UNSEEN_LEXICON_CANDIDATES = 20_000  # later pretrained words are rare, or of other languages
_RETAINED_TOKEN_BUDGET = 200_000  # of clauses that a model labels for itself before it is trained further


@dataclass(frozen=True)
class OpinionData:
    """What an opinion head learns from.

    Attributes:
        labels: A teacher's labels for a sample of the user's clauses.
        examples: Those labels and the ones derived from them, as the network's input.
        word_vectors: (vocabulary, dimensions) pretrained vectors; None if the network is not to use any.
        is_new: False if the labels are the network's own, and only keep it from forgetting.
    """

    labels: ClauseLabels
    examples: ClauseExamples
    word_vectors: np.ndarray | None = None
    is_new: bool = True


def label_with_pretrained_models(
    models: PretrainedModels,
    config: TrainingConfig,
    data: TrainingData,
    aspect_keywords: Sequence[AspectKeywords],
    context: TrainingContext,
) -> OpinionData:
    """Have the pretrained `models` label a sample of `data`, for the aspects of `config` and `aspect_keywords`."""
    vocabulary = data.vocabulary
    teacher = create_pretrained_teacher(models, config, data, aspect_keywords)
    budget = compute_token_budget(models, len(data.reviews), config.teacher_effort)
    sample = draw_clause_sample(config, data, budget, context)
    report_info(f"The pretrained teachers ({models.name}) are labelling {len(sample):,} clauses.")
    labels = teacher.predict_clause_labels(sample)

    phrases = [query.keywords or query.phrases[:1] for query in teacher.queries]
    rng = context.create_rng(SeedKey.AUGMENTATION)
    parts = [augment_clauses(labels, phrases, models.name == "english", rng), pad_opinions(labels, rng)]
    if models.name == "english":
        further_texts = draw_clause_sample(config, data, _NEGATION_SEARCH_FACTOR * budget, context).texts[len(sample) :]
        parts.append(teacher.label_negations(further_texts, round(_NEGATION_SHARE * len(sample))))
    word_vectors = None
    if config.encoder is None:
        tokens = vocabulary.tokens.to_list()
        is_candidate = vocabulary.is_word & (np.arange(len(vocabulary)) > UNKNOWN_SYMBOL)
        is_candidate &= (np.cumsum(vocabulary.counts == 0) <= _MAX_UNSEEN_LEXICON_CANDIDATES) | ~vocabulary.has_letter
        lexicon = teacher.label_words([tokens[word_id] for word_id in np.flatnonzero(is_candidate)])
        parts += [lexicon, substitute_opinion_words(labels, lexicon, rng)]
        word_vectors = models.compute_word_features(tokens)
        word_vectors[: UNKNOWN_SYMBOL + 1] = 0
    main_column = np.bincount(sample.column_indices).argmax()
    parts[1:] = [replace(part, column_indices=np.full_like(part.column_indices, main_column)) for part in parts[1:]]
    return OpinionData(labels, _encode_labels(ClauseLabels.concatenate(parts), config, vocabulary), word_vectors)


def create_pretrained_teacher(
    models: PretrainedModels, config: TrainingConfig, data: TrainingData, aspect_keywords: Sequence[AspectKeywords]
) -> PretrainedTeacher:
    """Return the teacher of `label_with_pretrained_models`, which has the same parameters."""
    queries = list(map(partial(build_query, vocabulary=data.vocabulary), config.aspects, aspect_keywords))
    if not len(data.rated):
        return PretrainedTeacher(models, queries)
    word_vectors = models.embed_words(data.vocabulary.tokens.to_list())
    word_vectors[: UNKNOWN_SYMBOL + 1] = 0
    relevance = RatingRelevance.fit(data.rated, config.level_counts, data.vocabulary, word_vectors)
    return PretrainedTeacher(models, queries, relevance)


def label_with_network(
    network: RatingNetwork, config: TrainingConfig, data: TrainingData, context: TrainingContext
) -> OpinionData:
    """Have a trained `network` label a sample of `data`, so that further training on ratings keeps its opinions."""
    teacher = NetworkTeacher(network, partial(_encode_labels, config=config, vocabulary=data.vocabulary), context)
    labels = teacher.predict_clause_labels(draw_clause_sample(config, data, _RETAINED_TOKEN_BUDGET, context))
    return OpinionData(labels, _encode_labels(labels, config, data.vocabulary), is_new=False)


def build_query(aspect: Aspect, initial_keywords: AspectKeywords, vocabulary: Vocabulary) -> AspectQuery:
    """Describe `aspect` by its name and keywords, or else by the `initial_keywords` found in the text."""
    name = " ".join(keywords.split_aspect_name(aspect.name))
    user_keywords, exclude = (tuple(filter(str.strip, phrases)) for phrases in (aspect.keywords, aspect.exclude))
    inferred_keywords = () if user_keywords else keywords.decode_phrases(initial_keywords.seeds, vocabulary)
    return AspectQuery(name, user_keywords, aspect.description, exclude, inferred_keywords)


def draw_clause_sample(
    config: TrainingConfig, data: TrainingData, token_budget: int, context: TrainingContext
) -> ClauseSample:
    """Draw clauses of `data` up to `token_budget`. The draw ignores the aspects, so that edits reuse the cache."""
    ratings = normalize_level_indices(data.reviews.overall_indices, config.overall_level_count)
    rng = context.create_rng(SeedKey.CLAUSE_SAMPLE)
    return ClauseSample.draw(data.reviews.texts, ratings, data.vocabulary, token_budget, rng)


def _encode_labels(labels: ClauseLabels, config: TrainingConfig, vocabulary: Vocabulary) -> ClauseExamples:
    encoder = config.encoder
    return labels.encode(partial(encoder.encode_texts, vocabulary=vocabulary) if encoder else vocabulary.encode)
