"""A video's scenes: a frame for each, chosen by how the picture changes."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hxman.media.image.files import UnreadableImageError
from hxman.media.image.hdr import HDR_CURVES, tone_mapped
from hxman.media.video import containers
from hxman.util import environment
from hxman.util.arrays import Floats

_SECONDS_BETWEEN_LOOKS, _HIGH_DEFINITION = 0.15, 720
_SKETCH = {"width": 32, "height": 24, "format": "rgb24", "interpolation": "AREA", "threads": 1}
_CUT, _DRIFT, _FLAT = 25, 10, 3
"""In steps of 255: the mean change since the last look, that since the last scene, no detail."""
_SECONDS_OF_DRIFT, _TIMES_THE_MOTION, _LOOKS_OF_MOTION = 2.0, 2, 5
"""A pan changes the picture as much as a cut does, so a cut must stand out from the last looks."""
_MOST_A_SECOND, _MOST_AT_ONCE = 1.5, 12
"""A strobe or a shaking hand would otherwise have every frame encoded."""


class Scene(NamedTuple):
    start: float
    picture: Image.Image


def scenes(path: Path, side: int) -> Generator[Scene, None, None]:
    """At least one. Each picture's shorter side is `side`, unless the video is smaller."""
    looked_at = chosen = blank = None
    chosen_at, allowance, before = 0.0, float(_MOST_AT_ONCE), 0.0
    motion = deque([0.0] * _LOOKS_OF_MOTION, _LOOKS_OF_MOTION)
    for moment, frame, aspect in _looks(path):
        allowance = min(allowance + _MOST_A_SECOND * (moment - before), _MOST_AT_ONCE)
        sketch, before = frame.to_ndarray(**_SKETCH).astype(np.float32), moment
        change, looked_at = _change(sketch, looked_at), sketch
        is_cut = change > max(_CUT, _TIMES_THE_MOTION * median(motion))
        motion.append(change)
        if sketch.std(axis=(0, 1)).max() < _FLAT:  # Between scenes, or before the first.
            blank = blank or Scene(moment, _as_seen(frame, side, aspect))
            continue
        is_due = is_cut or chosen is None or moment - chosen_at >= _SECONDS_OF_DRIFT
        if is_due and allowance >= 1 and _change(sketch, chosen) > _DRIFT:
            chosen, chosen_at, allowance = sketch, moment, allowance - 1
            yield Scene(moment, _as_seen(frame, side, aspect))
    if chosen is None:
        if not blank:
            raise UnreadableImageError(path, "damaged: no frame can be decoded")
        yield blank


def scenes_at(path: Path, side: int, starts: Sequence[float]) -> Iterator[Scene]:
    """Those that were chosen before."""
    left, frame, aspect = list(reversed(starts)), None, 1.0
    for moment, frame, aspect in _looks(path):
        while left and moment >= left[-1]:
            yield Scene(left.pop(), _as_seen(frame, side, aspect))
    if frame is None:
        raise UnreadableImageError(path, "damaged: no frame can be decoded")
    yield from (Scene(start, _as_seen(frame, side, aspect)) for start in reversed(left))


def frame_at(path: Path, side: int, second: float) -> Image.Image:
    with containers.opened(path) as container:
        stream, frame = _moving(container, path), None
        wanted, aspect = containers.beginning(container) + second, _aspect(stream)
        for lead in 0, 5, 60:  # Some containers have no index, and land behind the place.
            container.seek(max(int(1e6 * (wanted - lead)), 0))
            for number, frame in enumerate(containers.frames(container, stream)):
                if frame.time is None or frame.time >= wanted - 0.01:
                    if number or lead == 60 or frame.time is None or frame.time < wanted + 0.1:
                        return _as_seen(frame, side, aspect)
                    break
        if frame is None:
            raise UnreadableImageError(path, "damaged: no frame can be decoded")
        return _as_seen(frame, side, aspect)


def _looks(path: Path) -> Iterator[tuple[float, Any, float]]:
    """A few frames a second, each between its time and the width of its pixels."""
    with containers.opened(path) as container:
        stream = _moving(container, path)
        stream.codec_context.skip_frame = "NONREF"
        if min(stream.width, stream.height) >= _HIGH_DEFINITION:  # Shrinking hides the blocks.
            stream.codec_context.options = {"skip_loop_filter": "all"}
        last, step = -1.0, 1 / float(stream.guessed_rate or 25)
        for number, (second, frame) in enumerate(containers.timed_frames(container, stream)):
            moment = number * step if second is None else second
            if moment >= last + _SECONDS_BETWEEN_LOOKS:
                yield (last := round(moment, 2)), frame, _aspect(stream)


def _moving(container: Any, path: Path) -> Any:
    streams = containers.moving_pictures(container)
    if not streams or not streams[0].codec_context:
        reason = "its pictures are in an unknown form" if streams else "it has sound and no picture"
        raise UnreadableImageError(path, reason)
    streams[0].thread_type, streams[0].thread_count = "AUTO", min(environment.cores() + 1, 8)
    return streams[0]


def _aspect(stream: Any) -> float:
    return min(max(float(stream.sample_aspect_ratio or 1), 1 / 4), 4)


def _change(sketch: Floats, earlier: Floats | None) -> float:
    return 255 if earlier is None else float(np.abs(sketch - earlier).mean())


def _as_seen(frame: Any, side: int, aspect: float) -> Image.Image:
    scale = min(side / min(frame.width, frame.height), 1)
    size = {"width": round(scale * aspect * frame.width), "height": round(scale * frame.height)}
    how = size | {"interpolation": "AREA", "threads": 1}
    if frame.color_trc in HDR_CURVES:
        pixels = tone_mapped(frame.to_ndarray(format="rgb48le", **how) / 65_535, frame.color_trc)
    else:
        pixels = frame.to_ndarray(format="rgb24", **how)
    return Image.fromarray(np.rot90(pixels, round(frame.rotation / 90)))
