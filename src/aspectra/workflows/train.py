"""Train a rater from a table of reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aspectra.data import ReadOptions, Source, open_table
from aspectra.errors import AspectraError, require_extra
from aspectra.evaluation.accumulator import evaluate_predictions
from aspectra.inference.column_matching import TextColumns
from aspectra.inference.model import ColumnNames
from aspectra.inference.rater import Rater
from aspectra.llm.opinions import check_endpoint
from aspectra.llm.session import LlmSession
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.progress import ProgressCallback, report_info, report_warning, set_callback
from aspectra.schema.aspects import AspectsConfig
from aspectra.schema.scale import Scale, to_level_values
from aspectra.schema.scores import Evaluation
from aspectra.workflows.aspect_config import list_redefined_aspects, resolve_aspects
from aspectra.workflows.labelled_aspects import derive_aspects
from aspectra.workflows.supervision import MIN_REVIEWS
from aspectra.workflows.training_context import start_training
from aspectra.workflows.training_corrections import Corrections, check_correctable
from aspectra.workflows.training_inputs import (
    build_training_config,
    list_fingerprint_inputs,
    read_inputs,
    resolve_training_text_columns,
)
from aspectra.workflows.training_labels import LabelSet
from aspectra.workflows.training_model_options import resolve_model_options
from aspectra.workflows.training_options import load_initial_model

if TYPE_CHECKING:
    from aspectra.training.datasets import LabeledReviews


def train(
    reviews: Source,
    text: ColumnNames = None,
    aspects: str | Sequence[str] | None = None,
    *,
    config: str | Path | AspectsConfig | None = None,
    overall: str | None = None,
    dev: Source | None = None,
    unlabelled: Source | None = None,
    opinions: Source | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    llm_budget: int | None = None,
    init: str | Path | Rater | None = None,
    vectors: Rater | None = None,
    missing: float | Sequence[float] | None = None,
    scale: str | Sequence[float] | Scale | None = None,
    network: str | None = None,
    preset: str = "default",
    encoder: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    teacher: bool = True,
    pretrained: bool = True,
    sentiment_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
    output: str | Path | None = None,
    resume: bool = False,
    read: ReadOptions | None = None,
    callback: ProgressCallback | None = None,
) -> Rater:
    """Train a model that rates aspects.

    Args:
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        text: The text columns. Optional for a table of one column, and with `init`.
        aspects: The aspects' rating columns. Without these, `config` and `init`, the aspects are those of `opinions`.
        config: An `aspects.toml`, instead of `aspects`. It can also give keywords, and aspects without ratings.
        overall: The column of overall stars.
        dev: Rated reviews for early stopping and calibration. By default, a tenth of the rated `reviews`.
        unlabelled: Additional reviews, whose aspect ratings are ignored.
        opinions: People's labels for sentences, as in `evaluate_opinions`, with which the trained model is corrected.
            Labels of aspects that the model lacks are ignored, with a warning.
        llm: The base URL of an OpenAI-compatible server. A sample of sentences is sent to it, with contact details
            masked, and the model is corrected with its labels. Any key is read from ASPECTRA_LLM_API_KEY.
        llm_model: The name of the model on that server.
        llm_budget: The most tokens to use there; by default 300,000.
        init: A rater, or its directory, to train further. Its network, settings, aspects and scales are preserved.
            With `opinions` or `llm`, and fewer than 20 rated `reviews`, it is only corrected.
        vectors: A rater that was trained on the same text, whose review and word vectors are reused to save time.
        missing: The number or numbers that mean "not rated".
        scale: The aspects' scale, such as "1:5:0.5" or (0, 10). By default, inferred from the ratings.
        network: "fast", "comprehension" or "transformer". By default "fast", or "transformer" with `encoder`.
        preset: "quick", "default" or "best", which trade time for accuracy.
        encoder: The name or directory of the transformer's Hugging Face encoder.
        settings: Network settings, which override the preset's.
        epochs: Passes over the rated reviews. By default, chosen from their count.
        teacher: If True, pretrain on pseudo-labels when rated reviews are few. False also turns `pretrained` off.
        pretrained: If True, pretrained teachers label the reviews' clauses, and the network learns opinions from them.
            They are downloaded on first use. The `comprehension` network does not use them.
        sentiment_model: The name or directory of a Hugging Face model that labels aspects without ratings.
        seed: The same seed, data and machine give the same model.
        device: "cpu", "cuda", "cuda:N" for the GPU with index N, or "auto" for a GPU if there is one.
        output: A directory to save the model as. A long run writes checkpoints beside it.
        resume: If True, continue from the checkpoints of an interrupted run. Needs `output`.
        read: The encoding, sheet and separator of the input files.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The rater. Its scores are in `rater.rating.dev` and `rater.rating.opinion_validation`.

    Raises:
        AspectraError: A parameter or the data is invalid, the LLM fails, or an extra is not installed.
        CancelledError: `callback` cancelled the workflow. No model is saved; checkpoints remain for `resume`.
    """
    with require_extra("train"):
        from aspectra.training.rater import train_rater
        from aspectra.training.seeds import SeedKey
        from aspectra.workflows.training_tables import read_training_table, split_reviews

    with set_callback(callback):
        llm_session = LlmSession.from_parameters(llm, llm_model, llm_budget)
        initial_model = load_initial_model(
            init, Rater, network, encoder=encoder, settings=settings, sentiment_model=sentiment_model
        )
        options = resolve_model_options(
            initial_model, network, preset, encoder, settings, epochs, teacher, pretrained, sentiment_model
        )
        options = replace(options, vector_source=vectors.artifacts if vectors else None)
        if has_corrections := opinions is not None or llm_session is not None:
            check_correctable(options.has_opinion_head)

        read = read or ReadOptions()
        table, initial_rating = open_table(reviews, read), initial_model.rating if initial_model else None
        text_columns = resolve_training_text_columns(table, text, initial_model)
        labels = None if opinions is None else LabelSet.from_source(opinions)
        if labels and not (aspects or config or initial_model):
            config = derive_aspects(labels)
        aspects_config = resolve_aspects(table, aspects, config, overall, missing, scale, initial_rating)
        corrections = Corrections(
            labels=labels.select_aspects(aspects_config.aspects) if labels else None,
            table=table,
            text=tuple(text_columns),
            overall=aspects_config.overall.column if aspects_config.overall else None,
            seed=seed,
            device=device,
        )
        table_reviews, aspects_config = read_training_table(table, text_columns, aspects_config, initial_rating)

        if initial_model and has_corrections and table_reviews.is_rated.sum() < MIN_REVIEWS:
            _check_correction_alone(initial_model, aspects_config, dev=dev, unlabelled=unlabelled, epochs=epochs)
            with start_training(seed, output, False, [], device) as context:
                rater = corrections.apply_with_llm(initial_model, llm_session, context)
                if output is not None and context.process_group.is_main_process:
                    rater.save(output)
            return rater

        inputs = read_inputs(table, table_reviews, unlabelled, dev, read, aspects_config, options, initial_rating)
        with start_training(seed, output, resume, list_fingerprint_inputs(options, inputs), device) as context:
            if llm_session:
                context.process_group.run_on_main_process(partial(check_endpoint, llm_session))
            split_rng = context.create_rng(SeedKey.DEV_SPLIT)
            train_reviews, dev_reviews = split_reviews(inputs.reviews, inputs.dev_reviews, table.name, split_rng)
            training_config = build_training_config(options, inputs, context)
            artifacts = train_rater(training_config, train_reviews, dev_reviews, context)
            if has_corrections:
                artifacts = corrections.apply_with_llm(Rater(artifacts), llm_session, context).artifacts
            rater = Rater(_add_dev_scores(artifacts, dev_reviews))
            if output is not None and context.process_group.is_main_process:
                rater.save(output)
        return rater


def _check_correction_alone(initial_model: Rater, config: AspectsConfig, **unused_options: object) -> None:
    """Reject what only further training could apply, and warn about the `unused_options` that are set."""
    if names := list_redefined_aspects(config.aspects, initial_model.rating):
        raise AspectraError(
            f"`config` redefines {', '.join(names)}, but without ratings the model given to `init` is only corrected. "
            "Leave out `config` to correct it, or `init` to train a new model.",
            config=config,
            init=initial_model,
        )
    report_info(f"Fewer than {MIN_REVIEWS} reviews are rated, so the model's opinions are corrected, and no more.")
    for name, value in unused_options.items():
        if value is not None:
            report_warning(f"`{name}` is not used, since no ratings are trained on.", **{name: value})


def _add_dev_scores(artifacts: ModelArtifacts, dev_reviews: "LabeledReviews") -> ModelArtifacts:
    """Score the exported model on `dev_reviews`, as users will run it, and store the scores in its manifest."""
    if not len(dev_reviews):
        return artifacts
    rater, texts = Rater(artifacts), dev_reviews.texts
    text_columns = TextColumns.from_indices(texts.columns, range(texts.width), artifacts.manifest)
    y_true = to_level_values(dev_reviews.level_indices, [aspect.scale for aspect in rater.aspects])
    is_seen = np.zeros(len(dev_reviews), bool)

    def compute_scores(overall_indices: np.ndarray | None) -> Evaluation:
        predictions = rater.predict_batch(texts, text_columns, overall_indices)
        return evaluate_predictions(
            rater.aspects, y_true, predictions.pred, predictions.expected, predictions.confidence, is_seen, "dev"
        )

    uses_overall = rater.rating.reads_overall and (dev_reviews.overall_indices >= 0).any()
    scores = {
        "dev": compute_scores(None),
        "dev_with_overall": compute_scores(dev_reviews.overall_indices) if uses_overall else None,
    }
    rating = rater.rating.model_copy(update=scores)
    return artifacts.with_manifest(artifacts.manifest.model_copy(update={"rating": rating}))
