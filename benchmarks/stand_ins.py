"""A million items from 23,015: real embeddings, each moved by a difference of two others."""

import numpy as np

from hxman.arrays import spans, unit

_PHOTOS = "mirflickr", "flickr8k-train", "flickr8k-test"
_PERTURBATION = 0.5


def embeddings(data, name, side):
    stored = np.load(data / "embeddings" / f"{name}.npz")
    return unit((stored[side] * stored[f"{side}_scale"] + stored[f"{side}_mean"]).astype("f4"))


def real_photos(data):
    return np.vstack([embeddings(data, name, "images") for name in _PHOTOS])


def captions(data, count):
    return embeddings(data, "flickr8k-test", "texts")[::5][:count]


def perturbed(real, count):
    """Batches of rows, the same at every call. It also works on any linear map of embeddings."""
    picks = np.random.default_rng(0).integers(len(real), size=(count, 3))
    for span in spans(count, 20_000):
        own, plus, minus = (real[rows] for rows in picks[span].T)
        yield unit(own + _PERTURBATION * (plus - minus))
