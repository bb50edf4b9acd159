"""Optical character recognition (OCR) with RapidOCR, whose models come with it."""

import os
from typing import Any

import numpy as np
from PIL import Image

from hxman.util.arrays import Floats

SIDE = 1600
"""A picture is reduced until its longer side has no more pixels than this."""
# In pixels. A thinner picture holds no legible line.
_MIN_SIDE = 8
# Text detection enlarges a picture until its shorter side has so many pixels.
_DETECTION_SIDE = 480
# These two bound what one picture adds to a collection.
_MAX_LINES = 500
_MAX_LINE_CHARACTERS = 300
# A picture that is taller than so many widths is read in strips, and only so many of them.
_MAX_HEIGHT_IN_WIDTHS = 2.5
_MAX_STRIPS = 40


class WritingReader:
    """Reads the text in pictures. It is safe to share between threads, which use a core each."""

    def __init__(self) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from rapidocr import RapidOCR

        self._engine: Any = RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.max_side_len": SIDE,
                "Det.limit_side_len": _DETECTION_SIDE,
                "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            }
        )

    def lines(self, picture: Image.Image) -> tuple[str, ...]:
        """Read the distinct lines from the top down. Texts that stand side by side are one line."""
        lines = []
        for strip in _strips(picture):
            lines += [line[:_MAX_LINE_CHARACTERS] for line in self._read_strip(strip)]
        return tuple(dict.fromkeys(lines))[:_MAX_LINES]

    def _read_strip(self, picture: Image.Image) -> list[str]:
        if min(picture.size) < _MIN_SIDE:
            return []
        bgr_pixels = np.ascontiguousarray(np.asarray(picture)[..., ::-1])
        found = self._engine(bgr_pixels)
        texts = getattr(found, "txts", None)
        if not texts:
            return []
        widths, heights = np.ptp(found.boxes, axis=1).T
        if np.median(heights - widths) > 0:  # The picture lies on its side.
            return list(texts)
        return _joined_into_lines(found.boxes, texts)


def _joined_into_lines(boxes: Floats, texts: list[str]) -> list[str]:
    """Join the texts whose boxes are level with each other. A box is given by its four corners."""
    lines: list[list[tuple[float, str]]] = []
    line_middle = 0.0
    for box, text in zip(boxes, texts, strict=True):
        left, top = box.min(axis=0)
        _, bottom = box.max(axis=0)
        middle = (top + bottom) / 2
        if not lines or abs(middle - line_middle) > (bottom - top) / 2:
            lines.append([])
            line_middle = middle
        lines[-1].append((left, text))
    return [" ".join(word for _, text in sorted(line) for word in text.split()) for line in lines]


def _strips(picture: Image.Image) -> list[Image.Image]:
    """Cut up a long screenshot or receipt, which could not be read if it were shrunk whole."""
    width, height = picture.size
    if height <= max(_MAX_HEIGHT_IN_WIDTHS * width, SIDE):
        return [picture]
    step = max(2 * width, SIDE // 2)
    overlap = step // 10  # A line that one strip cuts is whole in the other.
    tops = range(0, min(height, _MAX_STRIPS * step), step)
    return [picture.crop((0, top, width, min(top + step + overlap, height))) for top in tops]
