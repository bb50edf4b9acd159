"""Files of subtitles, as other systems save them."""

import pytest
from films import tune, write_sound

from hxman.media.video.subtitles import timed_metadata

SRT = (
    "1\n00:00:01,000 --> 00:00:02,000\nThe old harbour\n\n"
    "2\n00:00:04,500 --> 00:00:05,000\nCafé at dawn\n"
)
VTT = "WEBVTT\n\n" + SRT.replace(",", ".")


@pytest.mark.parametrize(("name", "text"), [("a.srt", SRT), ("a.vtt", VTT)], ids=["srt", "vtt"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("\n", "\r\n"), ("\n", "\r"), ("harbour", "harbour\0")],
    ids=["crlf", "cr", "nul"],
)
def test_no_cue_is_lost(tmp_path, name, text, old, new):
    sound = write_sound(tmp_path / "a.flac", tune(1))
    (tmp_path / name).write_bytes(text.replace(old, new).encode())
    cues = timed_metadata(sound, [tmp_path / name]).subtitles
    assert cues == ((1.0, "The old harbour"), (4.5, "Café at dawn"))
