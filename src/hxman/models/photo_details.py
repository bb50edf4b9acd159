"""Reading a photo's metadata and making its thumbnail, while it is open to be encoded.

Decoding a photo is costly, so the thumbnail is made from the picture that the backbone sees.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from hxman.core.metadata import Metadata
from hxman.encoders.opened_image import OpenedImage
from hxman.media.image import copies
from hxman.media.image.files import UnreadableImageError
from hxman.media.metadata.reading import read_metadata

Sidecars: TypeAlias = Mapping[Path, Sequence[Path]]
"""The files of metadata beside each image that has any."""


@dataclass(frozen=True)
class PhotoDetails:
    """What a collection keeps of a photo beside its codes. What was not asked for is empty."""

    metadata: Metadata = field(default_factory=Metadata)
    thumbnail: bytes = b""


def read_details(image: OpenedImage, *, sidecars: Sidecars | None, thumbnail: bool) -> PhotoDetails:
    """Read the metadata if `sidecars` is given, and make a thumbnail if one is wanted."""
    metadata = Metadata()
    if sidecars is not None:
        metadata = read_metadata(image.file, sidecars.get(image.file.path, ()))
    return PhotoDetails(metadata, _thumbnail_of(image) if thumbnail else b"")


def _thumbnail_of(image: OpenedImage) -> bytes:
    try:
        return copies.thumbnail(image.picture())
    except UnreadableImageError:
        return b""  # If the encoder needs the picture too, it reports the fault.
