import numpy as np
import polars as pl
import pytest
from scipy import sparse

from aspectra.analysis.complaints import SUBJECT_SCHEMA, Complaints
from aspectra.analysis.dataset import AnalysisDataset, Measure
from aspectra.schema.scale import Scale

FIVE_POINT_SCALE = Scale(low=1, high=5)


@pytest.fixture
def make_measure():
    """Return a factory of measures with reviewers' ratings, which rounds `values` to the scale 1-5."""
    return lambda name, values: Measure.from_ratings(name, FIVE_POINT_SCALE, np.clip(np.rint(values), 1, 5))


@pytest.fixture
def make_dataset():
    """Return a factory of datasets. Each of its `spans` is (row index, aspect index, polarity, text)."""

    def build_dataset(aspects, overall=None, spans=(), texts=None):
        schema = {"row": pl.Int64, "aspect": pl.Int64, "polarity": pl.String, "text": pl.String}
        text_frame = pl.DataFrame({"text": texts or [""] * len(aspects[0].ratings)})
        evidence = pl.DataFrame(list(spans), schema, orient="row")
        evidence = evidence.with_columns(column=pl.lit("text"), start=0, end=pl.col("text").str.len_chars())
        return AnalysisDataset(tuple(aspects), overall, text_frame, evidence)

    return build_dataset


@pytest.fixture
def make_complaints():
    """Return a factory of complaints, from a (reviews,) mask for each aspect and for each theme, by name."""

    def build_complaints(aspects, themes=None):
        themes = themes or {}
        rows = [("aspect", name, None) for name in aspects] + [("theme", name, i) for i, name in enumerate(themes)]
        matrix = sparse.csr_array(np.array([*aspects.values(), *themes.values()], np.int64))
        return Complaints(pl.DataFrame(rows, SUBJECT_SCHEMA, orient="row"), matrix)

    return build_complaints
