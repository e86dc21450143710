"""The token vocabulary, and the encoding of text columns into a segmented corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from aspectra.compiled import compile_kernel
from aspectra.errors import AspectraError
from aspectra.text.canonical_forms import canonicalize_tokens
from aspectra.text.characters import WORD_PATTERN, is_word
from aspectra.text.corpus import Corpus
from aspectra.text.privacy import MIN_REVIEW_COUNT, select_storable_text
from aspectra.text.rules import NEGATION_TOKEN, RULES_BY_VERSION, SENTENCE_TERMINATORS, TOKENIZER_VERSION
from aspectra.text.segmentation import Segmenter
from aspectra.text.token_index import MISSING, TokenIndex, TokenRanges
from aspectra.text.tokenizer import scan_cells, tokenize

PAD, UNKNOWN_WORD, UNKNOWN_SYMBOL = 0, 1, 2
MAX_REVIEW_BYTES = 5_000_000

_LARGE_TEXT_TOKENS, _LARGE_TEXT_MIN_COUNT = 10_000_000, 5
_NEGATION_LENGTH = 3  # the characters of a contraction that the span of its "not" covers: "n't"
_CHUNK_BYTES = 4_000_000
_ROW_OVERHEAD_BYTES = 16  # counted for each row, so that a chunk of empty rows is bounded too


@dataclass(frozen=True)
class TokenSpans:
    """Each token's character offsets in its raw cell, and whether a quote may start or end at it. All are (tokens,)."""

    starts: np.ndarray
    ends: np.ndarray
    can_start_quote: np.ndarray
    can_end_quote: np.ndarray


