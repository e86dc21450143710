from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra import Rater
from aspectra.data.synthetic import ASPECTS

COMPREHENSION_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "comprehension"
NOISE_FRAGMENTS = [
    "😀",
    "👨‍👩‍👧",
    "&amp;",
    "&eacute; ",
    "<br />",
    "<b>",
    "  ",
    "\r\n",
    "İİ ",
    "ẞ ",
    "e\u0301 ",
    "很好。",
    ". ",
    ", ",
    "\u200b ",
]
OPINION_FRAGMENTS = [" the staff was rude", " Tiny room", " such a tasty breakfast"]
fragments = st.sampled_from(NOISE_FRAGMENTS + OPINION_FRAGMENTS) | st.text(max_size=4)
cells = st.none() | st.lists(fragments, max_size=10).map("".join)


@pytest.fixture(scope="module", params=["fast", "comprehension"])
def network_rater(request, rater):
    return rater if request.param == "fast" else Rater.load(COMPREHENSION_MODEL)


def test_polarity_is_assigned_per_clause(rater):
    row = rater.rate(["Lovely staff, tiny room. We stayed for 3 nights."], evidence=True).row(0, named=True)
    assert row["service_evidence"] == [
        {"column": "text", "start": 0, "end": 12, "text": "Lovely staff", "polarity": "positive"}
    ]
    assert row["rooms_evidence"] == [
        {"column": "text", "start": 14, "end": 24, "text": "tiny room.", "polarity": "negative"}
    ]
    assert (row["food_evidence"], row["food_mentioned"]) == ([], False)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4))
def test_span_offsets_index_the_original_cells(network_rater, rows):
    rows = [(title, f"{review or ''}. The food was delicious.") for title, review in rows]
    table = pl.DataFrame(rows, {"Title": pl.String, "review": pl.String}, orient="row")
    for row in network_rater.rate(table, evidence=True).iter_rows(named=True):
        assert row["food_evidence"][-1]["text"].endswith("food was delicious.")
        for aspect in ASPECTS:
            assert row[f"{aspect}_mentioned"] == bool(row[f"{aspect}_evidence"])
            for span in row[f"{aspect}_evidence"]:
                assert row[span["column"]][span["start"] : span["end"]] == span["text"] != ""
