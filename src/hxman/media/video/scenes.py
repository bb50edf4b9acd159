"""A video's scenes: a frame for each, chosen by how the picture changes."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hxman.media.image.files import UnreadableImageError
from hxman.media.video import containers, frames
from hxman.messages.notices import notice
from hxman.util import environment
from hxman.util.arrays import Floats

# Frames are sampled at this interval, which still catches a shot of a third of a second.
_SECONDS_BETWEEN_SAMPLES = 0.15
# Frames are compared as tiny sketches, of this width and height.
_SKETCH_SIZE = 32, 24

# Changes are mean differences between two sketches, in steps of 255.
_FULL_CHANGE = 255
# So much change since the last sample is a cut.
_CUT_CHANGE = 25
# So much change since the last scene makes a new one.
_SCENE_CHANGE = 10
# A sketch whose standard deviation is less than this shows nothing.
_MIN_DETAIL = 3
# Without a cut, a new scene begins no sooner than this.
_MIN_SECONDS_WITHOUT_CUT = 2.0
# A pan changes the picture as much as a cut does, so a cut must stand out from the recent motion.
_CUT_TIMES_MOTION = 2
_SAMPLES_OF_MOTION = 5
# Scenes are rationed, or a strobe or a shaking hand would have every frame encoded.
_MAX_SCENES_PER_SECOND = 1.5
_MAX_SCENES_IN_A_BURST = 12

# From this shorter side on, in pixels, shrinking hides the blocks that the loop filter smooths.
_HIGH_DEFINITION = 720
_MAX_DECODER_THREADS = 8
# Some containers have no index, and a seek lands behind its place. It is then tried earlier.
_SEEK_LEADS_SECONDS = (0, 5, 60)
# Stored times are rounded to this.
_ROUNDING_SECONDS = 0.01
# A seek whose first frame is this much too late has landed behind its place.
_OVERSHOOT_SECONDS = 0.1


class Scene(NamedTuple):
    """A stretch of a video: the second at which it starts, and its first picture."""

    start: float
    picture: Image.Image


class _FrameSample(NamedTuple):
    second: float
    frame: Any
    pixel_aspect: float

    def picture(self, side: int) -> Image.Image:
        return frames.as_seen(self.frame, side, self.pixel_aspect)


class _SceneDetector:
    """Decides, sample by sample, where a new scene begins."""

    def __init__(self) -> None:
        self._previous_sketch: Floats | None = None
        self._previous_second = 0.0
        self._scene_sketch: Floats | None = None
        self._scene_second = 0.0
        self._ration = float(_MAX_SCENES_IN_A_BURST)
        self._motion = deque([0.0] * _SAMPLES_OF_MOTION, maxlen=_SAMPLES_OF_MOTION)

    def begins_scene(self, second: float, sketch: Floats, *, is_blank: bool) -> bool:
        earned = _MAX_SCENES_PER_SECOND * (second - self._previous_second)
        self._ration = min(self._ration + earned, _MAX_SCENES_IN_A_BURST)
        change = _change(sketch, self._previous_sketch)
        is_cut = change > max(_CUT_CHANGE, _CUT_TIMES_MOTION * median(self._motion))
        self._motion.append(change)
        self._previous_sketch = sketch
        self._previous_second = second

        is_first = self._scene_sketch is None
        is_due = is_cut or is_first or second - self._scene_second >= _MIN_SECONDS_WITHOUT_CUT
        if is_blank or not is_due or self._ration < 1:
            return False
        if _change(sketch, self._scene_sketch) <= _SCENE_CHANGE:
            return False
        self._scene_sketch = sketch
        self._scene_second = second
        self._ration -= 1
        return True


def scenes(path: Path, side: int) -> Generator[Scene, None, None]:
    """Yield at least one scene. A picture's shorter side is `side`, unless the video is smaller."""
    detector = _SceneDetector()
    has_scenes = False
    first_blank = None
    with containers.opened(path) as container:
        for sample in _samples(container, path):
            sketch = frames.rgb(sample.frame, *_SKETCH_SIZE).astype(np.float32)
            is_blank = sketch.std(axis=(0, 1)).max() < _MIN_DETAIL
            if detector.begins_scene(sample.second, sketch, is_blank=is_blank):
                has_scenes = True
                yield Scene(sample.second, sample.picture(side))
            elif is_blank and first_blank is None:
                first_blank = Scene(sample.second, sample.picture(side))
    if has_scenes:
        return
    if first_blank is None:
        raise UnreadableImageError(path, notice("unreadable.no_frame"))
    yield first_blank


