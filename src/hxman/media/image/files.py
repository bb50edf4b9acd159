"""Image files, read once, to upright RGB pictures."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile as OpenedImage

from hxman.media.image import camera_raw, formats, jpeg_xl, pixels
from hxman.media.image.appearance import HUGE_PIXELS, as_seen
from hxman.messages.errors import HxmanError
from hxman.util.text import digest

_SUFFIXES = "avif bmp gif heic heif hif jpeg jpg jxl png psd tif tiff webp"
IMAGE_SUFFIXES = camera_raw.RAW_SUFFIXES | {f".{suffix}" for suffix in _SUFFIXES.split()}
READER_VERSION = 3
"""Raised whenever reading a file gives more than it did, so that each is read once more."""
MAX_FILE_BYTES = 500_000_000
MAX_PIXELS, MAX_JPEG_PIXELS, MAX_SIDE = 178_000_000, 260_000_000, 250_000
_DECODER_BYTES, _DECODER_BYTES_A_PIXEL = 300_000_000, 8
_USUAL_HEADER_BYTES = 130_000
_NO_MEMORY = "not enough free memory"
_SAYS_NO_MEMORY = re.compile("(out of|insufficient) memory|bad_alloc|allocat", re.IGNORECASE)

_one_huge_picture_at_a_time = threading.Lock()


class UnreadableImageError(HxmanError):
    """One image cannot be used. A run over many names it and goes on."""

    def __init__(self, path: Path, reason: str, *, is_transient: bool = False) -> None:
        fix = "mend that and try again," if is_transient else "repair it"
        super().__init__(f"Cannot read {path} ({reason}); {fix} or choose another image.")
        self.path, self.reason = path, reason
        self.is_transient = is_transient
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
                raise UnreadableImageError(path, "no such file", is_transient=True)
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UnreadableImageError(path, f"larger than {MAX_FILE_BYTES // 10**6} MB")
            _require_extras(path, b"")  # Before the read, since each run comes here again.
            return ImageFile(path, path.read_bytes())
        except OSError as error:
            reason = (error.strerror or _words(error)).lower()
            raise UnreadableImageError(path, reason, is_transient=True) from error
        except MemoryError as error:
            raise UnreadableImageError(path, _NO_MEMORY, is_transient=True) from error

    @staticmethod
    def read_metadata(path: Path) -> "ImageFile":
        """Good for no more than that. Of most JPEGs it reads only the start."""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if formats.holds_jpeg_header(start := file.read(_USUAL_HEADER_BYTES)):
                        return ImageFile(path, start)
        return ImageFile.read(path)

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    @property
    def is_raw(self) -> bool:
        return camera_raw.is_raw(self.path) and not self.content.startswith(formats.JPEG_MARK)

    def size(self) -> tuple[int, int]:
        """Read from the header alone."""
        with self._explained():
            return self._checked().size

    def header(self) -> OpenedImage:
        """For its metadata. Of a RAW file, that of its preview."""
        with self._explained():
            return formats.opened(camera_raw.jpeg(self.content) if self.is_raw else self.content)

    def decode(self, side: int) -> Image.Image:
        """Decode for a use that needs `side` pixels square."""
        with self._explained():
            image = self._checked()
        area = image.width * image.height
        turn = _one_huge_picture_at_a_time if area > HUGE_PIXELS else nullcontext()
        with turn, self._explained(area):
            try:
                # Twice the side leaves the final resize something to smooth.
                image.draft("RGB", (2 * side, 2 * side))
                if isinstance(image, OpenedImage):
                    return as_seen(pixels.loaded(image, self._page), 2 * side)
                return as_seen(image, 2 * side)
            finally:
                image.close()

    def _page(self) -> OpenedImage:
        return formats.at_full_size(formats.opened(self.content), self.content)

    def _checked(self) -> Image.Image:
        image = camera_raw.preview(self.content) if self.is_raw else self._page()
        if image.width * image.height > self._most_pixels():
            raise Image.DecompressionBombError
        if max(image.size) > MAX_SIDE:  # Each row and column costs memory, however short it is.
            raise formats.UnsupportedError(f"a side of more than {MAX_SIDE:,} pixels")
        return image

    def _most_pixels(self) -> int:
        return MAX_JPEG_PIXELS if self.content.startswith(formats.JPEG_MARK) else MAX_PIXELS

    @contextmanager
    def _explained(self, area: int = 0) -> Iterator[None]:
        _require_extras(self.path, self.content)
        try:
            yield
        except Exception as error:  # Decoders raise nearly anything on damaged data.
            passing = _passing_cause(error, area)
            reason = passing or self._lasting_cause(error)
            raise UnreadableImageError(self.path, reason, is_transient=bool(passing)) from error

    def _lasting_cause(self, error: Exception) -> str:
        match error:
            case UnidentifiedImageError():
                return "not an image in a known format" if self.content else "an empty file"
            case Image.DecompressionBombError():
                return f"more than {self._most_pixels() // 10**6} megapixels"
            case formats.UnsupportedError():
                return str(error)
        return f"damaged: {_words(error)}"


def may_be_an_image(path: Path) -> bool:
    """By its first bytes. One that cannot be read just now is not ruled out."""
    try:
        with path.open("rb") as file:
            return formats.is_known(file.read(16))
    except OSError:
        return True


def _require_extras(path: Path, content: bytes) -> None:
    if camera_raw.is_raw(path) and not camera_raw.can_read():
        raise UnreadableImageError(path, "camera RAW needs pip install rawpy", is_transient=True)
    if jpeg_xl.accepts(content) and not jpeg_xl.can_read():
        reason = "JPEG XL needs pip install pylibjxl brotli"
        raise UnreadableImageError(path, reason, is_transient=True)


def _passing_cause(error: Exception, area: int) -> str:
    """What failed, if it was the computer and not the file."""
    if isinstance(error, formats.UnsupportedError | Image.DecompressionBombError):
        return ""
    if isinstance(error, ImportError):
        return f"its decoder does not load: {_words(error)}"
    if isinstance(error, OSError) and error.errno and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError) or _SAYS_NO_MEMORY.search(str(error)):
        return _NO_MEMORY
    try:  # Some decoders call it a broken stream when they get no memory. This touches none.
        np.empty(_DECODER_BYTES + _DECODER_BYTES_A_PIXEL * area, np.uint8)
    except MemoryError:
        return _NO_MEMORY
    return ""


def _words(error: Exception) -> str:
    said = (
        error.args[0].decode(errors="replace")
        if error.args and isinstance(error.args[0], bytes)
        else str(error)
    )
    return " ".join(said.split()).rstrip(".") or type(error).__name__
