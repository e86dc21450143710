"""NumPy helpers that several packages share."""

import numpy as np


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the start of each consecutive segment of these `lengths`, followed by the end of the last."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + length)` for each pair of `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def sum_segments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum `values[offsets[i]:offsets[i + 1]]` for each `i`. The segments cover all values and may be empty."""
    is_nonempty = offsets[1:] > offsets[:-1]
    dtype = np.int64 if values.dtype == bool else values.dtype
    sums = np.zeros((len(is_nonempty), *values.shape[1:]), dtype)
    sums[is_nonempty] = np.add.reduceat(values, offsets[:-1][is_nonempty], axis=0, dtype=dtype)
    return sums


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to length 1 along the last axis. Zero vectors stay zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return probabilities along the last axis. Importing SciPy's would slow the start of `aspectra rate`."""
    probabilities = np.exp(logits - logits.max(-1, keepdims=True))
    return probabilities / probabilities.sum(-1, keepdims=True)
