"""A photo library that is messy, and changes."""

import os
import shutil

import faiss
import numpy as np
import pytest
from asking import counts, ids, ranking
from tiny import write_pairs, write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.core.items import Rules
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.media.image.files import ImageFile
from hxman.sources.listing import list_source

pytestmark = [pytest.mark.usefixtures("empty_cache"), pytest.mark.each_store]


def test_what_counts_as_a_photo(tmp_path):
    picture = write_picture(tmp_path / "a.PNG", 0)
    for name in (
        "download",
        "b.jfif",
        "c.jpg",
        "C.NEF",
        "d.cr2",
        "film.thm",
        "e.sqlite-shm",
        "@eaDir/a.png",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(picture, tmp_path / name)
    (tmp_path / "notes").write_text("BM is how a bitmap begins")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    listed = [entry.path for entry in list_source(tmp_path, Rules()).entries]
    assert listed == ["a.PNG", "b.jfif", "c.jpg", "d.cr2", "download"]


def test_skipped_files_are_listed_and_wait_until_they_change(collection, photos, monkeypatch):
    (photos / "empty.jpg").touch()
    (photos / "self.jpg").symlink_to(photos / "self.jpg")
    collection.add()
    assert collection.info()["skipped"] == {
        str(photos / "empty.jpg"): "an empty file",
        str(photos / "self.jpg"): "a broken link",
    }
    (photos / "self.jpg").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(ImageFile, "read", None)
        assert collection.add().skipped == {str(photos / "empty.jpg")}
        away = photos.rename(photos.with_name("away"))
        photos.mkdir()
        assert collection.add().skipped == {str(photos / "empty.jpg")}
        away.replace(photos)
    write_picture(photos / "empty.jpg", 8)
    assert (collection.add().added, collection.info()["skipped"]) == (1, {})


def test_an_unreadable_folder_keeps_its_photos(collection, photos, monkeypatch, caplog):
    write_picture(photos / "locked" / "a.png", 7)
    collection.add()
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert collection.add().removed == 0
    assert "Skipped the folder" in caplog.text


def test_captions_beside_images_come_and_go(collection, photos):
    (photos / "0.TXT").write_text("a red square\n\nphoto 0\n")
    (photos / "1.png.txt").write_bytes("green".encode("utf-16"))
    (photos / "readme.txt").write_text("not a caption")
    collection.add()
    texts = {hit.text for hit in collection.search("red", find="texts")}
    assert texts == {"a red square", "photo 0", "green"}
    for name in "0.TXT", "1.png.txt":
        (photos / name).unlink()
    assert collection.add().removed == 3


def test_excludes_are_remembered_added_to_and_cleared(collection, photos, encoded):
    write_picture(photos / "Private" / "deep" / "a.png", 7)
    collection.add(exclude=["private"])
    collection.add(photos, exclude=["[01].png", str(photos / "2.png")])
    collection.add()
    assert set(ids(collection)) == {"3.png", "4.png", "5.png"}
    assert collection.info()["excluded"] == {str(photos): ["private", "[01].png", "/2.png"]}
    assert collection.add(exclude=["*"]).removed == 3
    assert (collection.add(clear_excludes=True).added, encoded["images"]) == (7, 1)


def test_a_moved_top_folder_takes_its_items_and_rules_along(tmp_path, collection, photos, encoded):
    collection.add(exclude=["0.png"])
    collection.add(moved := photos.rename(tmp_path / "moved"))
    assert (counts(collection), encoded["images"]) == ((5, 0), 0)
    shutil.copytree(moved, photos)  # It was a backup after all.
    assert collection.add().added == 5


def test_captions_do_not_make_absent_photos_look_deleted(collection, photos, tmp_path):
    for photo in list(photos.iterdir()):
        photo.with_suffix(".txt").write_text("red")
        photo.unlink()
        photo.symlink_to(tmp_path / "unmounted" / photo.name)
    assert collection.add().removed == 0


def test_an_exclude_is_a_pattern_unless_it_is_a_path(collection, photos, monkeypatch):
    for name in "[2019] trip/a.png", "x/drafts/b.png", "y/c.png":
        write_picture(photos / name, 7)
    monkeypatch.chdir(photos / "y")
    assert collection.add(exclude=["../[2019] trip", "**/drafts"]).added == 1


def test_part_of_an_absent_drive_elsewhere_removes_nothing(tmp_path, collection, photos):
    (photos / "0.png").unlink()
    assert collection.add(photos.rename(tmp_path / "copy")).removed == 0


def test_relocating_reads_nothing(tmp_path, place, backbone, monkeypatch):
    collection, old, new = Collection(place(tmp_path / "c")), tmp_path / "old", tmp_path / "new"
    collection.add(write_pairs(old, range(3)), old / "images", backbone=backbone)
    before = ids(collection)
    new.mkdir()
    for place, message in ((old, new), "is not at"), ((new, old), "No source lies"):
        with pytest.raises(HxmanError, match=message):
            collection.relocate(*place)
    old.replace(new)
    monkeypatch.setattr(ImageFile, "read", None)
    assert collection.relocate(old, new) == 2
    report = collection.add()
    assert (report.added, report.updated, report.removed, ids(collection)) == (0, 0, 0, before)
    assert collection.search("red")[0].path.startswith(str(new))


def test_a_cut_off_export_is_doubted_until_pruned(tmp_path, place, backbone, caplog):
    collection, file = Collection(place(tmp_path / "c")), write_pairs(tmp_path, range(12))
    collection.add(file, backbone=backbone)
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:5])[:-15])
    collection.add()
    assert counts(collection) == (12, 24)
    assert "--prune" in caplog.text
    collection.add(prune=True)
    assert counts(collection) == (2, 4)


