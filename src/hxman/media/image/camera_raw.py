"""A camera's RAW file, seen through the preview that the camera put in it."""

import io
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ExifTags, Image

from hxman.media.image import formats

_SUFFIXES = "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mrw nef nrw orf pef raf rw2 rwl sr2 srw"
RAW_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}
_TIFF_MARKS = {b"II": b"II*\0", b"MM": b"MM\0*"}


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


@cache
def can_read() -> bool:
    return find_spec("rawpy") is not None


def preview(content: bytes) -> Image.Image:
    """With the RAW file's orientation as its EXIF. A file with no preview is developed."""
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(content))
        try:
            data = raw.extract_thumb().data
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            data = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
        flip = raw.sizes.flip
    image = formats.opened(data) if isinstance(data, bytes) else Image.fromarray(data)
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = _ORIENTATION_OF_FLIP.get(flip, 1)
    image.info["exif"] = tags.tobytes()
    return image


def jpeg(content: bytes) -> bytes:
    """The preview as it is stored. RAW formats that are no TIFF files keep their EXIF in it."""
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(content))
        data = raw.extract_thumb().data
    return data if isinstance(data, bytes) else b""


def own_exif(content: bytes) -> Image.Exif:
    """Most RAW formats are TIFF files, some under a mark of their own."""
    tags = Image.Exif()
    if mark := _TIFF_MARKS.get(content[:2]):
        with suppress(Exception):  # Pillow raises nearly anything on a broken block.
            tags.load(content if content.startswith(mark) else mark + content[4:])
    return tags
