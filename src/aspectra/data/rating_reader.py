"""Reading ratings on a trained model's scale from a table that may write them differently from the training data."""

from collections import Counter

import numpy as np

from aspectra.data.batch import RowBatch
from aspectra.data.parsing.labels import LabelCounts, describe_labels, detect_labels
from aspectra.data.parsing.ratings import has_decimal_scores, parse_ratings
from aspectra.progress import report_info
from aspectra.schema.aspects import OVERALL, Aspect


class RatingReader:
    """Reads one aspect's ratings from consecutive batches of a table.

    Beyond what `RowBatch.parse_ratings` accepts, it reads built-in labels if the aspect has no labels of its own,
    decimal scores, and overall stars of 0 as not given. Call `report_summary` after the last batch.

    Args:
        aspect: The aspect, with its scale and with its column in the table, if any.

    Attributes:
        aspect: The aspect, with the labels and the decimal scores detected so far.
    """

    def __init__(self, aspect: Aspect) -> None:
        assert aspect.scale is not None
        self.aspect = aspect
        self._scale = aspect.scale
        self._has_stored_labels = bool(aspect.labels)
        self._is_overall = aspect.name == OVERALL
        self._label_counts = LabelCounts(Counter())
        self._label_message: str | None = None
        self._zero_count = self._rounded_count = 0

    def read_values(self, batch: RowBatch) -> np.ndarray:
        """Return the float64 ratings in `batch`, with NaN where not rated. Decimal scores are not rounded.

        Raises:
            AspectraError: A cell is not a rating, or is not on the scale. The message names its row.
        """
        return self._read_batch(batch)[0]

    def read_level_indices(self, batch: RowBatch) -> np.ndarray:
        """Return the index of the level nearest to each rating in `batch`, or -1. Raises as `read_values` does."""
        values, decimal_count = self._read_batch(batch)
        self._rounded_count += decimal_count
        return self._scale.to_level_indices(values)

    def report_summary(self) -> None:
        """Send the mapping of the labels, and the counts of zeros and of rounded scores, to the progress callback."""
        column, scale = self.aspect.column, self._scale
        if self._label_message:
            report_info(self._label_message)
        if self._zero_count:
            report_info(
                f"Column {column!r} has {self._zero_count:,} value(s) of 0, below the scale {scale}. "
                "They are read as not given."
            )
        if self._rounded_count:
            report_info(
                f"Column {column!r} has {self._rounded_count:,} decimal score(s), "
                f"which are rounded to the nearest level of the scale {scale}."
            )

    def _read_batch(self, batch: RowBatch) -> tuple[np.ndarray, int]:
        """Return the ratings, and the number of them that are between two levels."""
        aspect, scale = self.aspect, self._scale
        if aspect.column is None:
            return batch.parse_ratings(aspect), 0
        cells = batch.get_column(aspect.column)
        parsed = parse_ratings(cells, aspect.missing, aspect.labels if self._has_stored_labels else ())
        if not self._has_stored_labels and parsed.invalid_mask.any():
            self._label_counts += LabelCounts.from_cells(cells, parsed)
            labels = detect_labels(self._label_counts, scale, require_unique=True)
            # The labels of earlier batches keep their values; a label that contradicts them is an invalid cell.
            earlier_labels = {item for item in aspect.labels if item[0] in self._label_counts.labels}
            if self._label_message is None or earlier_labels <= set(labels):
                aspect = aspect.model_copy(update={"labels": labels})
            parsed = parse_ratings(cells, aspect.missing, aspect.labels)
        self._label_message = self._label_message or describe_labels(cells, aspect.labels)

        values, off_level_mask = scale.round_to_levels(parsed.values)
        if not (off_level_mask | parsed.invalid_mask | (parsed.denominators > 0)).any():
            self.aspect = aspect
            return values, 0
        if has_decimal_scores(parsed.values, scale):
            aspect = aspect.model_copy(update={"continuous": True})
        self.aspect = aspect
        if self._is_overall:
            zero_mask = (parsed.values == 0) & (scale.low > 0)
            self._zero_count += int(zero_mask.sum())
            off_level_mask &= ~zero_mask
            missing = (*aspect.missing, 0) if zero_mask.any() else aspect.missing
            aspect = aspect.model_copy(update={"missing": missing, "continuous": True})
        return batch.parse_ratings(aspect), int(off_level_mask.sum())


def read_ratings(batch: RowBatch, aspect: Aspect) -> np.ndarray:
    """Return `RatingReader.read_values` for a `batch` that holds a whole table, and report the reader's summary."""
    reader = RatingReader(aspect)
    values = reader.read_values(batch)
    reader.report_summary()
    return values
