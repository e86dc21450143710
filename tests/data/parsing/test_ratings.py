import numpy as np
import polars as pl

from aspectra.data import open_table
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import Scale


def parse_cells(cells, scale, missing=()):
    aspect = Aspect(name="rooms", column="rooms", scale=Scale.parse(scale), missing=missing)
    return open_table(pl.DataFrame({"Rooms": cells})).read().parse_ratings(aspect)


def test_rating_formats_and_missing_markers():
    fours = ["4", "4.0", " 4 ", "4/5", "4 / 5", "4 Stars", "4.0 out of 5 stars", "4,0", "★★★★☆", "4E+00"]
    missing_cells = [None, "", " ", "NA", "N/A", "n/a", "NaN", "0", "−1"]
    ratings = parse_cells([*fours, "3,5", *missing_cells], "1:5:0.5", missing=(0, -1))
    np.testing.assert_array_equal(ratings, [4] * len(fours) + [3.5] + [np.nan] * len(missing_cells))


def test_float32_ratings_round_to_levels():
    assert parse_cells(np.array([0.1, 0.3], dtype=np.float32), "0:1:0.1").tolist() == [0.1, 0.3]
