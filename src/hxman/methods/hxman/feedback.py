"""Error feedback: each bit makes up for what the earlier ones lost in rounding.

The bits of a long code are correlated. So rounding errors can be steered to where the other
modality's codes, which this one is compared with, hardly vary.
"""

import numpy as np

from hxman.util.arrays import Floats

_MEAN_SIZE = 0.8  # Of a unit normal: with it, rounding to 1 or -1 loses least.
# Few items give noisy correlations. With so many for each bit, those count half.
_ITEMS_PER_BIT = 2


def fit_feedback(values: Floats, other_values: Floats) -> Floats:
    """Fit one modality's feedback matrix, given its own values and the other modality's.

    Row j weighs the errors before bit j, and the diagonal scales the values.
    """
    signs = np.sign(other_values)
    count, bits = other_values.shape
    trust = count / (count + _ITEMS_PER_BIT * bits)
    weights = np.tril(signs.T @ signs, -1) * trust / (2 * count)
    return np.asarray(weights + np.eye(bits) * _MEAN_SIZE / (values.std() + 1e-6), np.float32)


def with_feedback(values: Floats, feedback: Floats) -> Floats:
    """Give the values the signs that they get in turn. Only small ones change theirs."""
    scaled = values * feedback.diagonal()
    signs = np.zeros_like(scaled)
    for bit, weights in enumerate(feedback):
        owed = (scaled[:, :bit] - signs[:, :bit]) @ weights[:bit]
        signs[:, bit] = np.copysign(1, scaled[:, bit] + owed)
    return np.copysign(values, signs)
