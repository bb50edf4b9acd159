"""Codes of up to 16 bits, sorted by value, so that a search visits the near values alone."""

import heapq

import numpy as np

from hxman.hamming.compiling import compiled
from hxman.hamming.layout import ID_BITS, NO_CANDIDATE, unpack
from hxman.util.arrays import Codes, Ints

MAX_BUCKET_BITS = 16
"""Longer codes have too many values to give each a bucket."""


class Buckets:
    """The ids of short codes, grouped by the code's value."""

    def __init__(self, codes: Codes) -> None:
        values = _values(codes)
        every_value = np.arange(256 ** codes.shape[1])
        self._ids = np.argsort(values, kind="stable").astype(np.min_scalar_type(len(codes)))
        self._starts = np.cumsum(np.r_[0, np.bincount(values, minlength=len(every_value))])
        # Every way to differ from a query, the nearest first.
        self._flips = np.argsort(np.bitwise_count(every_value), kind="stable")
        self._distances = np.bitwise_count(self._flips).astype(np.int64)

    def nearest(self, queries: Codes, k: int) -> tuple[Ints, Ints]:
        """Return the distances and ids of each query's `k` nearest codes."""
        found = _nearest(self._ids, self._starts, self._flips, self._distances, _values(queries), k)
        return unpack(np.sort(found))


def _values(codes: Codes) -> Ints:
    return np.ascontiguousarray(codes).view(f"<u{codes.shape[1]}")[:, 0]


@compiled
def _nearest(ids: Ints, starts: Ints, flips: Ints, distances: Ints, queries: Ints, k: int) -> Ints:
    found = np.empty((len(queries), k), np.int64)
    for q, query in enumerate(queries):
        negated = [-NO_CANDIDATE] * k  # A heap, with the worst candidate on top.
        for at, flip in enumerate(flips):
            cost = distances[at] << ID_BITS
            value = query ^ flip
            if cost > -negated[0]:
                break
            for position in range(starts[value], starts[value + 1]):
                candidate = cost | np.int64(ids[position])
                if candidate > -negated[0]:
                    break
                heapq.heapreplace(negated, -candidate)
        found[q] = -np.array(negated)
    return found
