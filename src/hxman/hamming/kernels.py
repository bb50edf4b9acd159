"""The scan loops, compiled by Numba for the CPU at hand. All release the GIL.

One shuffle instruction looks up the costs of a whole register of codes (André, Kermarrec and
Le Scouarnec, "Cache locality is not enough", VLDB 2015). `layout.py` explains the arguments.
In every loop, `b` is the number of a block and `q` that of a query. Where a comparison is added to
a count, that spares the CPU a branch which it could not predict.
"""

from typing import Any

import numpy as np

from hxman.hamming import lanes
from hxman.hamming.compiling import borrowing, compiled, inlined
from hxman.hamming.lanes import WORD
from hxman.hamming.layout import ID_BITS, LANES, NO_CANDIDATE, Mask, Tables
from hxman.util.arrays import Codes, Ints, Vectors

_NO_BOUND = np.iinfo(np.uint16).max
_PREFETCH_AHEAD = 8  # Rows of a block, or of vectors.


@inlined
def _sum(blocks: Codes, b: int, tables: Tables, q: int, start: int, stop: int) -> Any:
    """Sum what these bytes of a block's codes cost, up to 255."""
    total = lanes.zeros()
    for byte in range(start, stop):
        lanes.prefetch(blocks, (b, byte + _PREFETCH_AHEAD, 0))
        codes = lanes.load(blocks, (b, byte, 0))
        low = lanes.look_up(tables, (q, 2 * byte, 0), lanes.low_nibbles(codes))
        high = lanes.look_up(tables, (q, 2 * byte + 1, 0), lanes.high_nibbles(codes))
        total = lanes.add(total, lanes.add(low, high))
    return total


@inlined
def _split(blocks: Codes, b: int, nibbles: Codes) -> None:
    """Split a block's bytes into their halves."""
    for byte in range(blocks.shape[1]):
        codes = lanes.load(blocks, (b, byte, 0))
        lanes.store(nibbles, (2 * byte, 0), lanes.low_nibbles(codes))
        lanes.store(nibbles, (2 * byte + 1, 0), lanes.high_nibbles(codes))


@inlined
def _sum_of_split(nibbles: Codes, tables: Tables, q: int) -> Any:
    """Do `_sum` in half the instructions, on a block that was split once for many queries."""
    total = lanes.zeros()
    for at in range(len(nibbles)):
        total = lanes.add(total, lanes.look_up(tables, (q, at, 0), lanes.load(nibbles, (at, 0))))
    return total


@inlined
def _fill_costs(blocks: Codes, b: int, tables: Tables, q: int, run: int, costs: Ints) -> None:
    """Fill in a block's exact costs. `run` bytes of a code cannot cost more than 255."""
    costs[:] = 0
    for start in range(0, blocks.shape[1], run):
        stop = min(start + run, blocks.shape[1])
        lanes.add_to(costs, (0,), _sum(blocks, b, tables, q, start, stop))


