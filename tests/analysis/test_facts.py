from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from aspectra.analysis.results import run_analyses


@pytest.fixture
def select_facts(make_measure, make_dataset):
    """Return a function from monthly complaint counts about "food" to the facts by type. A complaint costs 3 stars."""

    def run_monthly_analyses(counts, size=200, **food_changes):
        months, positions = np.divmod(np.arange(len(counts) * size), size)
        has_complaint = positions < np.array(counts)[months]
        food = replace(make_measure("food", np.full(len(months), np.nan)), **food_changes)
        spans = [(row, 0, "negative", "") for row in np.flatnonzero(has_complaint)]
        dataset = make_dataset([food], make_measure("stars", 5 - 3 * has_complaint), spans)
        dataset = replace(dataset, dates=pl.Series([date(2024, month + 1, 1) for month in months]))
        return {fact.type: fact for fact in run_analyses(dataset, None, period="month").facts}

    return run_monthly_analyses


def test_old_spike_is_not_the_recent_change(select_facts):
    facts = select_facts([20, 20, 100, *[20] * 9])
    assert list(facts) == ["stars", "top_complaints", "fix_first", "recent_change", "earlier_change"]
    assert (facts["recent_change"].rows, facts["recent_change"].status) == ((), "steady")
    assert facts["earlier_change"].rows[0]["period"] == date(2024, 3, 1)
    assert (facts["fix_first"].rows[0]["aspect"], facts["fix_first"].status) == ("food", "complaints")


def test_recent_shift_leads_and_changes_of_estimates_are_ignored(select_facts):
    estimates = np.repeat([2.0, 4.0], [2000, 400])
    facts = select_facts([*[20] * 9, 80, 80, 80], expected=estimates, predicted=estimates)
    assert [row["period"] for row in facts["recent_change"].rows] == [date(2024, 10, 1)]
    assert [row["aspect"] for row in facts["rating_change"].rows] == ["stars"]
    assert "earlier_change" not in facts


def test_complaints_that_fit_no_aspect_are_not_the_top_complaint(make_measure, make_dataset):
    spans = [(row, int(row >= 10), "negative", "") for row in range(40)]
    (fact,) = run_analyses(make_dataset([make_measure("food", np.full(50, 3))], spans=spans), None).facts
    assert (fact.type, [row["name"] for row in fact.rows]) == ("top_complaints", ["food"])


def test_end_of_a_short_deviation_is_not_a_rating_change(select_facts):
    facts = select_facts([*[20] * 8, 100, 20, 20, 20])
    assert [row["pattern"] for row in facts["recent_change"].rows] == ["spike"]
    assert "rating_change" not in facts


def test_few_reviews_are_not_reported_as_steady(select_facts):
    facts = select_facts([1, 0, 2, 1, 0, 3], size=12)
    assert (facts["recent_change"].status, facts["recent_change"].untested) == ("too_few", ("food",))
    assert facts["fix_first"].status == "no_link"
    assert "top_complaints" not in facts
