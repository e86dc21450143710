"""Choosing the two sets of reviews that a comparison sets against each other."""

import csv
import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.periods import Periods
from aspectra.analysis.selection import find_matching_names
from aspectra.analysis.suppression import Grouping
from aspectra.errors import AspectraError

Comparison = str | Mapping[str, Sequence[object]]

LAST_PERIOD = "last"
_VERSION_COLUMN_PATTERN = re.compile(r"(?i)version|release|firmware|(?<![a-z])build(?![a-z])")
_VERSION_PATTERN = re.compile(r"(?i)(v\.? ?\d+(\.\d+)*|\d+(\.\d+){2,})([-+ ].*)?")
_PRERELEASE_LABELS = ("dev", "alpha", "a", "beta", "b", "pre", "rc")  # in ascending order
_OUTLIER_DISTANCE = 3  # interquartile ranges beyond the quartiles, at which a date does not extend a side's range
_LAUNCH_QUANTILE = 0.05  # of a value's dates
_MAX_REPLACED_RATE = 0.2  # a value was replaced if its reviews per day fell to this fraction at the other's launch


@dataclass(frozen=True)
class Sides:
    """The two sides of a comparison, `a` and `b`.

    Attributes:
        column: The column whose values are compared; None for periods.
        labels: The name of each side.
        indices: (reviews,) 0 for side a, 1 for side b, and -1 for neither.
        basis: "periods"; "sequence" for values that follow one another, with the earlier as side a; "common_dates" for
            values that are compared within `date_range`; or "all" if there are no dates.
        date_range: The first and last day that both sides cover, if `basis` is "common_dates".
        notes: Sentences on which reviews are compared.
    """

    column: str | None
    labels: tuple[str, ...]
    indices: np.ndarray
    basis: str
    date_range: tuple[datetime.date, ...] | None = None
    notes: tuple[str, ...] = ()

    @property
    def grouping(self) -> Grouping:
        """The partition of the reviews."""
        return Grouping(self.indices, 2)

    @property
    def sizes(self) -> np.ndarray:
        """(2,) the number of reviews on each side."""
        return np.bincount(self.indices + 1, minlength=3)[1:]


def parse_comparison(text: str | None) -> Comparison | None:
    """Convert `last` or `COL=A,B` to the parameter `compare`. As in CSV, a value with a comma goes in double quotes.

    Raises:
        AspectraError: `text` has neither form.
    """
    if text is None:
        return None
    column, separator, values = text.partition("=")
    compare = {column: next(csv.reader(values.splitlines(), skipinitialspace=True), [])} if separator else text.strip()
    get_compared_column(compare)
    return compare


def get_compared_column(compare: Comparison | None) -> str | None:
    """Return the column that `compare` names, or None if it is None or "last".

    Raises:
        AspectraError: `compare` is anything else than those, or one column with two values.
    """
    if compare is None or compare == LAST_PERIOD:
        return None
    if isinstance(compare, Mapping) and len(compare) == 1:
        ((column, values),) = compare.items()
        if isinstance(column, str) and isinstance(values, list | tuple) and len(values) == 2:
            return column
    raise AspectraError(
        f"`compare` takes 'last', or one column and two of its values, as in `compare={{'brand': ['A', 'B']}}`, "
        f"not {compare!r}.",
        compare=compare,
    )


def select_period_sides(periods: Periods) -> Sides:
    """Return the last two of `periods` that have at least MIN_GROUP_SIZE reviews.

    Raises:
        AspectraError: There are no two such periods.
    """
    sizes = np.bincount(periods.indices + 1)[1:]
    period_indices = np.flatnonzero(sizes >= MIN_GROUP_SIZE)[-2:]
    if len(period_indices) < 2:
        raise AspectraError(
            f"`compare='last'` needs two {periods.unit}s with at least {MIN_GROUP_SIZE} reviews each, and there "
            f"{'is one' if len(period_indices) else 'are none'}. Choose another `period`.",
            compare=LAST_PERIOD,
            period=periods.unit,
        )
    labels = tuple(periods.table["period"].gather(period_indices))
    notes = [f"The comparison sets {labels[1]} against {labels[0]}."]
    if sizes[period_indices[0] :].sum() > sizes[period_indices].sum():
        notes.append(f"It skips any later {periods.unit} with under {MIN_GROUP_SIZE} reviews.")
    indices = np.select([periods.indices == index for index in period_indices], [0, 1], -1)
    return _protect_small_groups(Sides(None, labels, indices, "periods", notes=tuple(notes)))


def select_value_sides(names: pl.Series, values: Sequence[object], dates: pl.Series | None, table_name: str) -> Sides:
    """Return the reviews that have each of two values in a column.

    Versions, and other values of which one replaced the other, are compared whole, with the earlier as side a. Values
    that exist at the same time, such as products, are compared over the dates that both cover.

    Args:
        names: The column, from `format_segment_names`.
        values: The two values.
        dates: The date of each review, if any.
        table_name: The table's name, for errors.

    Raises:
        AspectraError: A value does not occur, both are the same, or a side has fewer than MIN_GROUP_SIZE reviews.
    """
    labels = tuple(find_matching_names(names, values, table_name))
    if len(labels) != 2:
        raise AspectraError(f"`compare` needs two different values, not {list(values)!r}.", compare=values)
    indices = np.select([(names == label).to_numpy() for label in labels], [0, 1], -1)
    sides = Sides(names.name, labels, indices, "all")
    _check_sizes(sides, "")
    days = np.full(len(names), np.nan) if dates is None else dates.dt.epoch("d").cast(pl.Float64).to_numpy()
    side_days = [days[(indices == side) & np.isfinite(days)] for side in range(2)]
    if (order := _order_versions(names.name, labels) or _order_by_dates(side_days)) is not None:
        labels = tuple(labels[side] for side in order)
        note = f"The comparison sets {names.name} {labels[1]} against the earlier {labels[0]}, each over all its dates."
        sides = Sides(names.name, labels, np.append(order, -1)[indices], "sequence", notes=(note,))
    elif all(map(len, side_days)):
        sides = _limit_to_common_dates(sides, days, side_days)
    else:
        note = f"The comparison sets {names.name} {labels[1]} against {labels[0]}, without regard to dates."
        sides = replace(sides, notes=(note,))
    return _protect_small_groups(sides)


