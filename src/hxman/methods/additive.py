"""Additive codes: each bit adds or subtracts a learned vector, and the sum stands for the item.

Plain signs spend as much on a faint direction as on a strong one, and forget an item's length.
Choosing the bits together mends both, and the scan stays the same.
"""

import numpy as np

from hxman.util.arrays import Floats, spans

# How often the decoder and the bits are fitted to each other.
_FITTING_ROUNDS = 3
# How often each bit is set, given the others. Stored codes depend on it.
_SWEEPS = 2
_BITS_PER_BLOCK = 32


def fit_decoder(points: Floats) -> Floats:
    """Fit a vector for each bit, by least squares in turn with the bits. Each column is a bit."""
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
    pulls = decoder @ points.T
    signs = np.copysign(1, points.T, order="C")
    for _ in range(_SWEEPS):
        for block in spans(len(decoder), _BITS_PER_BLOCK):
            block_signs = signs[block]
            block_overlaps = overlaps[block, block]
            # The other blocks' share comes from one matrix product, far quicker than many rows.
            residuals = pulls[block] - overlaps[block] @ signs + block_overlaps @ block_signs
            for bit, overlap in enumerate(block_overlaps):
                block_signs[bit] = np.copysign(1, residuals[bit] - overlap @ block_signs)
    return np.asarray(signs.T)
