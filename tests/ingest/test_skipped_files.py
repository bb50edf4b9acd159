"""Nothing is left out in silence, and nothing is lost to a fault that passes."""

import json
import os
import random
import shutil
import unicodedata
from pathlib import Path
from unittest import mock

import pytest
from asking import counts, ids
from PIL import Image
from tiny import write_picture, write_rows

from hxman import Collection
from hxman.media.image.files import READER_VERSION
from hxman.sources import tables

pytestmark = [pytest.mark.usefixtures("empty_cache"), pytest.mark.each_store]


def test_other_files_are_counted_by_kind(collection, photos):
    (photos / "deep").mkdir()
    for name in "a.MP4", "deep/b.mov", "c.pdf", "d.docx", "0.txt", "0.xmp", "notes.txt", ".hidden":
        (photos / name).write_text("red")
    expected = {"videos": 2, "PDFs": 1, ".docx files": 1, "text files and tables": 1}
    assert [collection.add().passed_over for _ in range(2)] == [expected] * 2
    shutil.rmtree(photos / "deep")
    collection.add()
    assert collection.info()["passed_over"] == expected | {"videos": 1}


def test_a_photo_managers_thumbnails_are_passed_over(collection, photos):
    library = photos / "Photos Library.photoslibrary"
    for name in "originals/0/real.png", "resources/derivatives/0/small.png":
        write_picture(library / name, 7)
    write_picture(photos / "immich/thumbs/a/small.png", 8)
    (photos / "immich/thumbs/.immich").touch()
    assert collection.add().passed_over == {"folders of thumbnails or of the system": 2}
    assert ids(collection).keys() & {"real.png", "small.png"} == {"real.png"}


@pytest.mark.parametrize("listed", [False, True])
def test_an_emptied_subfolder_keeps_its_photos(tmp_path, collection, photos, listed, caplog):
    share = photos / "share"
    names = [write_picture(share / f"{n % 2}/s{n}.png", 20 + n) for n in range(12)]
    if listed:
        collection.add(write_rows(tmp_path / "p.csv", [["image"], [photos / "0.png"], *zip(names)]))
    collection.add()
    before = ids(collection)
    share.rename(tmp_path / "away"), share.mkdir(), (share / "Thumbs.db").touch()
    assert [collection.add().removed for _ in range(2)] == [0, 0]
    assert f"{share} is empty" in caplog.text
    (share / "Thumbs.db").unlink()
    (tmp_path / "away").replace(share)
    assert (collection.add().added, ids(collection)) == (0, before)
    share.rename(tmp_path / "away"), share.mkdir()
    assert collection.add(photos, prune=True).removed == 12


def test_photos_that_moved_out_of_a_folder_leave_it(collection, photos, caplog):
    for n in range(12):
        write_picture(photos / f"inbox/s{n}.png", 20 + n)
    collection.add()
    (photos / "inbox").rename(photos / "sorted"), (photos / "inbox").mkdir()
    assert (collection.add().removed, counts(collection), caplog.messages) == (12, (18, 0), [])


def test_a_passing_failure_keeps_the_item_and_is_tried_again(collection, photos, monkeypatch):
    def starved(*_):
        raise MemoryError

    before = ids(collection)
    write_picture(photos / "0.png", 30), write_picture(photos / "new.png", 31)
    with monkeypatch.context() as patch:
        patch.setattr("hxman.media.image.files.as_seen", starved)
        assert len(collection.add().skipped) == 2
    assert ids(collection) == before
    assert all("memory" in reason for reason in collection.info()["skipped"].values())
    report = collection.add()
    assert (report.added, report.updated, collection.info()["skipped"]) == (1, 1, {})


def test_a_newer_reader_tries_skipped_files_again(collection, photos, monkeypatch, encoded):
    Image.new("RGB", (8, 8)).save(photos / "new.bmp")
    with monkeypatch.context() as patch:
        patch.setattr(
            "hxman.media.image.files.as_seen", mock.Mock(side_effect=ValueError("unknown"))
        )
        for module in "ingest.sync.plan", "sources.listing":
            patch.setattr(f"hxman.{module}.READER_VERSION", READER_VERSION - 1)
        assert len(collection.add().skipped) == 1
    report = collection.add()
    assert (report.added, report.updated, report.skipped, encoded["images"]) == (1, 0, set(), 1)


