"""JPEG XL as a Pillow image, whose size and metadata are read without its pixels."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from typing import Any

from PIL import Image, ImageFile

_BARE_MARK = b"\xff\x0a"
_BOXED_MARK = b"\0\0\0\x0cJXL \r\n\x87\n"
_EXIF_BOX = b"Exif"
_XMP_BOX = b"xml "
_COMPRESSED_BOX = b"brob"
# These bound the time and the memory that a damaged file can take.
_MAX_BOXES = 1000
_MAX_METADATA_BYTES = 10_000_000


def is_boxed(content: bytes) -> bool:
    """Tell whether this is JPEG XL in its container, which can also hold metadata."""
    return content.startswith(_BOXED_MARK)


def accepts(content: bytes) -> bool:
    """Tell whether this is JPEG XL, bare or in its container."""
    return content.startswith((_BARE_MARK, _BOXED_MARK))


def can_read() -> bool:
    """Tell whether the libraries that read JPEG XL are installed."""
    return all(map(find_spec, ("pylibjxl", "brotli")))


class JpegXl(ImageFile.ImageFile):
    """A JPEG XL file as a Pillow image."""

    format = "JXL"

    def _open(self) -> None:
        import pylibjxl

        assert self.fp
        self._content = self.fp.read()
        header = pylibjxl.probe(self._content)
        self._mode = "RGB"
        self._size = (header["width"], header["height"])
        boxes = dict(islice(_boxes(self._content), _MAX_BOXES))
        exif = boxes.get(_EXIF_BOX, b"")
        tags_at = 4 + int.from_bytes(exif[:4])
        self.info.update(exif=exif[tags_at:], xmp=boxes.get(_XMP_BOX, b""))

    def load(self) -> Any:
        """Decode the pixels, unless that is done already."""
        import pylibjxl

        if self._content:
            pixels, stated = pylibjxl.decode(self._content, metadata=True)
            is_grey = pixels.shape[2:] == (1,)
            picture = Image.fromarray(pixels[..., 0] if is_grey else pixels)
            self.im = picture.im
            self._mode = picture.mode
            self._size = picture.size
            # The decoder has turned it upright, whatever its EXIF says.
            self.info = {"icc_profile": stated.get("icc")}
            self._content = b""
        return Image.Image.load(self)


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each box's kind, with its content if that is metadata."""
    import brotli

    if not is_boxed(content):
        return
    offset = 0
    while offset + 8 <= len(content):
        size = int.from_bytes(content[offset : offset + 4])
        kind = content[offset + 4 : offset + 8]
        start = offset + 8
        if size == 1:  # The true size follows, in 64 bits.
            size = int.from_bytes(content[start : start + 8])
            start += 8
        offset = offset + size if size else len(content)
        box = content[start:offset] if kind in (_EXIF_BOX, _XMP_BOX, _COMPRESSED_BOX) else b""
        if kind == _COMPRESSED_BOX:
            with suppress(brotli.error):
                decompressor = brotli.Decompressor()
                inflated = decompressor.process(box[4:], output_buffer_limit=_MAX_METADATA_BYTES)
                kind = box[:4]
                box = inflated
        yield kind, box
