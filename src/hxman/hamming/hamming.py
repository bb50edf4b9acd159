"""Exact search by Hamming distance."""

import os
import threading

import numpy as np
from numpy.typing import ArrayLike

from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.buckets import MAX_BUCKET_BITS, Buckets
from hxman.hamming.file import map_codes, write_codes
from hxman.messages.errors import HxmanError, whole_number
from hxman.util.arrays import Bools, Codes, Ints
from hxman.util.files import checked_path, output_path

MAX_BITS = 32_768
"""A distance must fit the 16 bits in which the kernels sum it."""
_SCANS_WORTH_SORTING = 100  # Sorting codes into buckets costs about as much as this many scans.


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
        self._buckets: Buckets | None = None
        self._queries_since_adding = 0

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "HammingIndex":
        """Open what `save` wrote. The file is mapped, not read, and `add` never changes it."""
        bits, codes = map_codes(checked_path(path))
        index = HammingIndex(bits)
        index._codes = codes
        return index

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the codes to a file, which is replaced in one step."""
        write_codes(output_path(path), self.bits, self._codes)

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
            self._buckets = None
            self._queries_since_adding = 0

    def search(
        self, queries: ArrayLike, k: int, *, among: ArrayLike | None = None
    ) -> tuple[Ints, Ints]:
        """Return distances and ids, each of shape (queries, k), nearest first.

        Where there are fewer than `k` codes, the rest of a row has id -1. `among` restricts the
        search: a list of ids, or a boolean for each id.
        """
        queries = self._checked(queries)
        k = whole_number("k", k, 1)
        codes = self._codes  # Read once: another thread may add to it.
        if among is not None:
            return codes.nearest(queries, k, _allowed(among, codes.count))
        if buckets := self._buckets_if_due(len(queries)):
            return buckets.nearest(queries, k)
        return codes.nearest(queries, k)

    def range_search(self, queries: ArrayLike, radius: int) -> tuple[Ints, Ints, Ints]:
        """Return limits, distances and ids of the codes at a distance *below* `radius`.

        As in faiss, query `i` owns `ids[limits[i]:limits[i + 1]]`. Here they are nearest first.
        """
        radius = whole_number("radius", radius, 0)
        codes = self._codes  # Read once: another thread may add to it.
        found = [codes.within(query, radius) for query in self._checked(queries)]
        return (
            np.cumsum([0, *(len(ids) for _, ids in found)]),
            np.concatenate([np.zeros(0, np.int32), *(distances for distances, _ in found)]),
            np.concatenate([np.zeros(0, np.int64), *(ids for _, ids in found)]),
        )

    def _buckets_if_due(self, queries: int) -> Buckets | None:
        if self.bits > MAX_BUCKET_BITS or self.ntotal < 2**self.bits:
            return None
        with self._adding:
            self._queries_since_adding += queries
            if not self._buckets and self._queries_since_adding >= _SCANS_WORTH_SORTING:
                self._buckets = Buckets(self._codes.codes())
            return self._buckets

    def _checked(self, codes: ArrayLike) -> Codes:
        array = np.asarray(codes)
        code_bytes = len(self._mask)
        if array.dtype != np.uint8 or array.ndim != 2 or array.shape[1] != code_bytes:
            raise HxmanError(
                "hamming.bad_codes",
                bits=self.bits,
                code_bytes=code_bytes,
                dtype=str(array.dtype),
                shape=array.shape,
            )
        return array & self._mask if self.bits % 8 else array


def _allowed(among: ArrayLike, count: int) -> Bools:
    chosen = np.asarray(among)
    if chosen.dtype == bool and chosen.shape == (count,):
        return chosen
    allowed = np.zeros(count, bool)
    if chosen.shape == (0,):
        return allowed
    are_ids = chosen.ndim == 1 and chosen.dtype.kind in "iu"
    if not are_ids or chosen.min() < 0 or chosen.max() >= count:
        raise HxmanError("hamming.bad_subset", count=count)
    allowed[chosen.astype(np.intp, copy=False)] = True
    return allowed
