"""Scores of predicted opinions against labelled ones."""

from typing import Any

import numpy as np

from aspectra.schema.opinions import NEGATIVE, POLARITY_NAMES, POSITIVE, OpinionScores


def compute_opinion_scores(y_true: np.ndarray, y_pred: np.ndarray) -> OpinionScores:
    """Score opinions, pooled over the aspects. A neutral mention counts as no opinion.

    Args:
        y_true: (sentences, aspects, 3) whether the labels have each polarity: negative, neutral, positive.
        y_pred: The same for the predictions.

    Returns:
        The scores. For those of one aspect, pass `y_true[:, [index]]` and `y_pred[:, [index]]`.

    Raises:
        ValueError: The arrays are not boolean, or not both of that shape.
    """
    if y_true.shape != y_pred.shape or y_true.shape[2:] != (len(POLARITY_NAMES),):
        raise ValueError(f"`y_true` {y_true.shape} and `y_pred` {y_pred.shape} must both be (sentences, aspects, 3).")
    if y_true.dtype != bool or y_pred.dtype != bool:
        raise ValueError(f"`y_true` and `y_pred` must be boolean, not {y_true.dtype} and {y_pred.dtype}.")
    true_opinions, predicted_opinions = y_true[..., [NEGATIVE, POSITIVE]], y_pred[..., [NEGATIVE, POSITIVE]]
    is_pair = true_opinions.any(2) & predicted_opinions.any(2)  # (sentences, aspects)
    has_same_polarity = (true_opinions == predicted_opinions).all(2)[is_pair]
    return OpinionScores(
        **_compute_detection_scores("opinion", true_opinions, predicted_opinions),
        **_compute_detection_scores("complaint", y_true[..., NEGATIVE], y_pred[..., NEGATIVE]),
        polarity_accuracy=_compute_percentage(int(has_same_polarity.sum()), len(has_same_polarity)),
        polarity_pairs=len(has_same_polarity),
    )


def _compute_detection_scores(prefix: str, y_true: np.ndarray, y_pred: np.ndarray) -> dict[str, Any]:
    """Return the fields of OpinionScores that start with `prefix`."""
    labelled_count, predicted_count, correct_count = (int(mask.sum()) for mask in (y_true, y_pred, y_true & y_pred))
    return {
        f"{prefix}_f1": _compute_percentage(2 * correct_count, labelled_count + predicted_count),
        f"{prefix}_precision": _compute_percentage(correct_count, predicted_count),
        f"{prefix}_recall": _compute_percentage(correct_count, labelled_count),
        f"{prefix}_labelled": labelled_count,
        f"{prefix}_predicted": predicted_count,
        f"{prefix}_correct": correct_count,
    }


def _compute_percentage(count: int, total_count: int) -> float | None:
    return 100 * count / total_count if total_count else None
