"""The input to every analysis: reviews with their ratings, the model's estimates and its evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from aspectra.schema.aspects import normalize_name
from aspectra.schema.manifest import Supervision
from aspectra.schema.scale import Scale

MIN_GROUP_SIZE = 10  # the minimum number of reviews in a report or a segment, and of ratings behind a mean
_MAX_ESTIMATES_PER_RATING = 10  # above this ratio, the estimates are reported instead of the ratings


@dataclass(frozen=True)
class Measure:
    """An aspect, or the overall stars. Each array has the shape (reviews,), with NaN for a missing value.

    Attributes:
        name: The name shown in the tables.
        scale: The scale of all its values.
        ratings: The reviewers' ratings.
        expected: The model's expected rating, from the text alone.
        predicted: The model's predicted rating, which is a level of `scale`.
        mentioned: 1 if the review mentions the aspect, 0 if not, and NaN if the model cannot detect mentions.
        supervision: The kind of label that the model learned the aspect from.
    """

    name: str
    scale: Scale
    ratings: np.ndarray
    expected: np.ndarray
    predicted: np.ndarray
    mentioned: np.ndarray
    supervision: Supervision = "ratings"

    @classmethod
    def from_ratings(cls, name: str, scale: Scale, ratings: np.ndarray) -> Self:
        """Return the measure `name`, with `ratings` on `scale` and no model estimates."""
        missing = np.full(len(ratings), np.nan)
        return cls(name, scale, ratings, missing, missing, missing)

    @cached_property
    def estimates(self) -> np.ndarray:
        """`expected`, with NaN where the review is known not to mention the aspect."""
        return np.where(self.mentioned == 0, np.nan, self.expected.astype(np.float64))

    @cached_property
    def uses_ratings(self) -> bool:
        """True if the statistics use `ratings`; False if those are too few to take priority over `estimates`."""
        rating_count, estimate_count = (int(np.isfinite(values).sum()) for values in (self.ratings, self.estimates))
        min_rating_count = max(min(MIN_GROUP_SIZE, estimate_count), estimate_count / _MAX_ESTIMATES_PER_RATING)
        return rating_count > 0 and rating_count >= min_rating_count

    @property
    def values(self) -> np.ndarray:
        """The values that the statistics use: `ratings` or `estimates`, never a mixture."""
        return self.ratings if self.uses_ratings else self.estimates

    @property
    def levels(self) -> np.ndarray:
        """The level of each of `values`: the rating itself, or the predicted rating."""
        return self.ratings if self.uses_ratings else np.where(np.isfinite(self.estimates), self.predicted, np.nan)

    @property
    def source(self) -> str:
        """The source of `values`: "reviewers" or "estimate"."""
        return "reviewers" if self.uses_ratings else "estimate"


@dataclass(frozen=True)
class AnalysisDataset:
    """Rated reviews. All attributes share one row order.

    Attributes:
        aspects: A measure for each of the model's aspects.
        overall: The overall stars, if the table has them.
        texts: The text columns.
        evidence: A row for each span, as in `Predictions.evidence`. The aspect index `len(aspects)` marks an opinion
            that fits no aspect.
        dates: The date of each review, if the table has dates.
        segments: An Enum column for each grouping, from `merge_small_segments`.
    """

    aspects: tuple[Measure, ...]
    overall: Measure | None
    texts: pl.DataFrame
    evidence: pl.DataFrame
    dates: pl.Series | None = None
    segments: tuple[pl.Series, ...] = ()

    def __len__(self) -> int:
        return self.texts.height

    @property
    def measures(self) -> tuple[Measure, ...]:
        """`overall`, if present, followed by `aspects`."""
        return (self.overall, *self.aspects) if self.overall else self.aspects

    @cached_property
    def topic_names(self) -> tuple[str, ...]:
        """The name of each aspect index in `evidence`: the aspects', then "other" if some opinion fits none of them.

        Asterisks are appended to "other" while a measure has that name.
        """
        names = tuple(aspect.name for aspect in self.aspects)
        if not (self.evidence["aspect"] == len(names)).any():
            return names
        other_name = "other"
        while any(normalize_name(measure.name) == other_name for measure in self.measures):
            other_name += "*"
        return (*names, other_name)

    def get_polarity_mask(self, polarity: str) -> np.ndarray:
        """Return an (aspects, reviews) mask, True where the review has a clause of `polarity` about the aspect."""
        spans = self.evidence.filter(pl.col("polarity") == polarity, pl.col("aspect") < len(self.aspects))
        mask = np.zeros((len(self.aspects), len(self)), bool)
        mask[spans["aspect"].to_numpy(), spans["row"].to_numpy()] = True
        return mask
