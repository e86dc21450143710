import csv
import json
from hashlib import blake2b
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.data.synthetic import sample_reviews
from aspectra.text.formulas import escape_formulas
from aspectra.text.hashes import find_hashed_texts, hash_texts
from aspectra.text.tokenizer import tokenize

SAVED_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "fast"
FRAGMENTS = st.sampled_from(["'", "=", "-", "+", "@", " ", "\n", "\t", "\0", "2", ".", "room", "&amp;", "很"])


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@a", " =a", "\t=a", "\r\n-a", "\0=a", "\uff1da", "-1e3+a"])
def test_formula_is_escaped(cell):
    assert escape_formulas(pl.Series([cell])).item() == f"'{cell}"


@pytest.mark.parametrize("cell", ["-2", "+4,5", "-1,234.50", "-$5", "-5%", "-.5e-3", "-", "a=b", "'=a", "'tis", ""])
def test_other_cell_is_unchanged(cell):
    assert escape_formulas(pl.Series([cell])).item() == cell


@given(st.lists(st.lists(FRAGMENTS, max_size=6).map("".join) | st.none(), min_size=1, max_size=20))
def test_escape_changes_neither_tokens_nor_hash(cells):
    original = pl.Series("text", cells, pl.String)
    escaped = escape_formulas(original)
    assert escape_formulas(escaped).equals(escaped)
    assert tokenize(escaped).equals(tokenize(original))
    assert hash_texts(escaped.to_frame()).tolist() == hash_texts(original.to_frame()).tolist()


@pytest.mark.parametrize("stored_text", [b"ok-rudestaff", b"ok'-rudestaff"])
def test_format_1_hash_matches_with_or_without_escape(stored_text):
    stored_hashes = np.frombuffer(blake2b(stored_text, digest_size=8).digest(), "<u8")
    texts = pl.DataFrame({"title": ["OK"] * 4, "review": ["-Rude staff", "'-Rude staff", "-Kind staff", None]})
    assert find_hashed_texts(texts, stored_hashes).tolist() == [True, True, False, False]
    assert find_hashed_texts(texts.clear(), stored_hashes).tolist() == []


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_rated_file_has_valid_offsets_and_rates_the_same(cli, rater, model, tmp_path, suffix):
    source = sample_reviews(30).select("title", "review").with_row_index()
    source = source.select(
        pl.when(pl.col("index") % period == 0).then(prefix + pl.col(name)).otherwise(name).alias(new_name)
        for name, new_name, prefix, period in (("review", "+ a", "- ", 2), ("title", "b", "=Rude staff. ", 3))
    ).vstack(pl.DataFrame({"+ a": [None], "b": ["?"]}, {"+ a": pl.String, "b": pl.String}))
    source.write_csv(tmp_path / "in.csv")
    output, text = tmp_path / f"out.{suffix}", ["title=b", "review=+ a"]
    assert cli("rate", model, tmp_path / "in.csv", "-o", output, "--evidence", "--text", ",".join(text)).returncode == 0
    with output.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="," if suffix == "csv" else "\t"))
    assert (rows[0]["'+ a"][:3], rows[0]["b"][:2], rows[-1]["service_evidence"]) == ("'- ", "'=", "")
    spans = [(row, span) for row in rows[:-1] for span in json.loads(row["service_evidence"])]
    assert {span["column"] for _, span in spans} == {"'+ a", "b"}
    assert all(row[span["column"]][span["start"] : span["end"]] == span["text"] for row, span in spans)

    escaped = [{name: row[name] for name in ("'+ a", "b")} for row in rows]
    assert rater.rate(escaped, text)[:, 2:].equals(rater.rate(source, text)[:, 2:])


def test_pick_escapes_unless_raw(cli, tmp_path):
    (tmp_path / "in.csv").write_text("title,review\nBad,-Rude staff\n")
    assert ",'-Rude staff," in cli("pick", SAVED_MODEL, tmp_path / "in.csv", "-o", "-").stdout
    assert ",-Rude staff," in cli("pick", SAVED_MODEL, tmp_path / "in.csv", "-o", "-", "--raw").stdout
