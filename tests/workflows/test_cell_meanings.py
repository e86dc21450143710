"""Ratings in words, decimal scores, placeholders and columns of the same name, through the workflows."""

import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aspectra.data import open_table, scale_detection
from aspectra.data.synthetic import sample_reviews
from aspectra.errors import AspectraError
from aspectra.inference.rater import Rater
from aspectra.persistence import keys
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.schema.manifest import Manifest
from aspectra.text.hashes import hash_texts
from aspectra.workflows.aspect_config import resolve_aspects
from aspectra.workflows.inspect import inspect_table
from aspectra.workflows.pick import pick
from aspectra.workflows.report import analyse
from aspectra.workflows.supervision import assign_supervision
from aspectra.workflows.training_tables import read_training_table

SAVED_MODEL = Path(__file__).parents[1] / "saved/format-1/fast"
SATISFACTION = dict(enumerate(["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"], 1))
NUMBER_WORDS = dict(enumerate(["ONE", "TWO", "THREE", "FOUR", "FIVE"], 1))
REVIEWS = sample_reviews(60, seed=7).select("title", "review", "rooms", "service", "price", "stars")
REVIEWS_IN_WORDS = REVIEWS.with_columns(
    pl.col("rooms", "service").replace_strict(SATISFACTION), pl.col("stars").replace_strict(NUMBER_WORDS)
)


def load_rater(aspect_name=None, **fields):
    """Return the saved model, with `fields` changed in one aspect and passed through its stored JSON."""
    artifacts = Rater.load(SAVED_MODEL).artifacts
    manifest = artifacts.manifest.model_dump()
    for aspect in manifest["rating"]["aspects"]:
        aspect |= fields if aspect["name"] == aspect_name else {}
    stored_manifest = Manifest.model_validate(manifest).model_dump_json()
    return Rater(artifacts.with_manifest(Manifest.model_validate_json(stored_manifest)))


def compute_overview(rater, reviews, **options):
    overview = analyse(rater, reviews, quotes=False, **options).tables["overview"]
    return {row["aspect"]: row for row in overview.iter_rows(named=True)}


def test_words_give_the_same_results_as_numbers(caplog):
    caplog.set_level(logging.INFO)
    rater = load_rater()
    assert rater.evaluate(REVIEWS_IN_WORDS) == rater.evaluate(REVIEWS)
    assert caplog.text.count("'Satisfied' = 4") == 2
    assert "'FIVE' = 5" in caplog.text
    assert compute_overview(rater, REVIEWS_IN_WORDS) == compute_overview(rater, REVIEWS)


def test_training_reads_words_and_keeps_their_mapping():
    config = AspectsConfig(
        aspects=(Aspect(name="rooms", column="rooms"),), overall=Aspect(name="overall", column="stars")
    )
    reviews, config = read_training_table(open_table(REVIEWS_IN_WORDS), ["review"], config, None)
    assert reviews.level_indices[:, 0].tolist() == (REVIEWS["rooms"].fill_null(0) - 1).to_list()
    assert (dict(config.aspects[0].labels)["satisfied"], dict(config.overall.labels)["five"]) == (4, 5)


def test_stored_labels_apply_in_evaluation():
    labels = {"mies": 1, "mau": 2, "okay": 3, "gut": 4, "prima": 5}
    reviews = REVIEWS.with_columns(pl.col("rooms").replace_strict({value: label for label, value in labels.items()}))
    assert load_rater("rooms", labels=labels).evaluate(reviews) == load_rater().evaluate(REVIEWS)


def test_report_averages_decimal_scores_exactly():
    overview = compute_overview(load_rater(), REVIEWS.with_columns(score=pl.Series([7.9, 5.8] * 30)), overall="score")
    assert (overview["Overall stars"]["scale"], overview["Overall stars"]["mean"]) == ("1-10", pytest.approx(6.85))


def test_zero_stars_are_rated_as_missing_stars():
    rater = load_rater()
    rated, expected = (rater.rate(REVIEWS.with_columns(stars=pl.lit(stars, pl.Int64))) for stars in (0, None))
    assert rated.drop("stars").equals(expected.drop("stars"))
    assert rated["stars"].unique().to_list() == [0]


