"""What the methods with one linear map a modality share."""

import numpy as np

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.methods.base import Method
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats

RIDGES = tuple({"ridge": ridge} for ridge in (0.0, 0.01, 0.1, 1.0))


class RidgeSettings(MethodSettings):
    ridge: float = setting(0.0, 0.0, 1000.0)


class LinearMethod(Method):
    """Projects by `(features - mean) @ projection`."""

    def _centred(self, examples: Examples) -> tuple[Floats, Floats]:
        """Each pair's image and text, less the training means, which this stores."""
        images, texts = examples.paired()
        self.state = {"image.mean": images.mean(axis=0), "text.mean": texts.mean(axis=0)}
        return images - self.state["image.mean"], texts - self.state["text.mean"]

    def _keep(self, for_images: Floats, for_texts: Floats) -> None:
        self.state |= {"image.projection": for_images, "text.projection": for_texts}

    def _project(self, modality: Modality, features: Features) -> Floats:
        centred = features.pooled - self.state[f"{modality}.mean"]
        return centred @ self.state[f"{modality}.projection"]

    def _leading_pairs(self, matrix: Floats) -> tuple[Floats, Floats]:
        """A pair of singular vectors for each bit. Those of a zero value would be noise."""
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        rank = int((values > 1e-6 * values.max(initial=0)).sum())
        if rank < self.bits:
            raise HxmanError(
                f"{self.name} gives at most {rank} bits on these pairs; ask for fewer."
            )
        return left[:, : self.bits], right[: self.bits].T


def whitener(centred: Floats, ridge: float) -> Floats:
    """The map to uncorrelated directions of unit scatter. `ridge` is a share of their mean."""
    scatter, directions = np.linalg.eigh(centred.T @ centred)
    real = scatter > 1e-10 * scatter[-1]
    return np.asarray(directions[:, real] / np.sqrt(scatter[real] + ridge * scatter.mean() + 1e-6))


def ridge_solve(gram: Floats, targets: Floats, ridge: float | Floats) -> Floats:
    """`(gram + diag(ridge))^-1 @ targets`."""
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), targets)
