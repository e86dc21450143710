"""A rater's results as arrays, and their conversion to output columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from aspectra.arrays import compute_offsets
from aspectra.inference.quotes import QUOTE_SCHEMA
from aspectra.schema.aspects import Aspect
from aspectra.schema.manifest import LearnedAspect

_COLUMN_SUFFIXES = ("pred", "expected", "confidence", "mentioned")


@dataclass(frozen=True)
class Predictions:
    """A rater's results. The (reviews, aspects) arrays use NaN for null, as for every review without tokens.

    Attributes:
        pred: (reviews, aspects) the predicted rating, a level of the aspect's scale.
        expected: (reviews, aspects) the mean of the predicted distribution.
        confidence: (reviews, aspects) the probability of `pred`; NaN for an aspect that could not be calibrated.
        mentioned: (reviews, aspects) 1 or 0; NaN for an aspect without keywords.
        is_ood: (reviews,) whether the text is out of distribution.
        evidence: If requested, a row for each span: row, aspect (its index), column, start, end, text, polarity.
            An opinion that fits no aspect has the index after the last aspect's.
    """

    pred: np.ndarray
    expected: np.ndarray
    confidence: np.ndarray
    mentioned: np.ndarray
    is_ood: np.ndarray
    evidence: pl.DataFrame | None

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """Return the predictions of one or more consecutive `batches` as one."""
        if len(batches) == 1:
            return batches[0]
        first_rows = compute_offsets(np.array([len(batch.pred) for batch in batches]))[:-1]
        evidence = [
            batch.evidence.with_columns(batch.evidence["row"] + first_row)
            for batch, first_row in zip(batches, first_rows, strict=True)
            if batch.evidence is not None
        ]
        return cls(
            pred=np.concatenate([batch.pred for batch in batches]),
            expected=np.concatenate([batch.expected for batch in batches]),
            confidence=np.concatenate([batch.confidence for batch in batches]),
            mentioned=np.concatenate([batch.mentioned for batch in batches]),
            is_ood=np.concatenate([batch.is_ood for batch in batches]),
            evidence=pl.concat(evidence) if evidence else None,
        )

    def to_frame(self, aspects: Sequence[LearnedAspect]) -> pl.DataFrame:
        """Return the columns that `Rater.rate` adds for the rater's `aspects`."""
        # A call that converts an array costs ten times as much as one that slices, so all aspects share a conversion.
        pred, expected, confidence, mentioned = (
            pl.Series(getattr(self, suffix).T.ravel(), nan_to_null=True) for suffix in _COLUMN_SUFFIXES
        )
        cells_by_suffix = dict(
            zip(_COLUMN_SUFFIXES, (pred, expected, confidence, mentioned.cast(pl.Boolean)), strict=True)
        )
        if self.evidence is not None:
            cells_by_suffix["evidence"] = self._group_evidence(self.evidence)
        columns, row_count = [], len(self.pred)
        for aspect_index, aspect in enumerate(aspects):
            for suffix, all_cells in cells_by_suffix.items():
                cells = all_cells.slice(aspect_index * row_count, row_count).alias(f"{aspect.name}_{suffix}")
                columns.append(cells.cast(pl.Int64) if all_cells is pred and aspect.scale.is_integer else cells)
        return columns[0].to_frame().hstack(columns[1:])

    def _group_evidence(self, evidence: pl.DataFrame) -> pl.Series:
        """Return a list of spans for each aspect and, within it, each review. It is null where `mentioned` is NaN."""
        list_indices = evidence["aspect"].to_numpy() * len(self.pred) + evidence["row"].to_numpy()
        lengths = np.bincount(list_indices, minlength=self.mentioned.size)[: self.mentioned.size]
        starts = np.where(np.isnan(self.mentioned.T.ravel()), np.nan, compute_offsets(lengths)[:-1])
        spans = pl.struct(*QUOTE_SCHEMA, "polarity").gather(pl.Series(np.argsort(list_indices, kind="stable")))
        if np.isnan(starts).all():  # `list.slice` rejects no offsets, and loses the dtype if all are null
            return evidence.select_seq(spans.implode()).to_series().clear(len(starts))
        lists = spans.implode().list.slice(pl.lit(pl.Series(starts, nan_to_null=True).cast(pl.Int64)), pl.lit(lengths))
        return evidence.select_seq(lists).to_series()


def get_output_columns(aspects: Sequence[Aspect], evidence: bool) -> list[str]:
    """Return the names of the columns that `Rater.rate` adds for `aspects`, with or without `evidence`."""
    suffixes = (*_COLUMN_SUFFIXES, "evidence") if evidence else _COLUMN_SUFFIXES
    return [f"{aspect.name}_{suffix}" for aspect in aspects for suffix in suffixes]