class Vocabulary:
    """The mapping from tokens to ids.

    Attributes:
        tokens: The tokens in id order.
        counts: (vocabulary,) each token's count in the training text.
        tokenizer_version: The version of the rules that convert text to these tokens.
        is_word: (vocabulary,) False for padding and punctuation.
        is_unknown: (vocabulary,) True for UNKNOWN_WORD and for words with count 0, such as those from `with_tokens`.
    """

    def __init__(
        self, tokens: Sequence[str], counts: Sequence[int] | np.ndarray, tokenizer_version: int = TOKENIZER_VERSION
    ) -> None:
        rules = RULES_BY_VERSION[tokenizer_version]
        self.tokens = pl.Series("token", tokens, pl.String)
        self.counts = np.asarray(counts, np.int64)
        self.tokenizer_version = tokenizer_version
        self.is_word = self.tokens.str.contains(WORD_PATTERN).to_numpy(writable=True)
        self.is_word[[PAD, UNKNOWN_SYMBOL]] = False
        self.is_unknown = self.is_word & (self.counts == 0)
        if tokenizer_version == 1:  # its models treat a reserved word as known at any count
            self.is_unknown[: len(rules.reserved_tokens)] = False
        self.is_unknown[UNKNOWN_WORD] = True
        self._segmenter = Segmenter(self.tokens, self.is_word, rules)
        self._is_closing_symbol = self.tokens.is_in([*SENTENCE_TERMINATORS[1:], *rules.closing_symbols]).to_numpy()
        self._negation_id = self.tokens.index_of(NEGATION_TOKEN) or UNKNOWN_WORD
        token_list = self.tokens.to_list()
        self._id_by_token = {token: token_id for token_id, token in enumerate(token_list)}
        if len(self._id_by_token) < len(token_list):
            raise ValueError("`tokens` contains duplicates.")
        self._index = TokenIndex(TokenRanges.from_strings(token_list))

    @cached_property
    def has_letter(self) -> np.ndarray:
        """(vocabulary,) True for words other than numbers and emoji, and for UNKNOWN_WORD."""
        return self.is_word & self.tokens.str.contains(r"\p{L}").to_numpy()

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def from_texts(
        cls,
        texts: pl.DataFrame,
        max_size: int = 100_000,
        base: "Vocabulary | None" = None,
        *,
        keywords: Sequence[str] = (),
    ) -> "Vocabulary":
        """Build a vocabulary of the tokens that at least `MIN_REVIEW_COUNT` distinct reviews use.

        Duplicate reviews and identifiers are not counted, and a large text also requires a minimum token count.

        Args:
            texts: The text columns.
            max_size: No tokens other than those of `keywords` are added beyond this vocabulary size.
            base: A vocabulary to extend. Its tokens keep their ids, its counts are added, and its version is kept.
            keywords: Words or phrases whose tokens are included regardless of their counts.

        Returns:
            The vocabulary, with the new tokens in order of descending count.

        Raises:
            AspectraError: A review is larger than `MAX_REVIEW_BYTES`.
        """
        version = TOKENIZER_VERSION if base is None else base.tokenizer_version
        token_counts = _count_tokens(select_storable_text(texts), version)
        total_count = int(token_counts["count"].sum())
        min_count = MIN_REVIEW_COUNT if total_count < _LARGE_TEXT_TOKENS else _LARGE_TEXT_MIN_COUNT
        base_tokens = pl.Series("token", RULES_BY_VERSION[version].reserved_tokens) if base is None else base.tokens
        keyword_tokens = _count_tokens(pl.Series(keywords, dtype=pl.String).to_frame(), version)["token"].sort()
        is_common = pl.col("review_count") >= MIN_REVIEW_COUNT
        frequent_tokens = (
            token_counts.filter(is_common, pl.col("count") >= min_count, ~pl.col("token").is_in(base_tokens.implode()))
            .sort("count", "token", descending=[True, False])
            .head(max(0, max_size - len(base_tokens)))["token"]
        )
        tokens = pl.concat([base_tokens, frequent_tokens, keyword_tokens]).unique(maintain_order=True)
        # A rare word that is present for another reason keeps count 0, or the count would disclose its use.
        stored_counts = token_counts.filter(is_common | pl.col("token").is_in(keyword_tokens.implode()))
        entries = tokens.to_frame().join(stored_counts, "token", how="left", maintain_order="left").fill_null(0)
        counts = entries["count"].to_numpy(writable=True)
        counts[UNKNOWN_WORD] += total_count - counts.sum()
        if base is not None:
            counts[: len(base)] += base.counts
        return cls(entries["token"].to_list(), counts, version)

    def with_tokens(self, tokens: Sequence[str]) -> "Vocabulary":
        """Return a vocabulary with `tokens` appended in order, each with count 0. Existing tokens keep their ids.

        A token is skipped if it is present already, or if the tokenizer never produces it, as with "Hotel" or "##ing".
        """
        candidates = pl.Series("token", tokens, pl.String).unique(maintain_order=True)
        candidates = candidates.filter(~candidates.is_in(self.tokens.implode()))
        # After a word, because a cell without words has no tokens.
        second_tokens = tokenize("a " + candidates, self.tokenizer_version).list.get(1, null_on_oob=True)
        candidates = candidates.filter(second_tokens == candidates)
        canonical_tokens = canonicalize_tokens(candidates.to_list(), self.tokenizer_version)[0]
        candidates = candidates.filter(pl.Series(canonical_tokens, dtype=pl.String) == candidates)
        counts = np.pad(self.counts, (0, len(candidates)))
        return Vocabulary([*self.tokens, *candidates], counts, self.tokenizer_version)

    def lookup(self, tokens: pl.Series) -> np.ndarray:
        """Return the id of each of the lowercase `tokens`; UNKNOWN_WORD or UNKNOWN_SYMBOL if out of vocabulary.

        A negative contraction that `encode` splits gets the id of its stem.
        """
        return self._lookup_with_negations(TokenRanges.from_strings(tokens.fill_null("").to_list()))[0]

    def encode(self, texts: pl.DataFrame) -> Corpus:
        """Return a corpus with one review for each row of the text columns `texts`.

        Raises:
            AspectraError: A review is larger than `MAX_REVIEW_BYTES`.
        """
        return Corpus.concatenate([self._encode_chunk(chunk)[0] for chunk in iter_chunks(texts)])

    def encode_phrase(self, phrase: str) -> tuple[int, ...]:
        """Return the token ids of `phrase`; empty if it has no token or an unknown one."""
        token_ids = tuple(self.encode(pl.DataFrame({"text": [phrase]})).ids.tolist())
        return token_ids if min(token_ids, default=PAD) > UNKNOWN_SYMBOL else ()

    def encode_with_spans(self, texts: pl.DataFrame) -> tuple[Corpus, TokenSpans]:
        """Return the corpus of `texts`, which is one chunk of rows, and the span of each token in its cell."""
        corpus, starts, ends = self._encode_chunk(texts)
        can_start_quote = self.is_word.take(corpus.ids)
        can_end_quote = can_start_quote | self._is_closing_symbol.take(corpus.ids)
        return corpus, TokenSpans(starts, ends, can_start_quote, can_end_quote)

    def _lookup_with_negations(self, tokens: TokenRanges) -> tuple[np.ndarray, np.ndarray]:
        """Return the result of `lookup`, and the indices of the negative contractions among `tokens`."""
        ids = self._index.find_indices(tokens)
        (missing_indices,) = (ids <= max(MISSING, PAD)).nonzero()
        if not len(missing_indices):
            return ids, missing_indices
        distinct_tokens, inverse = tokens.take(missing_indices).deduplicate()
        canonical_tokens, is_negated = canonicalize_tokens(distinct_tokens, self.tokenizer_version)
        canonical_ids = [
            self._id_by_token.get(token) or (UNKNOWN_WORD if is_word(token) else UNKNOWN_SYMBOL)
            for token in canonical_tokens
        ]
        ids[missing_indices] = np.array(canonical_ids)[inverse]
        return ids, missing_indices[np.array(is_negated)[inverse]]

    def _encode_chunk(self, texts: pl.DataFrame) -> tuple[Corpus, np.ndarray, np.ndarray]:
        """Return the corpus of `texts`, and the start and end of each token in its cell."""
        tokens, character_offsets, cell_offsets = scan_cells(flatten_cells(texts), self.tokenizer_version)
        scanned_ids, negated_indices = self._lookup_with_negations(tokens)
        token_count = len(scanned_ids) + len(negated_indices)
        ids, column_indices = np.empty(token_count, np.int32), np.empty(token_count, np.uint8)
        starts, ends = np.empty((2, token_count), np.int64)
        _split_contractions(
            (scanned_ids, tokens.starts, tokens.ends),
            (ids, starts, ends, column_indices),
            character_offsets,
            cell_offsets,
            negated_indices,
            self._negation_id,
            texts.width,
        )
        boundaries = self._segmenter.find_boundaries(ids, cell_offsets)
        return Corpus(ids, column_indices, boundaries, np.ascontiguousarray(cell_offsets[:: texts.width])), starts, ends


