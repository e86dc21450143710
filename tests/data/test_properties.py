"""Property tests: every input either parses or raises AspectraError, and the row count is preserved."""

import csv
import json
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aspectra.data import infer_scale, open_table, write_table
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect
from aspectra.workflows.inspect import inspect_table

deterministic_settings = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
special_character_texts = st.text('ab1 ,;\t|"\r\n=é很😀\0\ufeff', max_size=8)
text_cells = st.none() | special_character_texts | st.text(max_size=8)
json_values = st.recursive(
    text_cells | st.booleans() | st.integers() | st.floats() | st.just("\ud83d"),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.sampled_from("ab"), children),
    max_leaves=5,
)
json_records = st.fixed_dictionaries({"id": st.integers()}, optional={"x": json_values})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
@deterministic_settings
@given(texts=st.lists(text_cells, min_size=1, max_size=6))
def test_write_read_round_trip(tmp_path, suffix, texts):
    path = tmp_path / f"out{suffix}"
    frame = pl.DataFrame({"id": range(len(texts)), "text": pl.Series(texts, dtype=pl.String)})
    assert write_table(path, [frame], raw=True) == len(texts)
    assert [text or None for text in open_table(path).read().frame["text"]] == [text or None for text in texts]


@deterministic_settings
@given(
    texts=st.lists(special_character_texts, max_size=6),
    separator=st.sampled_from(",;\t|"),
    line_terminator=st.sampled_from(["\r\n", "\r"]),
)
def test_csv_dialect_is_detected(tmp_path, texts, separator, line_terminator):
    with (tmp_path / "in.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_terminator, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("id", "text"), *enumerate(texts)])
    assert open_table(tmp_path / "in.csv").read().frame["text"].to_list() == [text or None for text in texts]


@deterministic_settings
@given(
    prefix=st.sampled_from([b"", b"a,b\n", b"a\tb\n", b'{"a":', b"\xff\xfe", b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04"]),
    body=st.binary(max_size=40) | st.lists(special_character_texts).map(lambda texts: "".join(texts).encode()),
)
def test_arbitrary_bytes_parse_or_raise_aspectra_error(tmp_path, prefix, body):
    (tmp_path / "in.csv").write_bytes(prefix + body)
    with suppress(AspectraError):
        inspect_table(tmp_path / "in.csv")


@deterministic_settings
@given(records=st.lists(json_records, min_size=1, max_size=4))
def test_arbitrary_records_preserve_row_count(tmp_path, records):
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    for source in (records, tmp_path / "in.jsonl"):
        batch = open_table(source).read()
        assert batch.get_texts(["id"])["id"].to_list() == [str(record["id"]) for record in records]
        assert write_table(tmp_path / "out.csv", [batch.frame]) == inspect_table(source).row_count == len(records)


@deterministic_settings
@given(st.lists(st.integers(-1, 21) | st.floats() | st.text("0145/.,- e★", max_size=4) | st.none(), min_size=1))
def test_arbitrary_ratings_fit_inferred_scale_or_raise_aspectra_error(cells):
    batch = open_table([{"n": cell} for cell in cells]).read()
    with suppress(AspectraError):
        aspect = infer_scale(batch, Aspect(name="n", column="n"))
        ratings = batch.parse_ratings(aspect)
        assert len(ratings) == len(cells)
        # A decimal score may lie between two levels.
        assert all(aspect.scale.low <= rating <= aspect.scale.high for rating in ratings[~np.isnan(ratings)])