def _order_versions(column: str, labels: tuple[str, ...]) -> tuple[int, int] | None:
    """Return the indices of `labels` in version order, or None if they are not versions."""
    is_numbered_version = _VERSION_COLUMN_PATTERN.search(column) and all(re.search(r"\d", label) for label in labels)
    if not is_numbered_version and not all(map(_VERSION_PATTERN.fullmatch, labels)):
        return None
    return (1, 0) if _parse_version(labels[0]) > _parse_version(labels[1]) else (0, 1)


def _parse_version(label: str) -> list[tuple[int, int, str]]:
    """Return a sort key in which 2.0-rc1 < 2.0 < 2.0.1 < 2.10. Any text before the first number is ignored."""
    parts = re.findall(r"\d{1,30}|[^\W\d]+", re.sub(r"^\D+", "", label.lower()))
    return [
        (2, int(part), "")
        if part.isdecimal()
        else (0, _PRERELEASE_LABELS.index(part), "")
        if part in _PRERELEASE_LABELS
        else (1, 1, part)
        for part in parts
    ] + [(1, 0, "")]


def _order_by_dates(side_days: list[np.ndarray]) -> tuple[int, int] | None:
    """Return the sides' indices in order of time if one replaced the other, and None if they exist at the same time."""
    if not all(map(len, side_days)):
        return None
    order = (1, 0) if np.median(side_days[0]) > np.median(side_days[1]) else (0, 1)
    earlier, later = (side_days[side] for side in order)
    first_day, launch_day = (np.quantile(days, _LAUNCH_QUANTILE, method="lower") for days in (earlier, later))
    count_before, count_after = (earlier < launch_day).sum(), (earlier >= launch_day).sum()
    days_before, days_after = launch_day - first_day, _find_range(later)[1] - launch_day + 1
    is_replaced = (
        count_before > count_after and count_after / days_after < _MAX_REPLACED_RATE * count_before / days_before
    )
    return order if is_replaced else None


def _find_range(days: np.ndarray) -> tuple[float, float]:
    """Return the first and last of `days`, without isolated ones far from the rest."""
    lower, upper = np.quantile(days, [0.25, 0.75])
    is_near = np.abs(days - np.clip(days, lower, upper)) <= _OUTLIER_DISTANCE * (upper - lower)
    days = days[is_near] if (~is_near).mean() < _LAUNCH_QUANTILE else days
    return days.min(), days.max()


def _limit_to_common_dates(sides: Sides, days: np.ndarray, side_days: list[np.ndarray]) -> Sides:
    first_days, last_days = zip(*map(_find_range, side_days), strict=True)
    first_day, last_day = max(first_days), min(last_days)
    indices, is_outside = sides.indices.copy(), ~((days >= first_day) & (days <= last_day))
    for side in range(2):
        # A smaller number is kept: the side's figures, less those of its segment, would reveal these reviews.
        if (is_excluded := is_outside & (indices == side)).sum() >= MIN_GROUP_SIZE:
            indices[is_excluded] = -1
    date_range = tuple(np.datetime64(int(day), "D").item() for day in (first_day, last_day))
    excluded_count = (indices != sides.indices).sum()
    scope = f"the dates that both cover, {date_range[0]} to {date_range[1]}"
    note = f"The comparison sets {sides.column} {sides.labels[1]} against {sides.labels[0]} over {scope}"
    note += f", which leaves out {excluded_count:,} of their reviews." if excluded_count else "."
    sides = replace(sides, indices=indices, basis="common_dates", date_range=date_range, notes=(note,))
    _check_sizes(sides, f" within {scope}" if first_day <= last_day else " on dates that both cover")
    return sides


def _protect_small_groups(sides: Sides) -> Sides:
    """Return `sides` such that the reviews on neither side, which the totals reveal, are none or enough to show."""
    missing_count = MIN_GROUP_SIZE - (sides.indices < 0).sum()
    if not 0 < missing_count < MIN_GROUP_SIZE:
        return sides
    # The smaller side is the one that `merge_small_segments` joins with the rest, so both rules hide the same group.
    side = sides.sizes.argmin() if sides.sizes.min() - missing_count >= MIN_GROUP_SIZE else sides.sizes.argmax()
    indices = sides.indices.copy()
    indices[np.random.default_rng(0).choice(np.flatnonzero(indices == side), missing_count, replace=False)] = -1
    reason = f"so that subtracting both sides from the total reveals no group of under {MIN_GROUP_SIZE}"
    note = f"It leaves out {missing_count} of the reviews of {sides.labels[side]}, at random, {reason}."
    sides = replace(sides, indices=indices, notes=(*sides.notes, note))
    _check_sizes(sides, f" after {missing_count} are left out {reason}")
    return sides


def _check_sizes(sides: Sides, scope: str) -> None:
    for label, size in zip(sides.labels, sides.sizes, strict=True):
        if size < MIN_GROUP_SIZE:
            raise AspectraError(
                f"{label!r} has only {size} review{'' if size == 1 else 's'}{scope}. Each side of `compare` needs at "
                f"least {MIN_GROUP_SIZE}, so that the report does not reveal individuals' ratings.",
                compare=sides.labels,
            )
