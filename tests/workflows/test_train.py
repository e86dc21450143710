import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, train
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.training.datasets import select_dev_rows

TEXT_COLUMNS = ["title", "review"]
UNRATED_CONFIG = AspectsConfig(aspects=(Aspect(name="x", column=None),))


def test_duplicate_texts_stay_on_one_side_of_the_dev_split():
    hashes = np.arange(1000) % 400
    dev_mask = select_dev_rows(hashes, np.ones(1000, bool), np.random.default_rng(0))
    assert len(set(hashes[dev_mask])) == 40
    assert not set(hashes[dev_mask]) & set(hashes[~dev_mask])


def test_train_handles_scales_missing_values_dev_and_unlabelled_tables():
    """Also checks determinism, which saves two slow training runs in a separate test."""

    def transform_ratings(table):
        noise = np.random.default_rng(0).integers(1, 6, len(table))
        return table.select("review", rooms=pl.col("rooms").fill_null(0) * 2, food=pl.col("food") / 2 + 2, q7=noise)

    reviews, dev = transform_ratings(sample_reviews(150)), transform_ratings(sample_reviews(80, seed=1))
    text = ["The sauna was hot.", "A cold sauna.", "No sauna.", *sample_reviews(300, seed=2)["review"]]
    options = {"missing": 0, "dev": pl.concat([dev, reviews[:9]]), "unlabelled": text, "pretrained": False}
    first, second = (train(reviews, "review", ["rooms", "food", "q7"], **options) for _ in range(2))
    assert [str(aspect.scale) for aspect in first.aspects] == ["1-10", "1-5 in steps of 0.5", "1-5"]
    assert first.rating.dev.reviews == 80
    assert "sauna" in first.artifacts.vocabulary.tokens
    assert first.evaluate(dev).aspects["rooms"].n == (dev["rooms"] > 0).sum()
    rated = first.rate(dev, evidence=True)
    assert rated.equals(second.rate(dev, evidence=True))
    assert rated["food_pred"].is_in(first.aspects[1].scale.level_values).all()
    # q7 is independent of the text, so whether it is mentioned is unknown, not false.
    assert rated["q7_mentioned"].null_count() == rated["q7_evidence"].null_count() == 80


def test_init_preserves_accuracy_and_extends_vocabulary(rater, unseen):
    new_reviews = (
        sample_reviews(200, seed=5).with_columns(pl.col("review").str.replace_all("rude", "churlish")).drop("price")
    )
    continued_rater = train(new_reviews, init=rater)
    assert "churlish" in continued_rater.artifacts.vocabulary.tokens
    assert continued_rater.evaluate(unseen).aspects["price"].mse < 1.15 * rater.evaluate(unseen).aspects["price"].mse
    assert continued_rater.evaluate(pl.concat([new_reviews, sample_reviews(100).drop("price")])).left_out > 240


def test_unrated_aspect_trains_with_rated_aspects(reviews, unseen):
    food = Aspect(name="food", column=None, keywords=("food", "breakfast", "dinner", "coffee", "buffet"))
    config = AspectsConfig(aspects=(Aspect(name="rooms", column="rooms"), food))
    rater = train(reviews[:600], TEXT_COLUMNS, config=config, overall="stars", pretrained=False)
    assert [aspect.supervision for aspect in rater.aspects] == ["ratings", "overall stars"]
    rated = rater.rate(unseen, overall=False)
    assert (rated["rooms_confidence"].null_count(), rated["food_confidence"].null_count()) == (0, len(unseen))
    assert rated.select(pl.corr("food", "food_expected")).item() > 0.4


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"aspects": ["room"]}, "'rooms'"),
        ({"food": pl.when(pl.col("id") == "00004").then(55).otherwise("food")}, {}, "row 3"),
        ({"food": pl.when(pl.col("id") == "00004").then(pl.lit("good")).otherwise("food")}, {}, "'good'"),
        ({"food": pl.col("food").fill_null(0)}, {}, "`missing=0`"),
        ({"food": pl.when(pl.col("id") < "00003").then("food")}, {}, "too few"),
        ({"title": None, "review": pl.lit("N/A")}, {}, "has no text"),
        ({}, {"network": "slow"}, "fast, comprehension"),
        ({}, {"settings": {"hops": 3}}, "The network's settings are"),
        ({}, {"aspects": None, "config": UNRATED_CONFIG, "pretrained": False}, "`sentiment_model`"),
        ({}, {"aspects": None, "config": UNRATED_CONFIG, "network": "comprehension"}, "`sentiment_model`"),
        ({}, {"resume": True}, "needs `output`"),
    ],
)
def test_invalid_input_is_rejected_before_training(columns, options, message):
    with pytest.raises(AspectraError, match=message):
        train(sample_reviews(60).with_columns(**columns), TEXT_COLUMNS, **{"aspects": ASPECTS} | options)


def test_output_directory_with_other_files_is_not_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("user data")
    with pytest.raises(AspectraError, match=r"thesis\.txt"):
        train(sample_reviews(60), TEXT_COLUMNS, ASPECTS, output=tmp_path)
    assert (tmp_path / "thesis.txt").read_text() == "user data"


def test_best_preset_distills_ensemble_into_one_network(unseen, caplog):
    caplog.set_level("INFO", "aspectra")
    options = {"unlabelled": sample_reviews(300, seed=4), "overall": "stars", "settings": {"width": 16}, "epochs": 2}
    rater = train(sample_reviews(300), ["title", "review"], ASPECTS, preset="best", teacher=False, **options)
    assert (rater.manifest.settings["width"], rater.manifest.settings["convolutions"]) == (16, 3)
    stages = [message.split(":")[0] for message in caplog.messages if " epochs in " in message]
    assert stages == ["Vectors", *(f"Ratings {member} of 4" for member in (1, 2, 3, 4)), "Ensemble's labels", "Ratings"]
    scores = rater.evaluate(unseen)
    assert scores.mse < 0.9 * scores.majority_mse


def test_preset_of_another_network_is_rejected(reviews):
    with pytest.raises(AspectraError, match=r"`preset` is 'best'\. Choose from: default\. The comprehension"):
        train(reviews, "review", ASPECTS, network="comprehension", preset="best")
