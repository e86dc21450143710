"""Detecting which scale of labels a column of ratings in words uses."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.label_scales import LabelScale, get_label_scales
from aspectra.data.parsing.ratings import ParsedRatings
from aspectra.schema.aspects import Labels, normalize_label
from aspectra.schema.scale import Scale

_MAX_DISTINCT_LABELS = 100
_MIN_LABEL_SHARE = 0.1  # of the filled cells; rarer words among numbers are typing errors
_NUMBERED_LABEL_PATTERNS = (
    re.compile(r"\(?(?P<number>\d{1,2})[\s–—=:.()]+(?P<label>[a-z][a-z ]*)\)?"),  # 4 - Satisfied
    re.compile(r"(?P<label>[a-z][a-z ]*?)[\s–—=:(]+(?P<number>\d{1,2})\)?"),  # Satisfied (4)
)


@dataclass(frozen=True)
class LabelCounts:
    """The evidence for a column's scale of labels.

    Attributes:
        labels: The number of cells with each normalized label.
        number_count: The number of cells with a number.
        max_number: The highest of those numbers, or 0.
    """

    labels: Counter[str]
    number_count: int = 0
    max_number: float = 0

    @classmethod
    def from_cells(cls, cells: pl.Series, parsed: ParsedRatings) -> "LabelCounts":
        """Count the most frequent labels in `cells`, which `parsed` has parsed without labels."""
        labels: Counter[str] = Counter()
        if parsed.invalid_mask.any():
            words = cast_to_text(cells).filter(parsed.invalid_mask).alias("label")
            for label, count in words.value_counts(sort=True).head(_MAX_DISTINCT_LABELS).iter_rows():
                labels[normalize_label(label)] += count
        numbers = parsed.values[~np.isnan(parsed.values)]
        return cls(labels, len(numbers), float(numbers.max(initial=0)))

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        max_number = max(self.max_number, other.max_number)
        return LabelCounts(self.labels + other.labels, self.number_count + other.number_count, max_number)


def detect_labels(counts: LabelCounts, scale: Scale | None = None, *, require_unique: bool = False) -> Labels:
    """Map a column's labels to values, with the built-in scale of labels that fits them best.

    Args:
        counts: The column's labels and numbers.
        scale: The scale that the values must be on. If None, they count from 1.
        require_unique: If True, omit each label on whose value the best-fitting scales disagree. If False, use the
            most common of those scales.

    Returns:
        The labels of that scale, including those that the column lacks. Empty if the column has no ratings in words.
    """
    label_count = counts.labels.total()
    if not label_count or label_count < _MIN_LABEL_SHARE * (label_count + counts.number_count):
        return ()

    def measure_fit(mapping: dict[str, float]) -> tuple[int, int]:
        """Return the number of cells that `mapping` covers, and the number of levels that it distinguishes."""
        known_labels = mapping.keys() & counts.labels.keys()
        return sum(counts.labels[label] for label in known_labels), len({mapping[label] for label in known_labels})

    fits = [(measure_fit(mapping), mapping) for mapping in _iter_mappings(counts, scale)]
    best_fit = max((fit for fit, _ in fits), default=(0, 0))
    if 2 * best_fit[0] <= label_count:
        return ()
    first, *others = (mapping for fit, mapping in fits if fit == best_fit)
    return tuple(
        (label, value)
        for label, value in first.items()
        if not require_unique or all(other.get(label, value) == value for other in others)
    )


def describe_labels(cells: pl.Series, labels: Labels) -> str | None:
    """Return a message with the values of the `labels` that occur in `cells`, or None if none does."""
    if not labels:
        return None
    unique_cells = cast_to_text(cells).drop_nulls().unique(maintain_order=True)
    spellings = {normalize_label(cell): cell.strip() for cell in reversed(unique_cells.to_list())}
    sorted_labels = sorted(labels, key=lambda item: np.inf if item[1] is None else item[1])
    entries = [
        f"{spellings[label]!r} = {'not rated' if value is None else format(value, 'g')}"
        for label, value in sorted_labels
        if label in spellings
    ]
    return f"Column {cells.name!r} has ratings in words: {', '.join(entries)}." if entries else None


def _iter_mappings(counts: LabelCounts, scale: Scale | None) -> Iterator[dict[str, float]]:
    """Yield each mapping of labels to values that is consistent with `scale` and with the numbers in `counts`."""
    numbered_labels = _split_numbered_labels(counts.labels)
    for label_scale in get_label_scales():
        if numbered_labels:
            # The stated numbers are the values, unless they rank the labels from best to worst.
            ranks = [
                (number, label_scale.levels[words])
                for number, words in sorted(numbered_labels.values())
                if words in label_scale.levels
            ]
            if ranks:
                if ranks[0][1] > ranks[-1][1]:
                    continue
                yield {label: number for label, (number, _) in numbered_labels.items()}
        values = _get_level_values(label_scale, scale)
        if values and counts.max_number <= values[-1]:
            yield {label: values[level - 1] for label, level in label_scale.levels.items()}


def _get_level_values(label_scale: LabelScale, scale: Scale | None) -> tuple[float, ...]:
    """Return the value on `scale` of each level of `label_scale`, or nothing if their sizes differ."""
    level_count = label_scale.level_count
    if scale is None or label_scale.is_numeric or (scale.high == level_count and 0 < scale.low <= 1):
        return tuple(map(float, range(1, level_count + 1)))
    return scale.level_values if scale.level_count == level_count else ()


def _split_numbered_labels(labels: Iterable[str]) -> dict[str, tuple[float, str]]:
    """Return the number and the words of each of the normalized `labels` that has both."""
    matches = ((label, pattern.fullmatch(label)) for label in labels for pattern in _NUMBERED_LABEL_PATTERNS)
    return {label: (float(match["number"]), match["label"].strip()) for label, match in matches if match}
