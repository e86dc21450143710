from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from aspectra.analysis.alerts import detect_alerts
from aspectra.analysis.periods import Periods

FIRST_MONDAY = date(2026, 1, 5)


def get_week(index):
    return FIRST_MONDAY + timedelta(weeks=index)


def build_periods(week_indices):
    days = (FIRST_MONDAY - date(1970, 1, 1)).days + 7 * week_indices + np.arange(len(week_indices)) % 7
    return Periods.from_dates(pl.Series(days, dtype=pl.Int32).cast(pl.Date), "week")


@pytest.fixture
def simulate(make_complaints):
    """Return a function from weekly shares, by name, to the alerts on reviews that are drawn with those shares."""

    def detect_simulated_alerts(aspects, themes=None, *, size=500, dispersion=0, seed=0, hidden_weeks=()):
        rng, week_count = np.random.default_rng(seed), len(next(iter(aspects.values())))
        weeks = np.repeat(np.arange(week_count), 10 + rng.poisson(size * rng.uniform(0.6, 1.4, week_count)))
        masks = [
            {
                name: rng.random(len(weeks)) < expit(rng.normal(logit(shares), dispersion))[weeks]
                for name, shares in subjects.items()
            }
            for subjects in (aspects, themes or {})
        ]
        is_visible = ~np.isin(np.arange(week_count), hidden_weeks)
        return detect_alerts(make_complaints(*masks), build_periods(weeks), is_visible)

    return detect_simulated_alerts


def build_shares(*runs):
    """Return weekly shares from alternating shares and week counts."""
    return np.repeat(runs[::2], runs[1::2])


@pytest.mark.parametrize("dispersion", [0, 0.1])
def test_planted_spike_shift_and_new_theme_are_found(simulate, dispersion):
    aspects = {
        "steady": build_shares(0.2, 24),
        "spike": build_shares(0.023, 5, 0.12, 1, 0.023, 18),
        "shift": build_shares(0.1, 17, 0.2, 7),
    }
    themes = {"old": build_shares(0.01, 24), "new": build_shares(0, 20, 0.03, 4)}
    expected = {
        ("aspect", "spike", "spike", get_week(5), get_week(5), False),
        ("aspect", "shift", "shift", get_week(17), get_week(23), True),
        ("theme", "new", "new", get_week(20), get_week(23), True),
    }
    exact_count = 0
    for seed in range(20):
        table = simulate(aspects, themes, size=800, dispersion=dispersion, seed=seed).table
        assert set(table["name"]) >= {"spike", "shift", "new"}
        exact_count += set(table["kind", "name", "pattern", "period", "last_period", "recent"].rows()) == expected
    assert exact_count >= 17


@pytest.mark.parametrize(
    ("week_count", "size", "dispersion"), [(24, 300, 0), (48, 30, 0), (24, 600, 0.3), (12, 600, 0.5), (5, 1000, 0.3)]
)
def test_at_most_5_percent_of_steady_reports_have_an_alert(simulate, week_count, size, dispersion):
    aspects, themes = (
        {str(share): build_shares(share, week_count) for share in shares}
        for shares in ((0.02, 0.1, 0.4), (0.002, 0.01, 0.05))
    )
    results = [simulate(aspects, themes, size=size, dispersion=dispersion, seed=seed) for seed in range(100)]
    assert sum(not alerts.table.is_empty() for alerts in results) <= 5


def test_overdispersed_series_is_irregular_and_not_steady(simulate):
    assert simulate({"food": build_shares(0.2, 24)}, size=1000, dispersion=0.4).trends == ["irregular"]


def test_too_few_reviews_are_distinguished_from_no_change(simulate):
    aspects = {"common": build_shares(0.2, 12), "rare": build_shares(0.004, 12), "absent": build_shares(0, 12)}
    assert simulate(aspects).trends == ["steady", "too_few", "too_few"]
    assert simulate(aspects, size=5).trends == ["too_few"] * 3
    assert simulate(aspects, hidden_weeks=range(1, 12)).trends == ["too_few"] * 3


