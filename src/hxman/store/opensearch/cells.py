"""Coarse cells: each item is filed under its nearest centre, and a query opens only the best."""

import numpy as np

from hxman.util.arrays import Floats, Ints, Vectors, quantise, spans, spread, unit

_FIRST_FIT = 8192
_ITEMS_A_CELL, _MOST_CELLS, _ROUNDS = 16, 4096, 8
_ROWS_AT_ONCE = 4096


def is_outgrown(fitted_on: int, count: int) -> bool:
    return count >= max(_FIRST_FIT, 2 * fitted_on)


def sample_of(count: int) -> slice:
    """The items that cells are fitted to."""
    return slice(0, count, max(1, count // (_ITEMS_A_CELL * _MOST_CELLS)))


def budget(count: int, k: int) -> int:
    """How many items a query should score: 12% of 23,000, and 4% of a million."""
    return int(max(2.5 * count**0.7, 2500, 50 * k))


class Cells:
    def __init__(self, centres: Vectors) -> None:
        self.centres = centres
        """Spread, as stored vectors are."""
        self._directions = unit(centres.astype(np.float32))

    @staticmethod
    def fit(sample: Floats) -> "Cells":
        """Spherical k-means. scikit-learn's is Euclidean, and would take a second to import."""
        count = min(len(sample) // _ITEMS_A_CELL, _MOST_CELLS)
        centres = sample[np.random.default_rng(0).choice(len(sample), count, replace=False)]
        for _ in range(_ROUNDS):
            sums = 1e-6 * centres  # An empty cell stays where it is.
            np.add.at(sums, _nearest(sample, centres), sample)
            centres = unit(sums)
        return Cells(quantise(centres))

    def of(self, vectors: Vectors) -> Ints:
        return _nearest(vectors.astype(np.float32), self._directions)

    def best(self, query: Floats, share: float) -> Ints:
        """That share of the cells, whose centres are most like the query."""
        ranked = np.argsort(-(self._directions @ spread(query).astype(np.float32)))
        return ranked[: int(np.ceil(share * len(ranked)))]


def _nearest(points: Floats, directions: Floats) -> Ints:
    parts = [(points[s] @ directions.T).argmax(axis=1) for s in spans(len(points), _ROWS_AT_ONCE)]
    return np.concatenate(parts)
