"""The linear algebra that the default recipes start from."""

from itertools import pairwise

import numpy as np

from hxman.methods.itq import fitted_rotation
from hxman.util.arrays import Floats, Ints

# What is added to each variance: for whitening, and for the prior's square roots.
_RIDGE = 2.0
_PRIOR_RIDGE = 0.1
_ROTATION_ROUNDS = 10


def covariance_power(standardised: Floats, power: float, ridge: float) -> Floats:
    """Raise the points' covariance, with a ridge added, to a power. The power -0.5 whitens."""
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    return np.asarray(axes * (variances.clip(0) + ridge) ** power @ axes.T)


def correlated_projections(
    images: Floats, texts: Floats, image_of: Ints, lengths: list[int], seed: int
) -> tuple[Floats, Floats]:
    """Find a map for each modality, whose values' first so many signs are a code of each length.

    This is CCA with a prior: half of the cross-covariance comes from the pairs, and half from
    taking the backbone's word that the two spaces are aligned. A few thousand pairs alone overfit.
    """
    image_whitener = covariance_power(images, -0.5, _RIDGE)
    text_whitener = covariance_power(texts, -0.5, _RIDGE)
    image_root = covariance_power(images, 0.5, _PRIOR_RIDGE)
    text_root = covariance_power(texts, 0.5, _PRIOR_RIDGE)
    from_pairs = image_whitener @ (images[image_of].T @ texts) @ text_whitener
    from_prior = image_whitener @ (image_root @ text_root) @ text_whitener
    left, _, right = np.linalg.svd(_to_unit_norm(from_pairs) + _to_unit_norm(from_prior))

    blocks = []
    for start, stop in pairwise([0, *lengths]):
        for_images = _to_unit_deviation(images, image_whitener @ left[:, :stop])
        for_texts = _to_unit_deviation(texts, text_whitener @ right[:stop].T)
        points = np.vstack([images @ for_images, texts @ for_texts])
        rotation = fitted_rotation(points, stop, seed, _ROTATION_ROUNDS)[:, start:]
        blocks.append(np.stack([for_images @ rotation, for_texts @ rotation]))
    for_images, for_texts = np.concatenate(blocks, axis=2)
    return for_images, for_texts


def _to_unit_norm(matrix: Floats) -> Floats:
    return np.asarray(matrix / (np.linalg.norm(matrix) + 1e-12))


def _to_unit_deviation(points: Floats, projection: Floats) -> Floats:
    return np.asarray(projection / ((points @ projection).std() + 1e-6))
