"""Evaluate review vectors with a linear probe."""

from dataclasses import dataclass

import numpy as np

from aspectra.data import Table
from aspectra.data.parsing.ratings import MISSING_MARKERS
from aspectra.errors import AspectraError, require_extra
from aspectra.inference.embedder import Embedder
from aspectra.inference.model import ColumnNames
from aspectra.progress import report_info

_MAX_CLASSES = 200


@dataclass(frozen=True)
class ProbeResult:
    """The scores of a probe. The field names are the keys of the command's JSON output.

    Attributes:
        accuracy: The probe's test accuracy, in percent.
        majority: The test accuracy of the majority baseline, in percent.
        train: The number of training rows.
        test: The number of test rows.
    """

    accuracy: float
    majority: float
    train: int
    test: int


def run_probe(
    embedder: Embedder, train_table: Table, test_table: Table, label: str, text: ColumnNames = None
) -> ProbeResult:
    """Fit a linear SVM on one table's vectors and labels, and score it on another's. Unlabelled rows are skipped.

    Args:
        embedder: The model.
        train_table: The reviews to fit on.
        test_table: The reviews to score on.
        label: The column to predict.
        text: The text columns, if they differ from the model's.

    Returns:
        The accuracy of the probe and of the majority baseline.

    Raises:
        AspectraError: A column is missing, or `label` has too few or too many distinct values.
    """
    with require_extra("train"):
        from aspectra.evaluation.probe import fit_linear_probe

    x_train, y_train = _embed_labeled_rows(embedder, train_table, label, text)
    x_test, y_test = _embed_labeled_rows(embedder, test_table, label, text)
    classes, class_counts = np.unique(y_train, return_counts=True)
    if not 2 <= len(classes) <= _MAX_CLASSES:
        raise AspectraError(
            f"Column {label!r} of {train_table.name} has {len(classes):,} different label(s). "
            f"A probe takes 2 to {_MAX_CLASSES}."
        )
    y_pred = fit_linear_probe(x_train, y_train).predict(x_test)
    return ProbeResult(
        accuracy=100 * float(np.mean(y_pred == y_test)),
        majority=100 * float(np.mean(y_test == classes[class_counts.argmax()])),
        train=len(y_train),
        test=len(y_test),
    )


def _embed_labeled_rows(
    embedder: Embedder, table: Table, label: str, text: ColumnNames
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (reviews, dimensions) vectors and the (reviews,) normalized labels of the rows that have a label."""
    text_columns = embedder.resolve_text_columns(table, text).names
    batch = table.read([*text_columns, label])
    labels = batch.get_texts([label], keep_placeholders=True).to_series().str.strip_chars().str.to_lowercase()
    labels = labels.str.replace(r"^(-?\d+)[.,]0+$", "$1")  # "4.0" and "4" are one class
    has_label = (~labels.is_in(list(MISSING_MARKERS))).fill_null(False)
    if not has_label.any():
        raise AspectraError(f"Column {label!r} of {table.name} has no labels.")
    if not has_label.all():
        report_info(f"{(~has_label).sum():,} row(s) of {table.name} have no label, and are left out.")
    vectors = embedder.embed_batch(batch.get_texts(text_columns).filter(has_label)).to_numpy()
    # A review without a known word is included, as the zero vector.
    return np.nan_to_num(vectors), labels.filter(has_label).to_numpy().astype(str)
