import logging

import numpy as np
import polars as pl
import pytest

from aspectra.data import infer_scale, open_table
from aspectra.data.rating_reader import RatingReader, read_ratings
from aspectra.data.scale_detection import infer_overall_scale
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import Scale

ROOMS = Aspect(name="rooms", column="score", scale=Scale(low=1, high=5))
STARS = ROOMS.model_copy(update={"name": "overall"})


def make_batch(*cells):
    return open_table(pl.DataFrame({"score": cells}, strict=False)).read()


def test_zero_stars_are_counted_once_across_batches(caplog):
    caplog.set_level(logging.INFO)
    reader = RatingReader(STARS)
    assert [reader.read_level_indices(make_batch(0, stars)).tolist() for stars in (1, 5)] == [[-1, 0], [-1, 4]]
    reader.report_summary()
    assert caplog.messages == ["Column 'score' has 2 value(s) of 0, below the scale 1-5. They are read as not given."]


def test_zero_is_a_rating_on_a_scale_from_zero():
    assert read_ratings(make_batch(0, 7.5), STARS.model_copy(update={"scale": Scale.parse("0:10")})).tolist() == [
        0,
        7.5,
    ]


@pytest.mark.parametrize(("aspect", "cell"), [(ROOMS, 0), (STARS, 7), (STARS, -1), (STARS, 5.2), (STARS, "4/10")])
def test_values_outside_the_scale_are_rejected(aspect, cell):
    with pytest.raises(AspectraError, match="row 0"):
        read_ratings(make_batch(cell), aspect)


def test_decimal_scores_are_exact_as_values_and_rounded_as_levels():
    batch = make_batch(7.9, 5.2, 10.0, 2.5, 7.5)
    aspect = infer_scale(batch, Aspect(name="rooms", column="score"))
    assert (str(aspect.scale), aspect.continuous) == ("1-10", True)
    assert read_ratings(batch, aspect).tolist() == [7.9, 5.2, 10, 2.5, 7.5]
    assert RatingReader(aspect).read_level_indices(make_batch(7.9, 5.2)).tolist() == [7, 4]


def test_single_decimal_among_integers_is_a_typing_error():
    with pytest.raises(AspectraError, match=r"'3\.7' is not on the scale"):
        read_ratings(make_batch(*[4.0] * 30, 3.7), ROOMS)


def test_overall_scale_of_report_ignores_zero_stars():
    batch = make_batch(0, 2, 5)
    overall = infer_overall_scale(batch, Aspect(name="overall", column="score"))
    np.testing.assert_array_equal(read_ratings(batch, overall), [np.nan, 2, 5])


def test_labels_are_read_only_if_one_mapping_fits():
    assert read_ratings(make_batch("Good", "Very good", "Excellent"), ROOMS).tolist() == [3, 4, 5]
    assert read_ratings(make_batch("FIVE"), STARS).tolist() == [5]
    with pytest.raises(AspectraError, match="'Good' is not a rating"):
        read_ratings(make_batch("Good", "Excellent"), ROOMS)


def test_later_batch_keeps_the_mapping_of_earlier_batches():
    reader = RatingReader(ROOMS)
    assert reader.read_values(make_batch("Very poor", "Good")).tolist() == [1, 4]
    assert reader.read_values(make_batch("Good")).tolist() == [4]


def test_stored_labels_exclude_built_in_ones():
    aspect = Aspect(**dict(ROOMS) | {"labels": {"Agree": 2}})
    assert read_ratings(make_batch("AGREE"), aspect).tolist() == [2]
    with pytest.raises(AspectraError, match="'Strongly agree' is not a rating"):
        read_ratings(make_batch("Strongly agree"), aspect)
