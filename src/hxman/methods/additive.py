"""Additive codes: each bit adds or subtracts a learned vector, and the sum stands for the item.

Plain signs spend as much on a faint direction as on a strong one, and forget an item's length.
Choosing the bits together mends both, and the scan stays the same.
"""

import numpy as np

from hxman.util.arrays import Floats, spans

_FITTING_ROUNDS, _SWEEPS, _BITS_A_BLOCK = 3, 2, 32


def fit_decoder(points: Floats) -> Floats:
    """A vector for each bit, by least squares in turn with the bits. There is a bit a column."""
    signs = np.sign(points)
    for _ in range(_FITTING_ROUNDS):
        gram = signs.T @ signs + np.eye(signs.shape[1], dtype=signs.dtype)
        decoder = np.linalg.solve(gram, signs.T @ points)
        signs = best_signs(points, decoder)
    return decoder


def best_signs(points: Floats, decoder: Floats) -> Floats:
    """Start from the plain signs, and set each bit in turn to bring the sum nearest its point."""
    overlaps = decoder @ decoder.T
    np.fill_diagonal(overlaps, 0)
    pulls, signs = decoder @ points.T, np.copysign(1, points.T, order="C")
    # The other blocks' share comes from one matrix product, which is far quicker than many rows.
    for block in spans(len(decoder), _BITS_A_BLOCK) * _SWEEPS:
        own, within = signs[block], overlaps[block, block]
        left = pulls[block] - overlaps[block] @ signs + within @ own
        for bit, overlap in enumerate(within):
            own[bit] = np.copysign(1, left[bit] - overlap @ own)
    return np.asarray(signs.T)
