"""A large library is searchable by its words before it is encoded, and the newest come first."""

import os
import shutil
from pathlib import Path

import pytest
from asking import counts, ids, ranking
from PIL import Image
from tiny import write_picture, write_rows

from hxman import Collection
from hxman.encoders.encoder import Encoder
from hxman.media.image.files import ImageFile

pytestmark = [pytest.mark.usefixtures("empty_cache"), pytest.mark.each_store]


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setattr("hxman.ingest.sync.synchronizer.FEW_TO_WAIT_FOR", 5)
    monkeypatch.setattr("hxman.util.environment.cores", lambda: 2)
    for n in range(40):
        os.utime(write_picture(tmp_path / f"all/n{n:02}.png", n), (10**9 + n,) * 2)
    exif = Image.Exif()
    exif[0x8769], exif[0x010E] = {0x9003: "2019:07:01 12:00:00"}, "the old mill"
    Image.effect_noise((900, 900), 99).save(tmp_path / "all/a.jpg", exif=exif)
    os.utime(tmp_path / "all/a.jpg", (1, 1))
    return tmp_path / "all"


def stop_after(batches, monkeypatch, collection, *sources, **options):
    real, calls = Encoder.encode_images, []

    def stopping(encoder, pictures):
        if len(calls) == batches:
            raise KeyboardInterrupt
        calls.append(1)
        return real(encoder, pictures)

    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode_images", stopping)
        with pytest.raises(KeyboardInterrupt):
            collection.add(*sources, **options)


def test_words_find_photos_before_any_is_encoded(
    tmp_path, place, library, backbone, monkeypatch, caplog
):
    collection = Collection(place(tmp_path / "c"))
    stop_after(0, monkeypatch, collection, library, backbone=backbone)
    assert (counts(collection), collection.info()["waiting"]) == ((0, 0), 41)
    [hit] = collection.search("old mill", since="2019")
    assert (Path(hit.path).name, hit.waiting, hit.as_json()["waiting"]) == ("a.jpg", True, True)
    assert "41 images are still waiting" in caplog.text
    assert collection.search("red") == collection.search("n07", words=False) == []

    [found] = collection.search("n07", details=True)
    assert collection.thumbnail(found.id) != collection.thumbnail(hit.id)
    assert len(collection.newest()) == 10

    assert (collection.add().added, collection.info()["waiting"]) == (41, 0)
    [later] = collection.search("old mill", since="2019")
    assert (later.id, later.waiting) == (hit.id, False)


def test_the_newest_come_first_and_the_end_is_the_same(
    tmp_path, place, library, backbone, monkeypatch
):
    monkeypatch.setattr("hxman.ingest.sync.waiting._SECONDS_BETWEEN_NOTES", 0)
    broken, plain = Collection(place(tmp_path / "a")), Collection(tmp_path / "b")
    with monkeypatch.context() as killed:
        killed.setattr("hxman.ingest.sync.waiting.Pace.close", lambda _: None)
        stop_after(1, monkeypatch, broken, library, backbone=backbone)
    assert ids(broken).keys() == {"a.jpg", *(f"n{n:02}.png" for n in range(9, 40))}
    assert (broken.info()["waiting"], broken.info()["seconds_left"] < 600) == (9, True)
    assert broken.add().added == 9
    monkeypatch.setattr("hxman.ingest.sync.synchronizer.FEW_TO_WAIT_FOR", 99)
    plain.add(library, backbone=backbone)
    assert ranking(broken, mode="hamming") == ranking(plain, mode="hamming")


def test_waiting_photos_may_be_shared_go_or_fail(
    tmp_path, place, library, backbone, model, monkeypatch, encoded
):
    rows = [(library / f"n{n:02}.png", "a", f"K{n}") for n in range(10)]
    table = write_rows(tmp_path / "p.csv", [("image", "text", "sku"), *rows])
    collection = Collection(place(tmp_path / "c"))
    stop_after(0, monkeypatch, collection, library, table, backbone=backbone)
    assert collection.search("n03")[0].fields == {"sku": "K3"}
    (library / "n20.png").unlink(), (library / "n21.png").write_bytes(b"ruined")
    report = collection.add(model=model)
    assert (report.added, report.updated, len(report.skipped)) == (39 + 10, 0, 1)
    assert (counts(collection), collection.info()["waiting"]) == ((39, 10), 0)
    assert (encoded["images"], collection.check().repaired) == (39, 0)


def test_only_the_start_of_a_jpeg_is_read_for_its_metadata(library):
    whole = (file := library / "a.jpg").read_bytes()
    assert len(ImageFile.read_metadata(file).content) < len(whole) / 2
    file.write_bytes(whole[:2] + 3 * (b"\xff\xe5\xff\xff" + bytes(65_533)) + whole[2:])
    assert ImageFile.read_metadata(file).content == file.read_bytes()


def test_a_drive_that_goes_during_a_run_loses_nothing(
    tmp_path, place, library, backbone, monkeypatch
):
    collection, real = Collection(place(tmp_path / "c")), Encoder.encode_images
    collection.add(library, backbone=backbone)
    write_picture(library / "new.png", 99)

    def unplugging(encoder, pictures):
        library.rename(tmp_path / "away")
        return real(encoder, pictures)

    monkeypatch.setattr(Encoder, "encode_images", unplugging)
    assert (collection.add(library).removed, counts(collection)) == (0, (42, 0))


def test_waiting_photos_are_copied_and_follow_a_renamed_folder(
    tmp_path, place, library, backbone, monkeypatch, caplog
):
    collection = Collection(place(tmp_path / "c"))
    stop_after(1, monkeypatch, collection, library, backbone=backbone)
    assert (collection.copy(tmp_path / "copy"), collection.export(tmp_path / "e.npz")) == (41, 32)
    assert "9 images are still waiting to be indexed, and are left out" in caplog.text
    assert Collection(tmp_path / "copy").info()["waiting"] == 9
    assert collection.info()["seconds_left"] is None
    collection.add(library.rename(tmp_path / "renamed"))
    assert (counts(collection), collection.info()["waiting"]) == ((41, 0), 0)


def test_a_deleted_folder_of_waiting_photos_goes(tmp_path, place, library, backbone, monkeypatch):
    (collection := Collection(place(tmp_path / "c"))).add(library, backbone=backbone)
    for n in range(50, 110):
        write_picture(library / f"more/{n}.png", n)
    stop_after(0, monkeypatch, collection)
    shutil.rmtree(library / "more")
    collection.add()
    assert (counts(collection), collection.info()["waiting"]) == ((41, 0), 0)


def test_captions_get_the_dates_of_photos_that_come_later(tmp_path, place, library, backbone):
    rows = [(tmp_path / "later" / file.name, file.name) for file in library.iterdir()]
    collection = Collection(place(tmp_path / "c"))
    collection.add(write_rows(tmp_path / "p.csv", [("image", "text"), *rows]), backbone=backbone)
    library.rename(tmp_path / "later")
    collection.add()
    assert [hit.text for hit in collection.search("red", find="texts", since="2019")] == ["a.jpg"]
