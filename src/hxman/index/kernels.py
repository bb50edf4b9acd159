"""The scan loops, compiled by Numba for the CPU at hand. All release the GIL.

Codes lie in blocks of shape (words, BLOCK): the same 64-bit word of 1,024 codes is contiguous,
so the compiler counts bits across a whole vector register. A block is walked code by code
only if its best code would enter the result, which soon becomes rare.

A candidate is one integer, `cost << ID_BITS | id`. Ordering those orders by cost, then by id.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from hxman.arrays import Bools, Ints

BLOCK = 1024
ID_BITS = 40
NO_CANDIDATE = np.iinfo(np.int64).max

Words = NDArray[np.uint64]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for the next process."""
    return cast(Function, numba.njit(nogil=True, cache=True)(function))


def _popcount(_context: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


popcount: Callable[[np.uint64], int] = intrinsic(_popcount)


@compiled
def _distances(block: Words, query: Words, costs: Ints) -> int:
    """Fill `costs` with the block's Hamming distances, and return the least."""
    first, least = query[0], NO_CANDIDATE
    for i in range(BLOCK):
        costs[i] = popcount(block[0, i] ^ first)
    for word in range(1, len(query)):
        bits = query[word]
        for i in range(BLOCK):
            costs[i] += popcount(block[word, i] ^ bits)
    for i in range(BLOCK):
        least = min(least, costs[i])
    return least


@compiled
def _least_distance(block: Words, word: np.uint64) -> int:
    """`_distances` for codes of one word, storing nothing: most blocks need no more."""
    least = np.int32(64)
    for i in range(BLOCK):
        least = min(least, np.int32(popcount(block[0, i] ^ word)))
    return int(least)


@compiled
def _offer(heap: Ints, costs: Ints, first_id: int, count: int, allowed: Bools) -> None:
    """Put the block's good candidates into a max-heap, each in place of the worst."""
    for i in range(min(BLOCK, count - first_id)):
        candidate = costs[i] << ID_BITS | (first_id + i)
        if candidate >= heap[0] or (len(allowed) and not allowed[first_id + i]):
            continue
        parent, child = 0, 1
        while child < len(heap):
            if child + 1 < len(heap) and heap[child + 1] > heap[child]:
                child += 1
            if heap[child] <= candidate:
                break
            heap[parent] = heap[child]
            parent, child = child, 2 * child + 1
        heap[parent] = candidate


@compiled
def nearest(
    blocks: Words, start: int, stop: int, count: int, allowed: Bools, queries: Words, heaps: Ints
) -> None:
    """Keep each query's nearest codes in its heap. An empty `allowed` allows every id."""
    costs = np.empty(BLOCK, np.int64)
    for b in range(start, stop):
        block = blocks[b]
        for q in range(len(queries)):  # The block stays in the CPU's cache for every query.
            worst = heaps[q, 0] >> ID_BITS
            if queries.shape[1] == 1 and _least_distance(block, queries[q, 0]) >= worst:
                continue
            if _distances(block, queries[q], costs) < worst:
                _offer(heaps[q], costs, b * BLOCK, count, allowed)


@compiled
def cheapest(
    blocks: Words, start: int, stop: int, count: int, allowed: Bools, tables: Ints, heaps: Ints
) -> None:
    """As `nearest`, where a code costs the sum of `tables[query, position, byte there]`."""
    costs = np.empty(BLOCK, np.int64)
    for b in range(start, stop):
        for q in range(len(tables)):
            costs[:] = 0
            for word in range(blocks.shape[1]):
                table = tables[q, 8 * word : 8 * word + 8]
                for i in range(BLOCK):
                    bits, cost = blocks[b, word, i], 0
                    for byte in range(8):
                        cost += table[byte, (bits >> np.uint64(8 * byte)) & np.uint64(255)]
                    costs[i] += cost
            _offer(heaps[q], costs, b * BLOCK, count, allowed)


@compiled
def within(blocks: Words, start: int, stop: int, count: int, query: Words, radius: int) -> Ints:
    """The candidates at a distance below `radius`."""
    costs = np.empty(BLOCK, np.int64)
    found, size = np.empty(BLOCK, np.int64), 0
    for b in range(start, stop):
        if _distances(blocks[b], query, costs) >= radius:
            continue
        if size + BLOCK > len(found):
            found = np.concatenate((found, found))
        for i in range(min(BLOCK, count - b * BLOCK)):
            if costs[i] < radius:
                found[size] = costs[i] << ID_BITS | (b * BLOCK + i)
                size += 1
    return found[:size]


@compiled
def all_distances(blocks: Words, count: int, queries: Words) -> Ints:
    """Every query's distance to every code."""
    costs = np.empty(BLOCK, np.int64)
    matrix = np.empty((len(queries), count), np.uint16)
    for b in range(-(-count // BLOCK)):
        for q in range(len(queries)):
            _distances(blocks[b], queries[q], costs)
            row = matrix[q, b * BLOCK : (b + 1) * BLOCK]
            for i in range(len(row)):
                row[i] = costs[i]
    return matrix
