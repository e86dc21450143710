import re

import polars as pl

from aspectra.visualization.heat_map import render_heat_map

ASPECT = "<b>food"
WORDS = pl.DataFrame({"aspect": ASPECT, "hop": 1, "sentence": [0, 1], "text": ["<i>", "tasty"], "weight": 1.0})
SENTENCES = WORDS.with_columns(weight=pl.Series([0.2, 0.8]))
KEYWORDS = pl.DataFrame({"aspect": ASPECT, "hop": 1, "sentence": None, "keyword": ["<u>"], "weight": 1.0})


def test_word_weights_are_scaled_by_sentence_weights():
    visible_html, _ = render_heat_map(WORDS, SENTENCES, KEYWORDS).split("<details>")
    assert re.findall(r',([\d.]+)\)" title="([\d.]+)"', visible_html) == [("0.16", "0.200"), ("0.65", "0.800")]


def test_aspect_names_words_and_keywords_are_escaped():
    html = render_heat_map(WORDS, SENTENCES, KEYWORDS)
    for tag in "biu":
        assert f"<{tag}>" not in html
        assert f"&lt;{tag}&gt;" in html
