import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from films import scene, tune, write_sound, write_video
from PIL import Image

from hxman import Collection, HxmanError
from hxman.core.items import TIMED, Rules
from hxman.media.video.scenes import frame_at, scenes
from hxman.sources.inventory import Scope
from hxman.sources.listing import list_source

pytestmark = pytest.mark.each_store
THREE = [(30, 2), (31, 2), (32, 2)]
CUES = (
    "1\n00:00:01,000 --> 00:00:02,000\nThe old harbour\n\n"
    "2\n00:00:04,500 --> 00:00:05,000\n<i>Café</i> at dawn\n"
)


def starts(video):
    return [one.start for one in scenes(video, 64)]


def test_a_still_minute_is_one_scene_and_a_quick_cut_is_another(tmp_path):
    black = Image.new("RGB", (176, 144))
    video = write_video(tmp_path / "a.mp4", [(black, 1), (0, 20), (1, 0.32), (0, 3)])
    assert starts(video) == pytest.approx([1, 21, 21.32], abs=0.2)
    assert len(starts(write_video(tmp_path / "strobe.mp4", [(n, 0.2) for n in range(100)]))) < 45
    stripes = np.tile(np.repeat([40, 140], 88).astype("u1")[:, None], (144, 1, 3))
    pan = [(Image.fromarray(np.roll(stripes, 8 * n, 1)), 0.04) for n in range(500)]
    assert 8 < len(starts(write_video(tmp_path / "pan.mp4", pan))) < 15
    assert starts(write_video(tmp_path / "black.mp4", [(black, 1)])) == [0]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mp4", "libx265"),
        ("MOV", "libx264"),
        ("mkv", "libx265"),
        ("webm", "libvpx"),
        ("avi", "mpeg4"),
        ("mts", "libx264"),
        ("3gp", "h263"),
    ],
)
def test_containers_and_codecs(tmp_path, suffix, codec):
    video = write_video(tmp_path / f"a.{suffix}", THREE, codec)
    assert starts(video) == pytest.approx([0, 2, 4], abs=0.3)
    assert (
        np.abs(np.asarray(frame_at(video, 144, 3).resize((176, 144)), int) - scene(31)).mean() < 10
    )


@pytest.mark.parametrize("offset", ["0", "100"])
def test_the_clock_goes_on_where_recordings_were_joined(tmp_path, offset):
    first = write_video(tmp_path / "a.ts", [(30, 3)], output_ts_offset=offset).read_bytes()
    (tmp_path / "b.mts").write_bytes(first + write_video(tmp_path / "c.ts", [(31, 3)]).read_bytes())
    assert [round(one.start) for one in scenes(tmp_path / "b.mts", 32)] == [0, 3]


def test_frames_are_upright(tmp_path):
    [(_, picture)] = scenes(write_video(tmp_path / "a.mov", [(0, 1)], rotation=-90), 144)
    assert np.abs(np.asarray(picture, int) - scene(0).rotate(-90, expand=True)).mean() < 10


@pytest.mark.parametrize(("curve", "white", "grey"), [(16, 0.58, 0.38), (18, 0.75, 0.38)])
def test_hdr_looks_normal(tmp_path, curve, white, grey):
    """By the levels of ITU-R BT.2408: paper white, and a grey card."""
    levels = np.repeat([white, grey], 32)[None, :, None] * np.ones((64, 1, 3))
    with av.open(video := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=64, height=64, pix_fmt="yuv420p10le")
        frame = av.VideoFrame.from_ndarray((65_535 * levels).astype("u2"), "rgb48le").reformat(
            format="yuv420p10le"
        )
        stream.codec_context.color_trc = frame.color_trc = curve
        container.mux([*stream.encode(frame), *stream.encode()])
    [(_, picture)] = scenes(video, 64)
    assert np.asarray(picture)[32, [8, 56], 1].tolist() == pytest.approx([243, 100], abs=10)


def test_videos_are_turned_on_remembered_and_turned_off(collection, photos, encoded, model):
    tags = {"creation_time": "2019-07-04T10:00:00Z", "location": "+38.7223-009.1393/"}
    video = write_video(photos / "trip.mp4", THREE, tags=tags)
    assert collection.add().passed_over == {"videos": 1}
    assert (collection.add(with_="videos").added, collection.info()["videos"]) == (1, 1)

    def found():
        hits = collection.search(image=scene(31))
        assert [hit.kind for hit in hits].count("video") == 1
        return Path(hits[0].path).name, hits[0].kind, round(hits[0].start)

    assert found() == ("trip.mp4", "video", 2)
    assert [hit.kind for hit in collection.search("red", places=["lisbon"], since="2019")] == [
        "video"
    ]
    assert {hit.kind for hit in collection.search("red", find="images")} == {"image"}
    work = encoded["images"]
    video.rename(photos / "moved.mp4")
    collection.add()
    assert encoded["images"] == work
    for change in {"bits": 64}, {"model": model}:
        collection.add(**change)
        assert found() == ("moved.mp4", "video", 2)
    assert collection.check().repaired == 0
    assert (collection.add(without=["videos"]).removed, collection.info()["videos"]) == (1, 0)


