"""JPEG XL as a Pillow image, whose size and metadata are read without its pixels."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from typing import Any

from PIL import Image, ImageFile

_BARE_MARK, _BOXED_MARK = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
_MOST_BOXES, _MOST_METADATA_BYTES = 1000, 10_000_000


def is_boxed(content: bytes) -> bool:
    return content.startswith(_BOXED_MARK)


def accepts(content: bytes) -> bool:
    return content.startswith((_BARE_MARK, _BOXED_MARK))


def can_read() -> bool:
    return all(map(find_spec, ("pylibjxl", "brotli")))


class JpegXl(ImageFile.ImageFile):
    format = "JXL"

    def _open(self) -> None:
        import pylibjxl

        assert self.fp
        self._content = self.fp.read()
        header = pylibjxl.probe(self._content)
        self._mode, self._size = "RGB", (header["width"], header["height"])
        boxes = dict(islice(_boxes(self._content), _MOST_BOXES))
        exif = boxes.get(b"Exif", b"")
        self.info.update(exif=exif[4 + int.from_bytes(exif[:4]) :], xmp=boxes.get(b"xml ", b""))

    def load(self) -> Any:
        import pylibjxl

        if self._content:
            pixels, stated = pylibjxl.decode(self._content, metadata=True)
            is_grey = pixels.shape[2:] == (1,)
            picture = Image.fromarray(pixels[..., 0] if is_grey else pixels)
            self.im, self._mode, self._size = picture.im, picture.mode, picture.size
            # The decoder has turned it upright, whatever its EXIF says.
            self.info, self._content = {"icc_profile": stated.get("icc")}, b""
        return Image.Image.load(self)


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each box's kind, with its content if that is metadata."""
    import brotli

    at = 0
    while is_boxed(content) and at + 8 <= len(content):
        size, kind, start = int.from_bytes(content[at : at + 4]), content[at + 4 : at + 8], at + 8
        if size == 1:
            size, start = int.from_bytes(content[start : start + 8]), start + 8
        at = at + size if size else len(content)
        box = content[start:at] if kind in (b"Exif", b"xml ", b"brob") else b""
        if kind == b"brob":
            with suppress(brotli.error):
                inflate = brotli.Decompressor().process
                kind, box = box[:4], inflate(box[4:], output_buffer_limit=_MOST_METADATA_BYTES)
        yield kind, box
