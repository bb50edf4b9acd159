"""What cameras, phones and photo managers really write."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from films import write_video
from PIL import Image
from PIL.ExifTags import IFD, Base
from pyarrow import parquet
from tiny import write_picture

from hxman import Collection, HxmanError
from hxman.core.items import TIMED, Rules
from hxman.media.image import files
from hxman.media.image.files import ImageFile
from hxman.media.metadata.tags import Tags
from hxman.media.metadata.taken import when_taken
from hxman.media.video import scenes
from hxman.media.video.subtitles import timed_metadata, with_subtitles
from hxman.sources.inventory import Scope
from hxman.sources.listing import list_source


@pytest.fixture
def indexed(tmp_path, data, backbone):
    def index(case, **options):
        folder = shutil.copytree(data / "cases" / case, tmp_path / case)
        folder.chmod(0o755)
        collection = Collection(tmp_path / "c")
        assert not collection.add(folder, backbone=backbone, **options).skipped
        return collection

    return index


def by_name(collection, **filters):
    return {Path(item.path).name: item for item in collection.items(**filters)}


def test_sidecars_correct_and_hide(indexed):
    photos = indexed("sidecars")
    shown = by_name(photos)
    assert "Chicago" in shown["west.jpg"].places
    assert (shown["scan.jpg"].taken, shown["scan.jpg"].rating) == ("1987-08-01T12:00:00", 5)
    assert list(by_name(photos, where=["rating>=4"])) == ["scan.jpg"]
    assert list(by_name(photos, where=["rating<4"])) == ["west.jpg"]
    assert (
        len(photos.search("binned")) == len(photos.newest()) == photos.facets().kinds["images"] == 2
    )
    assert sum(month.items for month in photos.months()) == 2
    assert by_name(photos, hidden=True).keys() == {"binned.jpg", "locked.jpg"}


def test_the_dates_of_videos(data):
    folder = data / "cases/video-dates"
    entries = list_source(folder, Rules(), Scope(TIMED))
    read = {
        e.path: timed_metadata(folder / e.path, entries.sidecars.get(e.path, []))
        for e in entries.entries
    }
    assert {name: metadata.taken for name, metadata in read.items()} == {
        "00001.MTS": "2016-04-24T22:24:11",
        "PTT-20160101-WA0001.opus": "2016-01-01",
        "PXL_20170101_013137144.mp4": "2016-12-31T20:31:37",
        "corrected.mp4": "2016-07-09T16:00:00",
        "xmp.mp4": "2016-03-25T11:46:00",
    }
    assert read["xmp.mp4"].keywords == ("Regatta",)


def test_kinds_of_video_and_an_hdr_still(indexed, tmp_path):
    photos = indexed("video-kinds", with_=["videos"])
    folder = tmp_path / "video-kinds"
    for name in "app.ts", "app.mts", "go.mod":
        (folder / name).write_text(400 * "G;\n")
    assert not photos.add().skipped
    assert (photos.count(find="videos"), photos.count(find="images")) == (4, 2)
    upright = np.asarray(Image.open(folder / "upright.jpg").resize((32, 24)), int)
    hdr = ImageFile.read(folder / "hdr.avif").decode(64)
    for picture in hdr, scenes.frame_at(folder / "mirrored.mp4", 64, 0):
        assert np.abs(picture.resize((32, 24)) - upright).mean() < 12
    for item in photos.items():
        photos.original(item.id).open().close()


def test_only_what_was_seen_wrongly_is_encoded_again(indexed, encoded, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(files, "hdr_colours", lambda *_: None)
        earlier.setattr("hxman.models.coding.is_mirrored", lambda _: False)
        earlier.setattr("hxman.ingest.sync.plan.READER_VERSION", 3)
        earlier.setattr("hxman.sources.listing.READER_VERSION", 3)
        photos = indexed("video-kinds", with_=["videos"])
    ids, before = photos.ids(), encoded["images"]
    assert (photos.add().updated, encoded["images"] - before) == (2, 2)
    assert sorted(photos.ids()) == sorted(ids)


def test_no_single_file_ends_a_run(collection, photos, monkeypatch):
    write_video(photos / "a.mp4", [(30, 1)])
    monkeypatch.setattr("hxman.media.video.frames.rgb", lambda *_: 1 / 0)
    monkeypatch.setattr("hxman.media.metadata.embedded._exif_tags", lambda *_: 1 / 0)
    write_picture(photos / "new.png", 31)
    report = collection.add(with_=["videos"])
    assert (report.added, report.skipped) == (1, {str(photos / "a.mp4")})


def test_twins_are_judged_by_time_and_identifier(indexed, tmp_path):
    photos = indexed("twins", with_=["videos"])
    shown = by_name(photos)
    assert shown.keys() == {
        *("DSC_0001.JPG", "DSC_0001.dng", "DSC_0002.JPG", "IMG_8234.JPG", "IMG_8234.MOV"),
        "PXL_20250126_164931991.RAW-01.COVER.jpg",
    }
    assert shown["DSC_0002.JPG"].keywords == ["Regatta"]

    folder = tmp_path / "twins"
    shutil.copy(folder / "DSC_0002.dng.xmp", folder / "DSC_0001.xmp")
    (folder / "DSC_0002.JPG").unlink()
    (folder / "DSC_0002.JPG").touch()
    photos.add()
    assert by_name(photos, keywords=["Regatta"]).keys() == {"DSC_0001.dng", "DSC_0002.dng"}


def test_a_live_photos_video_is_known_by_its_identifier_or_its_time(tmp_path, data):
    shutil.copy(data / "phone/train.jpg", tmp_path / "a.jpg")
    shutil.copy(data / "phone/train.mov", tmp_path / "a_HEVC.MOV")
    for name, created in ("b", "2021-04-10T06:14:01Z"), ("c", "2021-04-10T10:50:00Z"):
        shutil.copy(data / "phone/train.jpg", tmp_path / f"{name}.jpg")
        write_video(tmp_path / f"{name}.mp4", [(30, 1)], tags={"creation_time": created})
    entries = list_source(tmp_path, Rules(), Scope(TIMED)).entries
    assert [entry.path for entry in entries] == ["a.jpg", "b.jpg", "c.jpg", "c.mp4"]


def write_takeout(path, number, taken=None, **stated):
    exif = Image.Exif()
    if taken:
        exif[IFD.Exif] = {Base.DateTimeOriginal: taken}
    Image.open(write_picture(path, number)).save(path, exif=exif)
    sidecar = {"photoTakenTime": {"timestamp": "1577845800"}, **stated}  # 2020-01-01 02:30 in UTC.
    Path(f"{path}.json").write_text(json.dumps(sidecar))


def test_takeouts_time_corrects_a_wrong_date_and_shifts_no_right_one(collection, photos):
    new_york = {"latitude": 40.75, "longitude": -73.98}
    write_takeout(photos / "right.jpg", 10, "2019:12:31 18:30:00")
    write_takeout(photos / "wrong.jpg", 11, "2001:01:01 00:00:00", geoData=new_york, favorited=True)
    write_takeout(photos / "archived.jpg", 12, archived=True)
    (photos / "0.png.json").write_text('{"archived": true}')
    collection.add()
    dates = {name: item.taken for name, item in by_name(collection, until="2019").items()}
    assert dates == {"right.jpg": "2019-12-31T18:30:00", "wrong.jpg": "2019-12-31T21:30:00"}
    assert list(by_name(collection, favourite=True)) == ["wrong.jpg"]
    assert list(by_name(collection, hidden=True)) == ["archived.jpg"]


@pytest.mark.each_store
def test_takeouts_copies_in_albums_are_one_result(collection, photos):
    for folder in "Choir", "Photos from 2020", "Regatta":
        write_takeout(photos / folder / "a.jpg", 20)
    collection.add()

    def folders_of(*query, **options):
        hits = collection.search(*query, since="2019", **options)
        return [Path(hit.path).parent.name for hit in hits]

    assert folders_of("red") == folders_of(folder="Choir") == ["Photos from 2020"]
    assert collection.search("regatta")[0].matched == {"folder": ["Regatta"]}
    assert (collection.months()[0].items, collection.duplicates(distance=0)) == (1, [])
    shutil.rmtree(photos / "Photos from 2020")
    collection.add()
    assert folders_of(folder="Regatta") == ["Choir"]
    shutil.rmtree(photos / "Choir")
    collection.add()
    assert (folders_of(), folders_of(folder="Choir")) == (["Regatta"], [])


def test_the_copy_that_says_most_is_shown_and_takes_the_annotations(collection, photos):
    write_takeout(photos / "Photos from 2020/a.jpg", 20)
    write_takeout(photos / "Wedding/a.jpg", 20, favorited=True)
    collection.add()
    [shown] = collection.ids(favourite=True)
    collection.annotate([photos / "Photos from 2020/a.jpg"], add_keywords=["Best"])
    assert collection.ids(keywords=["Best"]) == [shown]
    guest = collection.for_visitor(collection.share(since="2019").token)
    [copy] = {7, 8} - {shown}
    with pytest.raises(HxmanError, match="no item"):
        guest.item(copy)


@pytest.mark.parametrize(
    ("name", "within", "beside", "taken"),
    [
        ("a.mp4", "2019-07-02T10:00:00", "2019-07-02T18:00:00", "2019-07-02T20:00:00"),
        ("VID-20190702-WA0003.mp4", "", "2019-07-02T10:30:00", "2019-07-02T12:30:00"),
        ("VID-20190702-WA0003.mp4", "2019-07-02T10:30:00", "", "2019-07-02T12:30:00"),
        ("VID-20190702-WA0003.mp4", "2021-01-01T10:30:00", "", "2019-07-02"),
    ],
)
def test_times_in_utc_near_paris(name, within, beside, taken):
    tags = [Tags(taken_in_utc=within)], [Tags(taken_in_utc=beside)]
    assert when_taken(*tags, name, (48.85, 2.35)) == taken


def test_subtitles_go_to_their_own_video():
    subtitles = ["my.cat.srt", "my.English.srt", "my.pt-BR.forced.srt", "my.holiday.srt"]
    find = with_subtitles(["my.mp4", "my.cat.mp4", "my.cat.en.vtt", *subtitles], TIMED)
    assert find("my.mp4") == ["my.English.srt", "my.pt-BR.forced.srt"]
    assert find("my.cat.mp4") == ["my.cat.en.vtt", "my.cat.srt"]


@pytest.mark.parametrize(
    ("cue", "count", "is_speech"),
    [
        ("FrameCnt: {} [iso : 100] [shutter : 1/640.0] [latitude: 41.1]", 3, False),
        ("HOME(149.0,-20.2) GPS(149.0,-20.2,16) BAROMETER:{}", 3, False),
        ("2016-04-24 22:24:{}", 30, False),
        ("Chapter {}", 3, True),
    ],
)
def test_telemetry_is_no_speech(tmp_path, cue, count, is_speech):
    cues = (
        f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\n{cue.format(n)}\n\n" for n in range(count)
    )
    (tmp_path / "a.srt").write_text("".join(cues))
    metadata = timed_metadata(write_video(tmp_path / "a.mp4", [(30, 1)]), [tmp_path / "a.srt"])
    assert len(metadata.subtitles) == (count if is_speech else 0)


def test_parquet_keeps_its_numbers(tmp_path, photos, backbone):
    moment = pyarrow.array([1_700_000_000_123_456_789] * 2, pyarrow.timestamp("ns"))
    price = pyarrow.array([19.99, 0.1], pyarrow.float32())
    columns = {
        "image": [str(photos / "0.png"), str(photos / "1.png")],
        "text": ["a", "b"],
        "price": price,
        "code": [Decimal(1234567890123456789), Decimal(1234567890123456788)],
        "sold": moment,
        "box": pyarrow.StructArray.from_arrays([price, moment], ["weight", "packed"]),
    }
    parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    shop = Collection(tmp_path / "c")
    shop.add(tmp_path / "a.parquet", backbone=backbone)
    for test in "price=19.99", "code=1234567890123456789", "box.weight=19.99":
        [item] = shop.items(where=[test])
        assert item.fields["code"] == 1234567890123456789
    assert item.fields["sold"] == item.fields["box"]["packed"] == "2023-11-14T22:13:20.123456"
