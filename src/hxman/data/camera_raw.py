"""A camera's RAW file, seen through the preview that the camera put in it."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ExifTags, Image

_SUFFIXES = "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mrw nef nrw orf pef raf rw2 rwl sr2 srw"
RAW_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


@cache
def can_read() -> bool:
    return find_spec("rawpy") is not None


def preview(content: bytes) -> Image.Image:
    """With the RAW file's orientation and date as its EXIF. A file with no preview is developed."""
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(content))
        try:
            data = raw.extract_thumb().data
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            data = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
        flip = raw.sizes.flip
    is_jpeg = isinstance(data, bytes)
    image = Image.open(io.BytesIO(data), formats=["JPEG"]) if is_jpeg else Image.fromarray(data)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = _ORIENTATION_OF_FLIP.get(flip, 1)
    own = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    if taken := own or _taken(content):
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    image.info["exif"] = exif.tobytes()
    image.getexif().load(image.info["exif"])  # Pillow keeps what it has parsed before.
    return image


def _taken(content: bytes) -> str | None:
    """Most RAW formats are TIFF files. The others put the date in their preview."""
    if content[:4] not in (b"II*\0", b"MM\0*"):
        return None
    exif = Image.Exif()
    exif.load(content)
    return exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
