"""Placeholders that exports write in a text cell that the reviewer left empty."""

import re

import polars as pl

from aspectra.data.parsing.cells import MAX_PYTHON_LOOP_CELLS

# Matches whole cells only. "None" and "Nothing" are excluded: under pros or cons, they are the reviewer's opinion.
_PLACEHOLDER_PATTERN = (
    r"(?i)^\s*(?:"
    r"no (?:negative|positive)"
    r"|[(\[<]?no (?:comments?|title|text|review(?: text)?)(?: (?:provided|given|available))?\.?[)\]>]?"
    r"|[(\[<](?:deleted|removed|blank|empty|none|null|untitled)[)\]>]"
    r"|#?n/a|n\.a\.|na|nan|null"
    r"|there are no comments available for this review\.?"
    r"|(?:this|the) (?:guest|user|customer|reviewer) (?:did not|didn['’]t) (?:leave|write) a (?:comment|review)\.?"
    r")\s*$"
)


def find_placeholders(cells: pl.Series) -> pl.Series:
    """Return a mask of the String `cells` that hold only a placeholder. It is null for a null cell."""
    return cells.str.contains(_PLACEHOLDER_PATTERN)


def remove_placeholders(texts: pl.DataFrame) -> pl.DataFrame:
    """Return a copy of the String columns `texts` with null for each placeholder."""
    columns = texts.get_columns()
    if not any(map(_has_placeholders, columns)):
        return texts.clone()
    return pl.DataFrame([cells.set(find_placeholders(cells).fill_null(False), None) for cells in columns])


def _has_placeholders(cells: pl.Series) -> bool:
    if len(cells) <= MAX_PYTHON_LOOP_CELLS:
        return any(cell and re.match(_PLACEHOLDER_PATTERN, cell) for cell in cells.to_list())
    return find_placeholders(cells).any()


def describe_placeholders(texts: pl.DataFrame) -> str | None:
    """Return a message that counts the placeholders in the String columns `texts`, or None if there are none."""
    placeholders = pl.concat([cells.filter(find_placeholders(cells)) for cells in texts])
    if placeholders.is_empty():
        return None
    example = placeholders[0].strip()
    return f"{len(placeholders):,} text cell(s) hold only a placeholder, such as {example!r}, and are read as empty."
