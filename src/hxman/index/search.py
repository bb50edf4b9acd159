"""One query against codes and their finer vectors: scan for a shortlist, then re-score it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hxman.arrays import Bools, Codes, Floats, Ints, Vectors, restore
from hxman.features import Coded, Mode
from hxman.index.blocks import CodeBlocks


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
        k = min(k, self.blocks.count)
        if mode == "hamming":
            rows = self.blocks.nearest(query.codes, k, self.allowed)[1][0]
        else:
            size = shortlist_size(self.blocks.count, k, query.least_shortlist)
            rows = np.sort(self.blocks.best_aligned(query.weights, size, self.allowed)[0])
        rows = rows[rows >= 0]
        # Unlike BLAS, einsum gives equal rows exactly equal scores, wherever they lie.
        scores = np.einsum("ij,j->i", restore(self.vectors[rows]), query.vectors[0])
        if mode == "best":
            order = np.argsort(-scores, kind="stable")[:k]
            rows, scores = rows[order], scores[order]
        distances = np.bitwise_count(self.codes[rows] ^ query.codes).sum(axis=1)
        return Ranked(rows, scores, distances)
