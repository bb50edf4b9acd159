"""The linear algebra that the default recipes start from."""

import numpy as np

from hxman.methods.itq import fitted_rotation
from hxman.util.arrays import Floats, Ints

_RIDGE, _PRIOR_RIDGE, _ROTATION_ROUNDS = 2.0, 0.1, 10


def covariance_power(standardised: Floats, power: float, ridge: float) -> Floats:
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    return np.asarray(axes * (variances.clip(0) + ridge) ** power @ axes.T)


def correlated_projections(
    images: Floats, texts: Floats, image_of: Ints, lengths: list[int], seed: int
) -> tuple[Floats, Floats]:
    """A map for each modality, whose values' first so many signs are a code of each length.

    This is CCA with a prior: half of the cross-covariance comes from the pairs, and half from
    taking the backbone's word that the two spaces are aligned. A few thousand pairs alone overfit.
    """
    white_i, white_t = (covariance_power(x, -0.5, _RIDGE) for x in (images, texts))
    root_i, root_t = (covariance_power(x, 0.5, _PRIOR_RIDGE) for x in (images, texts))
    halves = (white_i @ half @ white_t for half in (images[image_of].T @ texts, root_i @ root_t))
    left, _, right = np.linalg.svd(np.sum([x / (np.linalg.norm(x) + 1e-12) for x in halves], 0))

    blocks = []
    for start, stop in zip([0, *lengths], lengths, strict=False):
        for_images = _to_unit_deviation(images, white_i @ left[:, :stop])
        for_texts = _to_unit_deviation(texts, white_t @ right[:stop].T)
        points = np.vstack([images @ for_images, texts @ for_texts])
        rotation = fitted_rotation(points, stop, seed, _ROTATION_ROUNDS)[:, start:]
        blocks.append(np.stack([for_images @ rotation, for_texts @ rotation]))
    for_images, for_texts = np.concatenate(blocks, axis=2)
    return for_images, for_texts


def _to_unit_deviation(points: Floats, projection: Floats) -> Floats:
    return np.asarray(projection / ((points @ projection).std() + 1e-6))
