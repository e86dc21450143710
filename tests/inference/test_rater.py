import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from aspectra import AspectraError, Rater
from aspectra.compiled import get_cache_directory
from aspectra.data.synthetic import ASPECTS


def test_aspects_are_rated_independently(rater):
    row = rater.rate(["Delightful staff, filthy room."]).row(0, named=True)
    assert row["service_pred"] >= 4
    assert row["rooms_pred"] <= 2
    assert [row[f"{aspect}_mentioned"] for aspect in ASPECTS] == [True, True, False, False]


def test_rate_preserves_row_order_and_input_cells(rater):
    table = pl.DataFrame(
        {"id": ["007", "8", "9", "10"], " TITLE": None, "Review": ["Rude staff", None, "Rude staff", "NA"]}
    )
    result = rater.rate(table)
    assert result[table.columns].equals(table)
    assert result.columns[3:7] == ["rooms_pred", "rooms_expected", "rooms_confidence", "rooms_mentioned"]
    assert result["service_pred"].is_null().to_list() == [False, True, False, True]
    assert result["service_expected"][0] == pytest.approx(result["service_expected"][2])


def test_rate_returns_the_input_table_type(rater, unseen):
    expected = rater.rate(unseen[:5])["food_pred"].to_list()
    result = rater.rate(unseen[:5].to_pandas().set_axis([9, 7, 7, 3, 1]))
    assert isinstance(result, pd.DataFrame)
    assert (result.index.tolist(), result["food_pred"].tolist()) == ([9, 7, 7, 3, 1], expected)
    assert rater.rate(unseen[:5].to_arrow()).column("food_pred") == pa.chunked_array([expected])
    assert rater.rate(unseen[:5].to_dicts())["food_pred"].to_list() == expected
    assert rater.rate(unseen[:0]).shape == (0, unseen.width + 16)


def test_overall_stars_affect_ratings_unless_disabled(rater):
    table = pl.DataFrame({"title": None, "review": ["We stayed for 2 nights"] * 3, "stars": [1, 5, None]})
    one_star, five_stars, no_stars = rater.rate(table)["service_expected"]
    assert one_star + 0.5 < five_stars
    assert rater.rate(table, overall=False)["service_expected"].to_list() == pytest.approx([no_stars] * 3, abs=1e-5)


@pytest.mark.parametrize("texts", [[], [None], [None, ""], ["12"]])
def test_table_without_rows_or_spans_has_the_usual_columns(rater, texts):
    result = rater.rate(pl.DataFrame({"title": texts, "review": texts}).cast(pl.String), evidence=True)
    expected = rater.rate(pl.DataFrame({"title": ["Hi"], "review": ["The staff was rude."]}), evidence=True)
    assert (len(result), result.schema) == (len(texts), expected.schema)


def test_thread_count_does_not_change_results(model, unseen):
    table = pl.concat([unseen] * 25)
    assert Rater.load(model, threads=1).rate(table).equals(Rater.load(model, threads=3).rate(table))


def test_confidence_is_capped_for_out_of_distribution_text(rater, caplog):
    result = rater.rate(["Das Zimmer war wunderbar, das Personal sehr freundlich.", "房间很好", "The staff was rude."])
    assert (result["service_confidence"] <= 0.2001).to_list() == [True, True, False]
    assert "2 row(s) have text that is mostly unknown" in caplog.text


def test_confidence_is_calibrated(rater, unseen):
    assert rater.evaluate(unseen).calibration_error < 0.06


def test_evaluate_matches_scores_computed_from_rate(rater, unseen):
    result = rater.rate(unseen)
    errors = np.column_stack([(result[f"{aspect}_pred"] - result[aspect]).to_numpy() for aspect in ASPECTS])
    errors = errors[~np.isnan(errors)]
    scores = rater.evaluate(unseen)
    assert (scores.n, scores.left_out) == (len(errors), 0)
    assert (scores.accuracy, scores.mse, scores.mae, scores.within_one) == pytest.approx(
        (100 * np.mean(errors == 0), np.mean(errors**2), np.abs(errors).mean(), 100 * np.mean(np.abs(errors) <= 1))
    )
    assert scores.accuracy_interval[0] < scores.accuracy < scores.accuracy_interval[1]
    food_scores = scores.aspects["food"]
    assert 100 * np.trace(food_scores.confusion) / np.sum(food_scores.confusion) == pytest.approx(food_scores.accuracy)
    assert scores.beats_majority


def test_evaluate_excludes_training_reviews_regardless_of_case(rater, reviews, unseen):
    uppercase_reviews = reviews.with_columns(pl.col("review").str.to_uppercase())
    scores = rater.evaluate(pl.concat([uppercase_reviews, unseen]))
    assert scores.reviews == rater.evaluate(unseen).reviews + rater.rating.dev.reviews
    assert scores.left_out > 1000


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"title": ["a"], "reviews": ["b"]}, "'reviews'.*`text`"),
        ({"title": ["a"], "review": ["b"], "food_pred": [1]}, "food_pred"),
        ({"title": ["a"], "review": ["b"], "stars": [9]}, "stars"),
    ],
    ids=["missing text column", "output column exists", "stars off scale"],
)
def test_invalid_table_is_rejected(rater, table, message):
    with pytest.raises(AspectraError, match=message):
        rater.rate(pl.DataFrame(table))


def test_rating_imports_no_training_library_and_writes_no_file(model, tmp_path):
    code = (
        "import sys, aspectra; aspectra.Rater.load(sys.argv[1]).rate(['Rude staff'], evidence=True);"
        "assert not {'torch', 'gensim', 'sklearn'} & set(sys.modules)"
    )
    environment = {"HOME": str(tmp_path), "NUMBA_CACHE_DIR": get_cache_directory()}  # machine code is cached apart
    subprocess.run([sys.executable, "-c", code, model], env=environment, cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())  # ONNX Runtime's telemetry would write its device id here