@compile_kernel
def _split_contractions(
    inputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    character_offsets: np.ndarray,
    cell_offsets: np.ndarray,
    negated_indices: np.ndarray,
    negation_id: int,
    column_count: int,
) -> None:
    """Copy scanned tokens, with `negation_id` after each of `negated_indices`, and update `cell_offsets` to match.

    The spans in `outputs` are relative to their cells, which start at `character_offsets`.
    """
    scanned_ids, scanned_starts, scanned_ends = inputs
    ids, starts, ends, column_indices = outputs
    first_token = negation_count = 0
    for cell in range(len(cell_offsets) - 1):
        cell_start, column_index = character_offsets[cell], cell % column_count
        for token in range(first_token, cell_offsets[cell + 1]):
            index = token + negation_count
            ids[index], column_indices[index] = scanned_ids[token], column_index
            starts[index], ends[index] = scanned_starts[token] - cell_start, scanned_ends[token] - cell_start
            if negation_count < len(negated_indices) and negated_indices[negation_count] == token:
                ids[index + 1], column_indices[index + 1], ends[index + 1] = negation_id, column_index, ends[index]
                ends[index] = starts[index + 1] = ends[index] - _NEGATION_LENGTH
                negation_count += 1
        first_token = cell_offsets[cell + 1]
        cell_offsets[cell + 1] += negation_count


