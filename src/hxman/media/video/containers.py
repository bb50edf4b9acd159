"""Opening a video or a recording, and what it says of itself. It is never read whole."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hxman.media.image.files import UnreadableImageError, system_reason
from hxman.media.metadata import dates
from hxman.media.metadata.embedded import xmp_tags
from hxman.media.metadata.places import on_earth
from hxman.media.metadata.tags import Tags
from hxman.media.video import camcorders
from hxman.messages.notices import notice
from hxman.util.text import digest

# FFmpeg also knows playlists, which name other files and addresses.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,dv,mxf,flv,asf,ogg,wav,w64,flac,mp3,aac,aiff,amr"
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat")
# A file's digest is of so many stretches of it. Changing either changes every stored digest.
_DIGEST_SAMPLES = 32
_DIGEST_SAMPLE_BYTES = 65_536
# A clock that jumps farther than this, forward or back, is that of another recording.
_MAX_JUMP_FORWARD_SECONDS = 3600
_MAX_JUMP_BACK_SECONDS = 1
_ASSUMED_FRAME_RATE = 25
# After so many in a row, the rest of the stream is given up.
_MAX_BAD_PACKETS = 1000
# FFmpeg's AV_DISPOSITION_ATTACHED_PIC, which marks an album's cover.
_ATTACHED_PICTURE = 0x400
MICROSECONDS = 1e6
"""So many make a second. FFmpeg counts a container's times in them."""
# As in ISO 6709: +38.72-009.14/
_POSITION = re.compile(r"([-+]\d+(?:\.\d+)?)([-+]\d+(?:\.\d+)?)")
# FFmpeg reports what it cannot decode with these errors of the system.
_ERRNOS_OF_THE_CONTENT = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP
_APPLE = "com.apple.quicktime."


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open a file as a PyAV container, or raise `UnreadableImageError`.

    Whatever fails while it is open becomes such an error too, so no file can end a run.
    """
    try:
        import av
    except ImportError:
        reason = notice("unreadable.needs_av")
        raise UnreadableImageError(path, reason, is_transient=True) from None
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "export_xmp": "1"}
    with _errors_explained(path), path.open("rb") as file:
        file.seek(0)  # On macOS, a file that is opened through /dev/fd keeps its position.
        if not os.fstat(file.fileno()).st_size:
            raise UnreadableImageError(path, notice("unreadable.empty"))
        if file.peek(8).startswith(_PLAYLIST_MARKS):
            raise UnreadableImageError(path, notice("unreadable.playlist"))
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:
            # EINVAL comes of a seek before its start.
            if isinstance(error, OSError) and error.errno != errno.EINVAL:
                raise
            raise UnreadableImageError(path, notice("unreadable.not_a_video")) from None
        with container:
            yield container


def packets(container: Any, *streams: Any) -> Iterator[Any]:
    """Yield the packets of these streams, as far as they can be read."""
    import av

    with suppress(av.InvalidDataError, av.EOFError, IndexError):
        yield from container.demux(*streams)


def frames(container: Any, stream: Any) -> Iterator[Any]:
    """Yield those of a stream's frames that can be decoded."""
    import av

    faults = 0
    for packet in packets(container, stream):
        try:
            yield from packet.decode()
            faults = 0
        except av.FFmpegError:
            faults += 1
            if faults > _MAX_BAD_PACKETS:
                return


class Clock:
    """Counts a stream's seconds from 0. Where recordings were joined, it goes on without a jump."""

    def __init__(self, zero: float) -> None:
        self._zero = zero
        self.second = 0.0

    def at(self, stated: float) -> float:
        """Move on to a frame's own time, and return its second."""
        jump = max(stated - self._zero, 0) - self.second
        if not -_MAX_JUMP_BACK_SECONDS <= jump <= _MAX_JUMP_FORWARD_SECONDS:
            self._zero = stated - self.second
        self.second = max(stated - self._zero, 0)
        return self.second


def timed_frames(container: Any, stream: Any) -> Iterator[tuple[float | None, Any]]:
    """Yield each frame's second, if it is known, and the frame."""
    clock = Clock(beginning(container))
    for frame in frames(container, stream):
        yield None if frame.time is None else clock.at(frame.time), frame


