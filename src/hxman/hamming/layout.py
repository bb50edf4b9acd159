"""How codes, queries and results lie in memory.

Codes lie in blocks of shape (bytes, LANES), so the same byte of 256 codes is contiguous. A query is
a table of 16 costs for each half byte, and a code costs the sum of its entries: its Hamming
distance, or a weighted one. A candidate is one integer, `cost << ID_BITS | id`. Ordering those
orders by cost, then by id.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hxman.util.arrays import Ints

LANES = 256
"""How many codes a block holds."""
CACHE_LINE = 64
"""The bytes that a CPU fetches from memory at once."""
ID_BITS = 40
"""How many low bits of a candidate hold its id."""
NO_CANDIDATE = np.iinfo(np.int64).max
"""It fills a list of candidates that has run out, and sorts last."""

Tables: TypeAlias = NDArray[np.uint8]
"""Costs, by query, by half byte of a code, and by the value there."""
Mask: TypeAlias = NDArray[np.uint64]
"""A bit for each id of each block. An empty one allows every id."""


def blocks_for(count: int) -> int:
    """Return how many blocks so many codes need."""
    return (count + LANES - 1) // LANES


def bytes_for(bits: int) -> int:
    """Return how many bytes so many bits need."""
    return (bits + 7) // 8


def unpack(candidates: Ints) -> tuple[Ints, Ints]:
    """Split candidates into their costs and their ids. A missing one gets id -1."""
    costs = (candidates >> ID_BITS).astype(np.int32)
    ids = candidates & ((1 << ID_BITS) - 1)
    missing = candidates == NO_CANDIDATE
    costs[missing] = np.iinfo(np.int32).max
    ids[missing] = -1
    return costs, ids
