"""Subtitles, within a video or beside it, as words with times."""

import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from hxman.core.items import TIMED, Kind
from hxman.core.metadata import Metadata
from hxman.media import suffixes
from hxman.media.file_kinds import kind_of
from hxman.media.metadata.reading import joined_metadata
from hxman.media.metadata.sidecars import sidecar_finder
from hxman.media.video import containers
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util.text import normal
from hxman.util.text_files import read_text

Cue = tuple[float, str]
"""The second at which a subtitle appears, and its text."""

_SUFFIXES = suffixes.of_kind("subtitles")
# The other codecs hold pictures of the words.
_TEXT_CODECS = ("subrip", "srt", "mov_text", "ass", "ssa", "webvtt", "text")
_LANGUAGES = (
    "arabic|bengali|bulgarian|catalan|chinese|croatian|czech|danish|dutch|english|estonian|finnish"
    "|french|german|greek|hebrew|hindi|hungarian|indonesian|italian|japanese|korean|latvian"
    "|lithuanian|malay|norwegian|persian|polish|portuguese|romanian|russian|serbian|slovak"
    "|slovenian|spanish|swedish|tamil|thai|turkish|ukrainian|urdu|vietnamese|brazilian|deutsch"
    r"|español|français|italiano|nederlands|polski|português|svenska|русский|\w{0,3}[文体體語]|한국어"
)
# One of the things that may stand between a video's name and the suffix: film.pt-br.forced.srt.
_TRACK_NAME = re.compile(
    rf"\.([a-z]{{2,3}}([-_]\w+)?|forced|default|\d\d?)$|_[a-z]{{2}}$"
    rf"|[-._ ]+({_LANGUAGES})( ?[(\[][^.]*)?$"
)
# Drones and action cameras write their readings as subtitles.
_READING = re.compile(
    r"\b(iso|shutter|ss|fnum|ev|gps|home|latitude|longitude|barometer|altitude)\W{1,4}\d",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
# Speech does not repeat one pattern of numbers so often.
_LEAST_CUES_A_PATTERN = 10

# These keep an item small. A feature film has some 2,000 cues in each language.
_MAX_FILE_BYTES = 10_000_000
_MAX_TRACKS = 12
_MAX_CUES = 20_000
_MAX_CUE_LENGTH = 500


def with_subtitles(names: Collection[str], timed: Collection[Kind]) -> Callable[[str], list[str]]:
    """Given one folder's file names, return a function from a name to all its sidecars' names."""
    metadata_sidecars = sidecar_finder(names)
    by_stem = _subtitles_by_stem(names) if timed else {}

    def sidecars(name: str) -> list[str]:
        if not by_stem or kind_of(name, timed) == "image":
            return metadata_sidecars(name)
        lowered = normal(name).lower()
        stem = os.path.splitext(lowered)[0]
        return metadata_sidecars(name) + by_stem.get(lowered, []) + by_stem.get(stem, [])

    return sidecars


def timed_metadata(path: Path, sidecars: Sequence[Path], *, with_cues: bool = True) -> Metadata:
    """Read the metadata of a video or a recording. Its cues take a pass through the whole file."""
    subtitle_files = [file for file in sidecars if _is_subtitles(file.name)]
    other_sidecars = [file for file in sidecars if not _is_subtitles(file.name)]
    with containers.opened(path) as container:
        tags = containers.tags_of(container)
        seconds = containers.seconds_of(container)
    metadata = replace(joined_metadata(tags, path, other_sidecars), seconds=seconds)
    if not with_cues:
        return metadata
    with containers.opened(path) as container:
        within = _without_telemetry(_tracks(container, containers.beginning(container)))
    beside = [cue for file in subtitle_files for cue in _cues_in(file)]
    distinct = tuple(dict.fromkeys(beside + within))
    return replace(metadata, subtitles=distinct[:_MAX_CUES])


def _is_subtitles(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _subtitles_by_stem(names: Collection[str]) -> dict[str, list[str]]:
    """List each file under the name or stem of its video: the longest that fits."""
    media = [normal(name).lower() for name in names if kind_of(name, TIMED) != "image"]
    owners = {*media, *(os.path.splitext(name)[0] for name in media)}
    by_stem: dict[str, list[str]] = {}
    for name in sorted(filter(_is_subtitles, names)):
        stem = normal(os.path.splitext(name)[0]).lower()
        while stem not in owners and (track_name := _TRACK_NAME.search(stem)):
            stem = stem[: track_name.start()]
        by_stem.setdefault(stem, []).append(name)
    return by_stem


def _cues_in(file: Path) -> list[Cue]:
    """Read a file of subtitles. One that cannot be used costs a warning, and never the video."""
    import av

    try:
        content = io.BytesIO(_as_ffmpeg_needs(read_text(file, _MAX_FILE_BYTES)))
        with av.open(content, "r", suffixes.type_of(file).reader) as container:
            tracks = _tracks(container, 0)
        if not tracks:
            raise HxmanError("subtitles.no_cues", path=file)
    except HxmanError as error:
        warn("subtitles.skipped", name=file.name, reason=error.notice)
        return []
    except (OSError, av.FFmpegError) as error:
        warn("subtitles.skipped", name=file.name, reason=str(error))
        return []
    return _without_telemetry(tracks)


def _without_telemetry(tracks: list[list[Cue]]) -> list[Cue]:
    return [cue for track in tracks if not _is_telemetry(track) for cue in track]


def _is_telemetry(track: list[Cue]) -> bool:
    """Tell whether a track is mostly a camera's readings, or its clock."""
    readings = [text for _, text in track if len(_READING.findall(text)) > 1]
    patterns = Counter(_NUMBER.sub("0", text) for _, text in track if _NUMBER.search(text))
    repeated = sum(count for count in patterns.values() if count >= _LEAST_CUES_A_PATTERN)
    return 2 * max(len(readings), repeated) > len(track)


def _as_ffmpeg_needs(text: str) -> bytes:
    """FFmpeg loses cues at a NUL, and in WebVTT also where a line ends in CR alone."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "").encode()


def _tracks(container: Any, beginning: float) -> list[list[Cue]]:
    """Return the cues of each of a container's tracks of text that has any."""
    import av

    streams = [
        stream
        for stream in container.streams.subtitles
        if getattr(stream.codec_context, "name", "") in _TEXT_CODECS
    ]
    if not streams:
        return []
    packets = containers.packets(container, *streams[:_MAX_TRACKS])
    by_track = defaultdict(list)
    for packet in islice(packets, _MAX_TRACKS * _MAX_CUES):
        with suppress(av.FFmpegError):
            text = _text_of(packet)
            if text and packet.pts is not None:
                start = max(float(packet.pts * packet.time_base) - beginning, 0)
                by_track[packet.stream_index].append((round(start, 2), text))
    return [sorted(by_track[index]) for index in sorted(by_track)]


def _text_of(packet: Any) -> str:
    if not packet.size:
        return ""
    dialogue = b" ".join(subtitle.dialogue for subtitle in packet.decode())
    one_line = " ".join(dialogue.decode(errors="replace").split())
    return normal(one_line[:_MAX_CUE_LENGTH])
