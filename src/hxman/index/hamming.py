"""Exact search by Hamming distance."""

import threading

import numpy as np
from numpy.typing import ArrayLike

from hxman.arrays import Codes, Ints
from hxman.errors import HxmanError, whole_number
from hxman.index.blocks import CodeBlocks

MAX_BITS = 32_768


class HammingIndex:
    """Exact nearest codes, shaped like `faiss.IndexBinaryFlat`. Safe to share between threads.

    Codes are uint8 rows of `ceil(bits / 8)` bytes. Ids count from 0 in the order added,
    and of two codes at one distance the earlier comes first.
    """

    def __init__(self, bits: int) -> None:
        self.bits = whole_number("bits", bits, 1, MAX_BITS)
        self._mask = np.packbits(np.ones(self.bits, bool), bitorder="little")
        self._codes = CodeBlocks.of(np.zeros((0, len(self._mask)), np.uint8))
        self._adding = threading.Lock()

    @property
    def ntotal(self) -> int:
        """How many codes were added."""
        return self._codes.count

    def __len__(self) -> int:
        return self.ntotal

    def add(self, codes: ArrayLike) -> None:
        """Append a copy of the codes."""
        checked = self._checked(codes)
        with self._adding:
            self._codes = self._codes.extended(checked)

    def search(self, queries: ArrayLike, k: int) -> tuple[Ints, Ints]:
        """Return distances and ids, each of shape (queries, k), nearest first.

        Where there are fewer than `k` codes, the rest of a row has id -1.
        """
        return self._codes.nearest(self._checked(queries), whole_number("k", k, 1))

    def range_search(self, queries: ArrayLike, radius: int) -> tuple[Ints, Ints, Ints]:
        """Return limits, distances and ids of the codes at a distance *below* `radius`.

        As in faiss, query `i` owns `ids[limits[i]:limits[i + 1]]`. Here they are nearest first.
        """
        radius, codes = whole_number("radius", radius, 0), self._codes
        found = [codes.within(query, radius) for query in self._checked(queries)]
        return (
            np.cumsum([0, *(len(ids) for _, ids in found)]),
            np.concatenate([np.zeros(0, np.int32), *(distances for distances, _ in found)]),
            np.concatenate([np.zeros(0, np.int64), *(ids for _, ids in found)]),
        )

    def _checked(self, codes: ArrayLike) -> Codes:
        array, size = np.asarray(codes), len(self._mask)
        if array.dtype != np.uint8 or array.ndim != 2 or array.shape[1] != size:
            raise HxmanError(
                f"{self.bits}-bit codes must be uint8 of shape (n, {size}), not {array.dtype} of "
                f'shape {array.shape}; pack them with numpy.packbits(bits, 1, bitorder="little").'
            )
        return array & self._mask if self.bits % 8 else array
