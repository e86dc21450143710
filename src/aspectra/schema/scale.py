"""Rating scales, and the conversions between the three representations of a rating.

- A value is the rating as users write it: 4 on the scale 1-5. NaN means not rated.
- A level index is its position on the scale, from 0: here 3. -1 means not rated.
- A normalized rating maps the scale linearly to -1..1: here 0.5. NaN means not rated.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from aspectra.errors import AspectraError
from aspectra.schema.base import FrozenModel

MAX_LEVELS = 201

_VALUE_DECIMALS = 9  # rounding removes floating-point error, so that three steps of 0.1 give 0.3
_LEVEL_TOLERANCE = 1e-4  # in steps; float32 represents values such as 0.1 only approximately
_STEP_COUNT_TOLERANCE = 1e-6


class Scale(FrozenModel):
    """Evenly spaced rating levels.

    Attributes:
        low: The value of the lowest level.
        high: The value of the highest level.
        step: The difference between adjacent levels.

    Raises:
        AspectraError: The fields do not define 2 to MAX_LEVELS levels that end at `high`.
    """

    low: float
    high: float
    step: float = 1

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        text = f"{self.low:g}:{self.high:g}:{self.step:g}"
        if not (-math.inf < self.low < self.high < math.inf and 0 < self.step < math.inf):
            raise AspectraError(f"The scale {text} must run from low to high in steps above zero, as 1:5:0.5 does.")
        step_count = self.span / self.step
        if step_count > MAX_LEVELS - 0.5:
            raise AspectraError(f"The scale {text} has more than {MAX_LEVELS} levels. Use a larger step.")
        if step_count < 0.5 or abs(step_count - round(step_count)) > _STEP_COUNT_TOLERANCE:
            raise AspectraError(f"The steps of the scale {text} do not end on its maximum. Write it as LOW:HIGH:STEP.")
        return self

    @classmethod
    def parse(cls, text: str) -> "Scale":
        """Return the scale that `text` gives as `LOW:HIGH` or `LOW:HIGH:STEP`, or raise AspectraError."""
        try:
            numbers = [float(field) for field in text.split(":")]
        except ValueError:
            numbers = []
        if len(numbers) not in (2, 3):
            raise AspectraError(f"{text!r} is not a scale. Write LOW:HIGH or LOW:HIGH:STEP, such as 0:10 or 1:5:0.5.")
        return cls(**dict(zip(("low", "high", "step"), numbers, strict=False)))

    @property
    def span(self) -> float:
        """The difference between the highest and the lowest value."""
        return self.high - self.low

    @property
    def level_count(self) -> int:
        """The number of levels."""
        return round(self.span / self.step) + 1

    @property
    def level_values(self) -> tuple[float, ...]:
        """The value of each level, in ascending order."""
        return tuple(round(self.low + index * self.step, _VALUE_DECIMALS) for index in range(self.level_count))

    @property
    def is_integer(self) -> bool:
        """Whether every level's value is an integer."""
        return self.low % 1 == 0 and self.step % 1 == 0

    def to_level_indices(self, values: np.ndarray) -> np.ndarray:
        """Return the nearest int16 level index of each of `values`, which must be in range or NaN (giving -1)."""
        return np.nan_to_num(np.rint((values - self.low) / self.step), nan=-1).astype(np.int16)

    def round_to_levels(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Round arbitrary `values` to the scale.

        Returns:
            The value of the nearest level for each (NaN stays NaN), and a mask of the values that are not on a level.
        """
        nearest_values = self.low + np.rint((np.clip(values, self.low, self.high) - self.low) / self.step) * self.step
        return nearest_values.round(_VALUE_DECIMALS), np.abs(values - nearest_values) > _LEVEL_TOLERANCE * self.step

    def is_in_range(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the `values` from `low` to `high`, whether or not they are on a level. NaN gives False."""
        return (values >= self.low) & (values <= self.high)

    def __str__(self) -> str:
        bounds = f"{self.low:g}{' to ' if self.low < 0 else '-'}{self.high:g}"
        return bounds if self.step == 1 else f"{bounds} in steps of {self.step:g}"


def get_level_counts(scales: Sequence[Scale]) -> np.ndarray:
    """Return the number of levels of each of `scales`."""
    return np.array([scale.level_count for scale in scales])


def interpolate_values(fractional_indices: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    """Convert positions between levels, such as expected level indices, to values.

    Args:
        fractional_indices: Shape (..., aspects).
        scales: The scale of each aspect.

    Returns:
        Unrounded float64 values of the same shape.
    """
    lows, steps = np.array([(scale.low, scale.step) for scale in scales], np.float64).T
    return lows + steps * fractional_indices


def to_level_values(level_indices: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    """Convert (..., aspects) `level_indices` on each aspect's scale in `scales` to float64 values; -1 gives NaN."""
    return np.where(level_indices >= 0, interpolate_values(level_indices, scales).round(_VALUE_DECIMALS), np.nan)


def to_unit_interval(values: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    """Map (..., aspects) `values` linearly from each aspect's scale in `scales` to 0..1."""
    lows, spans = np.array([(scale.low, scale.span) for scale in scales], np.float64).T
    return (values - lows) / spans


def normalize_level_indices(level_indices: np.ndarray, level_counts: int | np.ndarray) -> np.ndarray:
    """Convert level indices to normalized ratings.

    Args:
        level_indices: Any shape, with -1 for not rated.
        level_counts: The number of levels: one for all, or one for each entry of the last axis.

    Returns:
        Float64 ratings in -1..1 of the same shape, with NaN for not rated.
    """
    return np.where(level_indices >= 0, 2 * level_indices / (level_counts - 1) - 1, np.nan)


def get_normalized_levels(level_count: int) -> np.ndarray:
    """Return the normalized rating of each of `level_count` levels.

    The last bit may differ from that of `normalize_level_indices`, so do not compare the two for equality.
    """
    return np.linspace(-1, 1, level_count)
