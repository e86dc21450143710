"""Attention weights as an HTML heat map, after Figure 4 of Yin, Song and Zhang (2017)."""

from dataclasses import dataclass

import polars as pl

from aspectra.visualization.templating import render_template

_MAX_OPACITY = 0.65  # keeps the text with the highest weight legible


@dataclass(frozen=True)
class _Hop:
    number: int  # from 1
    cells: list[tuple[str, float, float]]  # text, weight, opacity


@dataclass(frozen=True)
class _AspectSection:
    name: str
    word_hops: list[_Hop]
    sentence_hops: list[_Hop]
    keyword_hops: list[_Hop]


def render_heat_map(words: pl.DataFrame, sentences: pl.DataFrame, keywords: pl.DataFrame) -> str:
    """Render each aspect's last word hop, with the other hops in a collapsed section below it.

    Args:
        words: Columns aspect, hop, sentence, text and weight. A weight is shown scaled by its sentence's final weight.
        sentences: The same columns for sentences.
        keywords: Columns aspect, hop, sentence, keyword and weight. Only rows with a null sentence are shown.

    Returns:
        An HTML fragment for a notebook.
    """
    return render_template("heat_map.html", sections=_build_sections(words, sentences, keywords))


def render_heat_map_page(words: pl.DataFrame, sentences: pl.DataFrame, keywords: pl.DataFrame) -> str:
    """Return a complete HTML page around `render_heat_map(words, sentences, keywords)`."""
    return render_template("heat_map_page.html", sections=_build_sections(words, sentences, keywords))


def _build_sections(words: pl.DataFrame, sentences: pl.DataFrame, keywords: pl.DataFrame) -> list[_AspectSection]:
    final_weights = sentences.filter(pl.col("hop") == pl.max("hop")).select("aspect", "sentence", scale="weight")
    scaled_words = words.join(final_weights, ["aspect", "sentence"], maintain_order="left")
    scaled_words = scaled_words.with_columns(pl.col("weight") * pl.col("scale"))
    sentence_level_keywords = keywords.filter(pl.col("sentence").is_null()).rename({"keyword": "text"})
    return [
        _AspectSection(
            name=str(aspect),
            word_hops=_split_hops(aspect_words),
            sentence_hops=_split_hops(sentences.filter(aspect=aspect)),
            keyword_hops=_split_hops(sentence_level_keywords.filter(aspect=aspect)),
        )
        for (aspect,), aspect_words in scaled_words.group_by("aspect", maintain_order=True)
    ]


def _split_hops(weights: pl.DataFrame) -> list[_Hop]:
    opacity = _MAX_OPACITY * pl.col("weight") / pl.max("weight")
    return [
        _Hop(hop_weights["hop"][0], hop_weights.select("text", "weight", opacity=opacity).rows())
        for hop_weights in weights.partition_by("hop")
    ]
