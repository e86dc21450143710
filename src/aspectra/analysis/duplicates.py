"""Finding repeated submissions of one long review."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

# In 47,940 app reviews, the longest text that several people plausibly wrote on their own had 8 words.
_MIN_DISTINCT_WORDS = 10
_WORD_CHARACTERS = r"\p{L}\p{N}\p{M}"
_SEPARATOR_PATTERN = rf"[^{_WORD_CHARACTERS}]{{2,}}|[^{_WORD_CHARACTERS} ]"  # skips single spaces, for speed
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # two of their characters count as a word
_WORD_PATTERN = rf"[{_UNSPACED_SCRIPTS}]{{1,2}}|[\p{{L}}\p{{N}}][^ {_UNSPACED_SCRIPTS}]*"


@dataclass(frozen=True)
class Duplicates:
    """Groups of reviews whose long texts are equal, apart from letter case, punctuation and spacing.

    Attributes:
        groups: A row for each, most repeats first: `group` (its index), `repeats`, `first_date` and `last_date`.
        group_indices: (reviews,) each review's group, or -1.
        is_repeat: (reviews,) True for every member of a group but the earliest.
    """

    groups: pl.DataFrame
    group_indices: np.ndarray
    is_repeat: np.ndarray

    @classmethod
    def from_texts(cls, texts: pl.DataFrame, dates: pl.Series | None) -> Self:
        """Find the repeated rows of the columns `texts`. The earliest by `dates`, or else by row, is the original."""
        text = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).str.to_lowercase()
        key = text.str.replace_all(_SEPARATOR_PATTERN, " ").str.strip_chars()
        hashes = texts.lazy().select(hash=key.hash()).collect(engine="streaming")
        members = (
            hashes.with_columns(row=pl.int_range(pl.len()), date=pl.lit(None, pl.Date) if dates is None else dates)
            .filter(pl.col("hash").is_duplicated())
            .sort("date", "row", nulls_last=True)
        )
        is_long = key.str.extract_all(_WORD_PATTERN).list.n_unique() >= _MIN_DISTINCT_WORDS
        members = members.filter(texts[members["row"]].select(is_long).to_series())
        groups = (
            members.group_by("hash", maintain_order=True)
            .agg(repeats=pl.len().cast(pl.Int64) - 1, first_date=pl.min("date"), last_date=pl.max("date"))
            .sort("repeats", descending=True, maintain_order=True)
            .select(pl.int_range(pl.len()).alias("group"), pl.all())
        )
        members = members.join(groups, on="hash", maintain_order="left")
        group_indices, is_repeat = np.full(texts.height, -1), np.zeros(texts.height, bool)
        group_indices[members["row"].to_numpy()] = members["group"].to_numpy()
        is_repeat[members.filter(~pl.col("hash").is_first_distinct())["row"].to_numpy()] = True
        return cls(groups.drop("hash"), group_indices, is_repeat)

    def drop_repeats(self) -> Self:
        """Return the same groups, for the reviews that are not repeats."""
        keep_mask = ~self.is_repeat
        return replace(self, group_indices=self.group_indices[keep_mask], is_repeat=self.is_repeat[keep_mask])

    def to_frame(self, texts: pl.DataFrame | None) -> pl.DataFrame:
        """Return `groups` with the number of `reviews` that remain, whether repeats were `dropped`, and the `text`.

        Args:
            texts: The masked text columns; None leaves `text` null.
        """
        original_rows = np.flatnonzero((self.group_indices >= 0) & ~self.is_repeat)
        original_rows = original_rows[np.argsort(self.group_indices[original_rows])]
        text = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).str.strip_chars()
        return self.groups.select(
            "group",
            pl.Series("reviews", np.bincount(self.group_indices + 1)[1:]),
            "repeats",
            pl.lit(not self.is_repeat.any()).alias("dropped"),
            "first_date",
            "last_date",
            text=pl.lit(None, pl.String) if texts is None else texts[original_rows].select(text).to_series(),
        )