def test_subtitles_are_words_with_times(collection, photos):
    write_video(photos / "within.mkv", THREE, subtitles=CUES.replace("dawn", "dusk"))
    write_video(photos / "beside.mp4", [(33, 6)])
    (photos / "beside.en.SRT").write_bytes(CUES.replace("\n", "\r\n").encode("utf-16"))
    assert not collection.add(with_=["videos"]).passed_over
    for query, name in ("cafe at dawn", "beside.mp4"), ("cafe at dusk", "within.mkv"):
        hit = collection.search(query)[0]
        assert (Path(hit.path).name, hit.start) == (name, 4.5)
    assert hit.matched == {"subtitles": ["Café at dusk"]}


def test_damage_gives_what_can_be_decoded_or_a_reason(collection, photos, tmp_path):
    elsewhere = write_video(tmp_path / "elsewhere.ts", [(n, 1) for n in range(30, 40)])
    (photos / "cut.mts").write_bytes(elsewhere.read_bytes()[: elsewhere.stat().st_size // 2])
    (photos / "headless.mp4").write_bytes(
        write_video(tmp_path / "a.mp4", THREE).read_bytes()[:3000]
    )
    (photos / "empty.mov").touch()
    (photos / "list.avi").write_text(
        f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{elsewhere}\n#EXT-X-ENDLIST\n"
    )
    (photos / "concat.mp4").write_text("ffconcat version 1.0\nfile cut.mts\n")
    collection.add(with_=["videos"])
    skipped = {Path(path).name: reason for path, reason in collection.info()["skipped"].items()}
    assert skipped == {
        "empty.mov": "an empty file",
        "headless.mp4": "not a video or a recording, or cut off",
    } | dict.fromkeys(["list.avi", "concat.mp4"], "a playlist, and those are not followed")
    assert round(collection.search(image=scene(32))[0].start) == 2


def test_a_voice_memo_under_a_videos_suffix_is_a_recording(tmp_path):
    write_sound(tmp_path / "memo.mkv", tune(1))
    write_video(tmp_path / "film.mkv", THREE)
    entries = list_source(tmp_path, Rules(), Scope(TIMED)).entries
    assert {entry.path: entry.kind for entry in entries} == {
        "film.mkv": "video",
        "memo.mkv": "recording",
    }


def test_a_sentence_is_found_among_films_that_all_have_its_words(
    tmp_path, collection, photos, monkeypatch
):
    monkeypatch.setattr("hxman.search.candidates._LEAST_TAKEN", 1)
    for number in range(5):
        write_video(photos / f"{number}.mp4", [(30 + number, 1)])
        cues = CUES.replace("The old harbour", "dawn").replace(" at dawn", " at noon")
        (photos / f"{number}.srt").write_text(CUES if number == 3 else cues, encoding="utf-8")
    collection.add(with_=["videos"])
    for query in "cafe at dawn", '"harbour cafe"':
        assert collection.search(query, k=1)[0].path == str(photos / "3.mp4")


def test_a_live_photo_and_a_motion_photo_are_one_item_each(tmp_path, data, backbone):
    folder = shutil.copytree(data / "phone", tmp_path / "phone")
    folder.chmod(0o755)
    scene(0).save(folder / "film.jpg")
    write_video(folder / "film.mp4", THREE)
    report = (collection := Collection(tmp_path / "c")).add(
        folder, with_=["videos"], backbone=backbone
    )
    assert [collection.info()[kind] for kind in ("images", "videos")] == [3, 1]
    assert report.passed_over == {"videos of Live Photos": 1}


@pytest.mark.parametrize(
    ("name", "message"), [("videos", r"pip install '\.\[videos\]'"), ("video", "must be videos")]
)
def test_a_missing_extra_or_a_wrong_name_is_explained(tmp_path, photos, monkeypatch, name, message):
    monkeypatch.setattr("hxman.messages.errors.find_spec", lambda _: None)
    with pytest.raises(HxmanError, match=message):
        Collection(tmp_path / "c").add(photos, with_=[name])
