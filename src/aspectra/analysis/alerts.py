"""Alerts: spikes, lasting shifts and new themes in the complaint shares."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from aspectra.analysis.complaints import SUBJECT_SCHEMA, Complaints
from aspectra.analysis.dataset import MIN_GROUP_SIZE
from aspectra.analysis.events import CountSeries, Event
from aspectra.analysis.overdispersion import Overdispersion
from aspectra.analysis.periods import Periods
from aspectra.analysis.shares import compute_share_interval, select_discoveries

AlertKey = tuple[str, str, str, datetime.date]
AlertPeriods = dict[AlertKey, tuple[list[int], list[int]]]

# Bounds the probability of any alert in a report on steady data. Aspects and themes each have half of it.
_FAMILY_WISE_ERROR_RATE = 0.04
_MIN_NEW_THEME_RATIO = 10  # of a new theme's share to its share in all earlier periods
_SCHEMA: dict[str, Any] = (
    SUBJECT_SCHEMA
    | {"pattern": pl.String, "direction": pl.String, "period": pl.Date, "last_period": pl.Date}
    | {"label": pl.String, "last_label": pl.String, "ongoing": pl.Boolean, "recent": pl.Boolean}
    | {"reviews": pl.Int64, "complaints": pl.Int64, "share": pl.Float64, "low": pl.Float64, "high": pl.Float64}
    | {"baseline_reviews": pl.Int64, "baseline_complaints": pl.Int64, "baseline_share": pl.Float64}
    | {"repeats": pl.Int64, "p_value": pl.Float64, "quotes": pl.List(pl.String)}
)


@dataclass(frozen=True)
class Alerts:
    """The result of `detect_alerts`.

    Attributes:
        table: A row for each alert. Recent ones come first, then rises, then those with more excess complaints.
        trends: For each subject, "alert"; "irregular" if its share varies beyond sampling error, but no period stands
            out from that variation; "steady" if a lasting doubling would probably have shown; or else "too_few".
        period_indices: Maps each alert's `get_alert_key` to the indices of its periods, and of its baseline's.
    """

    table: pl.DataFrame
    trends: list[str]
    period_indices: AlertPeriods


def detect_alerts(
    complaints: Complaints, periods: Periods, is_visible: np.ndarray, is_repeat: np.ndarray | None = None
) -> Alerts:
    """Test the share of each subject over time, allowing for the number of tests and for overdispersion.

    Args:
        complaints: The complaints.
        periods: The reviews' periods.
        is_visible: (periods,) those whose shares may be shown. No other period is used, so that an alert reveals none.
        is_repeat: (reviews,) True for a review that repeats an earlier one.
    """
    visible_indices = np.flatnonzero(is_visible)
    counts, totals = (array[..., visible_indices] for array in complaints.count_by_group(periods.grouping))
    series_by_subject = _build_series(counts, totals, complaints.is_theme)
    events_by_subject = {index: series.detect_events() for index, series in series_by_subject.items()}
    aspect_series = {index: series for index, series in series_by_subject.items() if not complaints.is_theme[index]}
    _add_concurrent_spikes(events_by_subject, aspect_series)

    trends, rows, period_indices = ["too_few"] * len(counts), [], {}
    for subject_index, series in series_by_subject.items():
        events = events_by_subject[subject_index]
        trends[subject_index] = "alert" if events else _classify_trend(series)
        for event in events:
            event_indices = visible_indices[event.periods].tolist()
            review_mask = np.isin(periods.indices, event_indices)
            repeat_count = 0 if is_repeat is None else (complaints.matrix @ (review_mask & is_repeat))[subject_index]
            # A new theme's initial peak stays a spike, so that the theme is new only once.
            is_initial_peak = any(other.periods[0] == event.periods[0] and not other.is_spike for other in events)
            can_be_new = complaints.is_theme[subject_index] and not (event.is_spike and is_initial_peak)
            row = (
                complaints.subjects.row(subject_index, named=True)
                | _describe_event(event, series, can_be_new)
                | _locate_event(event, periods, event_indices)
                | {"repeats": repeat_count, "quotes": complaints.select_quotes(subject_index, review_mask)}
            )
            rows.append(row)
            period_indices[get_alert_key(row)] = event_indices, visible_indices[event.baseline].tolist()
    excess_complaints = (pl.col("complaints") - pl.col("baseline_share") * pl.col("reviews")).abs()
    order = ["recent", pl.col("direction") == "up", excess_complaints]
    return Alerts(pl.DataFrame(rows, _SCHEMA).sort(order, descending=True, maintain_order=True), trends, period_indices)


def get_alert_key(row: Mapping[str, Any]) -> AlertKey:
    """Return the values that identify a `row` of the table of alerts."""
    return row["kind"], row["name"], row["pattern"], row["period"]


def _build_series(counts: np.ndarray, totals: np.ndarray, is_theme: np.ndarray) -> dict[int, CountSeries]:
    """Return, by subject index, each series with enough complaints for an alert, and its part of the error rate."""
    indices = np.flatnonzero((counts.sum(1) >= MIN_GROUP_SIZE) & (len(totals) > 1))
    _, kinds, kind_sizes = np.unique(is_theme[indices], return_inverse=True, return_counts=True)
    alphas = _FAMILY_WISE_ERROR_RATE / (len(kind_sizes) * kind_sizes[kinds])
    overdispersions = Overdispersion.from_counts(counts[indices], totals)
    return {
        index: CountSeries(counts[index], totals, overdispersion, alpha)
        for index, overdispersion, alpha in zip(indices.tolist(), overdispersions, alphas, strict=True)
    }


def _add_concurrent_spikes(events_by_subject: dict[int, list[Event]], aspect_series: dict[int, CountSeries]) -> None:
    """For the periods of each spike, add one for the aspect without events that rose most in them, if significant.

    Those periods are given, so the tests need no correction for a search over all periods. They run only after an
    alert, so they do not raise the probability of an alert on steady data.
    """
    windows = {tuple(event.periods) for events in events_by_subject.values() for event in events if event.is_spike}
    tests = [
        (index, series.test_spike(np.array(window), np.delete(np.arange(len(series.counts)), window), alpha=1))
        for index, series in aspect_series.items()
        for window in sorted(windows, key=lambda window: (len(window), window))
        if not events_by_subject[index]
    ]
    is_significant = select_discoveries(np.array([spike.p_value if spike else 1.0 for _, spike in tests]))
    discoveries = [(index, spike) for index, spike in compress(tests, is_significant) if spike]
    claimed_periods: set[int] = set()
    for index, spike in sorted(discoveries, key=lambda test: -aspect_series[test[0]].count_excess(test[1])):
        if claimed_periods.isdisjoint(spike.periods):
            claimed_periods.update(spike.periods)
            events_by_subject[index].append(spike)


def _classify_trend(series: CountSeries) -> str:
    return "irregular" if series.is_irregular() else "steady" if series.can_detect_doubling() else "too_few"


def _describe_event(event: Event, series: CountSeries, can_be_new: bool) -> dict[str, Any]:
    share, baseline_share = series.get_share(event.periods), series.get_share(event.baseline)
    complaint_count, review_count = series.counts[event.periods].sum(), series.totals[event.periods].sum()
    low, high = compute_share_interval(complaint_count, review_count)
    earlier_count, earlier_total = series.counts[: event.periods[0]].sum(), series.totals[: event.periods[0]].sum()
    # The added complaint keeps a theme from being new merely because there are few earlier reviews.
    is_new = earlier_count < MIN_GROUP_SIZE and (earlier_count + 1) * _MIN_NEW_THEME_RATIO <= share * earlier_total
    return {
        "pattern": "new" if can_be_new and is_new else "spike" if event.is_spike else "shift",
        "direction": "up" if share > baseline_share else "down",
        "reviews": review_count,
        "complaints": complaint_count,
        "share": share,
        "low": float(low),
        "high": float(high),
        "baseline_reviews": series.totals[event.baseline].sum(),
        "baseline_complaints": series.counts[event.baseline].sum(),
        "baseline_share": baseline_share,
        "p_value": event.p_value,
    }


def _locate_event(event: Event, periods: Periods, period_indices: list[int]) -> dict[str, Any]:
    (start, label), (last_start, last_label) = (periods.table.row(period_indices[index]) for index in (0, -1))
    # A shift is as old as its start, and is no longer news once another has followed it.
    is_recent = (
        last_start >= periods.recent_start if event.is_spike else event.is_ongoing and start >= periods.recent_start
    )
    return {
        "period": start,
        "last_period": last_start,
        "label": label,
        "last_label": last_label,
        "ongoing": bool(event.is_ongoing),
        "recent": bool(is_recent),
    }
