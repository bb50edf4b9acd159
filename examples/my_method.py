"""A method of your own: hxman bench DATASET --out DIR --methods examples/my_method.py:LabelRidge"""

import numpy as np
from sklearn.linear_model import Ridge


class LabelRidge:
    """Gives each label a random code, and regresses both modalities onto their labels' codes."""

    # Optional: settings to choose among on validation pairs. --set LabelRidge.ridge=3 fixes one.
    candidates = tuple({"ridge": ridge} for ridge in (0.01, 0.1, 1.0, 10.0))

    def __init__(self, bits, seed, ridge=0.01):
        self.bits = bits
        self.random = np.random.default_rng(seed)
        self.ridge = ridge

    def fit(self, images, texts, labels):
        targets = labels @ self.random.normal(size=(labels.shape[1], self.bits))
        targets -= targets.mean(axis=0)
        self.from_images = Ridge(self.ridge).fit(images, targets)
        self.from_texts = Ridge(self.ridge).fit(texts, targets)

    def encode_images(self, images):
        return packed(self.from_images.predict(images))

    def encode_texts(self, texts):
        return packed(self.from_texts.predict(texts))

    def encode_pairs(self, images, texts):
        """Optional: the database's codes for --database-codes fused."""
        return packed(self.from_images.predict(images) + self.from_texts.predict(texts))


def packed(values):
    return np.packbits(values >= 0, axis=1, bitorder="little")
