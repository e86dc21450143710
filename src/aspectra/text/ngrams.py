"""The vocabulary of unigrams, bigrams and trigrams that have an embedding."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from aspectra.compiled import cast_to_int, compile_helper, compile_kernel
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.privacy import MIN_REVIEW_COUNT
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, UNKNOWN_WORD

_BITS_PER_TOKEN = 21  # three token ids fit into one int64 key
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_SAMPLE_TOKENS = 40_000_000  # a larger sample would cost memory, and add only rarer n-grams
_REVIEWS_PER_BLOCK = 5000  # bounds the hash table that finds each review's distinct n-grams
# The minimum count of a bigram or trigram is sqrt(token count) / divisor, clipped to the range.
_MIN_COUNT_DIVISOR = 500
_MIN_COUNT_RANGE = (3, 10)


@dataclass(frozen=True)
class NgramVocabulary:
    """N-grams in the row order of the embedding table. Row 0 is padding."""

    keys: np.ndarray  # (n-grams,) each n-gram's token ids, packed into one integer
    frequencies: np.ndarray  # (n-grams,) occurrences per token of the training text

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        max_count: int,
        base: "NgramVocabulary | None" = None,
        *,
        is_unknown: np.ndarray | None = None,
    ) -> "NgramVocabulary":
        """Collect every in-vocabulary unigram, and the most frequent bigrams and trigrams of several reviews.

        Args:
            corpus: The encoded result of `select_storable_text`. A large corpus is sampled.
            max_count: The maximum number of new bigrams, and of new trigrams.
            base: A vocabulary to extend. Its n-grams keep their rows.
            is_unknown: The mask `Vocabulary.is_unknown`. No new n-gram contains one of its tokens.

        Returns:
            The vocabulary, with the new n-grams of each length in order of descending frequency.
        """
        stride = max(1, -(-len(corpus.ids) // _MAX_SAMPLE_TOKENS))
        sample = corpus.take(np.arange(0, len(corpus), stride)) if stride > 1 else corpus
        if is_unknown is not None:
            sample = replace(sample, ids=np.where(is_unknown.take(sample.ids), UNKNOWN_WORD, sample.ids))
        min_count = int(np.clip(len(sample.ids) ** 0.5 / _MIN_COUNT_DIVISOR, *_MIN_COUNT_RANGE))
        base = base or cls(np.zeros(1, np.int64), np.zeros(1, np.float32))
        keys, frequencies = [base.keys], [base.frequencies]
        for length in (1, 2, 3):
            token_keys = _compute_keys(sample, length)
            unique_keys, counts = np.unique(token_keys, return_counts=True)
            is_frequent = counts >= (min_count if length > 1 else 1)
            if length > 1:  # the vocabulary has applied this rule to unigrams
                is_frequent &= _count_reviews(token_keys, sample.offsets) >= MIN_REVIEW_COUNT
            indices = np.flatnonzero(is_frequent & ~np.isin(unique_keys, base.keys, kind="sort"))
            indices = indices[np.argsort(-counts[indices], kind="stable")[: max_count if length > 1 else None]]
            keys.append(unique_keys[indices])
            frequencies.append((counts[indices] / len(sample.ids)).astype(np.float32))
        return cls(np.concatenate(keys), np.concatenate(frequencies))

    def encode(self, corpus: Corpus) -> Corpus:
        """Return `corpus` with each id replaced by the rows of the three n-grams that end at it; 0 where absent."""
        rows = np.zeros((len(corpus.ids), 3), np.int32)
        _find_ngram_rows(corpus.ids, corpus.boundaries, self._row_by_token_id, self._hash_table, rows)
        return replace(corpus, ids=rows)

    def encode_bags(self, corpus: Corpus) -> Corpus:
        """Return each sentence of `corpus` as a bag of n-gram rows, three per position. An empty bag is omitted.

        Term frequency is sublinear: only an n-gram's 1st, 3rd, 7th... occurrence in a review is kept. Repeated terms
        are mostly the review's subject, such as a name, and would otherwise dominate its vector.
        """
        rows, offsets = self.encode(corpus).ids, np.zeros_like(corpus.offsets)
        column_indices, boundaries = np.zeros((2, len(rows)), np.uint8)
        bags = np.zeros_like(rows)
        sentence_offsets = np.append(corpus.find_starts(SENTENCE), len(rows))
        counts = np.zeros(len(self), np.int32)
        _fill_bags(rows.ravel(), corpus.offsets, sentence_offsets, counts, bags.ravel(), offsets, boundaries)
        return Corpus(bags[: offsets[-1]], column_indices[: offsets[-1]], boundaries[: offsets[-1]], offsets)

    def lookup_rows(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the row of the unigram of each of `token_ids`, or 0 if it is absent."""
        return self._row_by_token_id.take(token_ids)

    @property
    def unigram_rows(self) -> np.ndarray:
        """The rows of the unigrams, most frequent first."""
        return np.flatnonzero((self.keys > 0) & (self.keys < 1 << _BITS_PER_TOKEN))

    @cached_property
    def _row_by_token_id(self) -> np.ndarray:
        rows = np.zeros(1 << _BITS_PER_TOKEN, np.int32)
        rows[self.keys[self.unigram_rows]] = self.unigram_rows
        return rows

    @cached_property
    def _hash_table(self) -> np.ndarray:
        """(slots, 2) the key and the row of each bigram and trigram, with linear probing. Empty slots are zero."""
        table = np.zeros((2 << len(self).bit_length(), 2), np.int64)
        _insert_keys(self.keys, table)
        return table


