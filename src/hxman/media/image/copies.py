"""Reduced copies of pictures."""

import io

from PIL import Image

from hxman.media.image.files import ImageFile

THUMBNAIL_SIDE = 360
"""The longer side of a thumbnail, in pixels."""
KEPT_SIDE = 1600
"""The longer side of the copy that is kept of a picture with no file of its own, in pixels."""
_THUMBNAIL_QUALITY = 65
_KEPT_QUALITY = 90
# A file this small is kept as it is, since a copy would save little.
_MAX_BYTES_KEPT_UNCHANGED = 300_000


def as_jpeg(picture: Image.Image, side: int, quality: int = 85) -> bytes:
    """Encode a picture anew, so that a browser gets nothing else that its file may hold."""
    scale = min(side / max(picture.size), 1)
    picture = picture.resize(
        (max(1, round(scale * picture.width)), max(1, round(scale * picture.height)))
    )
    picture.info.clear()
    out = io.BytesIO()
    picture.save(out, "JPEG", quality=quality, optimize=True)
    return out.getvalue()


def thumbnail(picture: Image.Image) -> bytes:
    """Return the JPEG that stands for a picture in a grid of results."""
    return as_jpeg(picture, THUMBNAIL_SIDE, _THUMBNAIL_QUALITY)


def kept_copy(file: ImageFile) -> bytes:
    """Return a copy that is good enough for the full view, and for another model to encode."""
    if len(file.content) <= _MAX_BYTES_KEPT_UNCHANGED:
        return file.content
    return as_jpeg(file.decode(KEPT_SIDE // 2), KEPT_SIDE, _KEPT_QUALITY)