@pytest.mark.parametrize(
    ("name", "content"), [("0.txt", "red"), ("metadata.csv", "file_name,text\n0.png,red")]
)
def test_captions_that_cannot_be_read_just_now_stay(collection, photos, monkeypatch, name, content):
    def failing(path, *_, **__):
        raise OSError(5, "Input/output error", str(path))

    (photos / name).write_text(content)
    collection.add()
    before = collection.search("red", find="texts"), collection.search("red")[0].matched
    (photos / "5.png").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(tables, "read_text", failing)
        assert collection.add().removed == 1
    assert (collection.search("red", find="texts"), collection.search("red")[0].matched) == before


def test_a_folders_metadata_file_is_read(collection, photos, caplog):
    write_picture(photos / "deep/a.png", 7)
    for captions in ["red", "a square"], "green":
        rows = (
            {"file_name": "deep/a.png", "caption": captions},
            {"file_name": "x.png", "caption": "a"},
        )
        (photos / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        collection.add()
        found = {hit.text for hit in collection.search("red", find="texts")}
        assert found == set(captions if isinstance(captions, list) else [captions])
    assert "1 rows of" in caplog.text


def test_web_addresses_are_called_so_and_are_no_success(tmp_path, collection, caplog):
    addresses = [f"https://shop.invalid/{name}.jpg" for name in "ab"]
    table = write_rows(
        tmp_path / "p.csv", [("Title", "Image Src"), *(("mug", a) for a in addresses)]
    )
    for _ in range(2):
        report = collection.add(table)
        assert (report.skipped, report.failed) == (set(addresses), [str(table)])
    assert f"{addresses[0]}: a web address" in caplog.text


@pytest.mark.parametrize("pattern", ["Entwürfe", "2019\\entwürfe", "2019\\Entwürfe\\*.png"])
def test_an_exclude_in_any_spelling(collection, photos, pattern, caplog):
    write_picture(photos / unicodedata.normalize("NFD", "2019/Entwürfe/a.png"), 7)
    assert collection.add(exclude=[pattern, "Screnshots"]).added == 0
    assert caplog.messages == ["The pattern Screnshots leaves out nothing; check its spelling."]


def test_a_resumed_run_says_what_was_done(collection, photos, caplog):
    caplog.set_level("INFO")
    write_picture(photos / "new.png", 7)
    collection.add()
    assert "6 images are done already, and 1 are left" in caplog.text


def test_what_has_not_changed_is_not_gone_through(tmp_path, collection, photos, monkeypatch):
    write_picture(photos / "deep/a.png", 7)
    collection.add(
        photos, write_rows(tmp_path / "p.csv", [("image", "text"), ("photos/0.png", "a")])
    )
    monkeypatch.setattr(tables, "read_text", None)
    write_picture(photos / "deep/a.png", 8)
    looked_at, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda p, **how: looked_at.append(str(p)) or stat(p, **how))
    assert collection.add().updated == 1
    assert {os.path.basename(path) for path in looked_at if path.endswith(".png")} == {"a.png"}


def test_a_file_that_came_and_went_around_a_stopped_run(collection, photos, monkeypatch):
    def stopping(*_):
        raise KeyboardInterrupt

    write_picture(photos / "new.png", 7)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("hxman.ingest.sync.waiting.Pace.advance", stopping)
        collection.add()
    (photos / "new.png").unlink()
    assert collection.add().removed == 1


