"""The sound of a recording or a video, a few minutes at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hxman.media.video import containers
from hxman.util.arrays import Floats

RATE = 16_000
"""Samples a second, as speech models expect. The lengths below are in samples."""
# Sound is held in memory a stretch at a time.
_STRETCH = 300 * RATE
# A stretch is cut at the quietest place within this much of its end, so that no word is split.
_PAUSE_SOUGHT_WITHIN = 15 * RATE
_PAUSE = RATE // 4
# After a longer gap in the times, the sound was damaged, or silent and left out.
_MAX_GAP = RATE // 2
_MAX_TRACKS = 8
# Where the channels' difference has so many times the energy of their sum, one is wired backwards.
_OUT_OF_PHASE = 4


def count_tracks(path: Path) -> int:
    """Count the sound tracks that are read. A second one may hold a microphone or a language."""
    with containers.opened(path) as container:
        return len(_tracks(container))


def stretches(path: Path, track: int = 0) -> Iterator[tuple[float, Floats]]:
    """Yield each stretch's starting second and its samples, in mono."""
    pieces: list[Floats] = []
    length = 0
    start = 0
    for position, samples in _pieces(path, track):
        if position is not None and position - (start + length) > _MAX_GAP:
            if length:
                yield start / RATE, _mono(np.concatenate(pieces))
            pieces = []
            length = 0
            start = position
        pieces.append(samples)
        length += len(samples)
        if length >= _STRETCH:
            sound = np.concatenate(pieces)
            cut = _last_pause(_mono(sound))
            yield start / RATE, _mono(sound[:cut])
            pieces = [sound[cut:]]
            length -= cut
            start += cut
    if length:
        yield start / RATE, _mono(np.concatenate(pieces))


def _mono(stereo: Floats) -> Floats:
    """Mix two channels, in such a way that they do not cancel each other."""
    left, right = stereo.T
    total = (left + right) / 2
    difference = (left - right) / 2
    is_out_of_phase = difference @ difference > _OUT_OF_PHASE * (total @ total)
    return np.asarray(difference if is_out_of_phase else total)


def _last_pause(sound: Floats) -> int:
    """Return the middle of the quietest place near the end."""
    loudness = np.abs(sound[-_PAUSE_SOUGHT_WITHIN:]).reshape(-1, _PAUSE).sum(axis=1)
    return len(sound) - _PAUSE_SOUGHT_WITHIN + _PAUSE * int(loudness.argmin()) + _PAUSE // 2


def _tracks(container: Any) -> list[Any]:
    return [stream for stream in container.streams.audio if stream.codec_context][:_MAX_TRACKS]


def _pieces(path: Path, track: int) -> Iterator[tuple[int | None, Floats]]:
    """Yield a track in pieces of stereo, each with its position in samples if that is known."""
    with containers.opened(path) as container:
        import av

        # The format may change midway, where recordings were joined.
        resamplers = {}
        for second, frame in containers.timed_frames(container, _tracks(container)[track]):
            position = None if second is None else round(second * RATE)
            sample_format = (frame.format.name, frame.layout.name, frame.rate)
            if sample_format not in resamplers:
                resamplers[sample_format] = av.AudioResampler("flt", "stereo", RATE)
            for piece in resamplers[sample_format].resample(frame):
                yield position, np.nan_to_num(piece.to_ndarray().reshape(-1, 2))
