"""Text hashes, which identify duplicate reviews and reviews in a model's training set."""

from hashlib import blake2b

import numpy as np
import polars as pl

from aspectra.text.formulas import blank_formula_escapes, escape_formulas


def hash_texts(texts: pl.DataFrame) -> np.ndarray:
    """Return a 64-bit hash of each row of `texts`, ignoring case, whitespace and formula escapes.

    Saved models store these hashes, so the algorithm is part of the file format.
    """
    return _hash_verbatim(pl.DataFrame([blank_formula_escapes(cells) for cells in texts]))


def find_hashed_texts(texts: pl.DataFrame, sorted_hashes: np.ndarray) -> np.ndarray:
    """Return a mask of the rows of `texts` whose hash is in `sorted_hashes`, a model's stored hashes."""

    def is_stored(hashes: np.ndarray) -> np.ndarray:
        return np.searchsorted(sorted_hashes, hashes, "right") > np.searchsorted(sorted_hashes, hashes, "left")

    mask = is_stored(hash_texts(texts))
    # Format 1 models may have hashed a text with its escapes, so rows that have or need one are looked up so too.
    escaped_texts = pl.DataFrame([escape_formulas(cells) for cells in texts])
    has_escape = np.any([blank_formula_escapes(cells).ne_missing(cells).to_numpy() for cells in escaped_texts], axis=0)
    for variant in (texts, escaped_texts):
        mask[has_escape] |= is_stored(_hash_verbatim(variant.filter(has_escape)))
    return mask


def _hash_verbatim(texts: pl.DataFrame) -> np.ndarray:
    lowercase = pl.concat_str(pl.all(), ignore_nulls=True).str.to_lowercase()
    # One slice at a time, to avoid a copy of all the text.
    row_texts = (text for chunk in texts.iter_slices() for text in chunk.select(lowercase).to_series())
    digests = (blake2b(text.encode().translate(None, b" \t\r\n"), digest_size=8).digest() for text in row_texts)
    return np.frombuffer(b"".join(digests), "<u8")
