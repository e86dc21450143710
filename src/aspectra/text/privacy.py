"""What a model may store of its training text."""

import numpy as np
import polars as pl

from aspectra.text.hashes import hash_texts
from aspectra.text.redaction import MASK_CHARACTER, mask_identifiers

# A word or n-gram is stored only if this many distinct reviews use it. A rarer one could identify a person.
MIN_REVIEW_COUNT = 3


def select_storable_text(texts: pl.DataFrame) -> pl.DataFrame:
    """Return the text from which a model's words and n-grams are counted.

    Args:
        texts: The text columns.

    Returns:
        The first of each set of duplicate rows, with a line break in place of each email address and each phone, card
        or account number. No n-gram spans a line break.
    """
    first_indices = np.sort(np.unique(hash_texts(texts), return_index=True)[1])
    masked_texts = pl.DataFrame([mask_identifiers(cells) for cells in texts[first_indices]])
    return masked_texts.select(pl.all().str.replace_all(f"{MASK_CHARACTER}{{2,}}", "\n"))
