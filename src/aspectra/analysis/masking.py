"""Masking the identifiers in a dataset, before any table or page is derived from it."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from aspectra.analysis.dataset import AnalysisDataset
from aspectra.analysis.sides import Sides
from aspectra.text.redaction import mask_identifiers, mask_text


def mask_dataset(dataset: AnalysisDataset) -> AnalysisDataset:
    """Return `dataset` with the identifiers masked in its texts and spans, and in all its names."""
    texts = pl.DataFrame([mask_identifiers(cells) for cells in dataset.texts])
    # A span may hold only part of an identifier, which is not recognizable on its own, so it is sliced again.
    span_text = pl.col("text")
    for name in texts.columns:
        cells = pl.lit(texts[name].gather(dataset.evidence["row"]))
        is_masked = pl.lit((texts[name] != dataset.texts[name]).gather(dataset.evidence["row"]))
        masked_cells = pl.when(is_masked & (pl.col("column") == name)).then(cells)
        span_text = pl.coalesce(masked_cells.str.slice("start", pl.col("end") - pl.col("start")), span_text)
    column_names = _mask_names(texts.columns)
    aspect_names = _mask_names([aspect.name for aspect in dataset.aspects])
    grouping_names = _mask_names([column.name for column in dataset.segments])
    return replace(
        dataset,
        aspects=tuple(replace(aspect, name=aspect_names[aspect.name]) for aspect in dataset.aspects),
        texts=texts.rename(column_names),
        evidence=dataset.evidence.with_columns(pl.col("column").cast(pl.String).replace(column_names), text=span_text),
        segments=tuple(_mask_segments(column).alias(grouping_names[column.name]) for column in dataset.segments),
    )


def mask_sides(sides: Sides) -> Sides:
    """Return `sides` with the identifiers masked in its column's name, its labels and its notes."""
    column, labels = sides.column and mask_text(sides.column), tuple(_mask_names(sides.labels).values())
    return replace(sides, column=column, labels=labels, notes=tuple(map(mask_text, sides.notes)))


def _mask_segments(column: pl.Series) -> pl.Series:
    names = _mask_names(column.dtype.categories.to_list())  # type: ignore[attr-defined]
    return column.cast(pl.String).replace_strict(names, return_dtype=pl.Enum(names.values()))


def _mask_names(names: Sequence[str]) -> dict[str, str]:
    """Map each of the distinct `names` to its masked form, with its position appended so that they stay distinct."""
    masked_names = mask_identifiers(pl.Series(names, dtype=pl.String))
    return {
        name: name if masked_name == name else f"{masked_name} ({position})"
        for position, (name, masked_name) in enumerate(zip(names, masked_names, strict=True), 1)
    }
