"""The sound of a recording or a video, a few minutes at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hxman.media.video import containers
from hxman.util.arrays import Floats

RATE = 16_000
_STRETCH, _SOUGHT_FOR_A_PAUSE, _PAUSE = 300 * RATE, 15 * RATE, RATE // 4
_GAP = RATE // 2


def stretches(path: Path) -> Iterator[tuple[float, Floats]]:
    """In mono, each after the second at which it starts. They end where it is quietest."""
    held, size, start = list[Floats](), 0, 0
    for at, samples in _samples(path):
        if at is not None and at - (start + size) > _GAP:  # Damaged, or silent and left out.
            if size:
                yield start / RATE, np.concatenate(held)
            held, size, start = [], 0, at
        held.append(samples)
        if (size := size + len(samples)) >= _STRETCH:
            sound = np.concatenate(held)
            loudness = np.abs(sound[-_SOUGHT_FOR_A_PAUSE:]).reshape(-1, _PAUSE).sum(axis=1)
            cut = size - _SOUGHT_FOR_A_PAUSE + _PAUSE * int(loudness.argmin()) + _PAUSE // 2
            yield start / RATE, sound[:cut]
            held, size, start = [sound[cut:]], size - cut, start + cut
    if size:
        yield start / RATE, np.concatenate(held)


def _samples(path: Path) -> Iterator[tuple[int | None, Floats]]:
    """Each piece after its place, if that is known."""
    with containers.opened(path) as container:
        import av

        resamplers = {}
        for stream in [one for one in container.streams.audio if one.codec_context][:1]:
            for second, frame in containers.timed_frames(container, stream):
                at = None if second is None else round(second * RATE)
                if (form := (frame.format.name, frame.layout.name, frame.rate)) not in resamplers:
                    resamplers[form] = av.AudioResampler("flt", "mono", RATE)
                for piece in resamplers[form].resample(frame):
                    yield at, np.nan_to_num(piece.to_ndarray()[0])
