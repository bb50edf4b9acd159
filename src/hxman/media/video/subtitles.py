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
from hxman.media.file_kinds import kind_of
from hxman.media.metadata.sidecars import sidecar_finder
from hxman.media.video import containers
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.sources import tables
from hxman.util.text import normal

_FORMATS = {".srt": "srt", ".vtt": "webvtt", ".ass": "ass", ".ssa": "ass"}
_OF_TEXT = "subrip", "srt", "mov_text", "ass", "ssa", "webvtt", "text"
_LANGUAGE = re.compile(r"(\.([a-z]{2,3}([-_]\w+)?|forced|default))+$")
_MOST_BYTES, _MOST_TRACKS, _MOST_CUES, _LONGEST_CUE = 10_000_000, 12, 20_000, 500


def with_subtitles(names: Collection[str], timed: Collection[Kind]) -> Callable[[str], list[str]]:
    """Given one folder's file names, a function from a file's name to all its sidecars' names."""
    others, by_stem = sidecar_finder(names), dict[str, list[str]]()
    for name in sorted(filter(_is_subtitles, names)) if timed else ():
        stem = normal(os.path.splitext(name)[0]).lower()
        for own in {stem, _LANGUAGE.sub("", stem)}:
            by_stem.setdefault(own, []).append(name)

    def sidecars(name: str) -> list[str]:
        if not by_stem or kind_of(name, timed) == "image":
            return others(name)
        lowered = normal(name).lower()
        return others(name) + by_stem.get(lowered, by_stem.get(os.path.splitext(lowered)[0], []))

    return sidecars


def timed_metadata(path: Path, sidecars: Sequence[Path], *, with_cues: bool = True) -> Metadata:
    """A video's or a recording's."""
    beside = [one for one in sidecars if _is_subtitles(one.name)]
    with containers.opened(path) as container:
        metadata = containers.metadata_of(container, path, [s for s in sidecars if s not in beside])
        if not with_cues:
            return metadata
        within = _cues(container, containers.beginning(container))
    cues = dict.fromkeys([*(cue for file in beside for cue in _cues_in(file)), *within])
    return replace(metadata, subtitles=tuple(cues)[:_MOST_CUES])


def _is_subtitles(name: str) -> bool:
    return name[-4:].lower() in _FORMATS


def _cues_in(file: Path) -> list[tuple[float, str]]:
    import av

    try:
        content = io.BytesIO(tables.read_text(file, _MOST_BYTES).encode())
        with av.open(content, "r", _FORMATS[file.suffix.lower()]) as container:
            if cues := _cues(container, 0):
                return cues
        raise HxmanError(f"{file} holds no text with a time.")
    except (HxmanError, OSError, av.FFmpegError) as error:
        log.warning("Skipped the subtitles %s: %s", file.name, error)
        return []


def _cues(container: Any, beginning: float) -> list[tuple[float, str]]:
    """Track by track."""
    import av

    streams = [
        s for s in container.streams.subtitles if getattr(s.codec_context, "name", "") in _OF_TEXT
    ]
    cues, packets = [], containers.packets(container, *streams[:_MOST_TRACKS]) if streams else ()
    for packet in islice(packets, _MOST_TRACKS * _MOST_CUES):
        with suppress(av.FFmpegError):
            said = b" ".join(one.dialogue for one in packet.decode()) if packet.size else b""
            if packet.pts is not None and (text := " ".join(said.decode(errors="replace").split())):
                start = max(float(packet.pts * packet.time_base) - beginning, 0)
                cues.append((packet.stream_index, round(start, 2), normal(text[:_LONGEST_CUE])))
    return [(start, text) for _, start, text in sorted(cues)]
