"""The reviews and aspects of a training run, and the trainer's config for them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from aspectra.data import ReadOptions, Source, Table, open_table
from aspectra.errors import AspectraError, require_extra
from aspectra.inference.model import ColumnNames
from aspectra.inference.rater import Rater
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.schema.manifest import LearnedAspect, RatingMetadata
from aspectra.workflows.aspect_config import list_redefined_aspects
from aspectra.workflows.supervision import assign_supervision, check_distinct_texts
from aspectra.workflows.text_columns import resolve_text_columns
from aspectra.workflows.training_model_options import ModelOptions

if TYPE_CHECKING:
    from aspectra.training.config import TrainingConfig
    from aspectra.training.context import TrainingContext
    from aspectra.training.datasets import LabeledReviews

_RELABELLING_RATIO = 1.5  # with `init`, the teachers run again for this many times the model's own reviews


@dataclass(frozen=True)
class TrainingInputs:
    """The parsed tables, before the dev split, and the aspects to learn from them."""

    aspects: tuple[LearnedAspect, ...]
    overall: Aspect | None
    reviews: "LabeledReviews"
    dev_reviews: "LabeledReviews | None"


def resolve_training_text_columns(table: Table, text: ColumnNames, initial_model: Rater | None) -> list[str]:
    """Return the columns that `text` names in `table`; with an `initial_model`, as many as that reads."""
    if initial_model is None:
        return resolve_text_columns(table, text)
    names, model_columns = initial_model.resolve_text_columns(table, text).names, initial_model.manifest.text
    if len(names) != len(model_columns):
        raise AspectraError(
            f"The model given to `init` reads {', '.join(model_columns)}. Name as many text columns with `text`.",
            init=initial_model,
            text=text,
        )
    return list(names)


def read_inputs(
    table: Table,
    reviews: "LabeledReviews",
    unlabelled: Source | None,
    dev: Source | None,
    read_options: ReadOptions,
    config: AspectsConfig,
    options: ModelOptions,
    initial_rating: RatingMetadata | None,
) -> TrainingInputs:
    """Add the `unlabelled` and `dev` tables to the `reviews` of `table`, and assign each aspect's supervision."""
    from aspectra.workflows.training_tables import read_dev_table, read_unlabelled_table

    if unlabelled is not None:
        has_ensemble = options.ensemble_size > 0
        reviews += read_unlabelled_table(open_table(unlabelled, read_options), reviews.texts, config, has_ensemble)
    has_sentiment_model = bool(options.sentiment_model)
    aspects = assign_supervision(
        config,
        reviews.level_indices,
        reviews.overall_indices,
        table.name,
        has_sentiment_model,
        initial_rating,
        options.use_pretrained,
    )
    if (
        options.use_pretrained
        and not initial_rating
        and all(aspect.supervision == "model-labelled" for aspect in aspects)
    ):
        check_distinct_texts(reviews.texts, table.name)
    overall = config.overall
    if overall and initial_rating and initial_rating.overall:
        # The model keeps reading its column of stars, even if this table lacks it.
        overall = overall.model_copy(update={"column": overall.column or initial_rating.overall.column})
    dev_reviews = None if dev is None else read_dev_table(open_table(dev, read_options), reviews.texts, config)
    return TrainingInputs(aspects, overall, reviews, dev_reviews)


def list_fingerprint_inputs(options: ModelOptions, inputs: TrainingInputs) -> list[object]:
    """Return all that the trained model depends on, apart from the seed."""
    values: list[object] = [
        inputs.aspects,
        inputs.overall,
        options.network_class.name,
        options.settings,
        options.epochs,
        options.use_teacher,
        options.use_pretrained and options.teacher_effort,
        options.ensemble_size,
        options.sentiment_model,
        options.init and options.init.manifest.checksums,
        options.vector_source and options.vector_source.manifest.checksums,
    ]
    for reviews in (inputs.reviews, inputs.dev_reviews):
        if reviews is not None:
            values += [reviews.texts, reviews.level_indices, reviews.overall_indices]
    return values


def build_training_config(
    options: ModelOptions, inputs: TrainingInputs, context: "TrainingContext"
) -> "TrainingConfig":
    """Load the pretrained models that the run needs, and return the trainer's config."""
    from aspectra.training.config import TrainingConfig
    from aspectra.training.encoder import HubEncoder
    from aspectra.training.seeds import SeedKey
    from aspectra.training.teachers.sentiment_model import SentimentModel

    with require_extra("train"):
        from aspectra.training.pretrained.language import choose_teacher_language

    sentiment_model = encoder = None
    if options.sentiment_model and any(aspect.supervision == "model-labelled" for aspect in inputs.aspects):
        sentiment_model = SentimentModel(options.sentiment_model)
    if encoder_name := getattr(options.settings, "encoder", None):
        with context.seed_torch(SeedKey.ENCODER):  # weights that the saved model lacks are initialized randomly
            if options.init:
                encoder = HubEncoder.from_artifacts(options.init)
            else:
                encoder = HubEncoder.from_pretrained(encoder_name)
    language = choose_teacher_language(inputs.reviews.texts) if _needs_clause_labels(options, inputs) else None
    return TrainingConfig(
        aspects=inputs.aspects,
        overall=inputs.overall,
        network_class=options.network_class,
        settings=options.settings,
        epochs=options.epochs,
        use_teacher=options.use_teacher,
        ensemble_size=options.ensemble_size,
        sentiment_model=sentiment_model,
        init=options.init,
        encoder=encoder,
        pretrained_language=language,
        teacher_effort=options.teacher_effort,
        vector_source=options.vector_source,
    )


def _needs_clause_labels(options: ModelOptions, inputs: TrainingInputs) -> bool:
    """A model that is trained further keeps its opinions, unless an aspect is redefined or there is more text."""
    init = options.init
    if not (options.use_pretrained and init and init.manifest.rating):
        return options.use_pretrained
    has_more_text = len(inputs.reviews) > _RELABELLING_RATIO * init.manifest.reviews
    return has_more_text or bool(list_redefined_aspects(inputs.aspects, init.manifest.rating))
