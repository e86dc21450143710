"""The batch layout that a network requires. It is stored in the manifest, so the field names are stored keys."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Packing:
    """How tokens are packed into blocks of equal size.

    Attributes:
        unit: The token sequence that fills whole blocks. A window is as many whole clauses as fit into one block.
        block: The number of tokens in a block.
        gap: The minimum padding after a unit, so that a convolution never reaches the next unit.
        row: If nonzero, blocks are grouped into rows of this many, and no unit crosses a row boundary.
        clause_alignment: If nonzero, the network also takes the clauses as inputs. Above 1, which needs the unit
            "review", each clause is padded to a multiple of this many tokens.
    """

    unit: Literal["review", "sentence", "window"]
    block: int
    gap: int = 0
    row: int = 0
    clause_alignment: int = 0