def test_swatches_and_recoloured_photos_are_no_duplicates(tmp_path, backbone, monkeypatch):
    monkeypatch.setattr("hxman.maintenance.duplicates._LEAST_COSINE", -1)
    (folder := tmp_path / "swatches").mkdir()
    for colour in "teal", "orange", "pink", "grey":
        Image.new("RGB", (64, 64), colour).save(folder / f"{colour}.png")
    Image.new("RGB", (99, 99), "teal").save(folder / "teal again.png")
    grey = Image.open(write_picture(tmp_path / "a.png", 0)).convert("L")
    dark = grey.point(lambda value: value // 2)
    for name, bands in {"warm": (grey, dark, dark), "cold": (dark, dark, grey)}.items():
        Image.merge("RGB", bands).save(folder / f"{name}.png")
    (collection := Collection(tmp_path / "c")).add(folder, backbone=backbone)
    assert collection.duplicates(distance=256) == [
        [f"{folder}/teal again.png", f"{folder}/teal.png"]
    ]


def test_a_file_without_a_suffix_outlasts_a_read_error(collection, photos, monkeypatch):
    shutil.copy(write_picture(photos.with_name("a.png"), 7), photos / "scan")
    collection.add()
    before, opened = ids(collection), Path.open

    def failing(path, *how, **more):
        if path.name == "scan":
            raise OSError(5, "Input/output error")
        return opened(path, *how, **more)

    (photos / "notes.pdf").touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", failing)
        assert (collection.add().removed, ids(collection)) == (0, before)


def test_a_tables_absent_folder_may_come_in_another_spelling(tmp_path, collection):
    rows = [["image"], ["photos/0.png"], ["München/a.png"]]
    assert len(collection.add(write_rows(tmp_path / "p.csv", rows)).skipped) == 1
    write_picture(tmp_path / unicodedata.normalize("NFD", "München/a.png"), 7)
    assert collection.add().added == 1


def test_a_deleted_link_leaves_what_another_source_has(tmp_path, collection, photos):
    (tmp_path / "link").symlink_to(photos)
    write_picture(tmp_path / "own.png", 7)
    collection.add(write_rows(tmp_path / "p.csv", [["image"], ["own.png"], ["link/0.png"]]))
    before = ids(collection)
    (tmp_path / "link").unlink()
    assert (collection.add().removed, ids(collection)) == (0, before)


def test_a_source_that_moved_and_left_a_link(tmp_path, collection, photos, encoded):
    (photos / "0.txt").write_text("red")
    collection.add()
    before = ids(collection)
    photos.rename(tmp_path / "big disk"), photos.symlink_to(tmp_path / "big disk")
    assert ids(collection, folder=photos) == before
    collection.add(photos)
    assert ids(collection, folder=tmp_path / "big disk") == ids(collection) == before
    assert encoded["images"] == 0


@pytest.mark.parametrize("seed", range(2))
def test_refreshing_gives_what_indexing_anew_gives(tmp_path, collection, photos, backbone, seed):
    chance, table = random.Random(seed), tmp_path / "p.csv"
    names = [f"{folder}{n}.png" for folder in ("", "a/", "a/b/") for n in range(1, 4)]

    def edit():
        file, other = (photos / name for name in chance.sample(names, 2))
        match chance.randrange(4):
            case 0 if file.exists():
                file.unlink()
            case 1 if file.exists():
                other.parent.mkdir(parents=True, exist_ok=True), file.replace(other)
            case 2 if file.exists():
                file.with_suffix(".txt").write_text(chance.choice(["red", "a mill"]))
            case _:
                write_picture(file, chance.randrange(9))

    def state(one):
        hits = (hit for find in ("images", "texts") for hit in one.search("mill", k=99, find=find))
        return sorted((str(h.path), str(h.image), str(h.text), str(h.fields)) for h in hits)

    for turn in range(6):
        edit(), edit()
        if turn % 2 == 0:
            listed = ["0.png", *chance.sample(names, 3)]
            rows = [(f"photos/{name}", "green", chance.randrange(3)) for name in listed]
            write_rows(table, [("image", "text", "size"), *rows])
        collection.add(*chance.choice([[table], [photos, table]]))
    collection.add()
    (fresh := Collection(tmp_path / "fresh")).add(photos, table, backbone=backbone)
    assert state(collection) == state(fresh)


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [("Old", "./Old"), ("Old", ".\\Old"), ("Trip [2018]",) * 2, ("#private",) * 2],
)
def test_a_folder_is_left_out_by_its_name_as_typed(collection, photos, folder, pattern):
    write_picture(photos / folder / "9.png", 9)
    assert collection.add(photos, exclude=[pattern]).added == 0
