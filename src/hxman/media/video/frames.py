"""A decoded frame as a player shows it: upright, with square pixels, and in ordinary colours."""

from typing import Any

import numpy as np
from PIL import Image

from hxman.media.image.hdr import HDR_CURVES, tone_mapped
from hxman.util.arrays import Pixels

# These are numbered as in ITU-T H.273.
_UNSPECIFIED = 2
_MATRICES_THAT_FFMPEG_CONVERTS = (0, 1, 2, 4, 5, 6, 7, 9)
_CONSTANT_LUMINANCE = 10
_BT_2020 = 9
# A pixel's width is taken to be within this factor of its height, whatever the file says.
_MAX_PIXEL_ASPECT = 4


def rgb(frame: Any, width: int, height: int, pixel_format: str = "rgb24") -> Pixels:
    """Scale a frame, and convert it to RGB."""
    # FFmpeg refuses any other matrix. A player guesses, and is at worst a little off in colour.
    if frame.colorspace not in _MATRICES_THAT_FFMPEG_CONVERTS:
        frame.colorspace = _BT_2020 if frame.colorspace >= _CONSTANT_LUMINANCE else _UNSPECIFIED
    pixels: Pixels = frame.to_ndarray(
        width=width, height=height, format=pixel_format, interpolation="AREA", threads=1
    )
    return pixels


def pixel_aspect_of(stream: Any) -> float:
    """Return how much wider than high a video's pixels are."""
    stated = float(stream.sample_aspect_ratio or 1)
    return min(max(stated, 1 / _MAX_PIXEL_ASPECT), _MAX_PIXEL_ASPECT)


def as_seen(frame: Any, side: int, pixel_aspect: float, *, maps_tones: bool = True) -> Image.Image:
    """Return a frame's picture. Its shorter side is `side`, unless the frame is smaller."""
    scale = min(side / min(frame.width, frame.height), 1)
    width = max(round(scale * pixel_aspect * frame.width), 1)
    height = round(scale * frame.height)
    if maps_tones and frame.color_trc in HDR_CURVES:
        signal = rgb(frame, width, height, "rgb48le") / np.iinfo(np.uint16).max
        pixels = tone_mapped(signal, frame.color_trc, frame.color_primaries)
    else:
        pixels = rgb(frame, width, height)
    return Image.fromarray(_upright(pixels, _display_matrix(frame)))


def is_mirrored(frame: Any) -> bool:
    """Tell whether a player flips the frame, as for some phones' front cameras."""
    return bool(np.linalg.det(_display_matrix(frame)) < 0)


def _display_matrix(frame: Any) -> np.ndarray:
    """Return the matrix that takes a pixel's row vector (x, y) to its place on the screen."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2)
    return np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _upright(pixels: Pixels, matrix: np.ndarray) -> Pixels:
    """Turn and flip a picture, to the nearest right angle."""
    (across, down), (sideways, upright) = matrix
    if abs(down) > abs(across):
        pixels = pixels.transpose(1, 0, 2)
        across, upright = sideways, down
    if across < 0:
        pixels = pixels[:, ::-1]
    if upright < 0:
        pixels = pixels[::-1]
    return pixels
