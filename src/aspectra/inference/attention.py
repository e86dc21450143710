"""The attention weights of the `comprehension` network for one review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from aspectra.atomic_write import write_atomically
from aspectra.inference.session import BatchOutput
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.vocabulary import TokenSpans
from aspectra.visualization.heat_map import render_heat_map, render_heat_map_page


@dataclass(frozen=True)
class Attention:
    """Three tables with an `aspect`, a `hop` from 1, a `sentence` from 0 and a `weight`. A notebook shows a heat map.

    Attributes:
        words: Weights that sum to 1 in each sentence, with each token's `column`, `start`, `end` and `text`.
        sentences: Weights that sum to 1 in the review, with the same columns.
        keywords: The weight of each `keyword`. They sum to 1 for each sentence at the word level, and once more, with a
            null `sentence`, at the sentence level.
    """

    words: pl.DataFrame
    sentences: pl.DataFrame
    keywords: pl.DataFrame

    @classmethod
    def from_graph_output(
        cls,
        texts: pl.DataFrame,
        corpus: Corpus,
        spans: TokenSpans,
        output: BatchOutput,
        keywords_by_aspect: Mapping[str, Sequence[str | None]],
    ) -> Self:
        """Convert the graph's attention tensors to tables.

        Args:
            texts: The text columns of one review.
            corpus: The tokens of `texts`.
            spans: The character offsets of those tokens.
            output: The graph's `ATTENTION_OUTPUTS` for the review.
            keywords_by_aspect: Each aspect's keywords, padded with None, in the network's order.
        """
        word_weights, sentence_weights, word_keyword_weights, sentence_keyword_weights = output.outputs
        word_weights = _flatten_rows(word_weights)[output.packed.positions]  # (tokens, aspects, hops)
        positions = np.arange(len(corpus.ids))
        first_tokens = corpus.find_starts(SENTENCE)
        last_tokens = np.append(first_tokens[1:], len(corpus.ids)) - 1
        word_rows = _locate_spans(texts, corpus, spans, positions, positions)
        sentence_rows = _locate_spans(texts, corpus, spans, first_tokens, last_tokens)
        keyword_levels = (
            (_flatten_rows(word_keyword_weights), range(len(first_tokens))),
            (_flatten_rows(sentence_keyword_weights), [None]),
        )

        word_tables, sentence_tables, keyword_tables = [], [], []
        for aspect_index, (aspect, keywords) in enumerate(keywords_by_aspect.items()):
            word_tables.append(_attach_weights(word_rows, aspect, word_weights[:, aspect_index]))
            sentence_tables.append(_attach_weights(sentence_rows, aspect, sentence_weights[:, aspect_index]))
            for weights, sentence_indices in keyword_levels:
                rows = _build_keyword_rows(sentence_indices, keywords)
                keyword_tables.append(_attach_weights(rows, aspect, weights[:, aspect_index]).drop_nulls("keyword"))
        return cls(pl.concat(word_tables), pl.concat(sentence_tables), pl.concat(keyword_tables))

    def save(self, path: str | Path) -> None:
        """Write the heat map to `path` as an HTML page. Raises AspectraError if it cannot be written."""
        page = render_heat_map_page(self.words, self.sentences, self.keywords)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(page, encoding="utf-8")

    def _repr_html_(self) -> str:
        return render_heat_map(self.words, self.sentences, self.keywords)


def _flatten_rows(weights: np.ndarray) -> np.ndarray:
    """Merge the first two axes: (groups, group size, aspects, hops) -> (rows, aspects, hops)."""
    return weights.reshape(-1, *weights.shape[2:])


def _locate_spans(
    texts: pl.DataFrame, corpus: Corpus, spans: TokenSpans, first_tokens: np.ndarray, last_tokens: np.ndarray
) -> pl.DataFrame:
    """Return the sentence index, column, character offsets and text of each inclusive token range."""
    sentence_indices = np.cumsum(corpus.boundaries == SENTENCE) - 1
    column_indices = corpus.column_indices[first_tokens]
    starts, ends, cells = spans.starts[first_tokens], spans.ends[last_tokens], texts.row(0)
    return pl.DataFrame(
        {
            "sentence": sentence_indices[first_tokens],
            "column": pl.Series(texts.columns).gather(column_indices),
            "start": starts,
            "end": ends,
            "text": [cells[index][start:end] for index, start, end in zip(column_indices, starts, ends, strict=True)],
        }
    )


def _build_keyword_rows(sentence_indices: Sequence[int | None], keywords: Sequence[str | None]) -> pl.DataFrame:
    sentences = pl.Series("sentence", sentence_indices, pl.Int64).to_frame()
    return sentences.join(
        pl.Series("keyword", keywords, pl.String).to_frame(), how="cross", maintain_order="left_right"
    )


def _attach_weights(rows: pl.DataFrame, aspect: str, weights: np.ndarray) -> pl.DataFrame:
    """Repeat `rows` for each hop of the (rows, hops) `weights`."""
    return pl.concat(
        rows.select(pl.lit(aspect).alias("aspect"), pl.lit(hop + 1).alias("hop"), pl.all(), weight=weights[:, hop])
        for hop in range(weights.shape[1])
    )
