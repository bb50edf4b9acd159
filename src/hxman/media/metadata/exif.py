"""EXIF tags, as far as they parse: one bad tag costs no other."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD

Values = dict[int, Any]


def of(image: Image.Image) -> Image.Exif:
    """Return an image's EXIF, which is empty if it does not parse."""
    with suppress(Exception):  # Pillow raises nearly anything on a broken block.
        # A PNG's own method would decode it whole in search of a late block.
        return Image.Image.getexif(image)
    return Image.Exif()


def main_tags(exif: Image.Exif, wanted: Iterable[int]) -> Values:
    """Return those of the wanted tags that the main directory holds."""
    tags = {}
    for tag in wanted:
        with suppress(Exception):
            tags[tag] = exif[tag]
    return tags


def directory(exif: Image.Exif, which: IFD) -> Values:
    """Return the tags of a subdirectory, such as that of GPS."""
    with suppress(Exception):
        return exif.get_ifd(which)
    return {}
