"""HDR frames and stills as an ordinary screen should show them, after ITU-R BT.2100 and BT.2408."""

import re

import numpy as np
from PIL import Image

from hxman.util.arrays import Floats, Pixels

# The transfer curves, as ITU-T H.273 numbers them.
_PQ = 16
_HLG = 18
HDR_CURVES = (_PQ, _HLG)

# The reference white of BT.2408.
_WHITE_NITS = 203
# The peak of the display that HLG is graded for.
_HLG_PEAK_NITS = 1000
# Light above this share of white is compressed, so that highlights do not clip.
_KNEE = 0.6
_DISPLAY_GAMMA = 2.2
# The weights of red, green and blue in BT.2020.
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
# From the primaries of BT.2020, and from others by their numbers, to those of sRGB.
_FROM_2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_TO_SRGB = {1: np.eye(3), 12: np.array(_FROM_P3)}

# Where AVIF, PNG and ICC profiles give the primaries and the curve. Of an AVIF's colour boxes only
# the first is its main picture's: a later one may belong to a gain map.
_IN_AVIF = re.compile(rb"colr(?:nclx\0(.)\0(.)|prof|rICC)", re.DOTALL)
_IN_PNG = re.compile(rb"\0\0\0\x04cICP(.)(.)|IDAT", re.DOTALL)
_IN_A_PROFILE = re.compile(rb"cicp\0{4}(.)(.)", re.DOTALL)


def hdr_colours(image: Image.Image, content: bytes) -> tuple[int, int] | None:
    """Return the curve and the primaries of an HDR still, or None. Pillow ignores them."""
    if stated := image.info.get("nclx_profile"):
        primaries, curve = stated["color_primaries"], stated["transfer_characteristics"]
    else:
        pattern = {"AVIF": _IN_AVIF, "PNG": _IN_PNG}.get(image.format or "")
        found = pattern.search(content) if pattern else None
        if not (found and found[1]):
            found = _IN_A_PROFILE.search(image.info.get("icc_profile") or b"")
        if not found:
            return None
        primaries, curve = ord(found[1]), ord(found[2])
    return (curve, primaries) if curve in HDR_CURVES else None


def tone_mapped(signal: Floats, curve: int, primaries: int) -> Pixels:
    """Turn HDR RGB between 0 and 1 into ordinary 8-bit pixels."""
    to_srgb = np.asarray(_TO_SRGB.get(primaries, _FROM_2020), np.float32)
    signal = signal.astype(np.float32)
    nits = _of_pq(signal) if curve == _PQ else _of_hlg(signal)
    light = (nits / _WHITE_NITS @ to_srgb.T).clip(0)
    peak = light.max(axis=2, keepdims=True) + 1e-6
    eased = _KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))
    light *= np.where(peak > _KNEE, eased / peak, 1)
    return np.asarray((255 * light ** (1 / _DISPLAY_GAMMA)).round(), np.uint8)


def _of_pq(signal: Floats) -> Floats:
    """Return the nits of a PQ signal. The constants are those of BT.2100."""
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125))


def _of_hlg(signal: Floats) -> Floats:
    """Return the nits of an HLG signal. The constants are those of BT.2100."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(_HLG_PEAK_NITS * scene * (scene @ _LUMINANCE)[..., None] ** 0.2)
