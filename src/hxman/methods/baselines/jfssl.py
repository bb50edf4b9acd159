"""JFSSL: sparse regressions onto the labels, smoothed over a graph. It gives real vectors.

Wang, He, Wang, Wang and Tan, "Joint feature selection and subspace learning for cross-modal
retrieval", TPAMI 38(10), 2016.
"""

import numpy as np

from hxman.methods.base import Session
from hxman.methods.baselines.linear import LinearMethod, ridge_solve
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats, spans

# The graph of shared labels is never formed whole, but so many rows at a time.
_ROWS_AT_ONCE = 1024


class JfsslSettings(MethodSettings):
    """The weights of JFSSL's two regularisers, its graph's degree, and its solver's rounds."""

    sparsity: float = setting(0.1, 1e-9, 1e6)
    graph_weight: float = setting(2.0, 0.0, 1e6)
    neighbours: int = setting(10, 1, 1000)
    rounds: int = setting(10, 1, 1000)


class Jfssl(LinearMethod):
    """Joint feature selection and subspace learning."""

    name = "jfssl"
    Settings = JfsslSettings
    libraries = ("scipy.sparse.csgraph", "sklearn.neighbors")
    candidates = tuple(
        {"sparsity": sparsity, "graph_weight": weight}
        for sparsity in (0.1, 1.0)
        for weight in (2.0, 0.2)
    )
    needs_labels = True
    is_binary = False

    def _learn(self, examples: Examples, session: Session) -> None:
        inputs = self._centred(examples)
        x, y = inputs
        labels = examples.label_matrix()
        degree = np.zeros(len(x))
        cross = np.zeros((x.shape[1], y.shape[1]))
        for rows in spans(len(x), _ROWS_AT_ONCE):
            similar = labels[rows] @ labels.T > 0
            degree[rows] = similar.sum(axis=1)
            cross += x[rows].T @ (similar @ y)

        weight = self.settings.graph_weight / len(x)  # The graph term grows with the square of n.
        grams = [z.T @ (z + weight * (degree[:, None] * z + self._roughness(z))) for z in inputs]
        maps: list[Floats] = [np.eye(z.shape[1], labels.shape[1]) for z in inputs]
        for _ in range(self.settings.rounds):
            for side, pull in enumerate([cross, cross.T]):
                reweighting = 0.5 / np.sqrt(np.square(maps[side]).sum(axis=1) + 1e-8)
                targets = inputs[side].T @ labels + weight * pull @ maps[1 - side]
                maps[side] = ridge_solve(grams[side], targets, self.settings.sparsity * reweighting)
        self._keep(*maps)

    def _roughness(self, points: Floats) -> Floats:
        """Multiply the points by the Laplacian of their nearest-neighbour graph."""
        from scipy.sparse.csgraph import laplacian
        from sklearn.neighbors import kneighbors_graph

        count = min(self.settings.neighbours, len(points) - 1)
        graph = kneighbors_graph(points, count, mode="distance")
        graph.data = np.exp(-(graph.data**2) / (2 * np.mean(graph.data**2) + 1e-12))
        return np.asarray(laplacian(graph.maximum(graph.T)) @ points)
