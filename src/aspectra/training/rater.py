"""Training a rater: word and review vectors, keywords, the network's stages, calibration and export."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from aspectra.discovery import keywords
from aspectra.discovery.keywords import AspectKeywords
from aspectra.discovery.word_vectors import WordVectors
from aspectra.inference.ood import OodDetector
from aspectra.networks.comprehension import ComprehensionNetwork
from aspectra.networks.fast import FastNetwork
from aspectra.networks.ngram import NgramNetwork, NgramSettings
from aspectra.networks.rating import DataSpec, PretrainedEncoder, RatingNetwork
from aspectra.networks.transformer import TransformerNetwork
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.schema.manifest import Calibration, LearnedAspect, OpinionThresholds, RatingMetadata
from aspectra.text.hashes import hash_texts
from aspectra.text.vocabulary import PAD, UNKNOWN_WORD
from aspectra.training.calibration import fit_calibration
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import LabeledReviews
from aspectra.training.evidence import describe_opinion_evidence, fit_keyword_evidence
from aspectra.training.export import build_manifest, export_network, load_weights
from aspectra.training.opinions import OpinionData, label_with_network, label_with_pretrained_models
from aspectra.training.prediction import predict_logits
from aspectra.training.pretrained.models import load_pretrained_models
from aspectra.training.pretrained.word_selection import select_words
from aspectra.training.seeds import SeedKey
from aspectra.training.sentence_encoder import distill_sentence_encoder, reuse_sentence_encoder
from aspectra.training.stages import StageTrainer, should_use_teacher
from aspectra.training.teachers.base import Teacher
from aspectra.training.teachers.features import FeatureExtractor
from aspectra.training.teachers.linear import LinearTeacher
from aspectra.training.training_data import TrainingData
from aspectra.training.vectors import train_vector_model
from aspectra.training.word_vectors import reduce_dimensions, start_skipgram_training

RATING_NETWORKS: dict[str, type[RatingNetwork]] = {
    network_class.name: network_class for network_class in (FastNetwork, ComprehensionNetwork, TransformerNetwork)
}

_VECTOR_SETTINGS = NgramSettings(ngrams=100_000)  # a rater includes its vector model, so that is kept small
_MIN_WORD_VECTOR_WIDTH = 64  # the word vectors also find keywords, whatever the network's width
_MIN_OOD_DEV_SIZE = 30  # with fewer dev reviews, the out-of-distribution statistics come from the training sample


def train_rater(
    config: TrainingConfig, train_reviews: LabeledReviews, dev_reviews: LabeledReviews, context: TrainingContext
) -> ModelArtifacts:
    """Train a rater. Nothing is written, apart from the context's checkpoints.

    Args:
        config: What to train.
        train_reviews: All training text, rated or not.
        dev_reviews: Rated reviews for early stopping and calibration. May be empty.
        context: The training run.

    Returns:
        The model, in memory. Its manifest has no dev scores yet.

    Raises:
        AspectraError: `config.init` or a checkpoint is unusable.
        CancelledError: The progress callback asked to stop.
    """
    language = config.pretrained_language
    models = load_pretrained_models(language, context.device) if language else None
    words = select_words(models.list_words(), train_reviews.texts) if models and not config.encoder else []
    data = TrainingData.from_reviews(config, train_reviews, dev_reviews, context, words)
    source = config.init or config.vector_source
    vector_model, word_vectors = _reuse_vectors(source, data) if source else _train_vectors(config, data, context)
    aspect_keywords = _find_initial_keywords(config, data, word_vectors)

    create_network = partial(_create_network, config, data, context, aspect_keywords, word_vectors)
    opinions, teachers = None, models.model_names if models else ()
    encoder_arrays = reuse_sentence_encoder(config.init, data.vocabulary) if config.init else {}
    if models:
        label_clauses = partial(label_with_pretrained_models, models, config, data, aspect_keywords, context)
        opinions = context.process_group.run_on_main_process(label_clauses)
        del label_clauses
        encoder_arrays = distill_sentence_encoder(models, opinions.labels.texts.tolist(), data.vocabulary)
    elif config.init and config.init.manifest.rating and config.has_opinion_head:
        opinions = label_with_network(create_network(None, SeedKey.NETWORK), config, data, context)
        teachers = config.init.manifest.rating.teachers
    del models  # releases their memory before the network trains
    trainer = StageTrainer(config, data, context, partial(create_network, opinions), opinions)
    network = trainer.train_stages(
        _fit_teacher(config, data, context, vector_model, aspect_keywords, word_vectors, opinions)
    )
    network.merge_pretrained_vectors()

    dev_logits = predict_logits(network, data.dev, context)
    calibration = fit_calibration(dev_logits, data.dev.targets, config.level_counts) if data.dev else Calibration()
    if opinions:
        evidence = describe_opinion_evidence(config, data, aspect_keywords, opinions.labels)
    else:
        evidence = fit_keyword_evidence(config, data, context, network, aspect_keywords, word_vectors, dev_logits)

    exported = export_network(network, {keys.WORD_VECTORS: torch.from_numpy(word_vectors.vectors).half()})
    rating = _build_rating_metadata(config, data, aspect_keywords, evidence.learned_keywords, calibration, teachers)
    return ModelArtifacts.from_components(
        build_manifest(network, data.corpus, tuple(train_reviews.texts.columns), context.seed, rating),
        vocabulary=data.vocabulary,
        arrays=_collect_arrays(config, data, network) | evidence.arrays | encoder_arrays,
        graph=exported.graph,
        weights=exported.weights,
        tokenizer_definition=config.encoder.tokenizer.definition if config.encoder else None,
        encoder_config=config.encoder.model.config.to_json_string() if config.encoder else None,
        vectors=vector_model,
    )


def _train_vectors(
    config: TrainingConfig, data: TrainingData, context: TrainingContext
) -> tuple[ModelArtifacts, WordVectors]:
    """Train the review vector model and the word vectors concurrently."""
    width = max(config.settings.width, _MIN_WORD_VECTOR_WIDTH)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(max(1, thread_count - 1))  # skip-gram takes one core
    try:
        with start_skipgram_training(data.corpus, data.vocabulary, width, context) as wait_for_word_vectors:
            vector_model = train_vector_model(
                NgramNetwork, _VECTOR_SETTINGS, data.corpus, data.vocabulary, data.reviews.texts, context
            )
            return vector_model, wait_for_word_vectors()
    finally:
        torch.set_num_threads(thread_count)


def _reuse_vectors(source: ModelArtifacts, data: TrainingData) -> tuple[ModelArtifacts, WordVectors]:
    """Return the review vector model and the word vectors of the rater `source`, with zero vectors for new words."""
    assert source.vectors is not None
    vectors = np.pad(load_weights(source)[keys.WORD_VECTORS].float().numpy(), ((0, 1), (0, 0)))
    # Other keywords give another vocabulary, so tokens are matched by their text.
    source_ids = {token: token_id for token_id, token in enumerate(source.vocabulary.tokens.to_list())}
    token_ids = [source_ids.get(token, -1) for token in data.vocabulary.tokens.to_list()]
    return source.vectors, WordVectors(data.vocabulary, vectors[token_ids])


def _find_initial_keywords(
    config: TrainingConfig, data: TrainingData, word_vectors: WordVectors
) -> list[AspectKeywords]:
    """Find each aspect's keywords from its seeds or its name, or else from the reviews that rate it."""
    aspect_keywords = keywords.find_keywords(config.aspects, data.corpus, word_vectors)
    for index, is_rated in enumerate(np.transpose(data.rated.targets.any(2))):
        if not aspect_keywords[index].has_direction:  # checked here to avoid a needless copy of all rated text
            aspect_keywords[index] = keywords.infer_seeds_from_ratings(
                aspect_keywords[index], data.rated.get_word_corpus(), is_rated, word_vectors
            )
    return aspect_keywords


