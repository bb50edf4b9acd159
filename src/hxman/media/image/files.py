"""Image files, read once, to upright RGB pictures."""

import errno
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

from hxman.media import suffixes
from hxman.media.digests import marked
from hxman.media.image import camera_raw, formats, jpeg_xl, pixels
from hxman.media.image.appearance import HUGE_PIXELS, as_seen
from hxman.media.image.hdr import hdr_colours
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
from hxman.util.text import digest

IMAGE_SUFFIXES = frozenset(suffixes.of_kind("image"))
READER_VERSION = 4
"""Raise it whenever reading a file gives more than it did, so that each is read once more."""
MAX_FILE_BYTES = 500_000_000
"""A file is held in memory whole."""
MAX_PIXELS = 178_000_000
"""Pillow refuses more than this, as a likely decompression bomb."""
MAX_JPEG_PIXELS = 260_000_000
"""A JPEG may be larger, since it is decoded at a fraction of its size."""
MAX_SIDE = 250_000
"""In pixels. Each row and column costs memory, however short it is."""

# The most memory that a decoder is taken to need: a fixed part, and a part for each pixel.
_DECODER_BYTES = 300_000_000
_DECODER_BYTES_PER_PIXEL = 8
# Two of a JPEG's segments, of up to 64 kB each, hold the EXIF and the XMP of most photos.
_USUAL_HEADER_BYTES = 130_000
# Enough for the signature of every known format.
_SIGNATURE_BYTES = 16
_SAYS_NO_MEMORY = re.compile("(out of|insufficient) memory|bad_alloc|allocat", re.IGNORECASE)

_one_huge_picture_at_a_time = threading.Lock()


class UnreadableImageError(HxmanError):
    """One image, video or recording cannot be used. A run over many names it and goes on."""

    def __init__(self, path: Path, reason: Notice | str, *, is_transient: bool = False) -> None:
        reason_notice = reason if isinstance(reason, Notice) else Notice(reason)
        if is_transient:
            super().__init__("media_file.unreadable_for_now", path=path, reason=reason_notice)
        else:
            super().__init__("media_file.unreadable", path=path, reason=reason_notice)
        self.path = path
        self.reason_notice = reason_notice
        """Why it cannot be read, in a form that can be translated."""
        self.reason = reason_notice.sentence()
        """The same in English, which is what is stored for a skipped file."""
        self.is_transient = is_transient
        """The fault is not in the file's content, so a later try may succeed."""


def system_reason(error: OSError) -> Notice:
    """Return the reason for an error that the operating system reported."""
    if error.errno == errno.EACCES:
        return notice("unreadable.permission_denied")
    detail = error.strerror or _detail_of(error)
    return notice("unreadable.system_error", detail=detail.lower())


