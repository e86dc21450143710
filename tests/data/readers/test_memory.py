import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from aspectra.data import append_columns, open_table
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect

TEXTS = ["Good", None, "7"]
NEW_COLUMNS = pl.DataFrame({"pred": [4, None, 2], "mean": [3.5, None, 2.0], "evidence": [[{"start": 0}], None, []]})


@pytest.mark.parametrize(
    "source",
    [
        TEXTS,
        ("Good", float("nan"), 7),
        ["Good", pd.NA, "7"],
        np.array(TEXTS, dtype=object),
        pl.Series("body", TEXTS),
        pd.Series(TEXTS),
        pa.array(TEXTS),
    ],
)
def test_text_sequence_opens_as_text_only_table(source):
    table = open_table(source)
    assert (table.is_text_only, table.row_count, table.columns) == (True, 3, ["text"])
    assert table.read().get_texts(["text"])["text"].to_list() == TEXTS
    assert append_columns(source, NEW_COLUMNS, table).shape == (3, 4)


@pytest.mark.parametrize("constructor", [list, pl.DataFrame, pd.DataFrame, pa.Table.from_pylist])
def test_records_and_frames_open_with_named_columns(constructor):
    table = open_table(constructor([{"Body": "Good", "n": 4.5}, {"Body": None, "n": None}]))
    batch = table.read()
    assert not table.is_text_only
    assert open_table(table) is table
    assert batch.get_texts(["n", "body"]).to_dict(as_series=False) == {"n": ["4.5", None], "body": ["Good", None]}
    np.testing.assert_array_equal(batch.parse_ratings(Aspect(name="n", column="n")), [4.5, np.nan])


def test_pandas_round_trip_preserves_index_and_dtypes():
    source = pd.DataFrame(
        {
            "text": pd.Categorical(TEXTS),
            "n": pd.array([1, None, 3], dtype="Int8"),
            "at": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
            "day": pd.array([0, 1, None], dtype=pd.ArrowDtype(pa.date32())),
            0: [object(), 1, "a"],
        },
        index=["b", "a", "b"],
    )
    assert open_table(source).read().frame.select("text", "n").rows() == [("Good", 1), (None, None), ("7", 3)]
    result = append_columns(source, NEW_COLUMNS)
    pd.testing.assert_frame_equal(result[list(source.columns)], source)
    assert result["pred"].tolist() == [4, pd.NA, 2]
    assert result["evidence"].tolist() == [[{"start": 0}], None, []]


def test_arrow_round_trip_preserves_types():
    source = pa.table({"text": pa.array(TEXTS, pa.string())})
    result = append_columns(source, NEW_COLUMNS)
    assert result.select(["text"]).equals(source)
    assert result["pred"].to_pylist() == [4, None, 2]


def test_appending_existing_column_raises():
    with pytest.raises(AspectraError, match="already has 'pred'"):
        append_columns(NEW_COLUMNS.select("pred"), NEW_COLUMNS)


@pytest.mark.parametrize("source", [None, 5, {"text": "a"}, ["a", {"text": "b"}], [{"text": "b"}, "a"], [["a"]], [{}]])
def test_unsupported_source_raises(source):
    with pytest.raises(AspectraError, match="Give"):
        open_table(source)
