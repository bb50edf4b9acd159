"""What one part of a file, or one sidecar, states."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tags:
    """The statements of EXIF, XMP, IPTC, a container or Takeout, before they are weighed."""

    taken: str = ""
    """When it was taken by the clock of the place, in ISO 8601."""
    taken_in_utc: str = ""
    """The same moment, where it is known only in UTC."""
    utc_offset: str = ""
    """How far the clock of the place was from UTC, such as +02:00."""
    written: str = ""
    """When the file was made or changed, which counts only if no better date is known."""
    captions: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    position: tuple[float, float] | None = None
    camera: str = ""
    rating: int | None = None
    """None if it is not stated. A stated 0 takes an earlier rating away."""
    favourite: bool = False
    hidden: bool = False
    from_takeout: bool = False
