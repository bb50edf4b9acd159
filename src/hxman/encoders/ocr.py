"""Optical character recognition (OCR) with RapidOCR, whose models come with it."""

import os
import re
import unicodedata
from typing import Any

import numpy as np
from PIL import Image

from hxman.encoders.accents import without_accents
from hxman.util.arrays import Floats, Pixels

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
# The detector of large lettering sees a picture with this longer side.
GLANCE_SIDE = 320
# Lettering is large if it covers this share of the picture.
_LARGE_LETTERING = 0.015
# The detector also answers to faces and patterns, but with squarer boxes and lower scores.
_LEAST_WIDTH_IN_HEIGHTS = 1.8
_SURE = 0.75
# A second reading is kept unless the recogniser is this much less sure of it.
_SCORE_TOLERANCE = 0.02


def _engine(settings: dict[str, object]) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from rapidocr import RapidOCR

    one_thread = {
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        "EngineConfig.onnxruntime.inter_op_num_threads": 1,
    }
    return RapidOCR(params={"Global.log_level": "critical", **one_thread, **settings})


def _bgr(picture: Image.Image) -> Pixels:
    return np.ascontiguousarray(np.asarray(picture.convert("RGB"))[..., ::-1])


class LetteringDetector:
    """Tells at a glance whether a photo has large lettering, as a meme has."""

    def __init__(self) -> None:
        self._engine = _engine(
            {"Global.use_cls": False, "Global.use_rec": False, "Det.limit_side_len": 32}
        )

    def has_lettering(self, picture: Image.Image) -> bool:
        """It is safe to call from several threads."""
        small = picture.copy()
        small.thumbnail((GLANCE_SIDE, GLANCE_SIDE))
        if min(small.size) < _MIN_SIDE:
            return False
        found = self._engine(_bgr(small))
        if getattr(found, "boxes", None) is None:
            return False
        widths, heights = np.ptp(found.boxes, axis=1).T
        is_a_line = (widths > _LEAST_WIDTH_IN_HEIGHTS * heights) & (np.array(found.scores) > _SURE)
        area = (widths * heights)[is_a_line].sum()
        return bool(area >= _LARGE_LETTERING * small.width * small.height)


class WritingReader:
    """Reads the text in pictures. It is safe to share between threads, which use a core each."""

    def __init__(self) -> None:
        self._engine = _engine(
            {
                "Global.max_side_len": SIDE,
                "Det.limit_side_len": _DETECTION_SIDE,
                "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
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
        pixels = _bgr(picture)
        found = self._engine(pixels)
        if not getattr(found, "txts", None):
            return []
        readings = zip(found.boxes, found.txts, found.scores, strict=True)
        texts = [self._with_lost_letters(pixels, *reading) for reading in readings]
        widths, heights = np.ptp(found.boxes, axis=1).T
        if np.median(heights - widths) > 0:  # The picture lies on its side.
            return texts
        return _joined_into_lines(found.boxes, texts)

    def _with_lost_letters(self, pixels: Pixels, box: Floats, text: str, score: float) -> str:
        """Read a line again without its accents, if it has more of them than its text has."""
        from rapidocr.utils.process_img import get_rotate_crop_image

        if any(unicodedata.east_asian_width(character) == "W" for character in text):
            return text  # The strokes of Chinese would pass for accents.
        bare, accents = without_accents(get_rotate_crop_image(pixels, box.astype(np.float32)))
        decomposed = unicodedata.normalize("NFD", text)
        if accents <= sum(map(bool, map(unicodedata.combining, decomposed))):
            return text
        again = self._engine.recognize_txt([bare])
        has_more = _letters(again.txts[0]) > _letters(text)
        is_as_sure = again.scores[0] >= score - _SCORE_TOLERANCE
        has_same_numbers = _numbers(again.txts[0]) == _numbers(text)
        return str(again.txts[0]) if has_more and is_as_sure and has_same_numbers else text


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d{2,}", text)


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
