"""Untrained codes: the backbone's embeddings, centred, projected and rotated.

Gong and Lazebnik, "Iterative quantization: a Procrustean approach to learning binary codes",
CVPR 2011. Both modalities share one projection, so they must share one space already.
"""

from dataclasses import dataclass

import numpy as np

from hxman.arrays import Floats
from hxman.errors import HxmanError
from hxman.features import Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import setting


@dataclass(frozen=True)
class ItqSettings:
    rounds: int = setting(20, 0, 1000)


class Itq(Method):
    name = "itq"
    Settings = ItqSettings

    def _learn(self, examples: Examples, session: Session) -> None:
        images, texts = examples.images.pooled, examples.texts.pooled
        if images.shape[1] != texts.shape[1]:
            raise HxmanError("The method itq needs images and texts embedded in one space.")
        self.start(images.mean(axis=0), texts.mean(axis=0))
        self.adapt(images, texts)

    def start(self, image_mean: Floats, text_mean: Floats) -> None:
        """Codes that need no data: a seeded rotation about guessed means."""
        self.state = {
            "image.mean": image_mean,
            "text.mean": text_mean,
            "projection": seeded_rotation(len(image_mean), self.bits, self.seed),
        }

    def adapt(self, images: Floats, texts: Floats) -> None:
        """Fit to unpaired embeddings. What there are too few to estimate stays as it is."""
        state = dict(self.state)
        for name, vectors in ("image.mean", images), ("text.mean", texts):
            if len(vectors):
                state[name] = vectors.mean(axis=0)
        # The images' directions serve both kinds of search better than mixed ones do.
        basis = images if len(images) > self.bits else texts
        if len(basis) > self.bits:
            state["projection"] = self._rotated_directions(basis - basis.mean(axis=0))
        self.state = state

    def query_weights(self, modality: Modality, values: Floats) -> Floats:
        # The shortlist should agree with the cosine of uncentred vectors, so put the mean back.
        return values + self.state[f"{modality}.mean"] @ self.state["projection"]

    def _project(self, modality: Modality, features: Features) -> Floats:
        return (features.pooled - self.state[f"{modality}.mean"]) @ self.state["projection"]

    def _rotated_directions(self, centred: Floats) -> Floats:
        directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -self.bits :]
        rotation = fitted_rotation(centred @ directions, self.bits, self.seed, self.settings.rounds)
        return np.asarray(directions @ rotation, np.float32)


def fitted_rotation(points: Floats, bits: int, seed: int, rounds: int) -> Floats:
    """The rotation that brings centred points nearest to the corners of a cube."""
    rotation = seeded_rotation(points.shape[1], bits, seed)
    for _ in range(rounds):
        rotation = _nearest_rotation(points.T @ np.sign(points @ rotation))
    return rotation


def seeded_rotation(width: int, bits: int, seed: int) -> Floats:
    gaussian = np.random.default_rng(seed).normal(size=(width, bits))
    return _nearest_rotation(gaussian).astype(np.float32)


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