def frame_seconds(stream: Any) -> float:
    """Return how long one of a video's frames lasts."""
    return 1 / float(stream.guessed_rate or _ASSUMED_FRAME_RATE)


def beginning(container: Any) -> float:
    """Return the second from which a player counts. A camcorder's clock does not begin at zero."""
    return float((container.start_time or 0) / MICROSECONDS)


def sampled_digest(path: Path) -> str:
    """Return a hash of a file's size and of stretches all through it."""
    with _errors_explained(path), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        last_start = max(size - _DIGEST_SAMPLE_BYTES, 0)
        samples = []
        for number in range(_DIGEST_SAMPLES):
            file.seek(last_start * number // (_DIGEST_SAMPLES - 1))
            samples.append(file.read(_DIGEST_SAMPLE_BYTES))
    return digest(b"".join([b"%d" % size, *samples]))


def live_photo_identifier(container: Any) -> str:
    """Return the identifier that a Live Photo's video shares with its photo, or ""."""
    return str(container.metadata.get(f"{_APPLE}content.identifier", ""))


def moving_pictures(container: Any) -> list[Any]:
    """Return the video streams, without those that are only a cover."""
    streams = container.streams.video
    return [stream for stream in streams if not int(stream.disposition) & _ATTACHED_PICTURE]


def is_sound_alone(path: Path) -> bool:
    """Tell a voice memo, which phones and browsers save under a video's suffix."""
    with suppress(UnreadableImageError), opened(path) as container:
        return bool(container.streams.audio) and not moving_pictures(container)
    return False


def tags_of(container: Any) -> list[Tags]:
    """Return what a container's own tags say, and then its XMP."""
    # Ogg keeps its tags with the stream. Elsewhere those name a track, as in "Stereo".
    tagged = [*container.streams.audio[:1], container] if _is_ogg(container) else [container]
    tags = {name.lower(): value for part in tagged for name, value in part.metadata.items()}

    def stated(*names: str) -> tuple[str, ...]:
        return tuple(tags[key] for name in names for key in (_APPLE + name, name) if key in tags)

    locations = stated("location.iso6709", "location")
    keywords = ",".join(stated("keywords")).split(",")
    recorded = stated("creationdate", "date", "date_recorded")
    local = [text for text in recorded if not text.endswith("Z")]
    in_utc = [text for text in recorded if text.endswith("Z")]
    own = Tags(
        taken=dates.first_of(local) or _camcorder_date(container),
        taken_in_utc=dates.first_of([*in_utc, *stated("creation_time")]),
        captions=stated("title", "description"),
        keywords=(*keywords, *stated("artist", "album")),
        position=_position(locations[0]) if locations else None,
        camera=" ".join(stated("make", "model")),
    )
    return [own, xmp_tags(tags.get("xmp"))]


def seconds_of(container: Any) -> float:
    """Return how long it plays."""
    return round(float(max(container.duration or 0, 0) / MICROSECONDS), 2)


def _is_ogg(container: Any) -> bool:
    return bool(container.format.name == "ogg")


def _camcorder_date(container: Any) -> str:
    """It reads a packet, so a later reader of the container does not begin at the start."""
    for stream in moving_pictures(container)[:1]:
        first = next(packets(container, stream), None)
        if first and stream.codec_context:
            return camcorders.recorded_at(stream.codec_context.name, bytes(first))
    return ""


def _position(location: str) -> tuple[float, float] | None:
    found = _POSITION.match(location)
    return on_earth(float(found[1]), float(found[2])) if found else None


@contextmanager
def _errors_explained(path: Path) -> Iterator[None]:
    """Turn the errors of the system and of PyAV into an `UnreadableImageError`."""
    try:
        if not path.is_file():
            raise UnreadableImageError(path, notice("unreadable.no_such_file"), is_transient=True)
        yield
    except UnreadableImageError:
        raise
    except MemoryError as error:
        reason = notice("unreadable.no_memory")
        raise UnreadableImageError(path, reason, is_transient=True) from error
    except Exception as error:  # Decoders raise nearly anything on odd data.
        if isinstance(error, OSError) and error.errno not in _ERRNOS_OF_THE_CONTENT:
            raise UnreadableImageError(path, system_reason(error), is_transient=True) from error
        reason = notice("unreadable.damaged", detail=str(getattr(error, "strerror", error)))
        raise UnreadableImageError(path, reason) from error