@pytest.mark.parametrize("placeholder", ["No Negative", " no positive ", "N/A", "[deleted]", "(No title)"])
def test_placeholder_is_rated_as_empty_and_stays_in_output(placeholder):
    rater = load_rater()
    rated, expected = (rater.rate(REVIEWS.with_columns(title=pl.lit(title))) for title in (placeholder, ""))
    assert rated.drop("title").equals(expected.drop("title"))
    assert rated["title"].unique().to_list() == [placeholder]


@pytest.mark.parametrize("repeat_count", [1, 100])
def test_opinions_are_not_placeholders(repeat_count):
    opinions = ["No negative points at all", "Nothing", "None", "No comment can do it justice"]
    batch = open_table(pl.DataFrame({"cons": [*opinions, "No Negative"] * repeat_count})).read()
    assert batch.get_texts(["cons"])["cons"].to_list() == [*opinions, None] * repeat_count


def test_texts_hashed_with_placeholders_count_as_seen():
    rater, texts = load_rater(), pl.DataFrame({"title": ["No Negative"], "review": ["A fine room."]})
    rater.artifacts.arrays[keys.SEEN_HASHES] = hash_texts(texts)
    assert rater.has_seen(texts).tolist() == [True]


@pytest.mark.parametrize("amounts", [[120, 95], [1.99, 4.25], ["$3", "$4"]])
def test_money_column_is_not_ratings_of_unrated_aspect(amounts, caplog):
    rater, reviews = load_rater("price", column=None), REVIEWS.with_columns(price=pl.Series(amounts * 30))
    assert compute_overview(rater, reviews)["price"]["source"] == "estimate"
    assert "Column 'price' is not read as ratings of the aspect 'price': 60 of its 60 values" in caplog.text
    assert "price" not in rater.evaluate(reviews).aspects
    sheet = pick(rater, reviews.drop("rooms", "service"), 5)
    assert sheet["price"].null_count() == 5
    assert set(sheet["price_"]) <= set(amounts)


def test_column_matched_by_name_counts_if_it_fits():
    assert compute_overview(load_rater("price", column=None), REVIEWS)["price"]["source"] == "reviewers"


def test_evaluation_rejects_typing_error_in_column_matched_by_name():
    with pytest.raises(AspectraError, match="'55' is not on the scale"):
        load_rater("price", column=None).evaluate(REVIEWS.with_columns(price=pl.Series([55] + [4] * 59)))


@pytest.mark.parametrize("aspects", [None, ["rooms"], ["service"]])
def test_further_training_keeps_every_field_of_an_aspect(aspects):
    fields = {"description": "the bedroom", "exclude": ("room service",), "labels": (("gut", 4),), "continuous": True}
    initial_rating, table = load_rater("rooms", **fields).rating, open_table(REVIEWS)
    config = resolve_aspects(table, aspects, None, None, None, None, initial_rating)
    reviews, config = read_training_table(table, ["review"], config, initial_rating)
    rooms = assign_supervision(config, reviews.level_indices, reviews.overall_indices, "", False, initial_rating)[0]
    assert {name: getattr(rooms, name) for name in fields} == fields


def test_further_training_can_change_description():
    config = AspectsConfig(aspects=(Aspect(name="rooms", column="rooms", description="the suite"),))
    initial_rating = load_rater("rooms", description="the bedroom", exclude=("bar",)).rating
    rooms = resolve_aspects(open_table(REVIEWS), None, config, None, None, None, initial_rating).aspects[0]
    assert (rooms.description, rooms.exclude) == ("the suite", ("bar",))


def test_inspect_shows_mapping_and_placeholders():
    notes = inspect_table(
        REVIEWS_IN_WORDS.with_columns(review=pl.Series(["No Negative", *REVIEWS["review"][1:]]))
    ).notes
    assert notes[0].startswith("1 text cell(s) hold only a placeholder")
    assert "'Dissatisfied' = 2, 'Neutral' = 3" in notes[1]


def test_inspect_sorts_by_each_date_column_once(monkeypatch):
    examined_columns, detect_dates = [], scale_detection.detect_dates
    monkeypatch.setattr(
        scale_detection, "detect_dates", lambda cells: examined_columns.append(cells.name) or detect_dates(cells)
    )
    rng = np.random.default_rng(0)
    ratings = {f"q{index}": rng.integers(1, 11, 60) for index in range(20)}
    inspection = inspect_table(REVIEWS.select("review", day=pl.lit("2024-03-31"), **ratings))
    assert (len(inspection.aspects), examined_columns) == (20, ["day"])
