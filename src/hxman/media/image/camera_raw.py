"""A camera's RAW file, seen through the preview that the camera put in it."""

import io
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ExifTags, Image

from hxman.media import suffixes
from hxman.media.image import formats

# From LibRaw's numbers for a rotation to EXIF's.
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}
_TIFF_MARKS = {b"II": b"II*\0", b"MM": b"MM\0*"}


def is_raw(path: Path) -> bool:
    """Tell whether a file is named as a camera's RAW file."""
    return suffixes.type_of(path).reader == "raw"


@cache
def can_read() -> bool:
    """Tell whether the library that reads RAW files is installed."""
    return find_spec("rawpy") is not None


def preview(content: bytes) -> Image.Image:
    """Return the preview, with the RAW file's orientation. A file with none is developed."""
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
    """Return the preview as stored. RAW formats that are no TIFF files keep their EXIF in it."""
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(content))
        data = raw.extract_thumb().data
    return data if isinstance(data, bytes) else b""


def raw_exif(content: bytes) -> Image.Exif:
    """Return the RAW file's own EXIF. Most are TIFF files, some under a mark of their own."""
    tags = Image.Exif()
    if mark := _TIFF_MARKS.get(content[:2]):
        with suppress(Exception):  # Pillow raises nearly anything on a broken block.
            tags.load(content if content.startswith(mark) else mark + content[4:])
    return tags
