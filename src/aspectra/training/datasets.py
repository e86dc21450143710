"""Labeled reviews, their split into train and dev, and the encoded examples that networks train on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aspectra.schema.scale import normalize_level_indices
from aspectra.text.corpus import Corpus

# Dev takes a tenth of the distinct rated texts, raised to the minimum, but at most a fifth and at most the maximum.
_MIN_DEV_SIZE = 30
_MAX_DEV_SIZE = 5000
_MAX_DEV_DUPLICATION = 5  # a dev text occurs at most this many times as often as the median text


@dataclass(frozen=True)
class LabeledReviews:
    """Review texts with their ratings, as level indices from 0. An index of -1 means not rated."""

    texts: pl.DataFrame
    level_indices: np.ndarray  # (reviews, aspects)
    overall_indices: np.ndarray  # (reviews,) of the overall stars

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row_indices: np.ndarray) -> "LabeledReviews":
        return LabeledReviews(
            self.texts[row_indices], self.level_indices[row_indices], self.overall_indices[row_indices]
        )

    def __add__(self, other: "LabeledReviews") -> "LabeledReviews":
        return LabeledReviews(
            pl.concat([self.texts, other.texts]),
            np.concatenate([self.level_indices, other.level_indices]),
            np.concatenate([self.overall_indices, other.overall_indices]),
        )

    @property
    def is_rated(self) -> np.ndarray:
        """A mask of the reviews that rate at least one aspect."""
        return self.level_indices.max(1) >= 0


def select_dev_rows(text_hashes: np.ndarray, is_rated: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Select about a tenth of the rated texts for dev. Identical texts fall on the same side of the split.

    Args:
        text_hashes: (reviews,) the hash of each review's text.
        is_rated: (reviews,) a mask of the rated reviews.
        rng: Draws the texts.

    Returns:
        A (reviews,) mask of the dev reviews, which includes unrated duplicates of their texts.
    """
    unique_hashes, counts = np.unique(text_hashes[is_rated], return_counts=True)
    unique_count = len(unique_hashes)
    if not unique_count:
        return is_rated
    dev_size = min(max(unique_count // 10, _MIN_DEV_SIZE), unique_count // 5, _MAX_DEV_SIZE)
    # A text that occurs hundreds of times, such as "No comment", would dominate dev.
    eligible_hashes = unique_hashes[counts <= max(2, np.median(counts) * _MAX_DEV_DUPLICATION)]
    return np.isin(text_hashes, rng.permutation(eligible_hashes)[:dev_size])


@dataclass(frozen=True)
class Examples:
    """A subset of a corpus's reviews, with a training target for each."""

    corpus: Corpus
    row_indices: np.ndarray  # (examples,) into the corpus
    targets: np.ndarray  # (examples, aspects, levels) each level's probability; all zero where not rated
    overall: np.ndarray  # (examples,) as in `ModelInputs`
    subword_corpus: Corpus | None = None  # the same corpus, tokenized for a pretrained encoder

    def __len__(self) -> int:
        return len(self.row_indices)

    def take(self, indices: np.ndarray) -> "Examples":
        """Return the examples at `indices`. The corpus is shared, not copied."""
        return replace(
            self, row_indices=self.row_indices[indices], targets=self.targets[indices], overall=self.overall[indices]
        )

    def take_first(self, max_count: int) -> "Examples":
        """Return the first `max_count` examples, or all if there are fewer."""
        return self.take(np.arange(min(len(self), max_count)))

    def get_word_corpus(self) -> Corpus:
        """Return a copy of the examples' reviews as word ids."""
        return self.corpus.take(self.row_indices)

    def get_input_corpus(self) -> Corpus:
        """Return a copy of the examples' reviews as the network's input: subword ids if it has an encoder."""
        return (self.subword_corpus or self.corpus).take(self.row_indices)

    def get_normalized_ratings(self, level_counts: np.ndarray) -> np.ndarray:
        """Return one-hot targets, on scales of `level_counts`, as (examples, aspects) ratings in -1..1 or NaN."""
        return normalize_level_indices(np.where(self.targets.any(2), self.targets.argmax(2), -1), level_counts)

    def mask_overall(self) -> "Examples":
        """Return the examples with their overall stars hidden from the network."""
        return replace(self, overall=np.zeros_like(self.overall))


def encode_one_hot(level_indices: np.ndarray, level_count: int) -> np.ndarray:
    """Return (examples, aspects, `level_count`) targets for `level_indices`. An index of -1 gives all zeros."""
    return (level_indices[..., None] == np.arange(level_count)).astype(np.float16)
