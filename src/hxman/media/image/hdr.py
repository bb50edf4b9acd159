"""HDR frames as an ordinary screen should show them, after ITU-R BT.2100 and BT.2408."""

import numpy as np

from hxman.util.arrays import Floats, Pixels

_PQ, _HLG = HDR_CURVES = 16, 18
"""As H.273 numbers them."""
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_KNEE = 0.6
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_mapped(signal: Floats, curve: int) -> Pixels:
    """From RGB between 0 and 1, in the colours of BT.2020."""
    signal = signal.astype(np.float32)
    nits = _of_pq(signal) if curve == _PQ else _of_hlg(signal)
    light = (nits / _WHITE_NITS @ _TO_709.T).clip(0)
    peak = light.max(axis=2, keepdims=True) + 1e-6
    eased = _KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))
    light *= np.where(peak > _KNEE, eased / peak, 1)
    return np.asarray((255 * light ** (1 / 2.2)).round(), np.uint8)


def _of_pq(signal: Floats) -> Floats:
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125))


def _of_hlg(signal: Floats) -> Floats:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(_HLG_PEAK_NITS * scene * (scene @ _LUMINANCE)[..., None] ** 0.2)
