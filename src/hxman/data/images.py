"""Image files, read once, to upright RGB pictures."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path

from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from hxman.data import camera_raw
from hxman.data.appearance import HUGE_PIXELS, as_seen
from hxman.data.content import digest
from hxman.errors import HxmanError

# Pillow knows more formats, but some of their readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
_SUFFIXES = "avif bmp gif heic heif hif jpeg jpg jxl png psd tif tiff webp"
IMAGE_SUFFIXES = camera_raw.RAW_SUFFIXES | {f".{suffix}" for suffix in _SUFFIXES.split()}
READER_VERSION = 2
"""Raised whenever files that were refused can be read, so that they are tried once more."""
_JPEG_MARK = b"\xff\xd8\xff"
MAX_FILE_BYTES = 500_000_000
MAX_PIXELS, MAX_JPEG_PIXELS = 178_000_000, 260_000_000

_one_huge_picture_at_a_time = threading.Lock()


class UnreadableImageError(HxmanError):
    """One image cannot be used. A run over many names it and goes on."""

    def __init__(self, path: Path, reason: str, *, is_passing: bool = False) -> None:
        super().__init__(f"Cannot read {path} ({reason}); repair it or choose another image.")
        self.reason = reason
        self.is_passing = is_passing
        """The fault is not in the file's content, so a later try may succeed."""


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
            if camera_raw.is_raw(path) and not camera_raw.can_read():
                raise UnreadableImageError(path, "camera RAW needs pip install rawpy")
            return ImageFile(path, path.read_bytes())
        except OSError as error:
            raise UnreadableImageError(path, (error.strerror or str(error)).lower()) from error

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    def size(self) -> tuple[int, int]:
        """Read from the header alone."""
        with self._opened() as image:
            return image.size

    def taken(self) -> str:
        """When the camera says that it took the photo, in ISO 8601; or nothing."""
        with suppress(UnreadableImageError), self._opened() as image:
            # A PNG would be decoded whole in search of a late EXIF block.
            exif = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
            stated = exif.get(ExifTags.Base.DateTimeOriginal, "")[:19].replace(":", "-", 2)
            return datetime.fromisoformat(stated).isoformat()
        return ""

    def decode(self, side: int) -> Image.Image:
        """Decode for a use that needs `side` pixels square."""
        with self._opened() as image:
            is_huge = image.width * image.height > HUGE_PIXELS
            # Twice the side leaves the final resize something to smooth.
            image.draft("RGB", (2 * side, 2 * side))
            with _one_huge_picture_at_a_time if is_huge else nullcontext():
                picture = as_seen(image, 2 * side)
                image.close()
                return picture

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        _set_up_pillow()
        most = MAX_JPEG_PIXELS if self.content.startswith(_JPEG_MARK) else MAX_PIXELS
        try:
            with self._open() as image:
                if image.width * image.height > most:
                    raise Image.DecompressionBombError
                yield image
        except UnidentifiedImageError as error:
            reason = "not an image in a known format" if self.content else "an empty file"
            raise UnreadableImageError(self.path, reason) from error
        except Image.DecompressionBombError as error:
            reason = f"more than {most // 10**6} megapixels"
            raise UnreadableImageError(self.path, reason) from error
        except Exception as error:  # Decoders raise nearly anything on damaged data.
            raise UnreadableImageError(self.path, f"damaged: {error}") from error

    def _open(self) -> Image.Image:
        if self.content.startswith(_JPEG_MARK):
            # It decodes at an eighth of its size, so it may pass the limit that Image.open sets.
            return JpegImagePlugin.JpegImageFile(io.BytesIO(self.content))
        if camera_raw.is_raw(self.path):
            return camera_raw.preview(self.content)
        return Image.open(io.BytesIO(self.content), formats=_FORMATS)


def begins_like_an_image(path: Path) -> bool:
    _set_up_pillow()
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    tests = [Image.OPEN[name][1] for name in _FORMATS if name != "BMP"]  # "BM" begins much else.
    return any(accepts and accepts(start) for accepts in tests)


@cache
def _set_up_pillow() -> None:
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener()
    # Pillow warns at half the size that it refuses; cameras reach that.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
