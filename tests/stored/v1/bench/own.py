import numpy as np


class Signs:
    def __init__(self, bits, seed):
        self.bits = bits

    def fit(self, images, texts, labels):
        self.map = np.linalg.lstsq(texts, images[:, : self.bits], rcond=None)[0]

    def encode_images(self, images):
        return np.packbits(images[:, : self.bits] > 0, axis=1)

    def encode_texts(self, texts):
        return np.packbits(texts @ self.map > 0, axis=1)
