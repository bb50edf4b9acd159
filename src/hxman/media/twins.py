"""Twins: the RAW file or the short video that a camera saves beside a photo of the same shot.

Cameras reuse their names, so a name only proposes a twin. An identifier or the time must agree.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hxman.media import suffixes
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata import dates, embedded
from hxman.media.metadata.taken import may_be_one_moment
from hxman.media.video import containers

# What Apple's and Google's programs add to the names of one shot's files.
_ENDING = re.compile(r"_hevc$|\.raw-0\d(\.mp)?\.(cover|original)$")
# A Pixel names a shot by its millisecond, which no other shot shares.
_UNIQUE_NAME = re.compile(r"pxl_\d{8}_\d{9}")
_IDENTIFIER = re.compile(rb"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}")

# RAW formats differ in all else, but each has EXIF's dates as plain text within so many bytes.
_RAW_HEADER_BYTES = 1 << 20
_EXIF_DATE = re.compile(rb"\d{4}:\d\d:\d\d \d\d:\d\d:\d\d")
_RAW_WITHIN_SECONDS = 2
# A Live Photo's video lasts about 3 seconds, and may be saved a little after its photo.
_LONGEST_LIVE_PHOTO_SECONDS = 4.5
_VIDEO_WITHIN_SECONDS = 10
_SECONDS_BETWEEN_ZONES = 15 * 60


class _Still(NamedTuple):
    name: str
    taken: str
    identifiers: list[bytes]
    """Apple writes that of a Live Photo, among others, into EXIF."""


def shot_of(name: str) -> str:
    """Return what the names of one shot's files have in common, in lower case."""
    return _ENDING.sub("", os.path.splitext(name)[0].lower())


def twins_in(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the name of each twin among these files, with the name of its photo."""
    by_shot = defaultdict(list)
    for name in names:
        by_shot[shot_of(name)].append(name)
    twins = {}
    for namesakes in by_shot.values():
        candidates = [name for name in namesakes if may_be_a_twin(name)]
        if not candidates:
            continue
        for still in _readable_stills(folder, namesakes):
            for name in candidates:
                if name not in twins and _is_twin_of(still, folder / name):
                    twins[name] = still.name
    return twins


def may_be_a_twin(name: str) -> bool:
    """Tell whether a file is named as a RAW file or a video."""
    file_type = suffixes.type_of(name)
    return file_type.reader == "raw" or file_type.kind == "video"


def _readable_stills(folder: Path, names: list[str]) -> list[_Still]:
    """A photo that cannot be read must not take its twin's place."""
    stills = []
    for name in names:
        if suffixes.type_of(name).is_camera_still:
            with suppress(Exception):  # It is named when it comes to be indexed.
                file = ImageFile.read_metadata(folder / name)
                exif = file.header().info.get("exif") or b""
                taken = next((tags.taken for tags in embedded.read(file) if tags.taken), "")
                stills.append(_Still(name, taken, _IDENTIFIER.findall(exif)))
    return stills


def _is_twin_of(still: _Still, path: Path) -> bool:
    with suppress(UnreadableImageError, OSError):
        if suffixes.type_of(path).kind == "video":
            return _is_its_video(still, path)
        return bool(_UNIQUE_NAME.match(shot_of(still.name))) or _is_its_raw(still, path)
    return False


def _is_its_raw(still: _Still, path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        found = _EXIF_DATE.findall(file.read(_RAW_HEADER_BYTES))
    moments = list(filter(None, (dates.stated(text.decode()) for text in found)))
    if not (moments and still.taken):
        return not moments and not still.taken  # A camera with no clock dates neither.
    return any(_seconds_between(moment, still.taken) <= _RAW_WITHIN_SECONDS for moment in moments)


def _is_its_video(still: _Still, path: Path) -> bool:
    with containers.opened(path) as container:
        identifier = containers.live_photo_identifier(container)
        is_short = 0 < containers.seconds_of(container) <= _LONGEST_LIVE_PHOTO_SECONDS
        [tags, *_] = containers.tags_of(container)
    if identifier and still.identifiers:
        return identifier.encode() in still.identifiers
    if not (identifier or is_short):
        return False
    moment = tags.taken or tags.taken_in_utc
    if not (moment and still.taken):
        return not moment and not still.taken
    apart = _seconds_between(moment, still.taken)
    if not tags.taken and may_be_one_moment(still.taken, moment):
        apart %= _SECONDS_BETWEEN_ZONES
        apart = min(apart, _SECONDS_BETWEEN_ZONES - apart)
    return apart <= _VIDEO_WITHIN_SECONDS


def _seconds_between(first: str, second: str) -> float:
    difference = dates.first_moment(first) - dates.first_moment(second)
    return abs(difference.total_seconds())
