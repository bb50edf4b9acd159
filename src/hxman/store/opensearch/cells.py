"""Cells, as in an IVF index: a row is filed under its nearest centre, and a query opens few."""

import numpy as np

from hxman.util.arrays import Floats, Ints, Vectors, quantise, spans, spread, unit

_MIN_ITEMS_FOR_CELLS = 8192  # With fewer, a query would open most of the cells anyway.
_SAMPLES_PER_CELL = 16
_MAX_CELLS = 4096  # Every reader loads the centres, and compares each query with all of them.
_K_MEANS_ROUNDS = 8
_ROWS_AT_ONCE = 4096  # It bounds the matrix of products with the centres.


def is_outgrown(fitted_on: int, count: int) -> bool:
    """Return whether cells are due: the first ones, or new ones since the items have doubled."""
    return count >= max(_MIN_ITEMS_FOR_CELLS, 2 * fitted_on)


def training_sample(count: int) -> slice:
    """Choose, evenly among so many items, those that the cells are fitted to."""
    return slice(0, count, max(1, count // (_SAMPLES_PER_CELL * _MAX_CELLS)))


def budget(count: int, k: int) -> int:
    """Return how many items a query should score: 12% of 23,000, and 4% of a million."""
    return int(max(2.5 * count**0.7, 2500, 50 * k))


class Cells:
    """The centres of one vector field's cells."""

    def __init__(self, centres: Vectors) -> None:
        self.centres = centres
        """Spread, as stored vectors are."""
        self._directions = unit(centres.astype(np.float32))

    @staticmethod
    def fit(sample: Floats) -> "Cells":
        """Run spherical k-means. scikit-learn's is Euclidean, and takes a second to import."""
        count = min(len(sample) // _SAMPLES_PER_CELL, _MAX_CELLS)
        centres = sample[np.random.default_rng(0).choice(len(sample), count, replace=False)]
        for _ in range(_K_MEANS_ROUNDS):
            sums = 1e-6 * centres  # An empty cell stays where it is.
            np.add.at(sums, _nearest(sample, centres), sample)
            centres = unit(sums)
        return Cells(quantise(centres))

    def of(self, vectors: Vectors) -> Ints:
        """Return the cell of each vector."""
        return _nearest(vectors.astype(np.float32), self._directions)

    def best(self, query: Floats, share: float) -> Ints:
        """Return that share of the cells whose centres are most like the query."""
        ranked = np.argsort(-(self._directions @ spread(query).astype(np.float32)))
        return ranked[: int(np.ceil(share * len(ranked)))]


def _nearest(points: Floats, directions: Floats) -> Ints:
    batches = (points[span] for span in spans(len(points), _ROWS_AT_ONCE))
    return np.concatenate([(batch @ directions.T).argmax(axis=1) for batch in batches])
