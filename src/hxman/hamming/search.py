"""One query against codes and their finer vectors: scan for a shortlist, then re-score it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hxman.core.features import Coded, Mode
from hxman.hamming import plain
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.threads import in_parts
from hxman.util.arrays import Bools, Codes, Floats, Ints, Vectors, spread

_QUERY_LENGTH = 2**17  # As fine as the products allow in 32 bits.


def shortlist_size(items: int, k: int, least: int) -> int:
    """How many items are re-scored to return `k`."""
    return min(items, max(least, 10 * k, items // 100))


class Ranked(NamedTuple):
    """Rows, best first, with their cosines and Hamming distances."""

    rows: Ints
    scores: Floats
    distances: Ints


@dataclass(frozen=True)
class Searchable:
    """Rows to search. `codes` and `vectors` may be memory maps: only the shortlist is read."""

    blocks: CodeBlocks
    codes: Codes
    vectors: Vectors
    allowed: Bools | None = None

    def search(self, query: Coded, k: int, mode: Mode) -> Ranked:
        """Rank for a single query. Ties go to the earlier row."""
        count = self.blocks.count if self.allowed is None else int(np.count_nonzero(self.allowed))
        k, allowed = min(k, count), None if count == self.blocks.count else self.allowed
        # A filter leaves few close matches, and the rest are harder to tell apart.
        size = shortlist_size(math.isqrt(count * self.blocks.count), k, query.least_shortlist)
        if mode == "hamming":
            rows = self.blocks.nearest(query.codes, k, allowed)[1][0]
        elif size < count:
            rows = np.sort(self.blocks.best_aligned(query.weights, size, allowed)[0])
        else:
            rows = np.arange(count) if allowed is None else np.flatnonzero(allowed)
        rows = rows[rows >= 0]
        scores = cosines(self.vectors, rows, query)
        if mode == "best":
            order = _highest(scores, k)
            rows, scores = rows[order], scores[order]
        distances = np.bitwise_count(self.codes[rows] ^ query.codes).sum(axis=1)
        return Ranked(rows, scores, distances)


def cosines(vectors: Vectors, rows: Ints, query: Coded) -> Floats:
    """Summed in integers, so equal rows get equal scores, on any path and wherever they lie."""
    whole = np.round(_QUERY_LENGTH * spread(query.vectors[0])).astype(np.int32)
    products = plain.quickest(plain.products, size := len(rows) * len(whole))
    parts = in_parts(lambda *run: products(vectors, rows[slice(*run)], whole), len(rows), size)
    with_query, with_itself = np.concatenate(parts).T
    return np.asarray(with_query / np.sqrt(np.maximum(with_itself, 1)) / _QUERY_LENGTH, np.float32)


def _highest(scores: Floats, k: int) -> Ints:
    """The first `k` places of a stable sort, without sorting the rest."""
    least = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:k]]
