"""The model of an analysis directory: kept while its aspects and options are unchanged, and otherwise trained."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from aspectra.data import Table
from aspectra.errors import AspectraError
from aspectra.inference.rater import Rater
from aspectra.progress import report_info
from aspectra.text.hashes import hash_texts
from aspectra.workflows.analysis_directory import (
    ASPECTS_FILE,
    MODEL_DIRECTORY,
    UNCORRECTED_MODEL_DIRECTORY,
    AnalysisDirectory,
    TrainingRecord,
)
from aspectra.workflows.column_choice import ColumnOptions
from aspectra.workflows.train import train


def compute_text_checksum(table: Table, text_columns: Sequence[str]) -> str:
    """Return the SHA-256 of the `text_columns` of all rows of `table`."""
    digest = hashlib.sha256()
    for batch in table.iter_batches(text_columns):
        digest.update(hash_texts(batch.get_texts(text_columns)).tobytes())
    return digest.hexdigest()


def find_training_reason(
    directory: AnalysisDirectory, table: Table, record: TrainingRecord, requested: ColumnOptions
) -> str | None:
    """Return why the model in `directory` cannot be kept, or None if it can. Other reviews are no reason.

    Args:
        directory: The analysis directory.
        table: The reviews.
        record: What a new model would be trained from.
        requested: The columns that the caller named.
    """
    previous = directory.state.training
    if previous is None or not directory.has_entry(MODEL_DIRECTORY):
        return "there is none yet"
    if record.config != previous.config:
        old_aspects, new_aspects = (set(config.aspects) for config in (previous.config, record.config))
        names = sorted({aspect.name for aspect in old_aspects ^ new_aspects})
        return f"{ASPECTS_FILE} has changed" + (f" ({', '.join(names)})" if names else "")
    if record.options != previous.options:
        return "the training options have changed"
    # A column that a newer export has renamed is the same choice.
    if record.text != previous.text and requested.text and all(map(table.has_column, previous.text)):
        return "the text columns have changed"
    is_renamed = bool(record.overall and previous.overall and not table.has_column(previous.overall))
    if record.overall != previous.overall and requested.overall is not None and not is_renamed:
        return "the column of stars has changed"
    return None


def load_model(directory: AnalysisDirectory, record: TrainingRecord) -> Rater:
    """Load the model in `directory`, and say so. `record` tells whether it was trained on the current reviews.

    Raises:
        AspectraError: The model is damaged.
    """
    path, previous = directory.path / MODEL_DIRECTORY, directory.state.training
    try:
        rater = Rater.load(path)
    except AspectraError as error:
        raise error.with_context("", " To train a new model, delete its directory.") from error
    if not directory.is_unmodified(MODEL_DIRECTORY):
        report_info(f"Using your model in {path}.")
    elif previous and previous.text_checksum == record.text_checksum:
        report_info(f"Keeping the model in {path}: the aspects and the reviews' text are unchanged.")
    else:
        report_info(
            f"Keeping the model in {path}, which was trained on other reviews, so that the reports stay comparable. "
            "`retrain=True` trains one on these.",
            retrain=False,
        )
    return rater


def train_model(
    directory: AnalysisDirectory, table: Table, record: TrainingRecord, device: str, reuse_vectors: bool
) -> Rater:
    """Train an uncorrected model, and replace the one in `directory`.

    Args:
        directory: The analysis directory.
        table: The reviews.
        record: The aspects, columns and options.
        device: As in `train`.
        reuse_vectors: If True, take the old model's vectors if they come from the same text and options.

    Raises:
        AspectraError: Training fails, or the old model may not be replaced.
    """
    rater = train(
        table,
        record.text,
        config=record.config if record.overall else record.config.model_copy(update={"overall": None}),
        overall=record.overall,
        vectors=_load_vector_source(directory, record) if reuse_vectors else None,
        device=device,
        **dict(record.options),
    )
    directory.update_state(training=None)  # a run that is killed from here on is followed by training
    directory.remove_directory(UNCORRECTED_MODEL_DIRECTORY)
    with directory.write_outputs(training=record, llm=None, labels_checksum=None) as staging_directory:
        rater.save(staging_directory / MODEL_DIRECTORY)
    return rater


def _load_vector_source(directory: AnalysisDirectory, record: TrainingRecord) -> Rater | None:
    previous = directory.state.training
    if previous and previous.model_copy(update={"config": record.config}) == record:
        with suppress(AspectraError):  # a damaged model is replaced by training from the start
            return Rater.load(directory.path / MODEL_DIRECTORY)
    return None
