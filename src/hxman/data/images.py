"""Image files to upright RGB pictures."""

import io
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from hxman.data.content import digest
from hxman.errors import HxmanError

# Pillow knows more formats, but some of their readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
MAX_FILE_BYTES = 500_000_000


class UnreadableImageError(HxmanError):
    """One image cannot be used. A run over many names it and goes on."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read {path} ({reason}); repair it or choose another image.")
        self.reason = reason


@dataclass(frozen=True)
class ImageFile:
    """A file's bytes, read once for both hashing and decoding."""

    path: Path
    content: bytes

    @staticmethod
    def read(path: Path) -> "ImageFile":
        try:
            if not path.is_file():
                raise UnreadableImageError(path, "no such file")
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UnreadableImageError(path, f"larger than {MAX_FILE_BYTES // 10**6} MB")
            return ImageFile(path, path.read_bytes())
        except OSError as error:
            raise UnreadableImageError(path, (error.strerror or str(error)).lower()) from error

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    def decode(self, side: int) -> Image.Image:
        """Decode for a model that looks at `side` pixels square."""
        _set_up_pillow()
        try:
            with Image.open(io.BytesIO(self.content), formats=_FORMATS) as image:
                # A JPEG decodes much faster at a fraction of its size. Twice the model's
                # side leaves the final resize something to smooth.
                image.draft("RGB", (2 * side, 2 * side))
                return as_seen(image)
        except UnidentifiedImageError as error:
            raise UnreadableImageError(self.path, "not an image in a known format") from error
        except Image.DecompressionBombError as error:
            raise UnreadableImageError(self.path, "more than 178 megapixels") from error
        except Exception as error:  # Decoders raise nearly anything on damaged data.
            raise UnreadableImageError(self.path, f"damaged: {error}") from error


def as_seen(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, 8-bit RGB, on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


@cache
def _set_up_pillow() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    # Pillow warns at half the size that it refuses; cameras reach that.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
