"""Bytes to a Pillow image with its header read, for files that viewers open and Pillow does not."""

import io
import struct
import warnings
import zlib
from contextlib import suppress
from functools import cache
from itertools import islice

from PIL import (
    Image,
    ImageFile,
    ImageSequence,
    JpegImagePlugin,
    PngImagePlugin,
    PsdImagePlugin,
    TiffImagePlugin,
)
from PIL.ExifTags import Base

from hxman.media.image import jpeg_xl

# Pillow knows more formats, but some of their readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PSD")
JPEG_MARK, _PNG_MARK, _PSD_MARK = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"8BPS"
_TIFF_MARKS = (b"II*\0", b"MM\0*")
_PNG_METADATA = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
_MOST_HEADER_READS, _MOST_CHUNKS, _MOST_PAGES = 200_000, 200_000, 16
_LEAST_OF_A_WEBP = 0.9


class UnsupportedError(Exception):
    """A sound file, of a variety that is not read."""


def is_known(start: bytes) -> bool:
    _set_up_pillow()
    tests = [Image.OPEN[name][1] for name in _FORMATS if name != "BMP"]  # "BM" begins much else.
    return jpeg_xl.is_boxed(start) or any(accepts and accepts(start) for accepts in tests)


def holds_jpeg_header(start: bytes) -> bool:
    """Whether all of a JPEG's segments are there, up to its pixels."""
    at = 2 if start.startswith(JPEG_MARK) else len(start)
    while start[at : at + 1] == b"\xff":
        is_last, at = (
            start[at + 1 : at + 2] == b"\xda",
            at + 2 + int.from_bytes(start[at + 2 : at + 4]),
        )
        if is_last:
            return at < len(start)
    return False


def opened(content: bytes) -> ImageFile.ImageFile:
    _set_up_pillow()
    if jpeg_xl.accepts(content):
        return jpeg_xl.JpegXl(io.BytesIO(content))
    image: ImageFile.ImageFile
    if content.startswith(JPEG_MARK):
        # It decodes at an eighth of its size, so it may pass the limit that Image.open sets.
        # A copy that broke off may be padded with zeros, which would decode as noise.
        image = Jpeg(stream := _Header(content.rstrip(b"\0")))
    elif content.startswith(_PSD_MARK):
        image = _psd(stream := _Header(content))
    else:
        image = Image.open(stream := _Header(_mended(content)), formats=_FORMATS)
    stream.reads_left = float("inf")
    return image


def at_full_size(image: ImageFile.ImageFile, content: bytes) -> ImageFile.ImageFile:
    """Scanners and cameras may put a reduced copy on a TIFF's first page."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or not _is_reduced(image):
        return image
    with suppress(OSError, SyntaxError, ValueError, TypeError, struct.error):
        for page in islice(ImageSequence.Iterator(opened(content)), _MOST_PAGES):
            if isinstance(page, TiffImagePlugin.TiffImageFile) and not _is_reduced(page):
                return page
    for offset in image.tag_v2.get(Base.SubIFDs, ())[:_MOST_PAGES]:
        with suppress(OSError, SyntaxError, ValueError, struct.error):
            pointer = struct.pack("<I" if content.startswith(b"II") else ">I", offset)
            child = opened(content[:4] + pointer + content[8:])
            if isinstance(child, TiffImagePlugin.TiffImageFile) and not _is_reduced(child):
                return child
    return image


def _is_reduced(page: TiffImagePlugin.TiffImageFile) -> bool:
    tags = page.tag_v2
    return tags.get(Base.NewSubfileType) in (1, 3, 4, 5) or tags.get(Base.SubfileType) == 2


class _Header(io.BytesIO):
    """Pillow steps over junk a byte at a time, which takes minutes in a large file."""

    reads_left: float = _MOST_HEADER_READS

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise OSError("no picture follows its header")
        return super().read(size)


class Jpeg(JpegImagePlugin.JpegImageFile):
    """Supplies a missing end marker, upon which the decoder paints the rest grey."""

    is_cut = False

    def load_read(self, read_bytes: int) -> bytes:
        if (data := super().load_read(read_bytes)) or self.is_cut:
            return data
        self.is_cut = True
        return b"\xff\xd9"

    def _read_dpi_from_exif(self) -> None:
        """Not needed, and fails on some mistyped tags."""


class DeepPsd(PsdImagePlugin.PsdImageFile):
    """One of 16 bits, read as 8 bits and twice as wide. The even columns are the high bytes."""


def _psd(stream: _Header) -> ImageFile.ImageFile:
    version, width, bits = struct.unpack_from(">4xH12xIH", stream.getvalue())
    if version != 1 or bits > 16:
        raise UnsupportedError("a Photoshop file of 32 bits or in the large format (PSB)")
    if bits < 16:
        return PsdImagePlugin.PsdImageFile(stream)
    stream.getbuffer()[18:24] = struct.pack(">IH", 2 * width, 8)
    return DeepPsd(stream)


def _mended(content: bytes) -> bytes:
    if content.startswith(_PNG_MARK):
        return _png_with_metadata_first(content)
    if content.startswith(b"RIFF"):  # The WebP decoder starts on nothing less than the whole.
        whole = 8 + int.from_bytes(content[4:8], "little")
        return content.ljust(whole, b"\0") if len(content) >= _LEAST_OF_A_WEBP * whole else content
    if content[4:12] == b"ftypavif" and not any(mark in content for mark in _TIFF_MARKS):
        # Its decoder refuses EXIF with no header, and passes over items of unknown kinds.
        return content.replace(b"\0\0Exif", b"\0\0junk", 1)
    return content


def _png_with_metadata_first(content: bytes) -> bytes:
    """So that it is read without the pixels. Broken optional chunks go, as they do in viewers."""
    view, at, first_pixels = memoryview(content), len(_PNG_MARK), 0
    before, late = [view[:at]], []
    for _ in range(_MOST_CHUNKS):
        kind, end = content[at + 4 : at + 8], at + 12 + int.from_bytes(view[at : at + 4])
        if kind == b"IDAT":
            first_pixels = first_pixels or at
        if end > len(content) or not kind.isalpha() or kind == b"IEND":
            break
        chunk, at = view[at:end], end
        if kind[:1].islower() and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            continue
        if not first_pixels:
            before.append(chunk)
        elif kind in _PNG_METADATA:
            late.append(chunk)
    if not first_pixels or (not late and sum(map(len, before)) == first_pixels):
        return content
    return b"".join([*before, *late, view[first_pixels:]])


@cache
def _set_up_pillow() -> None:
    from pillow_heif import register_heif_opener

    Image.init()
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Editors leave long histories.
    register_heif_opener()
    # Pillow warns at half the size that it refuses; cameras reach that.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    # It also warns of each odd tag, and does not say in which file.
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")
