"""Choosing when a photo was taken, among the dates of its file, its sidecars and its name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from hxman.media.metadata import dates
from hxman.media.metadata.tags import Tags

# No clock on Earth is farther from UTC. The minute is for rounding.
_FARTHEST_ZONE = timedelta(hours=14, minutes=1)
_OFFSET = re.compile(r"[-+](0\d|1[0-4]):[0-5]\d")


def when_taken(
    within: Sequence[Tags], beside: Sequence[Tags], name: str, position: tuple[float, float] | None
) -> str:
    """Return a local date in ISO 8601, or "". A sidecar holds corrections, so it wins."""
    in_name = dates.in_name(name)
    is_name_in_utc = dates.is_named_in_utc(name)

    def local(utc: str) -> str:
        return _in_zone(utc, _zone(position, within)) if utc else ""

    candidates = [
        *(tags.taken for tags in within),
        *(tags.written for tags in (*beside, *within)),
        local(in_name) if is_name_in_utc else in_name,
        *(local(tags.taken_in_utc) for tags in within),
    ]
    own = next(filter(None, candidates), "")
    for tags in beside:
        if tags.taken:
            is_the_same_but_rougher = own.startswith(tags.taken)
            return own if is_the_same_but_rougher else tags.taken
        if tags.taken_in_utc:
            return own if may_be_one_moment(own, tags.taken_in_utc) else local(tags.taken_in_utc)
    return own


def may_be_one_moment(local: str, utc: str) -> bool:
    """Tell whether a time zone could explain the difference between two dates."""
    if len(local) < len("2024-06-30"):
        return False
    earliest = datetime.fromisoformat(local)
    latest = earliest if "T" in local else earliest + timedelta(days=1)
    return earliest - _FARTHEST_ZONE <= datetime.fromisoformat(utc) <= latest + _FARTHEST_ZONE


def _zone(position: tuple[float, float] | None, within: Sequence[Tags]) -> tzinfo:
    """Return the time zone of the position, or else the camera's, or else UTC."""
    if position:
        from tzfpy import get_tz

        latitude, longitude = position
        with suppress(KeyError, ValueError):  # The system's list may lack a very new zone.
            return ZoneInfo(get_tz(longitude, latitude))
    for tags in within:
        if _OFFSET.fullmatch(tags.utc_offset):
            return datetime.strptime(tags.utc_offset, "%z").tzinfo or UTC
    return UTC


def _in_zone(utc: str, zone: tzinfo) -> str:
    if "T" not in utc:
        return utc
    moment = datetime.fromisoformat(utc).replace(tzinfo=UTC)
    return moment.astimezone(zone).replace(tzinfo=None).isoformat()
