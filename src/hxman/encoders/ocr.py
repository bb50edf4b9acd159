"""Reading the writing in a picture, with RapidOCR. Its models come with it."""

import os
from typing import Any

import numpy as np
from PIL import Image

SIDE = 1600
"""A picture is reduced until its longer side is no more than this."""
_MOST_LINES, _LONGEST_LINE = 500, 300
_TALLEST = 2.5


class WritingReader:
    """Safe to share between threads, each of which uses one core."""

    def __init__(self) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from rapidocr import RapidOCR

        self._engine: Any = RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.max_side_len": SIDE,
                "Det.limit_side_len": 480,
                "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            }
        )

    def lines(self, picture: Image.Image) -> tuple[str, ...]:
        """From the top down. Pieces that stand side by side are one line."""
        lines = (line for piece in _pieces(picture) for line in self._lines(piece))
        return tuple(dict.fromkeys(line[:_LONGEST_LINE] for line in lines))[:_MOST_LINES]

    def _lines(self, picture: Image.Image) -> list[str]:
        if min(picture.size) < SIDE / 200:
            return []
        found = self._engine(np.ascontiguousarray(np.asarray(picture)[..., ::-1]))
        rows: list[tuple[float, list[tuple[float, str]]]] = []
        texts = getattr(found, "txts", None) or ()
        if texts and np.median(np.diff(np.ptp(found.boxes, axis=1))) > 0:  # It lies on its side.
            return list(texts)
        for box, text in zip(found.boxes if texts else (), texts, strict=True):
            (left, top), (_, bottom) = box.min(axis=0), box.max(axis=0)
            middle = (top + bottom) / 2
            if not rows or abs(middle - rows[-1][0]) > (bottom - top) / 2:
                rows.append((middle, []))
            rows[-1][1].append((left, text))
        return [" ".join(" ".join(text for _, text in sorted(row)).split()) for _, row in rows]


def _pieces(picture: Image.Image) -> list[Image.Image]:
    """A long screenshot or receipt, shrunk as a whole, could not be read."""
    width, height = picture.size
    step = max(int(2 * width), SIDE // 2)
    if height <= max(_TALLEST * width, SIDE):
        return [picture]
    tops = range(0, min(height, 40 * step), step)
    return [picture.crop((0, top, width, min(top + step + step // 10, height))) for top in tops]
