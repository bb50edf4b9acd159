"""How a backbone wants its input, and pictures in that form."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hxman.util.arrays import Floats, Pixels

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class InputFormat:
    """How one checkpoint wants its input."""

    side: int
    crop: bool
    """CLIP sees the central square; the others see the whole picture, squeezed."""
    resample: int
    mean: list[float]
    std: list[float]
    window: int = 0
    pad_token: str = ""

    @staticmethod
    def of(folder: Path, side: int, crop: bool = False, window: int = 0) -> "InputFormat":
        """The rest comes from a checkpoint's folder. With no `window` it reads no text."""
        images = json.loads((folder / "preprocessor_config.json").read_bytes())
        colours = images["resample"], images["image_mean"], images["image_std"]
        if not window:
            return InputFormat(side, crop, *colours)
        pad = json.loads((folder / "tokenizer_config.json").read_bytes())["pad_token"]
        return InputFormat(
            side, crop, *colours, window, pad["content"] if isinstance(pad, dict) else pad
        )

    def resize(self, image: "Image") -> Pixels:
        box = None
        if self.crop:
            shorter = min(image.size)
            left, top = (image.width - shorter) / 2, (image.height - shorter) / 2
            box = left, top, left + shorter, top + shorter
        return np.asarray(image.resize((self.side, self.side), self.resample, box))

    def normalise(self, pixels: Pixels) -> Floats:
        """A batch of resized pictures, as channels-first floats."""
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        scaled = (pixels / np.float32(255) - mean) / std
        return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2))
