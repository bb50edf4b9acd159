"""SCM: codes whose products approach the labels' similarity, which is never formed.

Zhang and Li, "Large-scale supervised multimodal hashing with semantic correlation maximization",
AAAI 2014.
"""

import numpy as np

from hxman.methods.base import Session
from hxman.methods.baselines.linear import RIDGES, LinearMethod, RidgeSettings, whitener
from hxman.methods.examples import Examples
from hxman.util.arrays import Floats, unit


class ScmOrth(LinearMethod):
    """All bits at once, as uncorrelated projections. There are fewer of those than labels."""

    name, Settings, candidates = "scm-orth", RidgeSettings, RIDGES
    needs_labels = True

    def _learn(self, examples: Examples, session: Session) -> None:
        x, y = self._centred(examples)
        white_x, white_y = whitener(x, self.settings.ridge), whitener(y, self.settings.ridge)
        left, right = self._directions(x @ white_x, y @ white_y, unit(examples.label_matrix()))
        self._keep(white_x @ left, white_y @ right)

    def _directions(self, x: Floats, y: Floats, labels: Floats) -> tuple[Floats, Floats]:
        return self._leading_pairs((x.T @ labels) @ (labels.T @ y))


class ScmSeq(ScmOrth):
    """A bit at a time, each fitted to the similarity that the earlier ones left unexplained."""

    name = "scm"

    def _directions(self, x: Floats, y: Floats, labels: Floats) -> tuple[Floats, Floats]:
        # What is left is a @ b.T, of low rank, so its SVD is that of a small matrix.
        a, b = 2 * self.bits * x.T @ labels, y.T @ labels
        for_x, for_y = [], []
        for _ in range(self.bits):
            (basis_a, small_a), (basis_b, small_b) = np.linalg.qr(a), np.linalg.qr(b)
            left, _, right = np.linalg.svd(small_a @ small_b.T)
            for_x.append(basis_a @ left[:, 0])
            for_y.append(basis_b @ right[0])
            a = np.column_stack([a, -x.T @ np.sign(x @ for_x[-1])])
            b = np.column_stack([b, y.T @ np.sign(y @ for_y[-1])])
        return np.column_stack(for_x), np.column_stack(for_y)
