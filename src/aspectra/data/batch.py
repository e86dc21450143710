"""A batch of table rows, with each row's location in its source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from aspectra.data.columns import find_column, quote_value
from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.placeholders import remove_placeholders
from aspectra.data.parsing.ratings import ParsedRatings, parse_ratings
from aspectra.data.readers.base import Partition, RowNumbers
from aspectra.errors import AspectraError, Message
from aspectra.schema.aspects import OVERALL, Aspect


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table.

    Attributes:
        frame: The cells, as they were read.
        table_name: Identifies the table in messages.
        origins: For each consecutive run of rows in `frame`, its partition and its row numbers in that partition.
    """

    frame: pl.DataFrame
    table_name: str
    origins: tuple[tuple[Partition, RowNumbers], ...]

    @classmethod
    def concatenate(cls, batches: Sequence["RowBatch"]) -> "RowBatch":
        """Return one batch with the rows of all `batches`, which must come from the same table."""
        if len(batches) == 1:
            return batches[0]
        origins = tuple(origin for batch in batches for origin in batch.origins)
        return cls(pl.concat([batch.frame for batch in batches]), batches[0].table_name, origins)

    def describe_row(self, row_index: int) -> str:
        """Return the source location of row `row_index` of the frame, such as "reviews.csv, row 4"."""
        offset = row_index
        for partition, row_numbers in self.origins:
            if offset < len(row_numbers):
                return f"{partition.name}, {partition.row_label.format(row_numbers[offset])}"
            offset -= len(row_numbers)
        raise IndexError(f"row_index {row_index} is out of range for a batch of {self.frame.height} rows.")

    def get_column(self, name: str) -> pl.Series:
        """Return the column that matches `name`, with the rules and errors of `Table.find_column`."""
        return self.frame.get_column(find_column(name, self.frame.columns, self.table_name))

    def get_texts(self, columns: Sequence[str], *, keep_placeholders: bool = False) -> pl.DataFrame:
        """Select text columns.

        Args:
            columns: Column names, matched as in `get_column`.
            keep_placeholders: If False, a cell that holds only a placeholder, such as "No Negative", becomes null.

        Returns:
            A frame of String columns, in the order and with the spelling of `columns`.

        Raises:
            AspectraError: A column is missing or ambiguous, or two names match the same column.
        """
        if not keep_placeholders:
            return remove_placeholders(self.get_texts(columns, keep_placeholders=True))
        if self.frame.columns == list(columns) and all(dtype == pl.String for dtype in self.frame.dtypes):
            return self.frame.clone()
        text_columns = [self.get_column(name) for name in columns]
        matched_names = [column.name for column in text_columns]
        if duplicates := [name for name in matched_names if matched_names.count(name) > 1]:
            raise AspectraError(f"The text column {duplicates[0]!r} of {self.table_name} is named twice. Name it once.")
        return pl.DataFrame(
            [cast_to_text(column).alias(name) for name, column in zip(columns, text_columns, strict=True)]
        )

    def parse_numbers(self, aspect: Aspect) -> ParsedRatings:
        """Parse the column of `aspect` without validating it against a scale. With no column, all values are NaN.

        Raises:
            AspectraError: A cell is not a number, a label or a missing-value marker. The message names its row.
        """
        if aspect.column is None:
            column = pl.repeat(None, self.frame.height, eager=True)
        else:
            column = self.get_column(aspect.column)
        parsed = parse_ratings(column, aspect.missing, aspect.labels)
        remedy = Message(
            "Write a number such as 4, 4.5 or 4/5, or leave the cell empty if it is not rated. If its words are "
            "unknown or fit several scales, train with their values under `labels` in aspects.toml."
        )
        self._check_cells(aspect, parsed.invalid_mask, "is not a rating", remedy)
        return parsed

    def parse_ratings(self, aspect: Aspect) -> np.ndarray:
        """Parse the column of `aspect`, and validate it against the aspect's scale if there is one.

        Returns:
            The float64 ratings, of shape (rows,), with NaN where not rated.

        Raises:
            AspectraError: A cell is not a rating, or is not on the scale. The message names its row.
        """
        parsed, scale = self.parse_numbers(aspect), aspect.scale
        if scale is None:
            return parsed.values
        wrong_denominator_mask = ~np.isnan(parsed.denominators) & (parsed.denominators != scale.high)
        remedy = Message("Put the whole column on one scale.")
        self._check_cells(aspect, wrong_denominator_mask, f"is not out of {scale.high:g}", remedy)
        ratings, off_scale_mask = scale.round_to_levels(parsed.values)
        if aspect.continuous:
            decimal_mask = off_scale_mask & scale.is_in_range(parsed.values)
            ratings[decimal_mask], off_scale_mask[decimal_mask] = parsed.values[decimal_mask], False
        self._check_cells(aspect, off_scale_mask, f"is not on the scale {scale}", _build_off_scale_remedy(aspect))
        return ratings

    def _check_cells(self, aspect: Aspect, invalid_mask: np.ndarray, problem: str, remedy: Message) -> None:
        """Raise AspectraError for the first cell in `invalid_mask`, and count the others."""
        if aspect.column is None or not invalid_mask.any():
            return
        column = self.get_column(aspect.column)
        row_index, other_count = int(invalid_mask.argmax()), int(invalid_mask.sum()) - 1
        value = quote_value(cast_to_text(column.slice(row_index, 1))[0])
        others = f" (and {other_count:,} more like it)" if other_count else ""
        raise AspectraError(
            f"{self.describe_row(row_index)}, column {column.name!r}: {value} {problem}{others}. {remedy}",
            **remedy.parameters,
        )


def _build_off_scale_remedy(aspect: Aspect) -> Message:
    text = "Correct it or, if it means 'not rated' or the scale is wrong, train with `missing` or `scale`"
    if aspect.name == OVERALL:
        # For the overall rating, these two are keys of the config file rather than parameters.
        return Message(f"{text} under [overall] in `config`.", {"config": None})
    return Message(f"{text}.", {"missing": aspect.missing or None, "scale": aspect.scale})
