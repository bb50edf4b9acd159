"""Codes laid out for the kernels, and the scans over them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hxman.hamming import plain
from hxman.hamming.layout import CACHE_LINE, LANES, Tables, blocks_for, bytes_for, unpack
from hxman.hamming.threads import in_parts
from hxman.util.arrays import Bools, Codes, Floats, Ints

_NIBBLES = np.arange(16, dtype=np.uint8)
_BITS_OF_NIBBLES = np.unpackbits(_NIBBLES[None], axis=0, count=4, bitorder="little")
_BYTES = np.arange(256, dtype=np.uint8)[:, None, None]
_DISTANCE_TABLES = np.bitwise_count(np.hstack([_BYTES & 15, _BYTES >> 4]) ^ _NIBBLES)
# Weights are rounded so that half a byte costs at most this. Finer steps find no more.
_LARGEST_COST = 31
_LARGEST_SUM = 255  # The kernels sum a run of bytes in eight bits.
_GROWTH = 1.5  # So that adding codes one by one takes linear time.


class _Costs(NamedTuple):
    tables: Tables
    run: int
    """How many bytes of a code can be summed in eight bits."""


@dataclass(frozen=True)
class CodeBlocks:
    """A fixed set of codes, numbered from 0. It can be scanned while a longer one is made."""

    blocks: Codes
    """By block, by byte of a code, and by code."""
    count: int = 0

    @staticmethod
    def of(codes: Codes) -> "CodeBlocks":
        """Lay out codes that come one in a row."""
        return CodeBlocks(np.zeros((0, codes.shape[1], LANES), np.uint8)).extended(codes)

    @property
    def used(self) -> Codes:
        """The blocks without the spare ones."""
        return self.blocks[: blocks_for(self.count)]

    def extended(self, codes: Codes) -> "CodeBlocks":
        """Return these codes and more. It uses the spare room, so extend only the newest set."""
        if not len(codes):
            return self
        count = self.count + len(codes)
        blocks = self.blocks
        if count > len(blocks) * LANES or not blocks.flags.writeable:
            capacity = max(blocks_for(count), int(_GROWTH * len(blocks)))
            blocks = _aligned_zeros(capacity, *blocks.shape[1:])
            blocks[: len(self.blocks)] = self.blocks
        # The new codes fill the last block, then whole blocks, then a part of one more.
        first, lane = divmod(self.count, LANES)
        head = codes[: LANES - lane]
        rest = codes[LANES - lane :]
        whole, left = divmod(len(rest), LANES)
        by_code = blocks[first:].mT
        by_code[0, lane : lane + len(head)] = head
        by_code[1 : 1 + whole] = rest[: whole * LANES].reshape(whole, LANES, codes.shape[1])
        by_code[1 + whole : 2 + whole, :left] = rest[whole * LANES :]
        return CodeBlocks(blocks, count)

    def codes(self) -> Codes:
        """Return the codes, one in a row."""
        return self.used.mT.reshape(-1, self.blocks.shape[1])[: self.count]

    def nearest(self, queries: Codes, k: int, allowed: Bools | None = None) -> tuple[Ints, Ints]:
        """Return the distances and ids of each query's `k` nearest allowed codes.

        Where they run out, the id is -1.
        """
        found = self._cheapest(_distances(queries), k, allowed)
        return unpack(np.sort(found)[:, :k])

    def best_aligned(self, weights: Floats, k: int, allowed: Bools | None = None) -> Ints:
        """Find the codes whose bits, read as -1 and +1, have the largest product with weights.

        Their ids come in no order, with -1 where they run out.
        """
        found = self._cheapest(_disagreements(weights, self.blocks.shape[1]), k, allowed)
        _, ids = unpack(np.partition(found, max(k - 1, 0))[:, :k])
        return ids

    def within(self, query: Codes, radius: int) -> tuple[Ints, Ints]:
        """Return the distances and ids of the codes nearer than `radius`, the nearest first."""
        from hxman.hamming import kernels

        blocks = self.used
        costs = _distances(query[None])
        bound = min(radius, 8 * len(query) + 1)
        parts = in_parts(
            lambda start, stop: kernels.within(blocks, start, stop, self.count, *costs, bound),
            len(blocks),
            blocks.size,
        )
        return unpack(np.sort(np.concatenate(parts)))

    def distances(self, queries: Codes) -> Ints:
        """Return every query's distance to every code."""
        from hxman.hamming import kernels

        return kernels.all_costs(self.used, self.count, *_distances(queries))

    def _cheapest(self, costs: _Costs, k: int, allowed: Bools | None) -> Ints:
        """Return the best `k` candidates of each thread's part, side by side."""
        blocks = self.used
        mask = np.zeros(0, np.uint8)
        if allowed is not None:
            mask = np.zeros(len(blocks) * LANES // 8, np.uint8)
            mask[: bytes_for(self.count)] = np.packbits(allowed[: self.count], bitorder="little")
        arguments = self.count, mask.view("<u8"), *costs, k
        bytes_read = blocks.size * len(costs.tables)
        overhead = len(costs.tables) * blocks.shape[1] * plain.BYTES_OF_A_STEP
        cheapest = plain.quickest(plain.cheapest, bytes_read + overhead)
        parts = in_parts(
            lambda start, stop: cheapest(blocks, start, stop, *arguments), len(blocks), bytes_read
        )
        return np.hstack(parts)


def _distances(queries: Codes) -> _Costs:
    """A code pays one for each bit on which it differs from the query."""
    tables = _DISTANCE_TABLES[queries].reshape(-1, 2 * queries.shape[1], 16)
    return _Costs(tables, _LARGEST_SUM // 8)


def _disagreements(weights: Floats, code_bytes: int) -> _Costs:
    """A code pays the weight of each bit on which it disagrees with the query's sign."""
    by_nibble = np.zeros((len(weights), 2 * code_bytes, 4), np.float32)
    by_nibble.reshape(len(weights), -1)[:, : weights.shape[1]] = weights
    costs = np.maximum(by_nibble, 0).sum(axis=2, keepdims=True) - by_nibble @ _BITS_OF_NIBBLES
    step = costs.max(axis=(1, 2), keepdims=True) / _LARGEST_COST + 1e-30
    return _Costs(np.round(costs / step).astype(np.uint8), _LARGEST_SUM // (2 * _LARGEST_COST))


def _aligned_zeros(*shape: int) -> Codes:
    """NumPy aligns to 16 bytes, so every load of a wide register would touch two cache lines."""
    size = math.prod(shape)
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + size].reshape(shape)
