"""Features of four classes, which every method should be able to tell apart."""

from dataclasses import replace

import numpy as np

from hxman import methods
from hxman.core.features import Encoded, Features
from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance

QUICK = {"hxman": {"width": 8, "pooled_width": 24, "epochs": 3, "learning_rate": 0.02}}
QUICK |= {
    name: {"width": 32, "epochs": 3, "learning_rate": 0.02} for name in ["dcmh", "sdch", "dsph"]
}
CLASSES = np.arange(120) % 4


def features(seed, pooled_signal=1.0):
    """Four classes, which show in the tokens and, as strongly as asked, in the pooled vectors."""
    random, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(4, 16))
    return Features.stack(
        [
            Encoded(
                (pooled_signal * centres[c] + 0.5 * random.normal(size=16) + seed).astype("f4"),
                (
                    centres[c] + random.normal(size=(random.integers(1, 6) if seed % 2 else 9, 16))
                ).astype("f2"),
            )
            for c in CLASSES
        ]
    )


IMAGES, TEXTS = features(2), features(1)


def create(name, seed=0, **settings):
    bits = 3 if name in ("cca", "scm-orth") else 12  # Four classes have three directions.
    return methods.create(name, bits=bits, seed=seed, **QUICK.get(name, {}) | settings)


def held_out_map(method, pooled_signal=1.0):
    images, texts = features(4, pooled_signal), features(3, pooled_signal)
    shift = [replace(f, pooled=f.pooled - 2) for f in (images, texts)]
    codes = method.encode_images(shift[0]), method.encode_texts(shift[1])
    return score_codes(*codes, Relevance(CLASSES, CLASSES)).map
