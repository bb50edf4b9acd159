"""A method of your own: hxman bench DATASET --out DIR --methods examples/my_method.py:LabelRidge"""

import numpy as np
from sklearn.linear_model import Ridge


class LabelRidge:
    """Gives each label a random code, and regresses both modalities onto their labels' codes."""

    def __init__(self, bits, seed):
        self.bits, self.random = bits, np.random.default_rng(seed)

    def fit(self, images, texts, labels):
        targets = labels @ self.random.normal(size=(labels.shape[1], self.bits))
        targets -= targets.mean(axis=0)
        self.from_images = Ridge(0.01).fit(images, targets)
        self.from_texts = Ridge(0.01).fit(texts, targets)

    def encode_images(self, images):
        return np.packbits(self.from_images.predict(images) >= 0, axis=1, bitorder="little")

    def encode_texts(self, texts):
        return np.packbits(self.from_texts.predict(texts) >= 0, axis=1, bitorder="little")
