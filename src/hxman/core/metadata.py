"""What a file's metadata says of it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Metadata:
    """Bounded in size, and fit for JSON and UTF-8."""

    taken: str = ""
    """ISO 8601, by the clock of the place: a day, or a day and a time."""
    captions: tuple[str, ...] = ()
    """Titles and descriptions."""
    keywords: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    """The town, region and country of the position, and the places that the metadata names."""
    position: tuple[float, float] | None = None
    """Latitude and longitude, in degrees."""
    camera: str = ""
    seconds: float = 0
    """How long it plays."""
    subtitles: tuple[tuple[float, str], ...] = ()
    """Each with the second at which it appears."""
