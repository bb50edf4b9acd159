"""What the methods with one linear map a modality share."""

import numpy as np

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.methods.base import Method
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats

RIDGES = tuple({"ridge": ridge} for ridge in (0.0, 0.01, 0.1, 1.0))
"""The candidates of a method with `RidgeSettings`."""
# A singular value or an eigenvalue below this share of the largest is rounding error.
_MIN_SINGULAR_SHARE = 1e-6
_MIN_EIGENVALUE_SHARE = 1e-10


class RidgeSettings(MethodSettings):
    """The one setting of a method that whitens: its ridge, as a share of the mean variance."""

    ridge: float = setting(0.0, 0.0, 1000.0)


class LinearMethod(Method):
    """Projects by `(features - mean) @ projection`."""

    def _centred(self, examples: Examples) -> tuple[Floats, Floats]:
        """Store the training means, and give each pair's image and text less those."""
        images, texts = examples.paired()
        self.state = {"image.mean": images.mean(axis=0), "text.mean": texts.mean(axis=0)}
        return images - self.state["image.mean"], texts - self.state["text.mean"]

    def _keep(self, for_images: Floats, for_texts: Floats) -> None:
        self.state |= {"image.projection": for_images, "text.projection": for_texts}

    def _project(self, modality: Modality, features: Features) -> Floats:
        centred = features.pooled - self.state[f"{modality}.mean"]
        return centred @ self.state[f"{modality}.projection"]

    def _leading_pairs(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Give a pair of singular vectors for each bit. Those of a zero value would be noise."""
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        rank = int((values > _MIN_SINGULAR_SHARE * values.max(initial=0)).sum())
        if rank < self.bits:
            raise HxmanError("method.too_many_bits", method=self.name, most=rank)
        return left[:, : self.bits], right[: self.bits].T


def whitener(centred: Floats, ridge: float) -> Floats:
    """Find the map to uncorrelated directions of unit scatter. `ridge` is a share of their mean."""
    scatter, directions = np.linalg.eigh(centred.T @ centred)
    real = scatter > _MIN_EIGENVALUE_SHARE * scatter[-1]
    return np.asarray(directions[:, real] / np.sqrt(scatter[real] + ridge * scatter.mean() + 1e-6))


def ridge_solve(gram: Floats, targets: Floats, ridge: float | Floats) -> Floats:
    """Compute `(gram + diag(ridge))^-1 @ targets`."""
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), targets)