@inlined
def _collect(
    costs: Ints, bound: int, b: int, count: int, allowed: Mask, found: Ints, q: int, size: int
) -> int:
    """Append the block's allowed candidates below `bound` to `found[q]`; return its new size."""
    for at in range(0, LANES, WORD):
        first_id = b * LANES + at
        mask = lanes.mask_below(costs, (at,), bound)
        if len(allowed):
            mask &= allowed[first_id // WORD]
        while mask:
            lane = lanes.first_lane(mask)
            found[q, size] = np.int64(costs[at + lane]) << ID_BITS | (first_id + lane)
            size += first_id + lane < count  # The last block's spare room holds no codes.
            mask &= mask - np.uint64(1)
    return size


@borrowing
def _keep_cheapest(found: Ints, k: int, with_cost: Ints) -> int:
    """Move the `k` best to the front, still in the order of their ids; return the worst's cost."""
    for candidate in found:
        with_cost[candidate >> ID_BITS] += 1
    worst = 0
    ties = k  # In the end: how many of those with the worst cost are kept.
    while with_cost[worst] < ties:
        ties -= with_cost[worst]
        worst += 1
    kept = 0
    for candidate in found:
        cost = candidate >> ID_BITS
        with_cost[cost] = 0  # Ready for the next call.
        found[kept] = candidate
        kept += (cost < worst) | ((cost == worst) & (ties > 0))
        ties -= cost == worst
    return worst


@compiled
def cheapest(
    blocks: Codes,
    start: int,
    stop: int,
    count: int,
    allowed: Mask,
    tables: Tables,
    run: int,
    k: int,
) -> Ints:
    """Find each query's `k` cheapest allowed codes, in the order of their ids.

    Candidates pile up and are thinned now and then, which for a large `k` beats a heap.
    """
    queries = len(tables)
    width = blocks.shape[1]
    found = np.empty((queries, 2 * k + LANES), np.int64)
    sizes = np.zeros(queries, np.int64)
    bounds = np.full(queries, _NO_BOUND)
    with_cost = np.zeros(255 * (width // run + 1) + 1, np.int64)
    piles = found, sizes, bounds, with_cost
    scratch = _aligned_rows(2 * width), np.empty(LANES, np.uint16)
    _pile_up(blocks, range(start, stop), count, allowed, tables, run, k, piles, scratch)
    for q in range(queries):
        if sizes[q] > k:
            _keep_cheapest(found[q, : sizes[q]], k, with_cost)
        found[q, sizes[q] : k] = NO_CANDIDATE
    return found[:, :k]


@inlined
def _aligned_rows(count: int) -> Codes:
    spare = np.empty((count + 1) * LANES, np.uint8)
    first = LANES - np.int64(spare.ctypes.data) % LANES
    return spare[first : first + count * LANES].reshape(count, LANES)


@borrowing
def _pile_up(
    blocks: Codes,
    part: range,
    count: int,
    allowed: Mask,
    tables: Tables,
    run: int,
    k: int,
    piles: tuple[Ints, Ints, Ints, Ints],
    scratch: tuple[Codes, Ints],
) -> None:
    """Scan a part of the blocks. `cheapest` allocates for it, since it cannot."""
    found, sizes, bounds, with_cost = piles
    nibbles, costs = scratch
    for b in part:
        if len(allowed) and _allows_none(allowed, b):
            continue
        if len(tables) > 1:
            _split(blocks, b, nibbles)
        for q in range(len(tables)):
            if bounds[q] <= 255:  # Sums of one byte then rule out most blocks.
                if len(tables) > 1:
                    rough = _sum_of_split(nibbles, tables, q)
                else:
                    rough = _sum(blocks, b, tables, q, 0, blocks.shape[1])
                if not lanes.any_below(rough, bounds[q]):
                    continue
            _fill_costs(blocks, b, tables, q, run, costs)
            sizes[q] = _collect(costs, bounds[q], b, count, allowed, found, q, sizes[q])
            if sizes[q] >= 2 * k:
                bounds[q] = _keep_cheapest(found[q, : sizes[q]], k, with_cost)
                sizes[q] = k


@inlined
def _allows_none(allowed: Mask, b: int) -> bool:
    bits = np.uint64(0)
    for word in range(LANES // WORD):
        bits |= allowed[b * LANES // WORD + word]
    return not bits


@compiled
def within(
    blocks: Codes, start: int, stop: int, count: int, tables: Tables, run: int, bound: int
) -> Ints:
    """Find one query's candidates below `bound`."""
    costs = np.empty(LANES, np.uint16)
    every_id = np.empty(0, np.uint64)
    found = np.empty((1, LANES), np.int64)
    size = 0
    for b in range(start, stop):
        if size + LANES > found.shape[1]:
            found = np.hstack((found, found))
        _fill_costs(blocks, b, tables, 0, run, costs)
        size = _collect(costs, bound, b, count, every_id, found, 0, size)
    return found[0, :size]


@compiled
def all_costs(blocks: Codes, count: int, tables: Tables, run: int) -> Ints:
    """Return every code's cost for every query."""
    costs = np.empty(LANES, np.uint16)
    matrix = np.empty((len(tables), count), np.uint16)
    for b in range(-(-count // LANES)):
        for q in range(len(tables)):
            _fill_costs(blocks, b, tables, q, run, costs)
            row = matrix[q, b * LANES : (b + 1) * LANES]
            for i in range(len(row)):
                row[i] = costs[i]
    return matrix


@compiled
def products(vectors: Vectors, rows: Ints, query: Ints) -> Ints:
    """Return the product of each of these rows with the query, and with itself."""
    both = np.empty((len(rows), 2), np.int32)
    for i, row in enumerate(rows):
        for at in range(0, len(query), LANES):
            lanes.prefetch(vectors, (rows[min(i + _PREFETCH_AHEAD, len(rows) - 1)], at))
        product = np.int32(0)
        square = np.int32(0)
        for j in range(len(query)):
            value = vectors[row, j]
            product = np.int32(product + value * query[j])  # Numba would widen the sums to 64 bits.
            square = np.int32(square + value * value)
        both[i] = product, square
    return both


@compiled
def pair_products(vectors: Vectors, pairs: Ints) -> Ints:
    """Return the product of the two rows that each pair names."""
    sums = np.empty(len(pairs), np.int32)
    for i in range(len(pairs)):
        for at in range(0, vectors.shape[1], LANES):
            lanes.prefetch(vectors, (pairs[min(i + _PREFETCH_AHEAD, len(pairs) - 1), 1], at))
        first, second = vectors[pairs[i, 0]], vectors[pairs[i, 1]]
        product = np.int32(0)
        for j in range(len(first)):
            product = np.int32(product + first[j] * second[j])
        sums[i] = product
    return sums


def load() -> None:
    """Have the machine code of a search ready, by searching nothing."""
    tables = np.zeros((1, 2, 16), np.uint8)
    cheapest(np.zeros((0, 1, LANES), np.uint8), 0, 0, 0, np.zeros(0, np.uint64), tables, 1, 1)
    vectors = np.zeros((0, 1), np.int8)
    for is_writeable in True, False:  # Numba has other code for a file that is mapped to be read.
        vectors.flags.writeable = is_writeable
        products(vectors, np.zeros(0, np.int64), np.zeros(1, np.int32))
