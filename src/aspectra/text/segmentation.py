"""The division of token ids into sentences and clauses."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.compiled import cast_to_int, compile_kernel
from aspectra.text.corpus import CLAUSE, SENTENCE
from aspectra.text.rules import SENTENCE_TERMINATORS, TokenizerRules

# A longer sentence is split, which bounds the size of padded batches and of quotes.
MAX_SENTENCE_TOKENS = 96

_OPENER = SENTENCE + 1  # in place of a level: the next token decides whether this one starts a clause


class Segmenter:
    """Applies the boundary `rules` to the ids of a vocabulary, given as its `tokens` and their `is_word` mask."""

    def __init__(self, tokens: pl.Series, is_word: np.ndarray, rules: TokenizerRules) -> None:
        reserved_ids = tokens.is_in(rules.reserved_tokens).arg_true()
        id_by_token = dict(zip(tokens.gather(reserved_ids), reserved_ids, strict=True))

        def get_ids(words: Sequence[str]) -> list[int]:
            return [id_by_token[word] for word in words if word in id_by_token]

        self._is_word = is_word
        self._level_after, self._level_before = np.zeros((2, len(tokens)), np.uint8)
        self._level_after[get_ids(rules.clause_terminators)] = CLAUSE
        self._level_after[get_ids(SENTENCE_TERMINATORS)] = SENTENCE
        self._level_before[get_ids(rules.contrast_words)] = CLAUSE
        self._level_before[get_ids(list(rules.clause_openers))] = _OPENER
        self._opener_pairs = np.array(
            [
                opener_id * len(tokens) + next_id
                for opener, next_words in rules.clause_openers.items()
                for opener_id in get_ids([opener])
                for next_id in get_ids(next_words)
            ],
            np.int64,
        )

    def find_boundaries(self, ids: np.ndarray, cell_offsets: np.ndarray) -> np.ndarray:
        """Return the `Corpus.boundaries` of `ids`, where cell `i` has the positions `cell_offsets[i : i + 2]`.

        Each boundary is at the first word after its terminator, so that every segment contains a word.
        """
        boundaries = np.empty(len(ids), np.uint8)
        _mark_boundaries(
            ids, cell_offsets, self._is_word, self._level_before, self._level_after, self._opener_pairs, boundaries
        )
        return boundaries


@compile_kernel
def _mark_boundaries(
    ids: np.ndarray,
    cell_offsets: np.ndarray,
    is_word: np.ndarray,
    level_before: np.ndarray,
    level_after: np.ndarray,
    opener_pairs: np.ndarray,
    boundaries: np.ndarray,
) -> None:
    for cell in range(len(cell_offsets) - 1):
        start, end = cell_offsets[cell], cell_offsets[cell + 1]
        pending_level, has_word, sentence_start = 0, False, start
        after_contrast = after_opener = -1  # a clause terminator there is ignored: "However, it was small."
        for position in range(start, end):
            token_id = ids[position]
            level, terminator_level = cast_to_int(level_before[token_id]), cast_to_int(level_after[token_id])
            if terminator_level == CLAUSE and position in (after_contrast, after_opener):
                terminator_level = 0
            if level == _OPENER:
                level = 0
                if position + 1 < end:
                    pair = token_id * len(is_word) + ids[position + 1]
                    for opener_pair in opener_pairs:
                        level = CLAUSE if opener_pair == pair else level
                if level:
                    after_opener = position + 2
            elif level == CLAUSE and len(opener_pairs):
                after_contrast = position + 1
                if position + 1 == end or level_after[ids[position + 1]] == SENTENCE:
                    level = 0  # "It was small however."
            pending_level = max(pending_level, terminator_level)
            if is_word[token_id]:
                level = (pending_level or level) if has_word else 0
                pending_level, has_word = 0, True
            if position == start or level == SENTENCE or position - sentence_start == MAX_SENTENCE_TOKENS:
                level, sentence_start = SENTENCE, position
            boundaries[position] = level
