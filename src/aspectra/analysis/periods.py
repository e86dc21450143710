"""Grouping reviews into calendar periods."""

import datetime
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from aspectra.analysis.suppression import Grouping
from aspectra.errors import AspectraError


class _PeriodUnit(NamedTuple):
    interval: str  # a Polars duration
    label_format: str


_UNITS = {
    "day": _PeriodUnit("1d", "%-d %b %Y"),
    "week": _PeriodUnit("1w", "Week of %-d %b %Y"),
    "month": _PeriodUnit("1mo", "%b %Y"),
    "quarter": _PeriodUnit("1q", "Q%q %Y"),
    "year": _PeriodUnit("1y", "%Y"),
}
_MIN_PERIODS, _MAX_PERIODS = 4, 48
_TARGET_PERIOD_SIZE = 40  # reviews in the period of the median review
_RECENT_FRACTION = 1 / 3  # of the time that the periods span
_MAX_RECENT_DURATION = datetime.timedelta(days=365)


@dataclass(frozen=True)
class Periods:
    """The periods that contain reviews.

    Attributes:
        unit: day, week, month, quarter or year.
        table: A row for each period, with its `start` date and its label, `period`.
        indices: (reviews,) each review's row in `table`, or -1 if it has no date.
    """

    unit: str
    table: pl.DataFrame
    indices: np.ndarray

    @classmethod
    def from_dates(cls, dates: pl.Series, unit: str | None = None) -> Self:
        """Group `dates`, of which at least one must be non-null, into periods of `unit`. None chooses the unit.

        Raises:
            AspectraError: `unit` is not a period's unit, or is shorter than the resolution of `dates`.
        """
        check_period_unit(unit)
        known_dates = dates.drop_nulls()
        units = _list_supported_units(known_dates)
        if unit is not None and unit not in units and known_dates.n_unique() > 1:
            raise AspectraError(
                f"Every date in {dates.name!r} is the first day of a {units[0]}, so the reviews cannot be grouped by "
                f"{unit}. Use `period={units[0]!r}`.",
                period=unit,
            )
        unit = unit or _choose_unit(known_dates, units)
        review_starts = dates.dt.truncate(_UNITS[unit].interval)
        starts = review_starts.drop_nulls().unique().sort()
        table = pl.DataFrame({"start": starts, "period": starts.dt.to_string(_UNITS[unit].label_format)})
        return cls(unit, table, (review_starts.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy())

    @property
    def grouping(self) -> Grouping:
        """The partition of the reviews."""
        return Grouping(self.indices, self.table.height)

    @property
    def recent_start(self) -> datetime.date:
        """The date from which a period counts as recent: the last third of the time, up to a year."""
        starts = self.table["start"]
        return starts[-1] - min((starts[-1] - starts[0]) * _RECENT_FRACTION, _MAX_RECENT_DURATION)


def check_period_unit(unit: str | None) -> None:
    """Raise AspectraError unless `unit` is None or the name of a period's unit."""
    if unit is not None and unit not in list(_UNITS):
        raise AspectraError(f"`period` must be one of {', '.join(_UNITS)}, not {unit!r}.", period=unit)


def _list_supported_units(dates: pl.Series) -> list[str]:
    # A date such as Aug-15 is parsed as the first day of its month, so it has no finer resolution.
    resolution = "year" if (dates.dt.ordinal_day() == 1).all() else "month" if (dates.dt.day() == 1).all() else "day"
    return list(_UNITS)[list(_UNITS).index(resolution) :]


def _choose_unit(dates: pl.Series, units: list[str]) -> str:
    """Return the shortest of `units` whose periods are few enough to plot and large enough for a stable mean."""
    for unit, longer_unit in pairwise(units):
        period_sizes = dates.dt.truncate(_UNITS[unit].interval).unique_counts().to_numpy()
        is_large_enough = np.median(np.repeat(period_sizes, period_sizes)) >= _TARGET_PERIOD_SIZE
        if len(period_sizes) <= _MAX_PERIODS and (
            is_large_enough or dates.dt.truncate(_UNITS[longer_unit].interval).n_unique() < _MIN_PERIODS
        ):
            return unit
    return units[-1]
