"""A compiled hash table of tokens, which are ranges of an array of code points."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aspectra.arrays import compute_offsets
from aspectra.compiled import compile_kernel
from aspectra.text.characters import to_code_points

MISSING = -1

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SEED = secrets.randbits(63)  # text cannot be written to collide, and no result depends on it


class TokenRanges(NamedTuple):
    """Tokens as ranges of a text."""

    code_points: np.ndarray  # (characters,) uint32
    starts: np.ndarray  # (tokens,)
    ends: np.ndarray  # (tokens,)

    @classmethod
    def from_strings(cls, tokens: Sequence[str]) -> "TokenRanges":
        """Return `tokens` as consecutive ranges."""
        offsets = compute_offsets(np.fromiter(map(len, tokens), np.int64, len(tokens)))
        return cls(to_code_points("".join(tokens)), offsets[:-1], offsets[1:])

    def take(self, indices: np.ndarray) -> "TokenRanges":
        """Return the tokens at `indices`."""
        return TokenRanges(self.code_points, self.starts[indices], self.ends[indices])

    def deduplicate(self) -> tuple[list[str], np.ndarray]:
        """Return the distinct tokens in order of appearance, and the index of each token among them."""
        first_indices = TokenIndex(self).first_indices
        is_first = first_indices == np.arange(len(first_indices))
        ranges = zip(self.starts[is_first].tolist(), self.ends[is_first].tolist(), strict=True)
        buffer = self.code_points.data
        # In native byte order. No token starts with a byte-order mark, which would be dropped.
        return [str(buffer[start:end], "utf-32") for start, end in ranges], is_first.cumsum()[first_indices] - 1


class TokenIndex:
    """Finds tokens among `keys`.

    Attributes:
        first_indices: (keys,) the index of the first key that equals each key.
    """

    def __init__(self, keys: TokenRanges) -> None:
        self._keys, self._seed = keys, _HASH_SEED
        self._slots = np.full(2 << len(keys.starts).bit_length(), MISSING, np.int32)  # at most half are used
        self.first_indices = np.empty(len(keys.starts), np.int32)
        _probe_slots(*keys, *keys, self._slots, self._seed, True, self.first_indices)

    def find_indices(self, tokens: TokenRanges) -> np.ndarray:
        """Return the int32 index of each of `tokens` among the keys, or MISSING."""
        indices = np.empty(len(tokens.starts), np.int32)
        _probe_slots(*tokens, *self._keys, self._slots, self._seed, False, indices)
        return indices


@compile_kernel
def _probe_slots(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    key_text: np.ndarray,
    key_starts: np.ndarray,
    key_ends: np.ndarray,
    slots: np.ndarray,
    seed: int,
    inserts: bool,
    indices: np.ndarray,
) -> None:
    """Write each token's key index to `indices`. With `inserts`, the tokens are the keys, and fill `slots`."""
    slot_mask = len(slots) - 1
    for token in range(len(starts)):
        start, length = starts[token], ends[token] - starts[token]
        state = np.uint64(seed)
        for offset in range(length):
            state = (state ^ text[np.uintp(start + offset)]) * _HASH_MULTIPLIER
        slot = np.intp(state >> np.uint64(32)) & slot_mask
        while slots[slot] != MISSING:
            key_start = key_starts[slots[slot]]
            if key_ends[slots[slot]] - key_start == length:
                offset = 0
                while offset < length and text[np.uintp(start + offset)] == key_text[np.uintp(key_start + offset)]:
                    offset += 1
                if offset == length:
                    break
            slot = (slot + 1) & slot_mask
        if inserts and slots[slot] == MISSING:
            slots[slot] = token
        indices[token] = slots[slot]
