"""The batch layout that all networks share.

Tokens are stored in blocks of equal size, and each unit (a review, sentence or window) occupies whole blocks. A unit's
padding is under one block regardless of the other units' lengths, and pooling is one matrix product per block.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aspectra.compiled import compile_kernel
from aspectra.schema.packing import Packing
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus

# The input names of every saved ONNX graph, in order. They are part of the file format.
ONNX_INPUT_NAMES = ("ids", "columns", "block_unit", "unit_review", "overall")
ONNX_CLAUSE_INPUT_NAMES = ("clauses", "clause_continues", "clause_review")  # follow those, with `clause_alignment`

_UNITS = ("review", "sentence", "window")
_REVIEW_UNIT, _SENTENCE_UNIT, _WINDOW_UNIT = range(3)
_BUCKET_BITS = 5  # shape bucketing rounds the block count up to this many significant bits
_REVIEW_OVERHEAD_TOKENS = 8  # each review's allowance for padding in a token budget


@dataclass(frozen=True)
class PackedBatch:
    """A batch of non-empty reviews in block layout."""

    ids: np.ndarray  # (blocks, block_size), 0 for padding
    column_indices: np.ndarray  # (blocks, block_size)
    block_to_unit: np.ndarray  # (blocks,)
    unit_to_review: np.ndarray  # (units,)
    positions: np.ndarray  # (tokens,) the index of each corpus token in the flattened blocks
    clause_inputs: tuple[np.ndarray, ...] = ()  # as in `ModelInputs`, in the order of `ONNX_CLAUSE_INPUT_NAMES`

    def to_model_inputs(self, overall: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Return a network's inputs.

        Args:
            overall: (reviews,) the overall rating's level index plus 1, or 0 if it is missing. None means all missing.

        Returns:
            The arrays by ONNX input name, in the order of `ONNX_INPUT_NAMES` and `ONNX_CLAUSE_INPUT_NAMES`.
        """
        if overall is None:
            overall = np.zeros(self.unit_to_review[-1] + 1, np.int64)
        arrays = (self.ids, self.column_indices, self.block_to_unit, self.unit_to_review, overall)
        return dict(zip(ONNX_INPUT_NAMES + ONNX_CLAUSE_INPUT_NAMES, arrays + self.clause_inputs, strict=False))


def pack_corpus(corpus: Corpus, packing: Packing, *, bucket_shapes: bool = False) -> PackedBatch:
    """Convert reviews to block layout.

    Args:
        corpus: The reviews, each with at least one token.
        packing: The layout that the network requires.
        bucket_shapes: If True, pad the last unit so that batch shapes recur. PyTorch compiles a bfloat16 kernel for
            each new shape.

    Returns:
        The padded batch.
    """
    boundaries = np.ascontiguousarray(corpus.boundaries, np.uint8)
    positions, unit_to_review, first_blocks, clause_numbers, clause_to_review, continues_sentence = np.empty(
        (6, len(boundaries) + 1), np.int64
    )
    unit_count, clause_count = _compute_layout(
        boundaries,
        np.ascontiguousarray(corpus.offsets, np.int64),
        (_UNITS.index(packing.unit), packing.block, packing.gap, packing.row, max(packing.clause_alignment, 1)),
        (positions, unit_to_review, first_blocks, clause_numbers, clause_to_review, continues_sentence),
    )
    block_count = int(first_blocks[unit_count])
    if packing.row:
        block_count += -block_count % packing.row
    elif bucket_shapes and packing.unit != "window":
        block_count += -block_count % (1 << max(0, block_count.bit_length() - _BUCKET_BITS))
    first_blocks[unit_count] = block_count
    positions = positions[:-1]

    def to_blocks(values: np.ndarray) -> np.ndarray:
        padded = np.zeros((block_count * packing.block, *values.shape[1:]), np.int64)
        padded[positions] = values.astype(np.int64, copy=False)  # casting during the assignment is slower
        return padded.reshape(-1, packing.block, *values.shape[1:])

    clause_inputs: tuple[np.ndarray, ...] = ()
    if packing.clause_alignment:
        clause_inputs = (
            to_blocks(clause_numbers[:-1]),
            continues_sentence[:clause_count],
            clause_to_review[:clause_count],
        )
    block_to_unit = np.arange(unit_count).repeat(first_blocks[1 : unit_count + 1] - first_blocks[:unit_count])
    return PackedBatch(
        to_blocks(corpus.ids),
        to_blocks(corpus.column_indices),
        block_to_unit,
        unit_to_review[:unit_count],
        positions,
        clause_inputs,
    )


def iter_batch_rows(corpus: Corpus, token_budget: int) -> Iterator[np.ndarray]:
    """Yield the indices of the non-empty reviews of `corpus`, in order, in batches of about `token_budget` tokens."""
    (rows,) = corpus.lengths.nonzero()
    if len(rows) and len(corpus.ids) + _REVIEW_OVERHEAD_TOKENS * len(rows) < token_budget:
        yield rows
    elif len(rows):
        batch_indices = np.cumsum(corpus.lengths[rows] + _REVIEW_OVERHEAD_TOKENS) // token_budget
        yield from np.split(rows, np.flatnonzero(np.diff(batch_indices)) + 1)


@compile_kernel
def _compute_layout(
    boundaries: np.ndarray, offsets: np.ndarray, packing: tuple[int, ...], outputs: tuple[np.ndarray, ...]
) -> tuple[int, int]:
    """Assign the tokens of a corpus to blocks, and return the unit count and the clause count.

    Args:
        boundaries: `Corpus.boundaries`.
        offsets: `Corpus.offsets`.
        packing: The fields of a `Packing`, with the unit as its index in `_UNITS`, and an alignment of at least 1.
        outputs: Each has one entry more than there are tokens. `first_blocks` receives each unit's first block, and
            then the block count. The others are as in `PackedBatch` and `ModelInputs`, without padding.
    """
    unit, block_size, gap, blocks_per_row, alignment = packing
    positions, unit_to_review, first_blocks, clause_numbers, clause_to_review, continues_sentence = outputs
    unit_count = clause_count = block_count = 0
    for review in range(len(offsets) - 1):
        start, review_end = offsets[review], offsets[review + 1]
        while start < review_end:
            end = review_end
            if unit == _SENTENCE_UNIT:
                end = start + 1
                while end < review_end and boundaries[end] != SENTENCE:
                    end += 1
            elif unit == _WINDOW_UNIT and start + block_size < review_end:
                end = start + block_size
                while end > start and boundaries[end] < CLAUSE:
                    end -= 1
                end = end if end > start else start + block_size  # only a clause longer than a window is split
            if blocks_per_row and block_count % blocks_per_row * block_size + end - start + gap > (
                blocks_per_row * block_size
            ):
                block_count += -block_count % blocks_per_row
            first_blocks[unit_count], unit_to_review[unit_count] = block_count, review
            unit_count += 1
            position = block_count * block_size
            for token in range(start, end):
                if boundaries[token] >= CLAUSE:
                    position += -position % alignment
                    clause_to_review[clause_count] = review
                    continues_sentence[clause_count] = boundaries[token] != SENTENCE
                    clause_count += 1
                positions[token], clause_numbers[token] = position, clause_count
                position += 1
            position += -position % alignment
            block_count = (position + gap + block_size - 1) // block_size
            start = end
    first_blocks[unit_count] = block_count
    return unit_count, clause_count
