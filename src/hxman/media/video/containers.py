"""Opening a video or a recording, and what it says of itself. It is never read whole."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hxman.core.metadata import Metadata
from hxman.media.image.files import UnreadableImageError
from hxman.media.metadata import dates
from hxman.media.metadata.embedded import Embedded
from hxman.media.metadata.places import on_earth
from hxman.media.metadata.reading import joined_metadata
from hxman.util.text import digest

# FFmpeg also knows playlists, which name other files and addresses.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,wav,w64,flac,mp3,aac,aiff,amr"
_SAMPLES, _SAMPLE_BYTES = 32, 65_536
_LONGEST_MOMENT, _LONGEST_GAP = 4.5, 3600
_MOST_BAD_PACKETS, _COVER = 1000, 0x400
_POSITION = re.compile(r"([-+]\d+(?:\.\d+)?)([-+]\d+(?:\.\d+)?)")
_APPLE = "com.apple.quicktime."


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A PyAV container."""
    try:
        import av
    except ImportError:
        raise UnreadableImageError(path, "it needs pip install av", is_transient=True) from None
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    with _explained(path), path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            raise UnreadableImageError(path, "an empty file")
        if file.peek(8).startswith((b"#EXTM3U", b"ffconcat")):
            raise UnreadableImageError(path, "a playlist, and those are not followed")
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:
            # EINVAL comes of a seek before its start.
            if isinstance(error, OSError) and error.errno != errno.EINVAL:
                raise
            raise UnreadableImageError(path, "not a video or a recording, or cut off") from None
        with container:
            yield container


def packets(container: Any, *streams: Any) -> Iterator[Any]:
    """As far as they can be read."""
    import av

    with suppress(av.InvalidDataError, av.EOFError, IndexError):
        yield from container.demux(*streams)


def frames(container: Any, stream: Any) -> Iterator[Any]:
    """Those that can be decoded."""
    import av

    faults = 0
    for packet in packets(container, stream):
        try:
            yield from packet.decode()
            faults = 0
        except av.FFmpegError:
            if (faults := faults + 1) > _MOST_BAD_PACKETS:
                return


def timed_frames(container: Any, stream: Any) -> Iterator[tuple[float | None, Any]]:
    """Each after its second, if that is known. Where recordings were joined, the clock goes on."""
    zero, last = beginning(container), 0.0
    for frame in frames(container, stream):
        if frame.time is not None:
            if not -1 <= max(frame.time - zero, 0) - last <= _LONGEST_GAP:
                zero = frame.time - last
            last = max(frame.time - zero, 0)
        yield None if frame.time is None else last, frame


def beginning(container: Any) -> float:
    """A player counts from here. A camcorder's clock does not begin at zero."""
    return float((container.start_time or 0) / 1e6)


def sampled_digest(path: Path) -> str:
    """Of its size, and of stretches all through it."""
    with _explained(path), path.open("rb") as file:
        size, samples = os.fstat(file.fileno()).st_size, []
        for number in range(_SAMPLES):
            file.seek(max(size - _SAMPLE_BYTES, 0) * number // (_SAMPLES - 1))
            samples.append(file.read(_SAMPLE_BYTES))
    return digest(b"".join([b"%d" % size, *samples]))


def is_a_moment(path: Path) -> bool:
    """Whether it is as short as the moving half of a Live Photo."""
    with suppress(UnreadableImageError), opened(path) as container:
        is_marked = f"{_APPLE}content.identifier" in container.metadata
        return is_marked or 0 < _seconds(container) <= _LONGEST_MOMENT
    return False


def moving_pictures(container: Any) -> list[Any]:
    return [one for one in container.streams.video if not int(one.disposition) & _COVER]


def is_sound_alone(path: Path) -> bool:
    """Phones and browsers save voice memos under a video's suffix."""
    with suppress(UnreadableImageError), opened(path) as container:
        return bool(container.streams.audio) and not moving_pictures(container)
    return False


def metadata_of(container: Any, path: Path, sidecars: Sequence[Path]) -> Metadata:
    streams = [*container.streams.audio[:1], container]  # Ogg keeps its tags with the stream.
    tags = {name.lower(): value for one in streams for name, value in one.metadata.items()}

    def stated(*names: str) -> tuple[str, ...]:
        return tuple(tags[key] for name in names for key in (_APPLE + name, name) if key in tags)

    place = _POSITION.match("".join(stated("location.iso6709", "location")[:1]))
    local, in_utc = stated("creationdate", "date"), stated("creation_time")
    moments = *map(dates.stated, local), dates.in_name(path.name), *map(dates.stated, in_utc)
    own = Metadata(
        taken=next(filter(None, moments), ""),
        captions=stated("title", "description"),
        keywords=(*",".join(stated("keywords")).split(","), *stated("artist", "album")),
        position=on_earth(float(place[1]), float(place[2])) if place else None,
        camera=" ".join(stated("make", "model")),
    )
    return replace(
        joined_metadata(Embedded(own, (), ""), path, sidecars), seconds=_seconds(container)
    )


def _seconds(container: Any) -> float:
    return round(float(max(container.duration or 0, 0) / 1e6), 2)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        if not path.is_file():
            raise UnreadableImageError(path, "no such file", is_transient=True)
        yield
    except (OSError, MemoryError) as error:
        reason = str(getattr(error, "strerror", "") or "not enough free memory").lower()
        raise UnreadableImageError(path, reason, is_transient=True) from error
    except Exception as error:
        if not type(error).__module__.startswith("av."):
            raise
        raise UnreadableImageError(path, f"damaged: {getattr(error, 'strerror', error)}") from error
