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
CACHE_LINE = 64
ID_BITS = 40
NO_CANDIDATE = np.iinfo(np.int64).max

Tables: TypeAlias = NDArray[np.uint8]
"""Costs, by query, by half byte of a code, and by the value there."""
Mask: TypeAlias = NDArray[np.uint64]
"""A bit for each id of each block. An empty one allows every id."""


def unpack(candidates: Ints) -> tuple[Ints, Ints]:
    """Costs and ids."""
    costs, ids = (candidates >> ID_BITS).astype(np.int32), candidates & ((1 << ID_BITS) - 1)
    missing = candidates == NO_CANDIDATE
    costs[missing], ids[missing] = np.iinfo(np.int32).max, -1
    return costs, ids