def test_chosen_columns_are_remembered(tmp_path, collection):
    file = write_rows(tmp_path / "p.csv", [("Bild", "Worte"), ("photos/0.png", "red")])
    collection.add(file, columns={"image": "bild", "text": "worte"})
    write_rows(file, [("Bild", "Worte"), ("photos/0.png", "red"), ("photos/1.png", "green")])
    assert collection.add().added == 1


def test_indexing_never_writes_to_the_photos(collection, photos, model):
    def state():
        return {path: (path.stat().st_ctime_ns, path.read_bytes()) for path in photos.iterdir()}

    before = state()
    collection.add(model=model)
    collection.check()
    collection.remove(photos)
    assert state() == before


def test_duplicates_are_grouped(collection, photos):
    assert collection.duplicates(distance=0) == []
    for name in "a.png", "b.png":
        shutil.copy(photos / "3.png", photos / name)
    collection.add()
    assert collection.duplicates(distance=0) == [[str(photos / f"{n}.png") for n in "3ab"]]


def test_faiss_finds_the_same_in_an_export(tmp_path, collection, photos):
    (photos / "1.png").unlink()
    collection.add()
    assert collection.export(tmp_path / "codes.npz") == 5
    arrays = np.load(tmp_path / "codes.npz")
    index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(int(arrays["bits"])))
    index.add_with_ids(arrays["image_codes"], arrays["image_ids"])
    distances, found = index.search(arrays["image_codes"][2:3], 5)
    hits = collection.search(image=arrays["image_paths"][2], mode="hamming")
    assert dict(zip(found[0], distances[0], strict=True)) == {h.id: h.distance for h in hits}
    with pytest.raises(HxmanError, match=r"is no \.npz file"):
        collection.export(photos / "0.png")


def test_embeddings_made_elsewhere(tmp_path, collection, photos, backbone, encoded):
    encoder, paths = Encoder(Backbone.named(backbone)), sorted(photos.iterdir())
    pixels = [encoder.inputs.resize(ImageFile.read(path).decode(32)) for path in paths]
    vectors = np.array([item.pooled for item in encoder.encode_images(pixels)])
    file, names = tmp_path / "e.npz", [f"photos/{path.name}" for path in paths]
    imported = Collection(tmp_path / "imported")
    for arrays, message in (
        ({"paths": names, "embeddings": -vectors}, "not those of"),
        ({"paths": names, "embeddings": [*vectors[:-1], -vectors[-1]]}, "not those of"),
        ({"paths": names, "embeddings": vectors[:, 1:]}, "not those of"),
        ({"paths": names[1:], "embeddings": vectors}, "for each path"),
        ({"paths": np.array(names, object), "embeddings": vectors}, "not objects"),
    ):
        np.savez(file, **arrays)
        with pytest.raises(HxmanError, match=message):
            imported.add(photos, backbone=backbone, embeddings=file)
    np.savez(file, paths=names, embeddings=3 * vectors)
    encoded["images"] = 0
    imported.add(photos, backbone=backbone, embeddings=file)
    assert encoded["images"] == 5  # The spot check.
    assert list(ids(imported)) == list(ids(collection))


def test_the_fast_setting_is_remembered_and_can_be_undone(collection, photos, model, encoded):
    before = ranking(collection)
    collection.add(fast=True)
    write_picture(photos / "new.png", 9)
    collection.add(bits=128)
    assert (collection.info()["fast"], encoded["images"] >= 7) == (True, True)
    assert collection.search(image=photos / "new.png")[0].distance == 0
    (photos / "new.png").unlink()
    collection.add(fast=False, bits=256)
    assert ranking(collection) == before
    with pytest.raises(HxmanError, match="leave out --fast"):
        collection.add(model=model, fast=True)
