"""Copies that a browser can play."""

import av
import numpy as np
import pytest
from films import scene, tune, write_sound, write_video
from test_against_tools import ffmpeg

from hxman import HxmanError
from hxman.media.video.playable import write_playable
from hxman.media.video.scenes import frame_at

THREE = [(30, 1), (31, 1), (32, 1)]


@pytest.mark.parametrize("format", ["mp4", "webm"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", "-c:v mpeg4 -q:v 2 -c:a mp3"),
        ("h264.avi", "-c:v libx264 -c:a pcm_s16le"),
        ("a.mts", "-c:v libx264 -c:a ac3 -ac 6 -ar 48000 -output_ts_offset 500"),
        ("hevc.mov", "-c:v libx265 -x265-params log-level=none -preset ultrafast -c:a aac"),
        ("odd.mkv", "-c:v ffv1 -s 175x143 -c:a flac"),
    ],
)
def test_a_copy_has_the_same_moments_and_none_of_the_tags(tmp_path, name, options, format):
    inputs = (
        "-i",
        write_video(tmp_path / "v.mkv", THREE),
        "-i",
        write_sound(tmp_path / "s.flac", tune(3)),
    )
    ffmpeg(*inputs, *options.split(), "-metadata", "title=private", tmp_path / name)
    write_playable(tmp_path / name, copy := tmp_path / f"copy.{format}", format, lambda _: None)
    with av.open(copy) as container:
        codecs = {stream.codec_context.codec.canonical_name for stream in container.streams}
        assert codecs in ({"h264", "aac"}, {"h264", "mp3"}, {"vp8", "opus"})
        assert container.duration / 1e6 == pytest.approx(3, abs=0.3)
    assert b"private" not in copy.read_bytes()
    assert (
        np.abs(np.asarray(frame_at(copy, 144, 1.5).resize((176, 144)), int) - scene(31)).mean() < 10
    )


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_turned_video_stays_upright_and_h264_is_only_repacked(tmp_path, codec):
    video = write_video(tmp_path / "a.mov", THREE, codec, rotation=-90)
    write_playable(video, tmp_path / "copy.mp4", "mp4", lambda _: None)
    first, second = (
        np.asarray(frame_at(file, 144, 0), int) for file in (video, tmp_path / "copy.mp4")
    )
    difference = np.abs(first - second).mean()
    assert difference == 0 if codec == "libx264" else difference < 10


def test_the_cache_is_bounded_and_a_changed_file_is_refused(
    collection, photos, empty_cache, monkeypatch
):
    for number in range(2):
        write_video(photos / f"{number}.avi", [(30 + number, 1)], "mpeg4")
    collection.add(with_=["videos"])
    first, second = collection.ids(find="videos")
    copy = collection.playable(first)
    assert collection.playable(first, on_progress=pytest.fail) == copy
    monkeypatch.setenv("HXMAN_CACHE_GB", "0")
    assert (collection.playable(second).exists(), copy.exists()) == (True, False)
    write_video(photos / "1.avi", [(33, 1)], "mpeg4")
    with pytest.raises(HxmanError, match="has changed"):
        collection.playable(second)
    collection.drop()
    assert not list(empty_cache.rglob("*.mp4"))
