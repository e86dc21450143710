"""Group means of ratings, their confidence intervals, and the t-test between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.schema.scale import Scale

MIN_RELATIVE_DIFFERENCE = 0.04  # as a fraction of the scale; a smaller difference is not flagged at any p-value
# The absence of a difference is reported only if the data could have shown one of this fraction of the scale.
DETECTABLE_RELATIVE_DIFFERENCE = 0.1
UPPER_QUANTILE = 0.975  # of a two-sided 95% interval
Z_95, Z_80_PERCENT_POWER = 1.96, 0.84  # normal quantiles


@dataclass(frozen=True)
class GroupMoments:
    """Sufficient statistics of the ratings in each group.

    Attributes:
        moments: (3, groups): the count, the sum and the sum of squares.
        scale: The scale of the ratings.
    """

    moments: np.ndarray
    scale: Scale

    @classmethod
    def from_values(
        cls, values: np.ndarray, scale: Scale, group_indices: np.ndarray | None = None, group_count: int = 1
    ) -> Self:
        """Accumulate the moments of each group.

        Args:
            values: (reviews,) ratings. NaN is skipped.
            scale: The scale of `values`.
            group_indices: (reviews,) the group of each value; a negative index is skipped. None makes one group.
            group_count: The number of groups, including empty ones.
        """
        group_indices = np.zeros(len(values), int) if group_indices is None else group_indices
        mask = np.isfinite(values) & (group_indices >= 0)
        moments = [np.bincount(group_indices[mask], values[mask] ** power, group_count) for power in range(3)]
        return cls(np.stack(moments), scale)

    @property
    def count(self) -> np.ndarray:
        """The number of ratings in each group."""
        return self.moments[0]

    @property
    def mean(self) -> np.ndarray:
        """The mean of each group; NaN for an empty group."""
        return self.moments[1] / np.where(self.count > 0, self.count, np.nan)

    @property
    def standard_error(self) -> np.ndarray:
        """The standard error of each mean.

        It includes one pseudo-observation at half the scale's span from the mean, so that a few identical ratings do
        not give a zero-width interval.
        """
        prior_deviation = self.scale.span / 2
        squared_deviations = self.moments[2] - self.count * self.mean**2 + prior_deviation**2
        return np.sqrt(squared_deviations) / np.maximum(self.count, 1)

    def get_complement(self) -> "GroupMoments":
        """Return, for each group, the pooled moments of all other groups."""
        return GroupMoments(self.moments.sum(1, keepdims=True) - self.moments, self.scale)

    def to_frame(self, is_visible: np.ndarray | bool = True) -> pl.DataFrame:
        """Return each group's `n`, `mean` and 95% interval (`low`, `high`).

        A group has only `n` if that is below MIN_GROUP_SIZE, or if its entry of `is_visible` is False.
        """
        mean = np.where((self.count >= MIN_GROUP_SIZE) & is_visible, self.mean, np.nan)
        margin = stdtrit(np.maximum(self.count - 1, 1), UPPER_QUANTILE) * self.standard_error
        low, high = np.clip([mean - margin, mean + margin], self.scale.low, self.scale.high)
        return pl.DataFrame({"n": self.count.astype(int), "mean": mean, "low": low, "high": high}, nan_to_null=True)


def compare_means(first: GroupMoments, second: GroupMoments, min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Run a two-sample t-test on each pair of groups.

    Ratings are concentrated at the top of their scale, where Welch's standard error is too small and the pooled one is
    not; at the bottom the reverse holds. The test therefore uses the larger of the two.

    Args:
        first: The first group of each pair.
        second: The second group of each pair.
        min_count: The minimum number of ratings in both groups.

    Returns:
        The t statistics of `first.mean - second.mean`, and their two-sided p-values. They are 0 and 1 where a group is
        below `min_count` or the difference is below MIN_RELATIVE_DIFFERENCE.
    """
    combined = GroupMoments(first.moments + second.moments, first.scale)
    pooled_error = combined.standard_error * combined.count / np.sqrt(np.maximum(first.count * second.count, 1))
    welch_error = np.hypot(first.standard_error, second.standard_error)
    difference, smaller_count = first.mean - second.mean, np.minimum(first.count, second.count)
    min_difference = MIN_RELATIVE_DIFFERENCE * first.scale.span
    is_testable = (smaller_count >= min_count) & (np.abs(difference) >= min_difference)
    t_statistics = np.where(is_testable, difference / np.maximum(welch_error, pooled_error), 0)
    return t_statistics, 2 * stdtr(np.maximum(smaller_count - 1, 1), -np.abs(t_statistics))
