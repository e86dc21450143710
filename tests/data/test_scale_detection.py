import datetime

import numpy as np
import polars as pl
import pytest

from aspectra.data import infer_scale, open_table
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import Scale


def make_batch(cells, **other_columns):
    return open_table(pl.DataFrame({"Rooms": pl.Series(cells, strict=False), **other_columns})).read()


def make_aspect(scale=None, missing=()):
    return Aspect(name="rooms", column="rooms", scale=scale and Scale.parse(scale), missing=missing)


def sample_ratings(maximum, count):
    return np.random.default_rng(maximum).integers(1, maximum + 1, count).tolist()


def test_aspect_without_column_is_unrated_and_unchanged():
    aspect, batch = Aspect(name="wifi", column=None), make_batch([1, 2])
    assert np.isnan(batch.parse_ratings(aspect)).tolist() == [True, True]
    assert infer_scale(batch, aspect) == aspect


@pytest.mark.parametrize(
    ("cells", "configured_scale", "expected_scale"),
    [
        ([3, 4, 4], None, "1:5"),
        ([3, 8, 4], None, "1:10"),
        (["3/10", "4/10"], None, "1:10"),
        ([12, 16, 9], None, "1:20"),
        ([88, 92, 75], None, "1:100"),
        ([2.5, 4, 3.5], None, "1:5:0.5"),
        ([0.5, 4, 3.5], None, "0.5:5:0.5"),
        (sample_ratings(7, 200), None, "1:7"),
        ([0, 2.5, 4], "0:5", "0:5:0.5"),
        ([-1, 0, 1], "-1:1", "-1:1"),
    ],
)
def test_scale_is_inferred_from_ratings(cells, configured_scale, expected_scale):
    assert infer_scale(make_batch(cells), make_aspect(configured_scale)).scale == Scale.parse(expected_scale)


@pytest.mark.parametrize(
    ("outlier", "message"),
    [
        ("55", "is not on the scale 1-5"),
        ("3.7", "is not on the scale 1-5"),
        ("3.5", "is not on the scale 1-5"),
        ("7", "is not on the scale 1-5"),
        ("good", "is not a rating"),
        ("1,000", "is not a rating"),
        ("4-5", "is not a rating"),
    ],
)
def test_outlier_error_names_row_and_column(outlier, message):
    with pytest.raises(AspectraError, match=f"row 30 .*'Rooms': '{outlier}' {message}"):
        infer_scale(make_batch([*map(str, sample_ratings(5, 30)), outlier]), make_aspect())


def test_mixed_denominators_are_rejected():
    with pytest.raises(AspectraError, match=r"row 2 .*'4/10' is not out of 5"):
        infer_scale(make_batch(["4/5", "3/5", "4/10"]), make_aspect())


def test_zero_rating_requires_missing_or_scale():
    batch = make_batch([4, 0, 5, 0])
    message = r"'Rooms' has 2 zero or negative.*row 1 .*`missing=0`.*`scale='0:5'`"
    with pytest.raises(AspectraError, match=message) as raised:
        infer_scale(batch, make_aspect())
    assert raised.value.parameters == {"missing": None, "scale": None}
    with pytest.raises(AspectraError, match=r"under \[overall\] in `config`") as raised:
        infer_scale(batch, Aspect(name="overall", column="rooms"))
    assert raised.value.parameters == {"config": None}
    assert infer_scale(batch, make_aspect(missing=(0,))).scale == Scale(low=1, high=5)


def test_column_without_ratings_is_rejected():
    with pytest.raises(AspectraError, match="has no ratings"):
        infer_scale(make_batch([None, "N/A"]), make_aspect())


@pytest.fixture
def mixed_scale_ratings():
    """150 ratings on 1-5, followed by 151 on 1-10."""
    return [*sample_ratings(5, 150), 9, *sample_ratings(10, 150)]


def test_range_change_in_row_order_is_rejected(mixed_scale_ratings):
    with pytest.raises(AspectraError, match=r"'Rooms' changes range: its 150 ratings before the table, row 150"):
        infer_scale(make_batch(mixed_scale_ratings), make_aspect())
    with pytest.raises(AspectraError, match="150 ratings after"):
        infer_scale(make_batch(mixed_scale_ratings[::-1]), make_aspect())


def test_range_change_in_date_order_is_rejected(mixed_scale_ratings):
    start_date = datetime.date(2023, 1, 1)
    days = [f"{start_date + datetime.timedelta(index):%d %B %Y}" for index in range(len(mixed_scale_ratings))]
    shuffled = make_batch(mixed_scale_ratings, day=days).frame.sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(AspectraError, match=r"150 ratings before .* in order of 'day'"):
        infer_scale(open_table(shuffled).read(), make_aspect())


def test_range_change_only_warns_if_scale_is_configured(mixed_scale_ratings, caplog):
    infer_scale(make_batch(mixed_scale_ratings), make_aspect("1:10"))
    assert "changes range" in caplog.text


@pytest.mark.parametrize("noise_std", [0, 0.5, 1, 2])
@pytest.mark.parametrize("direction", [1, -1])
def test_table_sorted_by_rating_is_not_range_change(noise_std, direction):
    overall = np.sort(sample_ratings(10, 2000))[::direction]
    cells = np.clip(np.rint(overall + np.random.default_rng(0).normal(0, noise_std, 2000)), 1, 10)
    assert infer_scale(make_batch(cells), make_aspect()).scale == Scale(low=1, high=10)


def test_table_grouped_by_sentiment_is_not_range_change():
    cells = sample_ratings(5, 200) + [rating + 5 for rating in sample_ratings(5, 200)]
    assert infer_scale(make_batch(cells), make_aspect()).scale == Scale(low=1, high=10)
