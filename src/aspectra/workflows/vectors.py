"""Train review vectors, and add them to a file."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from aspectra.atomic_write import check_output_is_not_input
from aspectra.data import ReadOptions, Source, Table, open_table, write_table
from aspectra.errors import AspectraError, get_choice, require_extra
from aspectra.inference.embedder import VECTOR_COLUMN, Embedder
from aspectra.inference.model import ColumnNames
from aspectra.persistence.model_directory import check_not_model_file
from aspectra.progress import ProgressCallback, set_callback
from aspectra.text.vocabulary import Vocabulary
from aspectra.workflows.table_output import write_extended_table
from aspectra.workflows.text_columns import resolve_text_columns
from aspectra.workflows.training_context import start_training
from aspectra.workflows.training_options import check_epochs, load_initial_model

MIN_REVIEWS = 10


def train_vectors(
    reviews: Source,
    text: ColumnNames = None,
    *,
    network: str | None = None,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    init: str | Path | Embedder | None = None,
    seed: int = 0,
    device: str = "auto",
    output: str | Path | None = None,
    resume: bool = False,
    read: ReadOptions | None = None,
    callback: ProgressCallback | None = None,
) -> Embedder:
    """Train review vectors on unlabelled text.

    Args:
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        text: The text columns. Optional for a table of one column, and with `init`.
        network: "ngram" (the default) or "sentence-cnn".
        settings: Network settings, such as {"dimensions": 300}.
        epochs: Passes over the reviews; 0 gives the untrained network. By default, chosen from the review count.
        init: An embedder, or its directory, to train further. Its network and settings are preserved.
        seed: The same seed, data and machine give the same model.
        device: "cpu", "cuda", "cuda:N" for the GPU with index N, or "auto" for a GPU if there is one.
        output: A directory to save the model as. A long run writes checkpoints beside it.
        resume: If True, continue from the checkpoints of an interrupted run. Needs `output`.
        read: The encoding, sheet and separator of the input file.
        callback: Receives progress and messages, and can cancel.

    Returns:
        The embedder.

    Raises:
        AspectraError: A parameter or the data is invalid, or the `train` extra is not installed.
        CancelledError: `callback` cancelled the workflow. No model is saved; checkpoints remain for `resume`.
    """
    with require_extra("train"):
        from aspectra.training.vectors import VECTOR_NETWORKS, train_vector_model

    with set_callback(callback):
        initial_model = load_initial_model(init, Embedder, network, settings=settings)
        check_epochs(epochs, minimum=0)
        initial = initial_model.artifacts if initial_model else None
        network_name = initial.manifest.network if initial else network or "ngram"
        network_class = get_choice("network", network_name, VECTOR_NETWORKS)
        parsed_settings = network_class.settings_class.parse(initial.manifest.settings if initial else settings or {})

        table = open_table(reviews, read or ReadOptions())
        text_columns = resolve_text_columns(table, text, initial.manifest.text if initial else ())
        texts = table.read(text_columns).get_texts(text_columns)

        inputs = [texts, network_class.name, parsed_settings, epochs, initial and initial.manifest.checksums]
        with start_training(seed, output, resume, inputs, device) as context:
            vocabulary = Vocabulary.from_texts(texts, base=initial.vocabulary if initial else None)
            corpus = vocabulary.encode(texts)
            if (review_count := np.count_nonzero(corpus.lengths)) < MIN_REVIEWS:
                raise AspectraError(
                    f"{table.name} has {review_count} review(s) with text. Vectors need {MIN_REVIEWS}; "
                    "good ones, thousands."
                )
            artifacts = train_vector_model(
                network_class,
                parsed_settings,
                corpus,
                vocabulary,
                texts,
                context,
                epochs=epochs,
                init=initial,
            )
            embedder = Embedder(artifacts)
            if output is not None and context.process_group.is_main_process:
                embedder.save(output)
        return embedder


def embed_file(
    embedder: Embedder,
    table: Table,
    output: str | Path,
    text: ColumnNames = None,
    *,
    sentences: bool = False,
    raw: bool = False,
) -> int:
    """Write every row of a table with its vector appended, batch by batch.

    Args:
        embedder: The model.
        table: The reviews.
        output: The path to write, or "-" for standard output.
        text: The text columns, if they differ from the model's.
        sentences: If True, write a row for each sentence, as `Embedder.embed_sentences` returns.
        raw: If True, do not escape CSV cells that a spreadsheet would run as formulas.

    Returns:
        The number of rows written.

    Raises:
        AspectraError: A text column is missing, `table` has a column `vector`, or `output` is an input or a file of
            the model.
    """
    text_columns = embedder.resolve_text_columns(table, text).assignments
    if sentences:
        check_not_model_file(embedder.artifacts, output)
        check_output_is_not_input(output, *table.paths)
        with closing(embedder.iter_sentence_vectors(table, text_columns, stage="Embedding")) as sentence_frames:
            return write_table(output, sentence_frames, source=None, raw=raw)
    with closing(embedder.embed_table(table, text_columns, extra_columns=None, stage="Embedding")) as results:
        frames = (batch.frame.hstack([vectors]) for batch, vectors in results)
        return write_extended_table(embedder, table, [VECTOR_COLUMN], frames, output, raw)
