"""Detecting spikes and shifts in a series of counts, by circular binary segmentation (Olshen et al. 2004)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.means import Z_80_PERCENT_POWER
from aspectra.analysis.overdispersion import Overdispersion
from aspectra.analysis.shares import DETECTABLE_LOG_ODDS_RATIO, MIN_LOG_ODDS_RATIO, compare_shares, compute_log_odds

MIN_SHIFT_PERIODS = 3  # for a level to count as lasting
_MAX_SPIKE_PERIODS, _MAX_SPIKE_FRACTION = 3, 0.08  # the limit is that many periods or that fraction, whichever is more
_MIN_PEAK_LOG_ODDS_RATIO = np.log(2)
# The part of the error rate for each class of window: steps, single periods, and longer intervals.
_CLASS_WEIGHTS = np.array([0.4, 0.35, 0.25])
_MAX_WINDOW_WIDTHS = 60
_MAX_TESTED_WINDOWS = 500  # the strongest ones, which are tested with overdispersion


class Event(NamedTuple):
    """A spike, or else a shift, in `periods` against the `baseline` periods. Both are sorted indices."""

    is_spike: bool
    periods: np.ndarray
    baseline: np.ndarray
    is_ongoing: bool
    p_value: float


@dataclass(frozen=True)
class CountSeries:
    """The complaints of one subject over time.

    Attributes:
        counts: (periods,) the reviews with the complaint.
        totals: (periods,) all reviews.
        overdispersion: The evidence on its variation from period to period.
        alpha: The probability of any event if the level is constant.
    """

    counts: np.ndarray
    totals: np.ndarray
    overdispersion: Overdispersion
    alpha: float

    def detect_events(self) -> list[Event]:
        """Return the spikes, which are short rises, and the shifts between levels that last."""
        levels = self._merge_levels(self._split_levels())
        events = []
        outliers = np.setdiff1d(np.arange(len(self.counts)), np.concatenate(levels))
        for run in np.split(outliers, np.flatnonzero(np.diff(outliers) > 1) + 1) if len(outliers) else []:
            neighbors = [index for index, level in enumerate(levels) if np.isin([run[0] - 1, run[-1] + 1], level).any()]
            index = max(neighbors, key=lambda index: self.get_share(levels[index]))
            if spike := self.test_spike(run, levels[index], self.alpha):
                events.append(spike)
            elif len(neighbors) > 1 or self.get_share(run) > self.get_share(levels[index]):  # not a dip
                levels[index] = np.union1d(levels[index], run)
        for before, level in pairwise(levels):
            after = level
            peak = self._find_initial_peak(level) if self.get_share(level) > self.get_share(before) else None
            if peak is not None and (spike := self.test_spike(peak, before, self.alpha)):
                events.append(spike)
                after = level[level >= spike.periods[0]]
            if (p_value := self._test_periods(after, before, (after[0], 0))) < self.alpha:
                events.append(Event(False, after, before, level is levels[-1], p_value))
        return events

    def test_spike(self, periods: np.ndarray, baseline: np.ndarray, alpha: float) -> Event | None:
        """Return a spike if the consecutive `periods` exceed the `baseline` periods, at the significance `alpha`."""
        p_value = self._test_periods(periods, baseline, (periods[0], periods[-1] + 1))
        if p_value < alpha and self.get_share(periods) > self.get_share(baseline):
            return Event(True, periods, baseline, periods[-1] == len(self.counts) - 1, p_value)
        return None

    def get_share(self, periods: np.ndarray) -> float:
        """Return the pooled share of the periods with the indices `periods`."""
        return self.counts[periods].sum() / self.totals[periods].sum()

    def count_excess(self, event: Event) -> float:
        """Return the number of complaints in the periods of `event` beyond the share of its baseline."""
        return (self.get_share(event.periods) - self.get_share(event.baseline)) * self.totals[event.periods].sum()

    def is_irregular(self) -> bool:
        """Return whether some periods differ from the rest beyond sampling error, without regard to overdispersion."""
        return len(self._find_windows(np.arange(len(self.counts)))[0]) > 0

    def can_detect_doubling(self) -> bool:
        """Return whether a lasting doubling of the odds, from the median review on, would probably be detected."""
        before_totals = self.totals.cumsum()[:-1]
        before_total = before_totals[np.abs(before_totals - self.totals.sum() / 2).argmin()]
        after_total = self.totals.sum() - before_total
        # The two levels lie on either side of the observed one.
        log_odds = compute_log_odds(self.counts.sum(), self.totals.sum())
        before_share, after_share = expit(log_odds + DETECTABLE_LOG_ODDS_RATIO * np.array([-0.5, 0.5]))
        z_score = compare_shares(after_share * after_total, after_total, before_share * before_total, before_total)
        return bool(z_score > Z_80_PERCENT_POWER - ndtri(self.alpha * _CLASS_WEIGHTS[0] / len(before_totals) / 2))

    @cached_property
    def _moments(self) -> np.ndarray:
        """(3, periods): the values whose sums over a set of periods suffice for a test."""
        return np.stack([self.counts, self.totals, self.totals**2]).astype(np.float64)

    def _split_levels(self) -> list[np.ndarray]:
        """Return the period indices of each constant level, in order. Short deviations are in none of them."""
        max_spike_width = max(_MAX_SPIKE_PERIODS, _MAX_SPIKE_FRACTION * len(self.counts))
        levels, pending = [], [np.arange(len(self.counts))]
        while pending:
            periods = pending.pop()
            if (window := self._find_best_window(periods)) is None:
                levels.append(periods)
                continue
            before, inside, after = np.split(periods, window)
            if len(after):
                is_short = len(inside) <= max_spike_width
                pending += [np.append(before, after)] if is_short else [before, inside, after]
            elif self.get_share(inside) > self.get_share(before):
                pending += [before] if len(inside) < MIN_SHIFT_PERIODS else [before, inside]
            elif len(before) < MIN_SHIFT_PERIODS and len(before) <= len(inside):
                pending.append(inside)
            else:
                pending += [before] if len(inside) == 1 else [before, inside]
        return sorted(levels, key=lambda level: level[0])

    def _merge_levels(self, levels: list[np.ndarray]) -> list[np.ndarray]:
        """Merge the adjacent `levels` that do not differ, and each short interior level with the next one."""
        while len(levels) > 1:
            p_values = [
                1 if index and len(before) < MIN_SHIFT_PERIODS else self._test_periods(after, before, (after[0], 0))
                for index, (before, after) in enumerate(pairwise(levels))
            ]
            if max(p_values) < self.alpha:
                break
            index = int(np.argmax(p_values))
            levels = [*levels[:index], np.concatenate(levels[index : index + 2]), *levels[index + 2 :]]
        return levels

    def _find_initial_peak(self, level: np.ndarray) -> np.ndarray | None:
        """Return the index of a period at the start of `level` that far exceeds the rest of it, as a 1-element array.

        An incident often peaks at once and then decays, and no constant level describes that.
        """
        moments = self._moments[:, level]
        z_scores, log_odds_ratios = _compare_moments(moments, moments.sum(1, keepdims=True) - moments)
        index = z_scores.argmax()
        is_peak = z_scores[index] > -ndtri(self.alpha) and log_odds_ratios[index] > _MIN_PEAK_LOG_ODDS_RATIO
        return level[[index]] if is_peak and index < MIN_SHIFT_PERIODS else None

    def _find_best_window(self, periods: np.ndarray) -> np.ndarray | None:
        """Return the start and end, within `periods`, of the significant window that fits best; None if none is."""
        windows, thresholds, inside = self._find_windows(periods)
        if not len(windows):
            return None
        outside = self._moments[:, periods].sum(1, keepdims=True) - inside
        edges = np.stack([periods[windows[:, 0]], periods[windows[:, 1] - 1] + 1])
        is_significant = self._test_moments(inside, outside, edges) < thresholds
        return windows[is_significant.argmax()] if is_significant.any() else None

    def _find_windows(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find the windows of `periods` that differ from the rest beyond sampling error, best fit first.

        Returns:
            Their (windows, 2) starts and ends, Bonferroni thresholds for their p-values, and (3, windows) moments.
        """
        period_count = len(periods)
        widths = np.unique(np.geomspace(1, period_count, _MAX_WINDOW_WIDTHS).round().astype(int))
        starts = np.arange(1, period_count)[:, None]
        ends = np.column_stack([np.full_like(starts, period_count), starts + widths])
        classes = np.append(0, 1 + (widths > 1))  # indices into _CLASS_WEIGHTS
        is_valid = (classes == 0) | (ends < period_count)
        starts, ends, classes = (array[is_valid] for array in np.broadcast_arrays(starts, ends, classes))
        thresholds = self.alpha * _CLASS_WEIGHTS[classes] / np.bincount(classes)[classes]

        cumulative = np.pad(self._moments[:, periods].cumsum(1), ((0, 0), (1, 0)))
        inside = cumulative[:, ends] - cumulative[:, starts]
        z_scores, _ = _compare_moments(inside, cumulative[:, -1:] - inside)
        scores = z_scores**2 - 2 * np.log(period_count) * (classes == 2)  # penalizes an interval's second parameter
        selected = np.flatnonzero(np.abs(z_scores) > -ndtri(thresholds / 2))
        selected = selected[np.argsort(-scores[selected], kind="stable")[:_MAX_TESTED_WINDOWS]]
        return np.column_stack([starts, ends])[selected], thresholds[selected], inside[:, selected]

    def _test_periods(self, periods: np.ndarray, baseline: np.ndarray, edges: tuple[int, int]) -> float:
        inside, outside = (self._moments[:, indices].sum(1, keepdims=True) for indices in (periods, baseline))
        return self._test_moments(inside, outside, np.array(edges)[:, None]).item()

    def _test_moments(self, inside: np.ndarray, outside: np.ndarray, edges: np.ndarray) -> np.ndarray:
        # The noise of each period enters a pooled share in proportion to the period's size.
        noise_factors = inside[2] / inside[1] ** 2 + outside[2] / outside[1] ** 2
        return self.overdispersion.compute_p_values(*_compare_moments(inside, outside), noise_factors, edges)


def _compare_moments(inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return z-scores and log odds ratios. A z-score is 0 if the difference is small or rests on few complaints."""
    z_scores = compare_shares(inside[0], inside[1], outside[0], outside[1])
    log_odds_ratios = compute_log_odds(inside[0], inside[1]) - compute_log_odds(outside[0], outside[1])
    has_enough_complaints = np.where(z_scores > 0, inside[0], outside[0]) >= MIN_GROUP_SIZE
    return z_scores * (has_enough_complaints & (np.abs(log_odds_ratios) >= MIN_LOG_ODDS_RATIO)), log_odds_ratios
