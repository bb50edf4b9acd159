"""What a file's metadata says of it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Metadata:
    """What EXIF, XMP, a video's container and sidecar files say of one file.

    It is bounded in size, and fit for JSON and UTF-8. The attributes' names are keys in stored
    records, and each default must be empty, since empty values are not stored. A search sees an
    attribute once it has a row in `hxman.schema.fields.FIELDS`.
    """

    taken: str = ""
    """When it was taken by the clock of the place, in ISO 8601, from a year to a second."""
    captions: tuple[str, ...] = ()
    """Its titles and descriptions."""
    keywords: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    """The names of those who are shown."""
    places: tuple[str, ...] = ()
    """The town, region and country of the position, and the places that the metadata names."""
    position: tuple[float, float] | None = None
    """Latitude and longitude, in degrees."""
    camera: str = ""
    seconds: float = 0
    """How long it plays."""
    subtitles: tuple[tuple[float, str], ...] = ()
    """Each subtitle, after the second at which it appears."""
    rating: int = 0
    """From 1 to 5 stars, or -1 if it was rejected."""
    favourite: bool = False
    hidden: bool = False
    """Whether it was trashed, archived or locked in Google Photos."""
    from_takeout: bool = False