def _fit_teacher(
    config: TrainingConfig,
    data: TrainingData,
    context: TrainingContext,
    vector_model: ModelArtifacts,
    aspect_keywords: Sequence[AspectKeywords],
    word_vectors: WordVectors,
    opinions: OpinionData | None,
) -> Teacher | None:
    """Return the teacher for this run, or None if soft labels would not help."""
    if not should_use_teacher(config, data):
        return None
    keyword_index = keywords.build_keyword_index(aspect_keywords, word_vectors)
    extractor = FeatureExtractor.from_vector_model(vector_model, keyword_index)
    return LinearTeacher.fit(extractor, config, data, context, opinions.labels if opinions else None)


def _create_network(
    config: TrainingConfig,
    data: TrainingData,
    context: TrainingContext,
    aspect_keywords: Sequence[AspectKeywords],
    word_vectors: WordVectors,
    opinions: OpinionData | None,
    seed_key: str,
) -> RatingNetwork:
    """Return a network initialized from `seed_key`, the word vectors and, if given, `config.init`."""
    data_spec = DataSpec(
        vocabulary_size=len(data.vocabulary),
        column_count=data.reviews.texts.width,
        level_counts=tuple(config.level_counts.tolist()),
        overall_level_count=config.overall_level_count * config.uses_overall_input,
        keyword_ids=keywords.build_keyword_ids(aspect_keywords, word_vectors, config.settings.keywords),
        encoder=_prepare_encoder(config, data, aspect_keywords),
        has_opinion_head=config.has_opinion_head,
    )
    with context.seed_torch(seed_key):
        network = config.network_class(config.settings, data_spec)
    # A word without a vector, such as one that is new since `init`, starts as the unknown word.
    vectors = word_vectors.vectors
    embeddings = np.where(vectors.any(1, keepdims=True), vectors, vectors[UNKNOWN_WORD])
    embeddings[PAD] = 0
    embeddings = reduce_dimensions(embeddings, config.settings.width)
    pretrained_vectors = opinions.word_vectors if opinions else None
    if pretrained_vectors is not None:  # a word that the text lacks is then known by its pretrained vector alone
        embeddings[(data.vocabulary.counts == 0) & pretrained_vectors.any(1)] = 0
    network.initialize_embeddings(torch.from_numpy(embeddings))
    if config.init:
        network.load_weights(load_weights(config.init))
    if pretrained_vectors is not None:
        network.attach_pretrained_vectors(torch.from_numpy(pretrained_vectors))
    return network.to(context.device)


