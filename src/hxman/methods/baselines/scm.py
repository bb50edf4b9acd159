"""SCM: codes whose products approach the labels' similarity, which is never formed.

Zhang and Li, "Large-scale supervised multimodal hashing with semantic correlation maximization",
AAAI 2014.
"""

from typing import ClassVar

import numpy as np

from hxman.methods import MethodName
from hxman.methods.base import Session
from hxman.methods.baselines.linear import RIDGES, LinearMethod, RidgeSettings, whitener
from hxman.methods.examples import Examples
from hxman.util.arrays import Floats, unit


class ScmOrth(LinearMethod):
    """SCM that learns all bits at once, as uncorrelated projections: fewer than the labels."""

    name: ClassVar[MethodName] = "scm-orth"
    Settings = RidgeSettings
    candidates = RIDGES
    needs_labels = True

    def _learn(self, examples: Examples, session: Session) -> None:
        x, y = self._centred(examples)
        white_x = whitener(x, self.settings.ridge)
        white_y = whitener(y, self.settings.ridge)
        left, right = self._directions(x @ white_x, y @ white_y, unit(examples.label_matrix()))
        self._keep(white_x @ left, white_y @ right)

    def _directions(self, x: Floats, y: Floats, labels: Floats) -> tuple[Floats, Floats]:
        return self._leading_pairs((x.T @ labels) @ (labels.T @ y))


class ScmSeq(ScmOrth):
    """SCM that fits each bit in turn to the similarity that the earlier ones left unexplained."""

    name = "scm"

    def _directions(self, x: Floats, y: Floats, labels: Floats) -> tuple[Floats, Floats]:
        # What is left is a @ b.T, of low rank, so its SVD is that of a small matrix.
        a = 2 * self.bits * x.T @ labels
        b = y.T @ labels
        for_x = []
        for_y = []
        for _ in range(self.bits):
            basis_a, small_a = np.linalg.qr(a)
            basis_b, small_b = np.linalg.qr(b)
            left, _, right = np.linalg.svd(small_a @ small_b.T)
            for_x.append(basis_a @ left[:, 0])
            for_y.append(basis_b @ right[0])
            a = np.column_stack([a, -x.T @ np.sign(x @ for_x[-1])])
            b = np.column_stack([b, y.T @ np.sign(y @ for_y[-1])])
        return np.column_stack(for_x), np.column_stack(for_y)