def _count_tokens(texts: pl.DataFrame, version: int) -> pl.DataFrame:
    """Return each canonical `token` of `texts` with its `count`, and the `review_count` of rows that contain it."""
    schema = pl.Schema({"token": pl.String, "count": pl.Int64, "review_count": pl.Int64})
    token_counts = pl.DataFrame(schema=schema)
    for chunk in iter_chunks(texts):
        tokens, _, cell_offsets = scan_cells(flatten_cells(chunk), version)
        distinct_tokens, inverse = tokens.deduplicate()
        canonical_tokens, is_negated = canonicalize_tokens(distinct_tokens, version)
        ids_by_token = {NEGATION_TOKEN: 0}
        ids = np.array([ids_by_token.setdefault(token, len(ids_by_token)) for token in canonical_tokens], int)[inverse]
        rows = np.repeat(np.arange(len(chunk)), np.diff(cell_offsets[:: chunk.width]))
        # Each entry has a token's id and its row, so that one sort finds the distinct pairs.
        entries = np.sort(np.concatenate([ids * len(chunk) + rows, rows[np.array(is_negated, bool)[inverse]]]))
        entry_ids, is_new_pair = entries // max(len(chunk), 1), np.diff(entries, prepend=-1) > 0
        counts = (np.bincount(values, minlength=len(ids_by_token)) for values in (entry_ids, entry_ids[is_new_pair]))
        chunk_counts = pl.DataFrame([list(ids_by_token), *counts], schema, orient="col").filter(pl.col("count") > 0)
        token_counts = pl.concat([token_counts, chunk_counts]).group_by("token").sum()
    return token_counts


def iter_chunks(texts: pl.DataFrame, chunk_bytes: int = _CHUNK_BYTES) -> Iterator[pl.DataFrame]:
    """Yield consecutive slices of `texts` with about `chunk_bytes` bytes of text each; always at least one.

    Raises:
        AspectraError: A review is larger than `MAX_REVIEW_BYTES`.
    """
    # The fast path saves several Polars queries on small inputs.
    if sum(column.estimated_size() for column in texts) + _ROW_OVERHEAD_BYTES * len(texts) < chunk_bytes:
        yield texts
        return
    row_bytes = sum(column.str.len_bytes().fill_null(0).to_numpy().astype(np.int64) for column in texts)
    if np.max(row_bytes, initial=0) > MAX_REVIEW_BYTES:
        preview = " ".join(cell[:40] for cell in texts.row(int(np.argmax(row_bytes))) if cell)
        raise AspectraError(
            f"The review that starts {preview!r} has {np.max(row_bytes):,} bytes of text; the limit is "
            f"{MAX_REVIEW_BYTES:,}. Check the file for a missing quotation mark, or split the review."
        )
    chunk_indices = np.cumsum(row_bytes + _ROW_OVERHEAD_BYTES) // chunk_bytes
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(chunk_indices)) + 1), len(texts)]):
        yield texts.slice(start, stop - start)


def flatten_cells(texts: pl.DataFrame) -> pl.Series:
    """Return all cells of `texts` in row-major order."""
    if texts.width == 1:
        return texts.to_series()
    row_major_indices = np.arange(texts.height * texts.width).reshape(texts.width, -1).T.ravel()
    return pl.concat(texts.get_columns()).gather(row_major_indices)
