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

# The gradient descent that finds the training pairs' codes.
_STEPS = 100
_STEP_SIZE = 500.0
_MOMENTUM = 0.5
_QUANTISATION_WEIGHT = 0.01
_MAX_CLASSIFIER_STEPS = 200
# Smaller eigenvalues of the anchors' kernel are rounding error.
_MIN_EIGENVALUE = 1e-8
_ROWS_AT_ONCE = 4096


class SephSettings(MethodSettings):
    """The kernel classifiers' anchors and ridge, and the most pairs that SePH learns from."""

    anchors: int = setting(500, 1, 10_000)
    ridge: float = setting(0.01, 1e-9, 1e6)
    most_pairs: int = setting(5000, 2, 30_000)


class Seph(Method):
    """Semantics-preserving hashing."""

    name = "seph"
    Settings = SephSettings
    candidates = ({}, {"ridge": 0.3})
    needs_labels = True
    libraries = ("scipy.optimize", "scipy.special")

    def _learn(self, examples: Examples, session: Session) -> None:
        random = np.random.default_rng(self.seed)
        rows = np.sort(random.permutation(len(examples))[: self.settings.most_pairs])
        signs = _codes_from_labels(examples.label_matrix()[rows], self.bits, random)
        self.learned_codes = pack_signs(signs) if len(rows) == len(examples) else None
        self.state = {}
        for modality, inputs in zip(MODALITIES, examples.paired(), strict=True):
            points = inputs[rows]
            mean = points.mean(axis=0)
            summaries = means_of(points, groups_of(points, examples.image_of[rows]))
            anchors = random.permutation(summaries)[: self.settings.anchors]
            width = np.array([2 * np.square(points - mean).sum(axis=1).mean() + 1e-12])
            to_anchors = _kernel(points, anchors, width)
            among_anchors = _kernel(anchors, anchors, width)
            weights = _classify(to_anchors, among_anchors, signs, self.settings.ridge)
            learned = {"mean": mean, "anchors": anchors, "width": width, "weights": weights}
            self.state |= {f"{modality}.{name}": array for name, array in learned.items()}

    def _project(self, modality: Modality, features: Features) -> Floats:
        anchors = self.state[f"{modality}.anchors"]
        width = self.state[f"{modality}.width"]
        weights = self.state[f"{modality}.weights"]
        logits = np.empty((len(features), self.bits))
        for rows in spans(len(features), _ROWS_AT_ONCE):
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
    velocity = np.zeros_like(codes)
    gains = np.ones_like(codes)
    for _ in range(_STEPS):
        nearness = 4 / (4 + _squared_distances(codes, codes))
        np.fill_diagonal(nearness, 0)
        pull = (wanted - nearness / nearness.sum()) * nearness
        gradient = pull.sum(axis=1, keepdims=True) * codes - pull @ codes
        gradient += 2 * _QUANTISATION_WEIGHT / codes.size * (codes - np.sign(codes))
        # t-SNE's adaptive gains: they grow while the descent keeps its direction.
        gains = np.where(gradient * velocity <= 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
        velocity = _MOMENTUM * velocity - _STEP_SIZE * gains * gradient
        codes += velocity
        codes -= codes.mean(axis=0)
    return np.where(codes >= 0, 1.0, -1.0)


def _classify(kernel: Floats, among_anchors: Floats, signs: Floats, ridge: float) -> Floats:
    """Fit a kernel logistic regression for all bits at once."""
    from scipy.optimize import minimize
    from scipy.special import expit

    # Whitening the nearly singular anchor kernel turns the penalty into a plain ridge.
    scales, axes = np.linalg.eigh(among_anchors)
    is_real = scales > _MIN_EIGENVALUE
    white = axes[:, is_real] / np.sqrt(scales[is_real])
    inputs = kernel @ white
    shape = white.shape[1], signs.shape[1]

    def cost(flat: Floats) -> tuple[float, Floats]:
        margins = signs * (inputs @ flat.reshape(shape))
        gradient = 2 * ridge * flat - (inputs.T @ (signs * expit(-margins))).ravel()
        return np.logaddexp(0, -margins).sum() + ridge * flat @ flat, gradient

    options = {"maxiter": _MAX_CLASSIFIER_STEPS}
    found = minimize(cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(white @ found.x.reshape(shape))


def _kernel(points: Floats, anchors: Floats, width: Floats) -> Floats:
    return np.exp(-_squared_distances(points, anchors) / width)


def _squared_distances(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T)