def scenes_at(path: Path, side: int, starts: Sequence[float]) -> Iterator[Scene]:
    """Yield the scenes that were chosen before, given their starts in order."""
    remaining = deque(starts)
    sample = None
    with containers.opened(path) as container:
        for sample in _samples(container, path):
            while remaining and sample.second >= remaining[0]:
                yield Scene(remaining.popleft(), sample.picture(side))
        if sample is None:
            raise UnreadableImageError(path, notice("unreadable.no_frame"))
        for start in remaining:
            yield Scene(start, sample.picture(side))


def is_mirrored(path: Path) -> bool:
    """Tell whether a player flips a video's pictures."""
    with containers.opened(path) as container:
        first = next(containers.frames(container, _video_stream(container, path)), None)
        return first is not None and frames.is_mirrored(first)


def frame_at(path: Path, side: int, second: float) -> Image.Image:
    """Return the picture at one second, or the last picture if the video is shorter."""
    with containers.opened(path) as container:
        stream = _video_stream(container, path)
        pixel_aspect = frames.pixel_aspect_of(stream)
        frame = _seek(container, stream, containers.beginning(container) + second)
        if frame is None:
            raise UnreadableImageError(path, notice("unreadable.no_frame"))
        return frames.as_seen(frame, side, pixel_aspect)


def _seek(container: Any, stream: Any, wanted: float) -> Any:
    """Return the first frame from a time on; or else the last that was decoded, if any."""
    frame = None
    for lead in _SEEK_LEADS_SECONDS:
        container.seek(max(int(containers.MICROSECONDS * (wanted - lead)), 0))
        for number, frame in enumerate(containers.frames(container, stream)):
            if frame.time is None:
                return frame
            if frame.time < wanted - _ROUNDING_SECONDS:
                continue
            has_overshot = number == 0 and frame.time >= wanted + _OVERSHOOT_SECONDS
            if has_overshot:
                break
            return frame
    return frame


def _samples(container: Any, path: Path) -> Iterator[_FrameSample]:
    """Yield a few frames of each second."""
    stream = _video_stream(container, path)
    stream.codec_context.skip_frame = "NONREF"
    if min(stream.width, stream.height) >= _HIGH_DEFINITION:
        stream.codec_context.options = {"skip_loop_filter": "all"}
    frame_seconds = containers.frame_seconds(stream)
    last_sampled = -1.0
    for number, (stated, frame) in enumerate(containers.timed_frames(container, stream)):
        second = number * frame_seconds if stated is None else stated
        if second >= last_sampled + _SECONDS_BETWEEN_SAMPLES:
            last_sampled = round(second, 2)
            yield _FrameSample(last_sampled, frame, frames.pixel_aspect_of(stream))


def _video_stream(container: Any, path: Path) -> Any:
    streams = containers.moving_pictures(container)
    if not streams:
        raise UnreadableImageError(path, notice("unreadable.sound_only"))
    stream = streams[0]
    if not stream.codec_context:
        raise UnreadableImageError(path, notice("unreadable.unknown_codec"))
    stream.thread_type = "AUTO"
    stream.thread_count = min(environment.cores() + 1, _MAX_DECODER_THREADS)
    return stream


def _change(sketch: Floats, earlier: Floats | None) -> float:
    return _FULL_CHANGE if earlier is None else float(np.abs(sketch - earlier).mean())
