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

    of_a_clock = [
        *(tags.taken for tags in within),
        *(tags.written for tags in (*beside, *within)),
        "" if is_name_in_utc else in_name,
    ]
    in_utc = [in_name if is_name_in_utc else "", *(tags.taken_in_utc for tags in within)]
    on_the_clock = next(filter(None, of_a_clock), "")
    own = _finer(on_the_clock, local(next(filter(None, in_utc), "")))
    for tags in beside:
        if tags.taken:
            return _finer(tags.taken, own)
        if tags.taken_in_utc:
            corrected = local(tags.taken_in_utc)
            is_right = may_be_one_moment(on_the_clock, tags.taken_in_utc)
            return _finer(on_the_clock, corrected) if is_right else corrected
    return own


def _finer(date: str, other: str) -> str:
    """Return a date, or the other if that only adds to it, as a time adds to a day."""
    return other if other.startswith(date) else date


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