@compile_helper
def _find_slot(table: np.ndarray, key: int) -> int:
    """Return the slot of `table` that has `key`, or else the empty one where it belongs."""
    slot = cast_to_int((np.uint64(key) * _HASH_MULTIPLIER) >> np.uint64(32)) & (len(table) - 1)
    while table[slot, 0] != key and table[slot, 0] != 0:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compile_kernel
def _insert_keys(keys: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(keys)):
        if keys[row] >> _BITS_PER_TOKEN:
            slot = _find_slot(table, keys[row])
            table[slot, 0], table[slot, 1] = keys[row], row


@compile_kernel
def _find_ngram_rows(
    ids: np.ndarray, boundaries: np.ndarray, row_by_token_id: np.ndarray, table: np.ndarray, rows: np.ndarray
) -> None:
    """Fill the zeroed (tokens, 3) `rows`. The keys are those of `_compute_keys`."""
    unigram = bigram = 0
    for position in range(len(ids)):
        token_id = cast_to_int(ids[position]) if UNKNOWN_SYMBOL < ids[position] < len(row_by_token_id) else 0
        if token_id == 0 or boundaries[position] == SENTENCE:
            unigram = bigram = 0
        trigram = bigram << _BITS_PER_TOKEN | token_id if bigram else 0
        bigram = unigram << _BITS_PER_TOKEN | token_id if unigram else 0
        unigram = token_id
        rows[position, 0] = row_by_token_id[unigram]
        if bigram and rows[position, 0]:  # an n-gram can have a row only if its suffix has one
            rows[position, 1] = table[_find_slot(table, bigram), 1]
        if trigram and rows[position, 1]:
            rows[position, 2] = table[_find_slot(table, trigram), 1]


@compile_kernel
def _fill_bags(
    rows: np.ndarray,
    offsets: np.ndarray,
    sentence_offsets: np.ndarray,
    counts: np.ndarray,
    bags: np.ndarray,
    bag_offsets: np.ndarray,
    boundaries: np.ndarray,
) -> None:
    """Fill the zeroed arrays of `encode_bags` from the flattened `rows`. `counts` has a zero for each n-gram."""
    sentence = bag_offset = 0
    for review in range(len(offsets) - 1):
        while sentence_offsets[sentence] < offsets[review + 1]:
            end = 3 * bag_offset
            for index in range(3 * sentence_offsets[sentence], 3 * sentence_offsets[sentence + 1]):
                row = rows[index]
                counts[row] += 1
                is_kept = (row > 0) & (counts[row] & (counts[row] + 1) == 0)
                bags[end] = row * is_kept  # without a branch, which could not be predicted
                end += is_kept
            if end > 3 * bag_offset:
                boundaries[bag_offset] = SENTENCE
            sentence, bag_offset = sentence + 1, (end + 2) // 3
        for index in range(3 * bag_offsets[review], 3 * bag_offset):
            counts[bags[index]] = 0
        bag_offsets[review + 1] = bag_offset


def _count_reviews(token_keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return, for each of `np.unique(token_keys)`, the number of the reviews at `offsets` that contain it."""
    keys_by_block = [token_keys[:0]]
    for first_review in range(0, len(offsets) - 1, _REVIEWS_PER_BLOCK):
        block_offsets = offsets[first_review : first_review + _REVIEWS_PER_BLOCK + 1]
        reviews = np.repeat(np.arange(len(block_offsets) - 1), np.diff(block_offsets))
        pairs = pl.DataFrame({"key": token_keys[block_offsets[0] : block_offsets[-1]], "review": reviews})
        keys_by_block.append(pairs.unique()["key"].to_numpy())
    return np.unique(np.concatenate(keys_by_block), return_counts=True)[1]


def _compute_keys(corpus: Corpus, length: int) -> np.ndarray:
    """Return the key of the n-gram that ends at each token; 0 if it spans sentences or has an unknown token."""
    token_ids = np.where(corpus.ids > UNKNOWN_SYMBOL, corpus.ids, 0).astype(np.int64)
    can_extend = (token_ids > 0) & (corpus.boundaries != SENTENCE)
    keys = token_ids
    for _ in range(length - 1):
        prefix_keys = np.roll(keys, 1)
        keys = (prefix_keys << _BITS_PER_TOKEN | token_ids) * (can_extend & (prefix_keys > 0))
    return keys
