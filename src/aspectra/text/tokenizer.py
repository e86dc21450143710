"""The word tokenizer, for any script. Cleaning preserves each character's offset, so a token's range is its span."""

import html
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from aspectra.arrays import compute_offsets
from aspectra.text import scanner
from aspectra.text.canonical_forms import ENTITY_PADDING
from aspectra.text.characters import CHARACTER_TABLE, classify_characters, to_code_points
from aspectra.text.formulas import FORMULA_ESCAPE, blank_formula_escapes
from aspectra.text.rules import RULES_BY_VERSION, TOKENIZER_VERSION
from aspectra.text.token_index import TokenRanges

# Matches only known tag names with well-formed attributes, so that "price <b and c> quality" loses no word.
_MARKUP_PATTERN = re.compile(
    r"(?:<|&lt;)/?(?:(?P<block>br|hr|p|div|li|ul|ol|tr|h[1-6]|blockquote)|a|b|i|u|em|strong|span|font|td|img|sup|sub)"
    r"""(?:\s+[\w-]+=(?:"[^"<>]*"|'[^'<>]*'|[\w#%.-]+))*\s*/?(?:>|&gt;)"""
    r"|&(?:amp;){0,2}(?P<entity>#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,31});",
    re.IGNORECASE | re.ASCII,
)
_ENTITY_PATTERN = re.compile(r"&#?[0-9a-zA-Z]+;")  # is searched several times faster than the pattern above
_SLICE_CELLS = 4096  # bounds the scanner's arrays where the caller has not divided the cells into chunks


class ScannedCells(NamedTuple):
    """The tokens of consecutive cells."""

    tokens: TokenRanges  # of the concatenated lowercase cells
    character_offsets: np.ndarray  # (cells + 1,) the start of each cell in that text
    token_offsets: np.ndarray  # (cells + 1,) the index of each cell's first token


def scan_cells(cells: pl.Series, version: int) -> ScannedCells:
    """Find the tokens of the String `cells` by the rules of `version`. A cell without words, NA or N/A has none."""
    texts = _strip_markup(cells)
    if RULES_BY_VERSION[version].ignores_formula_escapes and any(text[:1] == FORMULA_ESCAPE for text in texts):
        texts = _strip_markup(blank_formula_escapes(cells.fill_null("")))
    code_points = to_code_points("\0".join([*texts, ""]))
    character_offsets = compute_offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    lowercase, classes = np.empty_like(code_points), np.empty(len(code_points), np.uint16)
    abbreviations = _build_abbreviation_table(version)
    while not scanner.normalize_text(
        code_points, character_offsets, CHARACTER_TABLE, abbreviations, lowercase, classes
    ):
        classify_characters(code_points)
    starts, ends = np.empty((2, len(code_points)), np.int64)  # only the pages that are written take memory
    token_count = scanner.find_tokens(lowercase, classes, version == 1, starts, ends)
    tokens = TokenRanges(lowercase, starts[:token_count], ends[:token_count])
    return ScannedCells(tokens, character_offsets, tokens.starts.searchsorted(character_offsets))


def tokenize(cells: pl.Series, version: int = TOKENIZER_VERSION) -> pl.Series:
    """Return a list of lowercase tokens for each of `cells`; empty if it has no words, or only NA or N/A.

    The tokens are spelled as in the text. `canonicalize_tokens` converts them to a vocabulary's form.
    """
    token_lists = pl.Series(cells.name, [], pl.List(pl.String))
    for first_cell in range(0, len(cells), _SLICE_CELLS):
        tokens, _, offsets = scan_cells(cells.slice(first_cell, _SLICE_CELLS), version)
        distinct_tokens, indices = tokens.deduplicate()
        all_tokens = pl.lit(pl.Series(distinct_tokens, dtype=pl.String).gather(indices)).implode()
        ranges = pl.DataFrame({"start": offsets[:-1], "length": np.diff(offsets)})
        token_lists.append(ranges.select(all_tokens.list.slice(pl.col("start"), pl.col("length"))).to_series())
    return token_lists


def extract_clean_substrings(
    cells: pl.Series, cell_indices: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> list[str]:
    """Return `cells[cell_indices[i]][starts[i]:ends[i]]` for each `i`, without markup and with single spaces."""
    clean_cells = _strip_markup(cells)
    spans = zip(cell_indices.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return [" ".join(clean_cells[index][start:end].replace(ENTITY_PADDING, "").split()) for index, start, end in spans]


def decode_markup(text: str, offsets: Sequence[int] = ()) -> tuple[str, list[int]]:
    """Return `text` with entities decoded and tags replaced by whitespace, and `offsets` converted to that text."""
    padded_text = _MARKUP_PATTERN.sub(_decode_markup, text)
    padding_offsets = [match.start() for match in re.finditer(ENTITY_PADDING, padded_text)]
    return padded_text.replace(ENTITY_PADDING, ""), [
        offset - bisect_left(padding_offsets, offset) for offset in offsets
    ]


def has_words(texts: pl.DataFrame) -> np.ndarray:
    """Return a mask of the rows of `texts` that have a token in any column."""
    mask = np.zeros(len(texts), bool)
    for first_row in range(0, len(texts), _SLICE_CELLS):
        for cells in texts.slice(first_row, _SLICE_CELLS):
            mask[first_row : first_row + _SLICE_CELLS] |= np.diff(scan_cells(cells, 1).token_offsets) > 0
    return mask


def flatten_tokens(tokens: pl.Series) -> pl.Series:
    """Return the lists in `tokens` concatenated into one series."""
    return tokens.explode(empty_as_null=False, keep_nulls=False)


@cache
def _build_abbreviation_table(version: int) -> np.ndarray:
    rules = RULES_BY_VERSION[version]
    words_by_follower = {
        scanner.ANY_TEXT: rules.abbreviations,
        scanner.CONTINUATION: rules.continued_abbreviations,
        scanner.DIGIT: rules.number_abbreviations,
    }
    rows = [(scanner.pack_abbreviation(word), key) for key, words in words_by_follower.items() for word in words]
    return np.array(rows, np.int64).reshape(-1, 2)


def _strip_markup(cells: pl.Series) -> list[str]:
    """Return `cells` with entities decoded and whitespace for tags, preserving offsets. A null becomes empty."""
    texts = []
    for cell in cells.to_list():
        if cell and ("<" in cell or ("&" in cell and _ENTITY_PATTERN.search(cell))):
            cell = _MARKUP_PATTERN.sub(_decode_markup, cell)
        texts.append(cell.replace("İ", "I") if cell else "")  # the only letter whose lowercase form is longer
    return texts


def _decode_markup(match: re.Match[str]) -> str:
    """Return the replacement for one entity or tag, padded to the same length."""
    length = len(match[0])
    if match["entity"]:
        return html.unescape(f"&{match['entity']};").ljust(length, ENTITY_PADDING)
    return ("\n" if match["block"] else " ").ljust(length)
