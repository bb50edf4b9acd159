"""Copies of videos and recordings that a browser can play. They carry none of the file's tags."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from PIL import ImageFilter

from hxman.media.image.files import UnreadableImageError
from hxman.media.image.hdr import HDR_CURVES, tone_mapped
from hxman.media.video import containers, frames
from hxman.media.video.scenes import frame_at
from hxman.messages.notices import notice

PlayableFormat: TypeAlias = Literal["mp4", "webm"]
Size: TypeAlias = tuple[int, int]
OnProgress: TypeAlias = Callable[[float], None]
"""It gets the second that has been reached, and may raise an error to stop the work."""


class _Format(NamedTuple):
    muxer: str
    video_codecs: tuple[str, ...]
    """Those that every browser with this format plays."""
    audio_codecs: tuple[str, ...]
    video_encoder: str
    video_options: dict[str, str]
    audio_encoder: str
    muxer_options: dict[str, str]


_FORMATS = {
    "mp4": _Format(
        "mp4",
        ("h264",),
        ("aac", "mp3"),
        "libx264",
        {"preset": "superfast", "crf": "24"},
        "aac",
        {"movflags": "+faststart"},
    ),
    "webm": _Format(
        "webm",
        ("vp8", "vp9"),
        ("opus", "vorbis"),
        "libvpx",
        {"deadline": "realtime", "cpu-used": "8", "b": "3M", "crf": "10"},
        "libopus",
        {},
    ),
}
_PLAYED_PIXEL_FORMATS = "yuv420p", "yuvj420p"
# The shorter side of a picture that is encoded anew, in pixels.
_SIDE = 720
_MOST_FRAMES_A_SECOND = 30
_TICK = Fraction(1, 1000)
# AVCHD camcorders write their tags into the frames, after this mark.
_CAMCORDER_TAGS = b"MDPM"
_BYTES_OF_HEADERS = 4096
_SAMPLE_RATE = 48_000
_LEVELS_OF_THE_HDR_TABLE = 33


def write_playable(source: Path, out: Path, name: PlayableFormat, on_progress: OnProgress) -> None:
    """Write a playable copy. Streams that a browser can play are repacked as they are."""
    size = None if containers.is_sound_alone(source) else _size_as_seen(source)
    write = partial(_write, source, out, _FORMATS[name], size, on_progress)
    try:
        write(may_repack=True)
    except UnreadableImageError as error:
        if error.is_transient:
            raise
        # Packets with no times, or with times that jump back, cannot be repacked.
        write(may_repack=False)


def _write(
    source: Path,
    out: Path,
    target: _Format,
    size: Size | None,
    on_progress: OnProgress,
    *,
    may_repack: bool,
) -> None:
    with containers.opened(source) as container:
        import av

        with av.open(str(out), "w", target.muxer, options=target.muxer_options) as copy:
            tracks = _tracks(container, copy, target, size, may_repack)
            if not tracks:
                raise UnreadableImageError(source, notice("unreadable.unknown_codec"))
            for packet in containers.packets(container, *tracks):
                on_progress(tracks[packet.stream].write(packet))
            for track in tracks.values():
                track.finish()


def _tracks(
    container: Any, copy: Any, target: _Format, size: Size | None, may_repack: bool
) -> dict[Any, "_Track"]:
    """Return a track of the copy for the first picture stream, and one for the first sound."""
    zero = containers.beginning(container)
    tracks: dict[Any, _Track] = {}
    if size:
        stream = containers.moving_pictures(container)[0]
        codec = stream.codec_context
        is_played = codec.name in target.video_codecs and codec.pix_fmt in _PLAYED_PIXEL_FORMATS
        if may_repack and is_played:
            tracks[stream] = _RepackedTrack(copy, stream, zero)
        else:
            tracks[stream] = _PictureTrack(copy, stream, zero, target, size)
    if stream := next((audio for audio in container.streams.audio if audio.codec_context), None):
        if may_repack and stream.codec_context.codec.canonical_name in target.audio_codecs:
            tracks[stream] = _RepackedTrack(copy, stream, zero)
        else:
            tracks[stream] = _SoundTrack(copy, zero, target)
    return tracks


class _Track:
    """One stream of the copy."""

    def __init__(self, copy: Any, stream: Any, zero: float) -> None:
        self._copy = copy
        self._stream = stream
        self._clock = containers.Clock(zero)

    def write(self, packet: Any) -> float:
        """Take a packet of the source, and return the second that has been reached."""
        import av

        try:
            decoded = packet.decode()
        except av.FFmpegError:
            decoded = []  # A player skips what is damaged too.
        for frame in decoded:
            self._write_frame(frame)
        return self._clock.second

    def finish(self) -> None:
        self._copy.mux(self._stream.encode())

    def _write_frame(self, frame: Any) -> None:
        raise NotImplementedError


class _RepackedTrack(_Track):
    def __init__(self, copy: Any, source: Any, zero: float) -> None:
        super().__init__(copy, copy.add_stream_from_template(source), zero)
        self._offset = round(zero / source.time_base)

    def write(self, packet: Any) -> float:
        if not packet.size:
            return 0
        if packet.pts is None:
            raise ValueError("a packet has no time")
        if packet.is_keyframe and _CAMCORDER_TAGS in bytes(packet)[:_BYTES_OF_HEADERS]:
            raise ValueError("the stream itself may hold a position")
        packet.pts -= self._offset
        if packet.dts is not None:
            packet.dts -= self._offset
        second = float(packet.pts * packet.time_base)
        packet.stream = self._stream
        self._copy.mux(packet)
        return second

    def finish(self) -> None:
        pass


class _PictureTrack(_Track):
    def __init__(self, copy: Any, source: Any, zero: float, target: _Format, size: Size) -> None:
        source.thread_type = "AUTO"
        stream = copy.add_stream(target.video_encoder, _MOST_FRAMES_A_SECOND, target.video_options)
        stream.width, stream.height = size
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _TICK
        stream.codec_context.gop_size = 2 * _MOST_FRAMES_A_SECOND
        stream.codec_context.thread_type = "AUTO"
        super().__init__(copy, stream, zero)
        self._pixel_aspect = frames.pixel_aspect_of(source)
        self._frame_seconds = containers.frame_seconds(source)
        self._written = -1.0

    def _write_frame(self, frame: Any) -> None:
        import av

        if frame.time is None:
            self._clock.second += self._frame_seconds
        second = self._clock.second if frame.time is None else self._clock.at(frame.time)
        if second < self._written + 0.9 / _MOST_FRAMES_A_SECOND:
            return
        self._written = second
        picture = frames.as_seen(frame, _SIDE, self._pixel_aspect, maps_tones=False)
        if frame.color_trc in HDR_CURVES:
            picture = picture.filter(_hdr_table(frame.color_trc, frame.color_primaries))
        shown = av.VideoFrame.from_image(picture)
        shown.pts = round(second / _TICK)
        shown.time_base = _TICK
        self._copy.mux(self._stream.encode(shown))


class _SoundTrack(_Track):
    def __init__(self, copy: Any, zero: float, target: _Format) -> None:
        super().__init__(copy, copy.add_stream(target.audio_encoder, _SAMPLE_RATE), zero)
        self._resamplers: dict[tuple[str, str, int], Any] = {}
        self._samples = 0

    def _write_frame(self, frame: Any) -> None:
        import av

        # The format may change midway, where recordings were joined.
        sample_format = frame.format.name, frame.layout.name, frame.rate
        if sample_format not in self._resamplers:
            self._resamplers[sample_format] = av.AudioResampler("fltp", "stereo", _SAMPLE_RATE)
        if frame.time is not None:
            due = round(self._clock.at(frame.time) * _SAMPLE_RATE)
            if due > self._samples + _SAMPLE_RATE // 10:  # It starts late, or has a gap.
                self._samples = due
        for piece in self._resamplers[sample_format].resample(frame):
            piece.pts = self._samples
            piece.time_base = Fraction(1, _SAMPLE_RATE)
            self._samples += piece.samples
            self._copy.mux(self._stream.encode(piece))


def _size_as_seen(source: Path) -> Size:
    """Return the size of the upright picture. H.264 needs even numbers."""
    width, height = frame_at(source, _SIDE, 0).size
    return width + width % 2, height + height % 2


@cache
def _hdr_table(curve: int, primaries: int) -> ImageFilter.Color3DLUT:
    """A table maps tones ten times as quickly as the formulas do."""
    levels = np.linspace(0, 1, _LEVELS_OF_THE_HDR_TABLE, dtype=np.float32)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    signal = np.stack([red, green, blue], axis=-1).reshape(1, -1, 3)
    table = tone_mapped(signal, curve, primaries).ravel() / 255
    return ImageFilter.Color3DLUT(_LEVELS_OF_THE_HDR_TABLE, table.tolist())
