"""Made-up videos and sounds."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image
from tiny import COLOURS, colour_of

RATE = 25


def scene(number):
    """Return the picture that `write_picture` writes for this number, but larger."""
    noise = np.random.default_rng(number).normal(0, 45, (4, 4, 3))
    pixels = np.clip(noise + COLOURS[colour_of(number)], 0, 255).astype(np.uint8)
    return Image.fromarray(pixels).resize((176, 144), Image.Resampling.NEAREST)


def write_video(
    path, scenes, codec="libx264", tags=(), subtitles="", rotation=0, is_mirrored=False, **options
):
    """`scenes` are pictures or their numbers, each with its seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=options) as container:
        container.metadata.update(tags)
        quiet = {"x265-params": "log-level=none", "preset": "ultrafast"} if "x26" in codec else {}
        stream = container.add_stream(codec, RATE, quiet, width=176, height=144)
        if rotation or is_mirrored:
            stream.set_display_rotation(rotation, hflip=is_mirrored)
        if subtitles:
            with av.open(io.BytesIO(subtitles.encode()), "r", "srt") as source:
                track = container.add_stream_from_template(source.streams[0])
                for packet in (packet for packet in source.demux() if packet.size):
                    packet.stream = track
                    container.mux(packet)
        pictures = (shown for shown, seconds in scenes for _ in range(round(RATE * seconds)))
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(
                scene(picture) if isinstance(picture, int) else picture
            )
            frame.pts = number
            frame.time_base = Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_sound(path, samples, codec="flac"):
    """Write samples at 16 kHz."""
    frame = av.AudioFrame.from_ndarray(np.asarray(samples, "f4")[None], "flt", "mono")
    frame.rate = 16_000
    frame.pts = 0
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 16_000, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def tune(seconds):
    """Return the samples of some plucked chords."""
    time = np.arange(8000) / 16_000
    roots = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9], 2 * seconds) / 12)
    chords = (
        [np.sin(2 * np.pi * root * n * time) / n for n in (1, 1.25, 1.5, 2, 3)] for root in roots
    )
    return np.concatenate([0.15 * np.sum(notes, axis=0) * np.exp(-4 * time) for notes in chords])