def test_repeated_spikes_do_not_hide_each_other(simulate):
    shares = build_shares(0.02, 5, 0.12, 1, 0.02, 6, 0.12, 1, 0.02, 7, 0.12, 1, 0.02, 3)
    table = simulate({"food": shares}, size=1500).table
    assert sorted(table["pattern", "period"].rows()) == [("spike", get_week(index)) for index in (5, 12, 20)]
    assert table["period"][0] == get_week(20)
    assert table["baseline_share"].to_list() == pytest.approx([0.02] * 3, abs=0.003)


def test_shift_that_begins_within_a_period_is_one_alert(simulate):
    table = simulate({"food": build_shares(0.05, 10, 0.15, 1, 0.3, 10)}, size=3000).table
    assert table["pattern", "direction", "period", "ongoing"].rows() == [("shift", "up", get_week(10), True)]


def test_incident_that_decays_is_dated_by_its_peak(simulate):
    shares = np.array([0, 0, 0, 0, 2, 26, 12, 10, 7, 6, 6, 5, 4, 4, *[1] * 11]) / 1000
    aspects = {name: build_shares(0.05, 25) for name in "abc"}
    for seed in range(10):
        table = simulate(aspects, {"malicious": shares}, size=2000, dispersion=0.2, seed=seed).table
        assert get_week(5) in table.filter(name="malicious", direction="up")["period"]


def test_spike_of_a_theme_supports_a_spike_of_a_noisy_aspect(make_complaints):
    weeks, positions = np.divmod(np.arange(48000), 2000)
    counts = np.resize([130, 80, 100, 150, 90, 120, 75, 140], 24)
    counts[5] = 300
    aspects = {"stability": positions < counts[weeks], "fees": positions < 100}
    themes = {"malicious": positions < np.where(weeks == 5, 100, 10)}
    alone, supported = (
        detect_alerts(make_complaints(aspects, theme_masks), build_periods(weeks), np.ones(24, bool)).table
        for theme_masks in ({"steady": positions < 10}, themes)
    )
    assert alone.is_empty()
    assert supported["name", "period"].rows() == [("stability", get_week(5)), ("malicious", get_week(5))]


def test_reverted_shift_has_a_rise_that_is_not_recent_and_a_fall(simulate):
    table = simulate({"food": build_shares(0.05, 10, 0.2, 8, 0.05, 6)}).table
    assert table["direction", "period", "ongoing", "recent"].rows() == [
        ("down", get_week(18), True, True),
        ("up", get_week(10), False, False),
    ]


def test_spike_in_the_last_of_few_periods_is_found(simulate):
    table = simulate({"food": build_shares(0.05, 3, 0.35, 1), "rooms": build_shares(0.2, 4)}).table
    assert table["name", "pattern", "period", "ongoing"].rows() == [("food", "spike", get_week(3), True)]


def test_hidden_periods_are_in_no_alert(simulate):
    alerts = simulate({"food": build_shares(0.05, 6, 0.3, 6)}, hidden_weeks=[2, 8])
    assert alerts.period_indices == {("aspect", "food", "shift", get_week(6)): ([6, 7, 9, 10, 11], [0, 1, 3, 4, 5])}
    assert simulate({"food": build_shares(0.05, 6, 0.9, 1, 0.05, 5)}, hidden_weeks=[6]).table.is_empty()


@pytest.mark.parametrize(("complaint_count", "expected_rows"), [(9, []), (20, [(20, 0.2, 1100, 11, 0.01, 5)])])
def test_alert_needs_ten_complaints_and_reports_exact_counts(make_complaints, complaint_count, expected_rows):
    weeks, positions = np.divmod(np.arange(1200), 100)
    mask = positions < np.where(weeks == 7, complaint_count, 1)
    is_repeat = (weeks == 7) & (positions >= 15)
    table = detect_alerts(make_complaints({"food": mask}), build_periods(weeks), np.ones(12, bool), is_repeat).table
    columns = ["complaints", "share", "baseline_reviews", "baseline_complaints", "baseline_share", "repeats"]
    assert table[columns].rows() == expected_rows
