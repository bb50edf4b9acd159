"""Codes laid out for the kernels, and scans over them shared between threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np

from hxman import environment
from hxman.arrays import Bools, Codes, Floats, Ints
from hxman.index import kernels
from hxman.index.kernels import BLOCK, ID_BITS, NO_CANDIDATE, Words

# Below this many word comparisons, waking a thread costs more than it saves.
_WORK_PER_THREAD = 400_000
_WEIGHT_STEPS = 1 << 20
_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little")

Part = TypeVar("Part")


@dataclass(frozen=True)
class CodeBlocks:
    """A fixed set of codes, numbered from 0. It can be scanned while a longer one is made."""

    blocks: Words
    count: int = 0

    @staticmethod
    def of(codes: Codes) -> "CodeBlocks":
        words = -(-codes.shape[1] // 8)
        return CodeBlocks(np.zeros((0, words, BLOCK), np.uint64)).extended(codes)

    def extended(self, codes: Codes) -> "CodeBlocks":
        """These codes and more. It uses the spare room, so extend only the newest set."""
        count, blocks = self.count + len(codes), self.blocks
        if count > len(blocks) * BLOCK:
            capacity = max(-(-count // BLOCK), len(blocks) * 3 // 2)
            blocks = np.zeros((capacity, *blocks.shape[1:]), np.uint64)
            blocks[: len(self.blocks)] = self.blocks
        done = 0
        while done < len(codes):
            block, offset = divmod(self.count + done, BLOCK)
            words = _as_words(codes[done : done + BLOCK - offset])
            blocks[block, :, offset : offset + len(words)] = words.T
            done += len(words)
        return CodeBlocks(blocks, count)

    def nearest(self, queries: Codes, k: int, allowed: Bools | None = None) -> tuple[Ints, Ints]:
        """Distances and ids of each query's `k` nearest allowed codes; id -1 where they run out."""
        return self._best(kernels.nearest, _as_words(queries), k, allowed)

    def best_aligned(self, weights: Floats, k: int, allowed: Bools | None = None) -> Ints:
        """Ids of the codes whose bits, read as -1 and +1, have the largest product with weights."""
        # A code pays the weight of each bit on which it disagrees with the query's sign.
        steps = np.zeros((len(weights), 64 * self.blocks.shape[1]))
        total = np.abs(weights).sum(axis=1, keepdims=True) + 1e-30
        steps[:, : weights.shape[1]] = np.round(weights / total * _WEIGHT_STEPS)
        by_byte = steps.reshape(len(weights), -1, 8)
        tables = np.maximum(by_byte, 0).sum(axis=2, keepdims=True) - by_byte @ _BITS_OF_BYTES
        return self._best(kernels.cheapest, tables.astype(np.int32), k, allowed)[1]

    def within(self, query: Codes, radius: int) -> tuple[Ints, Ints]:
        """Distances and ids of the codes closer than `radius` to one query, nearest first."""
        words = _as_words(query[None])[0]
        parts = self._in_parts(
            lambda start, stop: kernels.within(self.blocks, start, stop, self.count, words, radius),
            queries=1,
        )
        return _unpack(np.sort(np.concatenate(parts)))

    def distances(self, queries: Codes) -> Ints:
        """Every query's distance to every code."""
        return kernels.all_distances(self.blocks, self.count, _as_words(queries))

    def _best(
        self, kernel: Callable[..., None], queries: Ints, k: int, allowed: Bools | None
    ) -> tuple[Ints, Ints]:
        mask = np.zeros(0, bool) if allowed is None else allowed

        def scan(start: int, stop: int) -> Ints:
            heaps = np.full((len(queries), k), NO_CANDIDATE)
            kernel(self.blocks, start, stop, self.count, mask, queries, heaps)
            return heaps

        return _unpack(np.sort(np.hstack(self._in_parts(scan, len(queries))))[:, :k])

    def _in_parts(self, scan: Callable[[int, int], Part], queries: int) -> list[Part]:
        """Give each thread a run of blocks. The calling thread takes the first."""
        used = -(-self.count // BLOCK)
        work = self.count * self.blocks.shape[1] * queries
        parts = max(1, min(environment.cores(), used, work // _WORK_PER_THREAD))
        first, *others = pairwise(used * part // parts for part in range(parts + 1))
        started = [_threads(os.getpid()).submit(scan, *run) for run in others]
        return [scan(*first), *(part.result() for part in started)]


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_name_prefix="hxman-scan")


def _as_words(codes: Codes) -> Words:
    padded = np.zeros((len(codes), -(-codes.shape[1] // 8) * 8), np.uint8)
    padded[:, : codes.shape[1]] = codes
    return padded.view("<u8")


def _unpack(candidates: Ints) -> tuple[Ints, Ints]:
    costs, ids = (candidates >> ID_BITS).astype(np.int32), candidates & ((1 << ID_BITS) - 1)
    missing = candidates == NO_CANDIDATE
    costs[missing], ids[missing] = np.iinfo(np.int32).max, -1
    return costs, ids
