"""One query against codes and their finer vectors: scan for a shortlist, then re-rank it."""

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
_RERANKED_PER_HIT = 10
_ITEMS_PER_RERANKED = 100  # In a large collection, more codes come between the true neighbours.


def shortlist_size(items: int, k: int, least: int) -> int:
    """Return how many items are re-ranked to find the best `k`."""
    return min(items, max(least, _RERANKED_PER_HIT * k, items // _ITEMS_PER_RERANKED))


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
        k = min(k, count)
        allowed = None if count == self.blocks.count else self.allowed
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
            rows = rows[order]
            scores = scores[order]
        distances = np.bitwise_count(self.codes[rows] ^ query.codes).sum(axis=1)
        return Ranked(rows, scores, distances)


def cosines(vectors: Vectors, rows: Ints, query: Coded) -> Floats:
    """Return the cosine of the query with each of these rows.

    The sums are of integers, so equal rows get equal scores, on any path and wherever they lie.
    """
    rounded = np.round(_QUERY_LENGTH * spread(query.vectors[0])).astype(np.int32)
    bytes_read = len(rows) * len(rounded)
    products = plain.quickest(plain.products, bytes_read)
    parts = in_parts(
        lambda start, stop: products(vectors, rows[start:stop], rounded), len(rows), bytes_read
    )
    with_query, with_itself = np.concatenate(parts).T
    return np.asarray(with_query / np.sqrt(np.maximum(with_itself, 1)) / _QUERY_LENGTH, np.float32)


def pair_cosines(vectors: Vectors, pairs: Ints) -> Floats:
    """Return the cosine of the two rows that each pair names."""
    from hxman.hamming import kernels

    every_row = np.arange(len(vectors))
    lengths = np.sqrt(kernels.pair_products(vectors, np.column_stack([every_row, every_row])))
    parts = in_parts(
        lambda start, stop: kernels.pair_products(vectors, pairs[start:stop]),
        len(pairs),
        len(pairs) * vectors.shape[1],
    )
    return np.asarray(np.concatenate(parts) / np.maximum(lengths[pairs].prod(axis=1), 1))


def _highest(scores: Floats, k: int) -> Ints:
    """Return the first `k` positions of a stable sort, without sorting the rest."""
    least = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
    positions = np.flatnonzero(scores >= least)
    return positions[np.argsort(-scores[positions], kind="stable")[:k]]