@dataclass(frozen=True)
class ImageFile:
    """A file's bytes, read once for both hashing and decoding."""

    path: Path
    content: bytes

    @staticmethod
    def read(path: Path) -> "ImageFile":
        """Read a whole file, or raise `UnreadableImageError`."""
        try:
            if not path.is_file():
                reason = notice("unreadable.no_such_file")
                raise UnreadableImageError(path, reason, is_transient=True)
            if path.stat().st_size > MAX_FILE_BYTES:
                reason = notice("unreadable.too_large", megabytes=MAX_FILE_BYTES // 10**6)
                raise UnreadableImageError(path, reason)
            _require_decoder(path, b"")  # Before the read, since each run comes here again.
            return ImageFile(path, path.read_bytes())
        except OSError as error:
            raise UnreadableImageError(path, system_reason(error), is_transient=True) from error
        except MemoryError as error:
            reason = notice("unreadable.no_memory")
            raise UnreadableImageError(path, reason, is_transient=True) from error

    @staticmethod
    def read_metadata(path: Path) -> "ImageFile":
        """Read enough of a file for its metadata. Of most JPEGs that is only the start."""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(_USUAL_HEADER_BYTES)
                if formats.holds_jpeg_header(start):
                    return ImageFile(path, start)
        return ImageFile.read(path)

    @cached_property
    def digest(self) -> str:
        """The hash of the file's bytes, with a mark in front if it is an HDR still."""
        return marked(digest(self.content), "hdr") if self._hdr else digest(self.content)

    @cached_property
    def _hdr(self) -> tuple[int, int] | None:
        if self.is_raw or self.content.startswith(formats.JPEG_MARK):
            return None
        with suppress(UnreadableImageError):
            return hdr_colours(self.header(), self.content)
        return None

    @property
    def is_raw(self) -> bool:
        """Whether it is a camera's RAW file, and not a JPEG under such a name."""
        return camera_raw.is_raw(self.path) and not self.content.startswith(formats.JPEG_MARK)

    def size(self) -> tuple[int, int]:
        """Return the width and the height, from the header alone."""
        with self._errors_explained():
            return self._opened_within_limits().size

    def header(self) -> OpenedImage:
        """Open the image for its metadata. For a RAW file, that of its preview is given."""
        with self._errors_explained():
            return formats.opened(camera_raw.jpeg(self.content) if self.is_raw else self.content)

    def decode(self, side: int) -> Image.Image:
        """Decode for a use that needs `side` pixels square."""
        with self._errors_explained():
            image = self._opened_within_limits()
        area = image.width * image.height
        lock = _one_huge_picture_at_a_time if area > HUGE_PIXELS else nullcontext()
        with lock, self._errors_explained(area):
            try:
                # Twice the side leaves the final resize something to smooth.
                image.draft("RGB", (2 * side, 2 * side))
                if isinstance(image, OpenedImage):
                    return as_seen(pixels.loaded(image, self._full_size_page), 2 * side, self._hdr)
                return as_seen(image, 2 * side)
            finally:
                image.close()

    def _full_size_page(self) -> OpenedImage:
        return formats.at_full_size(formats.opened(self.content), self.content)

    def _opened_within_limits(self) -> Image.Image:
        image = camera_raw.preview(self.content) if self.is_raw else self._full_size_page()
        if image.width * image.height > self._max_pixels():
            raise Image.DecompressionBombError
        if max(image.size) > MAX_SIDE:
            raise formats.UnsupportedImageError("unreadable.side_too_long", pixels=MAX_SIDE)
        return image

    def _max_pixels(self) -> int:
        return MAX_JPEG_PIXELS if self.content.startswith(formats.JPEG_MARK) else MAX_PIXELS

    @contextmanager
    def _errors_explained(self, area: int = 0) -> Iterator[None]:
        """Turn whatever a decoder raises for `area` pixels into an `UnreadableImageError`."""
        _require_decoder(self.path, self.content)
        try:
            yield
        except Exception as error:  # Decoders raise nearly anything on damaged data.
            if reason := _transient_reason(error, area):
                raise UnreadableImageError(self.path, reason, is_transient=True) from error
            raise UnreadableImageError(self.path, self._lasting_reason(error)) from error

    def _lasting_reason(self, error: Exception) -> Notice:
        match error:
            case UnidentifiedImageError() if not self.content:
                return notice("unreadable.empty")
            case UnidentifiedImageError():
                return notice("unreadable.unknown_format")
            case Image.DecompressionBombError():
                return notice("unreadable.too_many_pixels", megapixels=self._max_pixels() // 10**6)
            case formats.UnsupportedImageError():
                return error.notice
        return notice("unreadable.damaged", detail=_detail_of(error))


def may_be_an_image(path: Path) -> bool:
    """Judge a file by its first bytes. One that cannot be read just now is not ruled out."""
    try:
        with path.open("rb") as file:
            return formats.is_known(file.read(_SIGNATURE_BYTES))
    except OSError:
        return True


def _require_decoder(path: Path, content: bytes) -> None:
    if camera_raw.is_raw(path) and not camera_raw.can_read():
        raise UnreadableImageError(path, notice("unreadable.needs_rawpy"), is_transient=True)
    if jpeg_xl.accepts(content) and not jpeg_xl.can_read():
        raise UnreadableImageError(path, notice("unreadable.needs_jxl"), is_transient=True)


def _transient_reason(error: Exception, area: int) -> Notice | None:
    """Return what failed, if it was the computer and not the file."""
    if isinstance(error, formats.UnsupportedImageError | Image.DecompressionBombError):
        return None
    if isinstance(error, ImportError):
        return notice("unreadable.decoder_fails", detail=_detail_of(error))
    if isinstance(error, OSError) and error.errno and error.strerror:
        return system_reason(error)
    says_no_memory = isinstance(error, MemoryError) or _SAYS_NO_MEMORY.search(str(error))
    # Some decoders call it a broken stream when they get no memory.
    if says_no_memory or not _has_memory_to_decode(area):
        return notice("unreadable.no_memory")
    return None


def _has_memory_to_decode(area: int) -> bool:
    try:
        # This reserves the memory and touches none of it, so it costs nothing.
        np.empty(_DECODER_BYTES + _DECODER_BYTES_PER_PIXEL * area, np.uint8)
    except MemoryError:
        return False
    return True


def _detail_of(error: Exception) -> str:
    """Return a library's own message on one line, or else the name of its error."""
    if error.args and isinstance(error.args[0], bytes):
        message = error.args[0].decode(errors="replace")
    else:
        message = str(error)
    return " ".join(message.split()).rstrip(".") or type(error).__name__
