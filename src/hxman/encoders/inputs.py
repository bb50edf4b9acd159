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
    """The side of the square picture, in pixels."""
    crop: bool
    """CLIP sees the central square; the others see the whole picture, squeezed."""
    resample: int
    """Pillow's number for the filter that resizes."""
    mean: list[float]
    std: list[float]
    window: int = 0
    """The number of tokens that every text is cut or padded to."""
    pad_token: str = ""

    @staticmethod
    def of(folder: Path, side: int, crop: bool = False, window: int = 0) -> "InputFormat":
        """Read the rest from a checkpoint's folder. With no `window` it reads no text."""
        preprocessor = json.loads((folder / "preprocessor_config.json").read_bytes())
        return InputFormat(
            side=side,
            crop=crop,
            resample=preprocessor["resample"],
            mean=preprocessor["image_mean"],
            std=preprocessor["image_std"],
            window=window,
            pad_token=_pad_token(folder) if window else "",
        )

    def resize(self, image: "Image") -> Pixels:
        """Bring a picture to the backbone's size."""
        box = None
        if self.crop:
            shorter = min(image.size)
            left = (image.width - shorter) / 2
            top = (image.height - shorter) / 2
            box = left, top, left + shorter, top + shorter
        return np.asarray(image.resize((self.side, self.side), self.resample, box))

    def normalise(self, pixels: Pixels) -> Floats:
        """Turn a batch of resized pictures into standardised floats, channels first."""
        mean = np.array(self.mean, np.float32)
        std = np.array(self.std, np.float32)
        scaled = (pixels / np.float32(255) - mean) / std
        return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2))


def _pad_token(folder: Path) -> str:
    stated = json.loads((folder / "tokenizer_config.json").read_bytes())["pad_token"]
    token: str = stated["content"] if isinstance(stated, dict) else stated
    return token