def _prepare_encoder(
    config: TrainingConfig, data: TrainingData, aspect_keywords: Sequence[AspectKeywords]
) -> PretrainedEncoder | None:
    """Return the encoder, if any, with each subword's affinity to each aspect."""
    encoder = config.encoder
    if encoder is None:
        return None
    # Unlike the word vectors, an encoder also covers seeds and names that the training text never uses.
    seed_words = [
        aspect.keywords
        or keywords.decode_phrases(initial_keywords.seeds, data.vocabulary)
        or keywords.split_aspect_name(aspect.name)
        for aspect, initial_keywords in zip(config.aspects, aspect_keywords, strict=True)
    ]
    return PretrainedEncoder(encoder.model, encoder.tokenizer.special_token_ids, encoder.compute_affinity(seed_words))


def _collect_arrays(config: TrainingConfig, data: TrainingData, network: RatingNetwork) -> dict[str, np.ndarray]:
    """Return the arrays that inference uses beside the graph, by their stored keys."""
    text_hashes = [hash_texts(data.reviews.texts[data.rated.row_indices])]
    if config.init:
        text_hashes.append(config.init.arrays[keys.SEEN_HASHES])
    arrays = {
        keys.SEEN_HASHES: np.unique(np.concatenate(text_hashes)),
        keys.QUESTIONS: network.data_spec.keyword_ids,
    }
    if config.init and keys.LABELLED_HASHES in config.init.arrays:
        arrays[keys.LABELLED_HASHES] = config.init.arrays[keys.LABELLED_HASHES]
    if network.data_spec.encoder:
        arrays[keys.SUBWORD_AFFINITY] = network.data_spec.encoder.affinity
    return arrays


def _build_rating_metadata(
    config: TrainingConfig,
    data: TrainingData,
    aspect_keywords: Sequence[AspectKeywords],
    learned_keywords: Sequence[tuple[str, ...]],
    calibration: Calibration,
    teachers: tuple[str, ...],
) -> RatingMetadata:
    def describe_aspect(index: int, aspect: LearnedAspect) -> LearnedAspect:
        rating_counts = data.rated.targets[:, index].sum(0, dtype=float)  # (levels,)
        majority = aspect.scale.level_values[rating_counts.argmax()] if rating_counts.any() else aspect.majority
        return aspect.model_copy(
            update={
                "learned_keywords": learned_keywords[index],
                "unused_keywords": aspect_keywords[index].unused_seeds,
                "majority": majority,
            }
        )

    ood_examples = data.dev if len(data.dev) >= _MIN_OOD_DEV_SIZE else data.sample
    return RatingMetadata(
        aspects=tuple(describe_aspect(index, aspect) for index, aspect in enumerate(config.aspects)),
        overall=config.overall,
        reads_overall=config.uses_overall_input,
        calibration=calibration,
        familiarity=OodDetector(data.vocabulary).fit_statistics(ood_examples.get_word_corpus()),
        opinion_thresholds=OpinionThresholds() if config.has_opinion_head else None,
        teachers=teachers,
    )
