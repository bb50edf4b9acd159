"""Untrained codes: the backbone's embeddings, centred, projected and rotated.

Gong and Lazebnik, "Iterative quantization: a Procrustean approach to learning binary codes",
CVPR 2011. Both modalities share one projection, so they must share one space already.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.methods.additive import best_signs, fit_decoder
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats, spans

# A decoder that is fitted to fewer does worse than plain signs.
_MIN_IMAGES_PER_BIT = 8
# A query weighs each direction by its share of the variance, to minus this power.
_FAINT_BOOST = 0.25
# Additive codes of so many bits rank well enough for a shorter shortlist.
_PRECISE_BITS = 256
_PRECISE_SHORTLIST = 200
_ROWS_AT_ONCE = 4096
# LAPACK's threads wait for each other so often that a busy machine makes them 50 times slower.
_on_one_thread = partial(threadpool_limits, 1, "blas")


class ItqSettings(MethodSettings):
    """The settings of ITQ: `rounds` is how often its rotation is improved."""

    rounds: int = setting(20, 0, 1000)


class Itq(Method):
    """Iterative quantisation, with additive codes for images once there are enough of them."""

    name = "itq"
    Settings = ItqSettings

    def _learn(self, examples: Examples, session: Session) -> None:
        images = examples.images.pooled
        texts = examples.texts.pooled
        if images.shape[1] != texts.shape[1]:
            raise HxmanError("method.itq_needs_one_space")
        self.start(images.mean(axis=0), texts.mean(axis=0))
        self.adapt(images, texts)

    def start(self, image_mean: Floats, text_mean: Floats) -> None:
        """Begin with codes that need no data: a seeded rotation about guessed means."""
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
            additive = len(images) >= _MIN_IMAGES_PER_BIT * self.bits
            with _on_one_thread():
                self._fit(basis, additive)

    def query_weights(self, among: Modality, features: Features, values: Floats) -> Floats:
        # The shortlist should agree with the cosine of uncentred vectors, so the mean stays in.
        return features.pooled @ self.state.get(f"{among}.weights", self.state["projection"])

    def least_shortlist(self, among: Modality) -> int:
        if f"{among}.decoder" in self.state and self.bits >= _PRECISE_BITS:
            return _PRECISE_SHORTLIST
        return super().least_shortlist(among)

    def _project(self, modality: Modality, features: Features) -> Floats:
        values = (features.pooled - self.state[f"{modality}.mean"]) @ self.state["projection"]
        decoder = self.state.get(f"{modality}.decoder")
        return values if decoder is None else np.copysign(values, best_signs(values, decoder))

    def _fit(self, vectors: Floats, additive: bool) -> None:
        mean = vectors.mean(axis=0)

        def centred() -> Iterator[Floats]:
            """A centred copy of them all would be the peak of a job's memory."""
            return (vectors[span] - mean for span in spans(len(vectors), _ROWS_AT_ONCE))

        def projected(onto: Floats) -> Floats:
            return np.vstack([rows @ onto for rows in centred()])

        all_variances, all_axes = np.linalg.eigh(sum(rows.T @ rows for rows in centred()))
        variances = all_variances[-self.bits :]
        axes = all_axes[:, -self.bits :]
        rotation = fitted_rotation(projected(axes), self.bits, self.seed, self.settings.rounds)
        fitted = {"projection": axes @ rotation}
        if additive:
            decoder = fit_decoder(projected(fitted["projection"]))
            fitted["image.decoder"] = decoder
            # Least squares shrinks the faint directions, where the best matches stand out.
            boost = (variances.clip(0) / (variances[-1] + 1e-12) + 1e-3) ** -_FAINT_BOOST
            fitted["image.weights"] = axes * boost @ rotation @ decoder.T
        means = {name: x for name, x in self.state.items() if name.endswith(".mean")}
        self.state = means | {name: x.astype(np.float32) for name, x in fitted.items()}


def fitted_rotation(points: Floats, bits: int, seed: int, rounds: int) -> Floats:
    """Find the rotation that brings centred points nearest to the corners of a cube."""
    rotation = seeded_rotation(points.shape[1], bits, seed)
    for _ in range(rounds):
        rotation = _nearest_rotation(points.T @ np.sign(points @ rotation))
    return rotation


def seeded_rotation(width: int, bits: int, seed: int) -> Floats:
    """Draw a random rotation from `width` dimensions to `bits`."""
    gaussian = np.random.default_rng(seed).normal(size=(width, bits))
    return _nearest_rotation(gaussian).astype(np.float32)


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
