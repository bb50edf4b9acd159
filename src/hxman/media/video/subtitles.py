"""Subtitles, within a video or beside it, as words with times."""

import io
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from hxman.core.items import Kind
from hxman.core.metadata import Metadata
from hxman.media import suffixes
from hxman.media.file_kinds import kind_of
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
# What may stand between a video's name and the suffix, as in film.pt-br.forced.srt.
_LANGUAGE = re.compile(r"(\.([a-z]{2,3}([-_]\w+)?|forced|default))+$")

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
        stem = lowered if lowered in by_stem else os.path.splitext(lowered)[0]
        return metadata_sidecars(name) + by_stem.get(stem, [])

    return sidecars


def timed_metadata(path: Path, sidecars: Sequence[Path], *, with_cues: bool = True) -> Metadata:
    """Read the metadata of a video or a recording. Its cues take a pass through the whole file."""
    subtitle_files = [file for file in sidecars if _is_subtitles(file.name)]
    other_sidecars = [file for file in sidecars if not _is_subtitles(file.name)]
    with containers.opened(path) as container:
        metadata = containers.metadata_of(container, path, other_sidecars)
        if not with_cues:
            return metadata
        within = _cues(container, containers.beginning(container))
    beside = [cue for file in subtitle_files for cue in _cues_in(file)]
    distinct = tuple(dict.fromkeys(beside + within))
    return replace(metadata, subtitles=distinct[:_MAX_CUES])


def _is_subtitles(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _subtitles_by_stem(names: Collection[str]) -> dict[str, list[str]]:
    """List each file under its stem, both with its language and without."""
    by_stem: dict[str, list[str]] = {}
    for name in sorted(filter(_is_subtitles, names)):
        stem = normal(os.path.splitext(name)[0]).lower()
        for key in {stem, _LANGUAGE.sub("", stem)}:
            by_stem.setdefault(key, []).append(name)
    return by_stem


def _cues_in(file: Path) -> list[Cue]:
    """Read a file of subtitles. One that cannot be used costs a warning, and never the video."""
    import av

    try:
        content = io.BytesIO(_as_ffmpeg_needs(read_text(file, _MAX_FILE_BYTES)))
        with av.open(content, "r", suffixes.type_of(file).reader) as container:
            cues = _cues(container, 0)
        if not cues:
            raise HxmanError("subtitles.no_cues", path=file)
    except HxmanError as error:
        warn("subtitles.skipped", name=file.name, reason=error.notice)
        return []
    except (OSError, av.FFmpegError) as error:
        warn("subtitles.skipped", name=file.name, reason=str(error))
        return []
    return cues


def _as_ffmpeg_needs(text: str) -> bytes:
    """FFmpeg loses cues at a NUL, and in WebVTT also where a line ends in CR alone."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "").encode()


def _cues(container: Any, beginning: float) -> list[Cue]:
    """Return the cues of a container's tracks of text, one track after another."""
    import av

    streams = [
        stream
        for stream in container.streams.subtitles
        if getattr(stream.codec_context, "name", "") in _TEXT_CODECS
    ]
    if not streams:
        return []
    packets = containers.packets(container, *streams[:_MAX_TRACKS])
    cues = []
    for packet in islice(packets, _MAX_TRACKS * _MAX_CUES):
        with suppress(av.FFmpegError):
            text = _text_of(packet)
            if text and packet.pts is not None:
                start = max(float(packet.pts * packet.time_base) - beginning, 0)
                cues.append((packet.stream_index, round(start, 2), text))
    return [(start, text) for _, start, text in sorted(cues)]


def _text_of(packet: Any) -> str:
    if not packet.size:
        return ""
    dialogue = b" ".join(subtitle.dialogue for subtitle in packet.decode())
    one_line = " ".join(dialogue.decode(errors="replace").split())
    return normal(one_line[:_MAX_CUE_LENGTH])
