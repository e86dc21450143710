"""The review text that is embedded in the page: all of it if that fits, and otherwise a sample."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from aspectra.analysis.results import AnalysisResults
from aspectra.report.facets import POLARITY_DTYPE
from aspectra.report.templating import serialize_script_json
from aspectra.text.redaction import mask_text
from aspectra.text.tokenizer import decode_markup

_REVIEWS_PER_GROUP = 8  # that take priority over the random sample
_OVERSIZED_REVIEW_SHARE = 0.1  # of the byte limit
_BATCH_SIZE = 5000


def sample_browser_reviews(results: AnalysisResults, groups: Sequence[np.ndarray], max_bytes: int) -> list[list[Any]]:
    """Select untruncated reviews: a few of each group first, then the others at random.

    Args:
        results: The analysis, which must have themes.
        groups: The review indices of each theme, alert or other figure that must have reviews to show.
        max_bytes: The limit on the result's size as JSON. Each group gets one review even if that exceeds it.

    Returns:
        For each review, in the table's order: its index, its texts, its opinion spans as [text column index, start,
        end, aspect index, polarity index], and its theme spans as [text column index, start, end, theme index,
        similarity to the theme in percent].
    """
    generator = np.random.default_rng(0)
    lengths = results.dataset.texts.select(pl.sum_horizontal(pl.all().str.len_bytes())).to_series().to_numpy()
    samples = [generator.choice(rows, min(len(rows), _REVIEWS_PER_GROUP), replace=False) for rows in groups]
    required_rows = {int(rows[lengths[rows].argmin()]) for rows in samples if len(rows)}
    priority_rows = [row for rows in zip_longest(*samples) for row in rows if row is not None]
    rows = np.concatenate([sorted(required_rows), priority_rows, generator.permutation(len(lengths))]).astype(np.int64)

    reviews, remaining_bytes = [], max_bytes
    for review in _iter_reviews(results, pl.Series(rows).unique(maintain_order=True)):
        byte_count = len(serialize_script_json(review).encode()) + 1  # with the separating comma
        # An oversized review is skipped. Any other ends the sample: filling the remainder would favour short reviews.
        if byte_count <= remaining_bytes or review[0] in required_rows:
            reviews.append(review)
            remaining_bytes -= byte_count
        elif byte_count < _OVERSIZED_REVIEW_SHARE * max_bytes or remaining_bytes <= 0:
            break
    return sorted(reviews, key=lambda review: review[0])


def _iter_reviews(results: AnalysisResults, rows: pl.Series) -> Iterator[list[Any]]:
    dataset, themes = results.dataset, results.themes
    assert themes is not None
    location = ("row", pl.col("column").cast(pl.Enum(dataset.texts.columns)).to_physical(), "start", "end")
    theme_index = pl.col("theme").replace_strict(themes.table["theme"], range(themes.table.height))
    span_tables = (
        dataset.evidence.select(*location, "aspect", pl.col("polarity").cast(POLARITY_DTYPE).to_physical()),
        themes.spans.select(*location, theme_index, (100 * pl.col("similarity")).cast(pl.Int64)),
    )
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = rows.slice(start, _BATCH_SIZE)
        spans_by_row = [table.filter(pl.col("row").is_in(batch.implode())).rows_by_key("row") for table in span_tables]
        for row, texts in zip(batch, dataset.texts[batch].fill_null("").rows(), strict=True):
            opinion_spans, theme_spans = ([list(span) for span in spans.get(row, ())] for spans in spans_by_row)
            decoded_texts = [
                _decode_text(text, column_index, opinion_spans + theme_spans) for column_index, text in enumerate(texts)
            ]
            yield [row, decoded_texts, opinion_spans, theme_spans]


def _decode_text(text: str, column_index: int, spans: Sequence[list[int]]) -> str:
    """Return `text` without markup, and update the offsets of those `spans` that are in its column."""
    if "&" not in text and "<" not in text:
        return text
    spans = [span for span in spans if span[0] == column_index]
    decoded_text, offsets = decode_markup(text, [offset for span in spans for offset in span[1:3]])
    for span, start, end in zip(spans, offsets[::2], offsets[1::2], strict=True):
        span[1:3] = start, end
    return text if decoded_text == text else mask_text(decoded_text)  # decoding can complete an identifier
