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
from hxman.messages.errors import HxmanError

# Pillow knows more formats, but some of their readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PSD")
JPEG_MARK = b"\xff\xd8\xff"
_JPEG_START_OF_SCAN = b"\xda"
_JPEG_END = b"\xff\xd9"
_PNG_MARK = b"\x89PNG\r\n\x1a\n"
_PSD_MARK = b"8BPS"
_TIFF_MARKS = (b"II*\0", b"MM\0*")
_PNG_METADATA = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
# The values of TIFF's NewSubfileType that mark a reduced copy or a mask.
_NOT_THE_MAIN_PAGE = (1, 3, 4, 5)
# The value of TIFF's older SubfileType that marks a reduced copy.
_REDUCED_SUBFILE = 2

# These three bound the time that a damaged file can take.
_MAX_HEADER_READS = 200_000
_MAX_PNG_CHUNKS = 200_000
_MAX_TIFF_PAGES = 16
# A WebP file that is cut off is padded to its stated size, if this share of it is there.
_MIN_SHARE_OF_WEBP = 0.9


class UnsupportedImageError(HxmanError):
    """The file is sound, but of a variety that is not read."""


def is_known(start: bytes) -> bool:
    """Tell whether a file that starts with these bytes is in a format that is read."""
    _set_up_pillow()
    tests = [Image.OPEN[name][1] for name in _FORMATS if name != "BMP"]  # "BM" begins much else.
    return jpeg_xl.is_boxed(start) or any(accepts and accepts(start) for accepts in tests)


def holds_jpeg_header(start: bytes) -> bool:
    """Tell whether these bytes hold all of a JPEG's segments, up to its pixels."""
    if not start.startswith(JPEG_MARK):
        return False
    offset = 2
    while start[offset : offset + 1] == b"\xff":
        marker = start[offset + 1 : offset + 2]
        length = int.from_bytes(start[offset + 2 : offset + 4])
        offset += 2 + length
        if marker == _JPEG_START_OF_SCAN:
            return offset < len(start)
    return False


def opened(content: bytes) -> ImageFile.ImageFile:
    """Read an image's header, whatever its format, and leave its pixels for later."""
    _set_up_pillow()
    if jpeg_xl.accepts(content):
        return jpeg_xl.JpegXl(io.BytesIO(content))
    image: ImageFile.ImageFile
    if content.startswith(JPEG_MARK):
        # A copy that broke off may be padded with zeros, which would decode as noise.
        stream = _HeaderStream(content.rstrip(b"\0"))
        # It decodes at an eighth of its size, so it may pass the limit that Image.open sets.
        image = TolerantJpeg(stream)
    elif content.startswith(_PSD_MARK):
        stream = _HeaderStream(content)
        image = _psd(stream)
    else:
        stream = _HeaderStream(_mended(content))
        image = Image.open(stream, formats=_FORMATS)
    stream.reads_left = float("inf")
    return image


def at_full_size(image: ImageFile.ImageFile, content: bytes) -> ImageFile.ImageFile:
    """Return a TIFF's main page. Scanners and cameras may put a reduced copy on the first."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or not _is_reduced(image):
        return image
    with suppress(OSError, SyntaxError, ValueError, TypeError, struct.error):
        for page in islice(ImageSequence.Iterator(opened(content)), _MAX_TIFF_PAGES):
            if isinstance(page, TiffImagePlugin.TiffImageFile) and not _is_reduced(page):
                return page
    for offset in image.tag_v2.get(Base.SubIFDs, ())[:_MAX_TIFF_PAGES]:
        with suppress(OSError, SyntaxError, ValueError, struct.error):
            pointer = struct.pack("<I" if content.startswith(b"II") else ">I", offset)
            child = opened(content[:4] + pointer + content[8:])
            if isinstance(child, TiffImagePlugin.TiffImageFile) and not _is_reduced(child):
                return child
    return image


def _is_reduced(page: TiffImagePlugin.TiffImageFile) -> bool:
    tags = page.tag_v2
    return (
        tags.get(Base.NewSubfileType) in _NOT_THE_MAIN_PAGE
        or tags.get(Base.SubfileType) == _REDUCED_SUBFILE
    )


class _HeaderStream(io.BytesIO):
    """A stream that limits its reads, since Pillow steps over junk a byte at a time."""

    reads_left: float = _MAX_HEADER_READS

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise OSError("no picture follows its header")
        return super().read(size)


class TolerantJpeg(JpegImagePlugin.JpegImageFile):
    """A JPEG that supplies a missing end marker, upon which the decoder paints the rest grey."""

    is_cut = False

    def load_read(self, read_bytes: int) -> bytes:
        data = super().load_read(read_bytes)
        if data or self.is_cut:
            return data
        self.is_cut = True
        return _JPEG_END

    def _read_dpi_from_exif(self) -> None:
        """Do nothing: the resolution is not needed, and Pillow fails on some mistyped tags."""


class DeepPsd(PsdImagePlugin.PsdImageFile):
    """A PSD of 16 bits, read as 8 bits and twice as wide. The even columns are the high bytes."""


def _psd(stream: _HeaderStream) -> ImageFile.ImageFile:
    version, width, bits = struct.unpack_from(">4xH12xIH", stream.getvalue())
    if version != 1 or bits > 16:
        raise UnsupportedImageError("unreadable.unsupported_psd")
    if bits < 16:
        return PsdImagePlugin.PsdImageFile(stream)
    stream.getbuffer()[18:24] = struct.pack(">IH", 2 * width, 8)
    return DeepPsd(stream)


def _mended(content: bytes) -> bytes:
    if content.startswith(_PNG_MARK):
        return _png_with_metadata_first(content)
    if content.startswith(b"RIFF"):  # The WebP decoder starts on nothing less than the whole.
        whole = 8 + int.from_bytes(content[4:8], "little")
        if len(content) < _MIN_SHARE_OF_WEBP * whole:
            return content
        return content.ljust(whole, b"\0")
    if content[4:12] == b"ftypavif" and not any(mark in content for mark in _TIFF_MARKS):
        # Its decoder refuses EXIF with no header, and passes over items of unknown kinds.
        return content.replace(b"\0\0Exif", b"\0\0junk", 1)
    return content


def _png_with_metadata_first(content: bytes) -> bytes:
    """Move a PNG's metadata before its pixels, so that it can be read without them.

    Optional chunks that are broken are dropped, as viewers drop them.
    """
    view = memoryview(content)
    offset = len(_PNG_MARK)
    pixels_at = 0
    before_pixels = [view[:offset]]
    late_metadata = []
    for _ in range(_MAX_PNG_CHUNKS):
        # A chunk is its length, its kind, its data and its checksum; all but the data take 4 bytes.
        kind = content[offset + 4 : offset + 8]
        end = offset + 12 + int.from_bytes(view[offset : offset + 4])
        if kind == b"IDAT" and not pixels_at:
            pixels_at = offset
        if end > len(content) or not kind.isalpha() or kind == b"IEND":
            break
        chunk = view[offset:end]
        offset = end
        is_optional = kind[:1].islower()
        if is_optional and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            continue
        if not pixels_at:
            before_pixels.append(chunk)
        elif kind in _PNG_METADATA:
            late_metadata.append(chunk)
    is_unchanged = not late_metadata and sum(map(len, before_pixels)) == pixels_at
    if not pixels_at or is_unchanged:
        return content
    return b"".join([*before_pixels, *late_metadata, view[pixels_at:]])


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
