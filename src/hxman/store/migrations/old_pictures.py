"""Pictures as folder format 4 and cluster format 3 kept them: with no checksum."""

import io
from collections.abc import Mapping

from hxman.core.records import sealed_picture
from hxman.util.text import digest

PICTURE_PREFIXES = ("kept/", "thumbnail/")
"""How the names of the blobs begin that hold pictures. The rest is the original file's digest."""
PICTURES_AT_ONCE = 100
"""How many pictures a migration holds in memory. A kept one may have a megabyte."""

_JFIF_START = b"\xff\xd8\xff\xe0"
_MAX_REDUCED_SIDE = 1600  # In pixels.


def sealed_pictures(blobs: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the intact pictures among these blobs that have no checksum, each with one.

    A damaged picture gets none, so that it counts as damaged from now on and `check` reports it.
    """
    return {
        name: sealed_picture(blob)
        for name, blob in blobs.items()
        if name.startswith(PICTURE_PREFIXES) and _is_intact(name, blob)
    }


def _is_intact(name: str, blob: bytes) -> bool:
    """A file of up to 300 kB was kept as it was, and any other picture is a reduced copy."""
    _, _, original_digest = name.partition("/")
    return digest(blob) == original_digest or _is_reduced_copy(blob)


def _is_reduced_copy(blob: bytes) -> bool:
    """Nothing records the bytes of such a copy. It must be a JPEG with no metadata that decodes."""
    if not blob.startswith(_JFIF_START):
        return False
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with JpegImageFile(io.BytesIO(blob)) as picture:
            if len(picture.applist) > 1 or max(picture.size) > _MAX_REDUCED_SIDE:
                return False
            picture.draft(None, (1, 1))  # The smallest scale still reads all the data.
            picture.load()
    except (OSError, SyntaxError, ValueError):
        return False
    return True
