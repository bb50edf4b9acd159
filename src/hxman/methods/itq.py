"""Untrained codes: the backbone's embeddings, centred, projected and rotated.

Gong and Lazebnik, "Iterative quantization: a Procrustean approach to learning binary codes",
CVPR 2011. Both modalities share one projection, so they must share one space already.
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.methods.additive import best_signs, fit_decoder
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats

_IMAGES_A_BIT = 8  # A decoder fitted to fewer does worse than plain signs.
_FAINT_BOOST = 0.25
# LAPACK's threads wait for each other so often that a busy machine makes them 50 times slower.
_on_one_thread = partial(threadpool_limits, 1, "blas")


class ItqSettings(MethodSettings):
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
        with _on_one_thread():
            rotation = seeded_rotation(len(image_mean), self.bits, self.seed)
        self.state = {"image.mean": image_mean, "text.mean": text_mean, "projection": rotation}

    def adapt(self, images: Floats, texts: Floats) -> None:
        """Fit to unpaired embeddings. What there are too few to estimate stays as it is."""
        self.state = dict(self.state)
        for name, vectors in ("image.mean", images), ("text.mean", texts):
            if len(vectors):
                self.state[name] = vectors.mean(axis=0)
        # The images' directions serve both kinds of search better than mixed ones do.
        basis = images if len(images) > self.bits else texts
        if len(basis) > self.bits:
            with _on_one_thread():
                self._fit(basis - basis.mean(axis=0), len(images) >= _IMAGES_A_BIT * self.bits)

    def query_weights(self, among: Modality, features: Features, values: Floats) -> Floats:
        # The shortlist should agree with the cosine of uncentred vectors, so the mean stays in.
        return features.pooled @ self.state.get(f"{among}.weights", self.state["projection"])

    def least_shortlist(self, among: Modality) -> int:
        is_precise = f"{among}.decoder" in self.state and self.bits >= 256
        return 200 if is_precise else super().least_shortlist(among)

    def _project(self, modality: Modality, features: Features) -> Floats:
        values = (features.pooled - self.state[f"{modality}.mean"]) @ self.state["projection"]
        decoder = self.state.get(f"{modality}.decoder")
        return values if decoder is None else np.copysign(values, best_signs(values, decoder))

    def _fit(self, centred: Floats, additive: bool) -> None:
        variances, axes = (x[..., -self.bits :] for x in np.linalg.eigh(centred.T @ centred))
        rotation = fitted_rotation(centred @ axes, self.bits, self.seed, self.settings.rounds)
        fitted = {"projection": axes @ rotation}
        if additive:
            decoder = fitted["image.decoder"] = fit_decoder(centred @ fitted["projection"])
            # Least squares shrinks the faint directions, where the best matches stand out.
            boost = (variances.clip(0) / (variances[-1] + 1e-12) + 1e-3) ** -_FAINT_BOOST
            fitted["image.weights"] = axes * boost @ rotation @ decoder.T
        means = {name: x for name, x in self.state.items() if name.endswith(".mean")}
        self.state = means | {name: x.astype(np.float32) for name, x in fitted.items()}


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
