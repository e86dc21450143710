from dataclasses import replace

import numpy as np
import pytest

from aspectra.analysis.dataset import Measure
from aspectra.analysis.drivers import compute_drivers
from aspectra.schema.scale import Scale

WIDE_SCALE = Scale(low=-20, high=20)


@pytest.mark.parametrize("seed", range(5))
def test_regression_recovers_effects_of_correlated_aspects(make_measure, make_dataset, seed):
    rng = np.random.default_rng(seed)
    latent_sentiment = rng.normal(3.2, 0.7, 2000)
    aspects = [make_measure(name, rng.normal(latent_sentiment, 0.8)) for name in ("rooms", "service", "food")]
    stars = 0.7 * aspects[1].ratings + 0.2 * aspects[0].ratings + rng.normal(0, 0.5, 2000)
    aspects[2].ratings[::2] = np.nan
    table = compute_drivers(make_dataset(aspects, Measure.from_ratings("stars", WIDE_SCALE, stars)))
    assert table["aspect"].to_list() == ["service", "rooms", "food"]
    assert table["effect"].to_list() == pytest.approx([0.7, 0.2, 0], abs=0.06)
    assert table["at_stake"][0] == pytest.approx(table["effect"][0] * (5 - aspects[1].ratings.mean()))


def test_intervals_have_nominal_coverage(make_measure, make_dataset):
    covered_count = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        aspect = make_measure("food", rng.normal(3, 1, 200))
        overall = Measure.from_ratings("stars", WIDE_SCALE, 0.5 * aspect.ratings + rng.normal(0, aspect.ratings / 3))
        row = compute_drivers(make_dataset([aspect], overall)).row(0, named=True)
        covered_count += row["low"] < 0.5 < row["high"]
    assert 182 <= covered_count <= 197


@pytest.mark.parametrize("depends_on", ["nothing", "other rating", "stars"])
@pytest.mark.parametrize("seed", range(5))
def test_aspect_without_effect_does_not_outrank_driver_with_missing_ratings(
    make_measure, make_dataset, depends_on, seed
):
    rng = np.random.default_rng(seed)
    latent_sentiment = rng.normal(3.2, 1, 3000)
    driver, bystander = (make_measure(name, rng.normal(latent_sentiment, 0.6)) for name in ("driver", "bystander"))
    stars = 0.8 * driver.ratings + rng.normal(0, 0.5, 3000)
    cause = {"nothing": np.zeros(3000), "other rating": bystander.ratings, "stars": stars}[depends_on]
    driver.ratings[np.argsort(cause + rng.normal(0, 2, 3000))[:1800]] = np.nan
    table = compute_drivers(make_dataset([bystander, driver], Measure.from_ratings("stars", WIDE_SCALE, stars)))
    assert table.select("aspect", "n", "rated_share").rows() == [("driver", 1200, 0.4), ("bystander", 3000, 1)]
    assert table["effect"].to_list() == pytest.approx([0.8, 0], abs=0.06)


def test_missing_ratings_do_not_lower_a_driver_below_a_weaker_one(make_measure, make_dataset):
    rng = np.random.default_rng(0)
    strong, weak = (make_measure(name, rng.normal(3, 1, 2000)) for name in ("strong", "weak"))
    stars = Measure.from_ratings("stars", WIDE_SCALE, rng.normal(0.6 * strong.ratings + 0.4 * weak.ratings, 0.5))
    strong.ratings[:1200] = np.nan
    assert compute_drivers(make_dataset([weak, strong], stars))["at_stake"].to_list() == pytest.approx([1.2, 0.8], 0.1)


def add_estimates(measure, estimates, supervision="ratings"):
    return replace(measure, expected=estimates, mentioned=np.ones(len(estimates)), supervision=supervision)


@pytest.mark.parametrize("supervision", ["ratings", "overall stars", "model-labelled"])
def test_without_ratings_stars_are_regressed_on_all_complaints(make_measure, make_dataset, supervision):
    # Complaints about the pool accompany those about the wifi, and cost no stars themselves.
    rng = np.random.default_rng(0)
    has_wifi_complaint = rng.random(2000) < 0.3
    has_pool_complaint = rng.random(2000) < np.where(has_wifi_complaint, 0.9, 0.2)
    stars = rng.normal(4.5 - 2 * has_wifi_complaint, 0.5)
    unrated = make_measure("wifi", np.full(2000, np.nan))
    aspects = [add_estimates(replace(unrated, name="pool"), stars, supervision), unrated]
    spans = [(row, index, "negative", "") for index, row in np.argwhere([has_pool_complaint, has_wifi_complaint])] * 2
    wifi, pool = compute_drivers(
        make_dataset(aspects, Measure.from_ratings("stars", WIDE_SCALE, stars), spans)
    ).to_dicts()
    assert (wifi["aspect"], wifi["method"], wifi["n"]) == ("wifi", "complaint", has_wifi_complaint.sum())
    assert (wifi["effect"], wifi["at_stake"]) == pytest.approx((2, 0.6), abs=0.06)
    assert (pool["method"], pool["at_stake"]) == ("complaint", None)
    assert pool["stars_with"] == pytest.approx(stars[has_pool_complaint].mean())
    assert pool["stars_without"] - pool["stars_with"] > 1


def test_fewer_than_ten_complaints_give_no_effect(make_measure, make_dataset):
    stars = make_measure("stars", np.repeat([1, 5], [9, 91]))
    spans = [(row_index, 0, "negative", "") for row_index in range(9)]
    table = compute_drivers(make_dataset([make_measure("wifi", np.full(100, np.nan))], stars, spans))
    assert table.select("method", "effect", "stars_with").rows() == [(None, None, None)]


def test_aspects_are_ranked_by_complaint_share_without_overall_stars(make_measure, make_dataset):
    aspects = [make_measure(name, np.full(4, 3)) for name in ("rooms", "food")]
    table = compute_drivers(make_dataset(aspects, spans=[(0, 1, "negative", ""), (1, 0, "positive", "")]))
    assert table.select("aspect", "complaint_share", "at_stake").rows() == [("food", 0.25, None), ("rooms", 0, None)]
