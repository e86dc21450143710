from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from aspectra.errors import AspectraError
from aspectra.schema.scale import (
    Scale,
    get_level_counts,
    get_normalized_levels,
    interpolate_values,
    normalize_level_indices,
    to_level_values,
    to_unit_interval,
)

SCALES = [Scale(low=1, high=5), Scale(low=-1, high=0, step=0.5)]


@pytest.mark.parametrize(
    ("text", "level_values", "is_integer", "description"),
    [
        ("1:5", (1, 2, 3, 4, 5), True, "1-5"),
        ("-1:1", (-1, 0, 1), True, "-1 to 1"),
        ("1:2:0.5", (1, 1.5, 2), False, "1-2 in steps of 0.5"),
        ("0:0.3:0.1", (0, 0.1, 0.2, 0.3), False, "0-0.3 in steps of 0.1"),
    ],
)
def test_parse_valid_scale(text, level_values, is_integer, description):
    scale = Scale.parse(text)
    assert (scale.level_values, scale.is_integer, str(scale)) == (level_values, is_integer, description)


@pytest.mark.parametrize("text", ["", "5", "1-5", "5:1", "1:1", "1:5:0", "1:5:3", "0:1e9", "nan:5", "1:5:1e-320"])
def test_invalid_scale_is_rejected(text):
    with pytest.raises(AspectraError, match="scale"):
        Scale.parse(text)


@given(st.floats(), st.floats(), st.floats())
def test_arbitrary_bounds_give_scale_or_aspectra_error(low, high, step):
    with suppress(AspectraError):
        assert len(Scale(low=low, high=high, step=step).level_values) >= 2


@pytest.mark.parametrize("text", ["1:5", "0.5:5:0.5", "0:1:0.1", "-1:1:0.01", "0:200"])
def test_values_round_trip_through_level_indices(text):
    scale = Scale.parse(text)
    values = np.array([*scale.level_values, np.nan])
    level_indices = scale.to_level_indices(values)
    assert level_indices.tolist() == [*range(scale.level_count), -1]
    assert_array_equal(to_level_values(level_indices[:, None], [scale])[:, 0], values)


def test_round_to_levels_flags_values_off_the_scale():
    nearest_values, off_scale_mask = Scale(low=1, high=5).round_to_levels(np.array([2.00001, 3.7, 9, np.nan]))
    assert_array_equal(nearest_values, [2, 4, 5, np.nan])
    assert off_scale_mask.tolist() == [False, True, True, False]


def test_conversions_use_the_scale_of_each_aspect():
    level_indices = np.array([[3, 0], [-1, 2]])
    assert get_level_counts(SCALES).tolist() == [5, 3]
    assert_array_equal(to_level_values(level_indices, SCALES), [[4, -1], [np.nan, 0]])
    assert_array_equal(normalize_level_indices(level_indices, get_level_counts(SCALES)), [[0.5, -1], [np.nan, 1]])
    assert_array_equal(interpolate_values(np.array([[0.5, 1.5]]), SCALES), [[1.5, -0.25]])
    assert_array_equal(to_unit_interval(np.array([[2, -0.5]]), SCALES), [[0.25, 0.5]])


def test_normalized_levels_span_minus_one_to_one():
    assert get_normalized_levels(5).tolist() == [-1, -0.5, 0, 0.5, 1]
