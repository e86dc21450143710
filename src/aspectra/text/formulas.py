"""The leading apostrophe that stops a spreadsheet from running a cell as a formula."""

import polars as pl

FORMULA_ESCAPE = "'"

# Spreadsheets skip leading whitespace and control characters, and East Asian ones accept the full-width signs.
_FORMULA_PATTERN = r"^[\s\p{Cc}\p{Cf}]*[=+\-@\uff1d\uff0b\uff0d\uff20]"
# A signed number, amount or percentage, or a lone sign, starts like a formula but is not one.
_SAFE_PATTERN = r"^\s*(?:[+-]\p{Sc}?[\d.,]*\d[.,]?(?:[eE][+-]?\d+| ?[%\p{Sc}])?|[=+\-@])\s*$"


def detect_formulas(cells: pl.Series) -> pl.Series:
    """Return a mask, without nulls, of the String `cells` that a spreadsheet would run as formulas."""
    return (cells.str.contains(_FORMULA_PATTERN) & ~cells.str.contains(_SAFE_PATTERN)).fill_null(False)


def escape_formulas(cells: pl.Series) -> pl.Series:
    """Return the String `cells` with FORMULA_ESCAPE before each formula. An escaped cell is not escaped again."""
    formula_mask = detect_formulas(cells)
    return (FORMULA_ESCAPE + cells).zip_with(formula_mask, cells).alias(cells.name) if formula_mask.any() else cells


def blank_formula_escapes(cells: pl.Series) -> pl.Series:
    """Return the String `cells` with a space for each escape that `escape_formulas` adds, which preserves offsets."""
    prefix_mask = cells.str.starts_with(FORMULA_ESCAPE)
    if not prefix_mask.any():
        return cells
    remainders = cells.str.slice(len(FORMULA_ESCAPE))
    return (" " + remainders).zip_with(prefix_mask & detect_formulas(remainders), cells).alias(cells.name)
