"""Reduced copies of pictures."""

import io

from PIL import Image

from hxman.media.image.files import ImageFile

THUMBNAIL_SIDE, KEPT_SIDE = 360, 1600
_KEPT_AS_IT_IS = 300_000


def as_jpeg(picture: Image.Image, side: int, quality: int = 85) -> bytes:
    """Made anew, so that a browser gets a picture and nothing else that a file may hold."""
    scale, out = min(side / max(picture.size), 1), io.BytesIO()
    picture = picture.resize(
        (max(1, round(scale * picture.width)), max(1, round(scale * picture.height)))
    )
    picture.info.clear()
    picture.save(out, "JPEG", quality=quality, optimize=True)
    return out.getvalue()


def thumbnail(picture: Image.Image) -> bytes:
    return as_jpeg(picture, THUMBNAIL_SIDE, 65)


def kept_copy(file: ImageFile) -> bytes:
    """Good enough for the full view, and for another model to encode."""
    if len(file.content) <= _KEPT_AS_IT_IS:
        return file.content
    return as_jpeg(file.decode(KEPT_SIDE // 2), KEPT_SIDE, 90)
