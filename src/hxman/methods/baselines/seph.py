"""SePH: codes that keep the labels' similarities, then a kernel classifier for each bit.

Lin, Ding, Hu and Wang, "Semantics-preserving hashing for cross-view retrieval", CVPR 2015.
Its anchors are random examples or k-means centres. Here they are the means of small groups, because
a model file holds them.
"""

import numpy as np

from hxman.core.features import MODALITIES, Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.methods.summaries import groups_of, means_of
from hxman.util.arrays import Codes, Floats, pack_signs, spans, unit

_STEPS, _STEP_SIZE, _QUANTISATION = 100, 500.0, 0.01


class SephSettings(MethodSettings):
    anchors: int = setting(500, 1, 10_000)
    ridge: float = setting(0.01, 1e-9, 1e6)
    most_pairs: int = setting(5000, 2, 30_000)


class Seph(Method):
    name, Settings, candidates = "seph", SephSettings, ({}, {"ridge": 0.3})
    needs_labels = True

    def _learn(self, examples: Examples, session: Session) -> None:
        random = np.random.default_rng(self.seed)
        rows = np.sort(random.permutation(len(examples))[: self.settings.most_pairs])
        signs = _codes_from_labels(examples.label_matrix()[rows], self.bits, random)
        self.learned_codes = pack_signs(signs) if len(rows) == len(examples) else None
        self.state = {}
        for modality, inputs in zip(MODALITIES, examples.paired(), strict=True):
            points, mean = inputs[rows], inputs[rows].mean(axis=0)
            summaries = means_of(points, groups_of(points, examples.image_of[rows]))
            anchors = random.permutation(summaries)[: self.settings.anchors]
            width = np.array([2 * np.square(points - mean).sum(axis=1).mean() + 1e-12])
            kernels = _kernel(points, anchors, width), _kernel(anchors, anchors, width)
            weights = _classify(*kernels, signs, self.settings.ridge)
            learned = {"mean": mean, "anchors": anchors, "width": width, "weights": weights}
            self.state |= {f"{modality}.{name}": array for name, array in learned.items()}

    def _project(self, modality: Modality, features: Features) -> Floats:
        anchors, width, weights = (
            self.state[f"{modality}.{n}"] for n in ("anchors", "width", "weights")
        )
        logits = np.empty((len(features), self.bits))
        for rows in spans(len(features), 4096):
            logits[rows] = _kernel(features.pooled[rows], anchors, width) @ weights
        return logits

    def fused_codes(self, images: Features, texts: Features) -> Codes:
        return pack_signs(self.project_images(images) + self.project_texts(texts))


def _codes_from_labels(labels: Floats, bits: int, random: np.random.Generator) -> Floats:
    """Descend the KL divergence between label similarities and code similarities, as t-SNE does."""
    wanted = (unit(labels) @ unit(labels).T).astype(np.float32)
    np.fill_diagonal(wanted, 0)
    wanted /= max(wanted.sum(), 1e-12)
    codes = random.normal(0, 1e-4, (len(labels), bits)).astype(np.float32)
    velocity, gains = np.zeros_like(codes), np.ones_like(codes)
    for _ in range(_STEPS):
        nearness = 4 / (4 + _squared_distances(codes, codes))
        np.fill_diagonal(nearness, 0)
        pull = (wanted - nearness / nearness.sum()) * nearness
        gradient = pull.sum(axis=1, keepdims=True) * codes - pull @ codes
        gradient += 2 * _QUANTISATION / codes.size * (codes - np.sign(codes))
        gains = np.where(gradient * velocity <= 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
        velocity = 0.5 * velocity - _STEP_SIZE * gains * gradient
        codes += velocity
        codes -= codes.mean(axis=0)
    return np.where(codes >= 0, 1.0, -1.0)


def _classify(kernel: Floats, among_anchors: Floats, signs: Floats, ridge: float) -> Floats:
    """Kernel logistic regression for all bits at once."""
    from scipy.optimize import minimize
    from scipy.special import expit

    # Whitening the nearly singular anchor kernel turns the penalty into a plain ridge.
    scales, axes = np.linalg.eigh(among_anchors)
    white = axes[:, scales > 1e-8] / np.sqrt(scales[scales > 1e-8])
    inputs, shape = kernel @ white, (white.shape[1], signs.shape[1])

    def cost(flat: Floats) -> tuple[float, Floats]:
        margins = signs * (inputs @ flat.reshape(shape))
        gradient = 2 * ridge * flat - (inputs.T @ (signs * expit(-margins))).ravel()
        return np.logaddexp(0, -margins).sum() + ridge * flat @ flat, gradient

    found = minimize(
        cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 200}
    )
    return np.asarray(white @ found.x.reshape(shape))


def _kernel(points: Floats, anchors: Floats, width: Floats) -> Floats:
    return np.exp(-_squared_distances(points, anchors) / width)


def _squared_distances(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T)
