"""Which database items are relevant to which queries."""

from dataclasses import dataclass

import numpy as np

from hxman.util.arrays import Bools, Ints


@dataclass(frozen=True)
class Relevance:
    """Multi-hot labels, where sharing one is relevant; or one id an item, where equal ids are."""

    queries: Bools | Ints
    database: Bools | Ints

    def reversed(self) -> "Relevance":
        """Swap the queries and the database."""
        return Relevance(self.database, self.queries)

    def matrix(self, rows: slice = slice(None)) -> Bools:
        """Return whether each database item is relevant to each of these queries."""
        if self.queries.ndim == 1:
            return np.asarray(self.queries[rows, None] == self.database)
        return self.queries[rows].astype(np.float32) @ self.database.T.astype(np.float32) > 0

    def shared_labels(self, rows: slice) -> Ints:
        """Count the labels that each database item shares with each of these queries."""
        counts = self.queries[rows].astype(np.float32) @ self.database.T.astype(np.float32)
        return counts.astype(np.int32)
