from pathlib import Path

import polars as pl
import pytest

from aspectra import AspectraError, Rater

COMPREHENSION_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "comprehension"


@pytest.fixture(scope="module")
def comprehension_rater():
    return Rater.load(COMPREHENSION_MODEL)


@pytest.fixture(scope="module")
def attention(comprehension_rater):
    return comprehension_rater.attention({"title": "<script>", "review": "Rude staff. Tiny room, fair price."})


def test_attention_lists_sentences_words_and_keywords(attention):
    sentences = attention.sentences.filter(aspect="food", hop=1)["text"].to_list()
    assert sentences == ["<script>", "Rude staff.", "Tiny room, fair price."]
    assert attention.words.filter(aspect="food", hop=4, sentence=1)["text"].to_list() == ["Rude", "staff", "."]
    assert set(attention.keywords.filter(aspect="food")["keyword"]) >= {"food"}


@pytest.mark.parametrize(
    ("table_name", "group_columns", "group_count"),
    # 4 aspects, 3 sentences, 4 word hops and 2 sentence hops
    [("words", ["sentence"], 4 * 4 * 3), ("sentences", [], 4 * 2), ("keywords", ["sentence"], 4 * (4 * 3 + 2))],
)
def test_weights_sum_to_one_in_each_group(attention, table_name, group_columns, group_count):
    sums = getattr(attention, table_name).group_by("aspect", "hop", *group_columns).agg(pl.sum("weight"))["weight"]
    assert sums.to_list() == pytest.approx([1] * group_count, abs=1e-5)


def test_notebook_html_and_saved_page_escape_the_review(attention, tmp_path):
    attention.save(tmp_path / "attention.html")
    for html in (attention._repr_html_(), (tmp_path / "attention.html").read_text(encoding="utf-8")):
        assert "<script>" not in html
        assert "&lt;script&gt;" in html


def test_empty_review_is_rejected(comprehension_rater):
    with pytest.raises(AspectraError, match="no tokens"):
        comprehension_rater.attention("")


def test_network_without_attention_hops_is_rejected(rater):
    with pytest.raises(AspectraError, match="`network='comprehension'`") as raised:
        rater.attention("Rude staff")
    assert raised.value.parameters == {"network": "fast"}
