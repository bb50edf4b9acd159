import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from asking import counts, generations_kept, ids, ranking
from tiny import colour_of, write_pairs, write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.store.local.writer import LocalWriter
from hxman.store.opensearch.writer import ClusterWriter

pytestmark = [pytest.mark.usefixtures("empty_cache"), pytest.mark.each_store]


def interrupt(monkeypatch, method, call):
    """Stop the writer, once, at the start of that call of one of its methods."""
    calls = []

    def stopping(real, *arguments):
        calls.append(1)
        if len(calls) == call:
            raise KeyboardInterrupt
        return real(*arguments)

    for kind in LocalWriter, ClusterWriter:
        real = getattr(kind, method)
        monkeypatch.setattr(kind, method, lambda *given, real=real: stopping(real, *given))
    return pytest.raises(KeyboardInterrupt)


@pytest.mark.parametrize("mode", ["best", "hamming"])
def test_an_image_finds_itself_before_and_after_a_refit(collection, photos, mode):
    for count in 6, 40:
        for n in range(count):
            write_picture(photos / f"{n}.png", n)
        collection.add()
        hits = collection.search(image=photos / "4.png", k=99, mode=mode)
        assert (len(hits), hits[0].path, hits[0].distance) == (count, str(photos / "4.png"), 0)
        assert hits[0].score == pytest.approx(1, abs=1e-3)
        order = [-hit.score if mode == "best" else hit.distance for hit in hits]
        assert order == sorted(order)


def test_indexing_again_does_only_what_changed(collection, photos, encoded):
    before = ids(collection)
    os.utime(photos / "0.png", (1, 1))
    write_picture(photos / "1.png", 11)
    (photos / "2.png").unlink()
    (photos / "3.png").rename(photos / "moved.png")
    shutil.copy(photos / "4.png", photos / "copy.png")
    write_picture(photos / "new.png", 12)
    collection.add()
    assert encoded["images"] == 2

    after = ids(collection)
    assert set(after) == {"0.png", "1.png", "4.png", "5.png", "moved.png", "copy.png", "new.png"}
    assert all(after[name] == before[name] for name in after.keys() & before.keys())
    assert collection.search(image=photos / "1.png")[0].id == before["1.png"]
    twins = collection.search(image=photos / "4.png", k=2)
    assert [hit.id for hit in twins] == [after["4.png"], after["copy.png"]]


def test_an_unchanged_file_is_not_even_read(collection, monkeypatch):
    monkeypatch.setattr("hxman.media.image.files.ImageFile.read", None)
    report = collection.add()
    assert (report.added, report.updated, report.removed) == (0, 0, 0)


def test_unreadable_images_are_named_and_shift_no_neighbour(collection, photos, caplog):
    (photos / "2.png").write_bytes(b"ruined")
    (photos / "6.png").touch()
    write_picture(photos / "7.png", 7)
    assert collection.add().skipped == {str(photos / "2.png"), str(photos / "6.png")}
    assert f"Skipped {photos / '6.png'}" in caplog.text
    assert "2.png" not in ids(collection)
    assert collection.search(image=photos / "7.png")[0].path == str(photos / "7.png")


def test_a_file_of_wrong_paths_gets_one_hint(tmp_path, collection, caplog):
    wrong = write_rows(tmp_path / "p.csv", [("image", "text"), ("0.png", "a"), ("1.png", "b")])
    assert len(collection.add(wrong).skipped) == 2
    [message] = caplog.messages
    assert "absolute or relative to it" in message


def test_a_name_in_no_encoding(collection, photos):
    odd = write_picture(photos / os.fsdecode(b"caf\xe9.png"), 9)
    collection.add()
    assert collection.search(image=odd.read_bytes())[0].path == str(odd)


@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_an_unmounted_source_removes_nothing(collection, photos, caplog, leave_mount_point):
    shutil.rmtree(photos)
    if leave_mount_point:
        photos.mkdir()
    collection.add()
    assert counts(collection) == (6, 0)
    assert "kept" in caplog.text


def test_a_folder_and_its_pairs_file_share_their_images(tmp_path, collection, photos, encoded):
    def add(*rows):
        collection.add(write_rows(tmp_path / "p.csv", [("image", "text", "price"), *rows]))

    add(("photos/0.png", "red", 5), (photos / "1.png", "green", 6), ("", "blue", 7))
    assert (counts(collection), encoded) == ((6, 3), {"images": 0, "texts": 3})
    add(("photos/0.png", "red", 9))
    assert (counts(collection), encoded) == ((6, 1), {"images": 0, "texts": 3})

    [caption] = collection.search(image=photos / "0.png")
    assert (caption.text, caption.path, caption.fields) == ("red", None, {"price": "9"})
    assert collection.search(image=photos / "0.png", find="images")[0].fields == {"price": "9"}
    assert collection.search(image=photos / "1.png", find="images")[0].fields == {}


def test_a_deleted_photo_leaves_every_source_that_lists_it(tmp_path, collection, photos):
    collection.add(write_rows(tmp_path / "p.csv", [("image", "text"), ("photos/0.png", "red")]))
    (photos / "0.png").unlink()
    assert collection.add(photos).removed == 1
    assert "0.png" not in ids(collection)


def test_removing_a_source_keeps_what_another_lists(tmp_path, collection, photos, encoded):
    collection.add(write_rows(tmp_path / "p.csv", [("image", "text"), ("photos/0.png", "red")]))
    assert collection.remove(photos) == 5
    assert (counts(collection), collection.info()["sources"]) == ((1, 1), [str(tmp_path / "p.csv")])
    assert (collection.add(photos).added, encoded["images"]) == (5, 0)


def test_a_text_file_is_mirrored(tmp_path, collection):
    for lines in ["red", "green"], ["blue", "red", "a square"]:
        (tmp_path / "t.txt").write_text("\n".join(lines))
        collection.add(tmp_path / "t.txt")
        hits = collection.search("red", find="texts")
        assert (hits[0].text, {hit.text for hit in hits}) == ("red", set(lines))


def test_a_stopped_run_is_searchable_and_ends_like_an_unbroken_one(
    tmp_path, place, backbone, monkeypatch
):
    monkeypatch.setattr("hxman.util.environment.cores", lambda: 2)
    source = write_pairs(tmp_path, range(70)).parent / "images"
    broken, whole = Collection(place(tmp_path / "a")), Collection(tmp_path / "b")
    whole.add(source, backbone=backbone)
    with interrupt(monkeypatch, "put", 2):
        broken.add(source, backbone=backbone)
    assert len(ids(broken)) == 32
    assert broken.add().added == 38
    assert ranking(broken, mode="hamming") == ranking(whole, mode="hamming")


def test_another_code_length_reads_no_image(collection, encoded):
    before = ids(collection)
    collection.add(bits=24)
    collection.add()
    assert (collection.info()["bits"], ids(collection), encoded["images"]) == (24, before, 0)


def test_moving_to_a_model_is_atomic_and_resumes(
    tmp_path, place, backbone, model, monkeypatch, caplog
):
    caplog.set_level("INFO")
    monkeypatch.setattr("hxman.util.environment.cores", lambda: 2)
    source = write_pairs(tmp_path, range(50, 90))
    moved, fresh = Collection(place(tmp_path / "a")), Collection(tmp_path / "b")
    moved.add(source, backbone=backbone)
    (tmp_path / "images/51.png").unlink()
    moved.add()
    before, known = ranking(moved), ids(moved)
    with interrupt(monkeypatch, "put", 2):
        moved.add(model=model)
    assert (moved.info()["model"], ranking(moved)) == ("itq", before)

    moved.add(model=model)
    assert "read 7 images and 80 texts again: about" in caplog.text
    assert (moved.info()["model"], moved.info()["bits"], ids(moved)) == ("hxman", 16, known)
    in_folder = isinstance(place(tmp_path / "a"), Path)  # Where each of two spaces has its files.
    assert generations_kept(place(tmp_path / "a")) == 1 + in_folder
    fresh.add(source, model=model)
    assert ranking(moved, mode="hamming") == ranking(fresh, mode="hamming")
    assert {colour_of(int(Path(hit.path).stem)) for hit in moved.search("a blue square 5")} == {
        "blue"
    }

    with pytest.raises(HxmanError, match="fixes its backbone and its 16 bits"):
        moved.add(bits=32)
    moved.add(model="untrained")
    assert (moved.info()["bits"], ids(moved)) == (256, known)


def test_a_move_that_cannot_read_an_image_keeps_everything(collection, photos, model):
    before = ranking(collection)
    shutil.rmtree(photos)
    with pytest.raises(HxmanError, match="keeps its old model"):
        collection.add(model=model)
    assert ranking(collection) == before


def test_a_move_never_files_new_content_under_an_old_hash(tmp_path, place, backbone, model):
    collection, source = Collection(place(tmp_path / "c")), write_pairs(tmp_path, range(3))
    collection.add(source, backbone=backbone)
    source.unlink()
    write_picture(tmp_path / "images/0.png", 1)
    collection.add(model=model)
    distances = {
        hit.path: hit.distance
        for hit in collection.search(image=tmp_path / "images/1.png", find="images")
    }
    assert distances[str(tmp_path / "images/0.png")] == 0
    write_picture(tmp_path / "again.png", 0)  # What the file held before.
    collection.add(tmp_path / "again.png")
    [hit] = collection.search(image=tmp_path / "again.png", find="images", k=1)
    assert (hit.path, hit.score) == (str(tmp_path / "again.png"), pytest.approx(1, abs=1e-3))


def test_a_model_follows_a_copy_of_its_backbone(tmp_path, collection, backbone, model):
    copy = shutil.copytree(backbone, tmp_path / "copy")
    collection.add(model=model, backbone=str(copy))
    assert collection.info()["backbone"] == str(copy)


def test_a_collection_needs_its_model_file_no_longer(tmp_path, place, collection, photos, model):
    copy = Path(shutil.copy(model, tmp_path / "m"))
    collection.add(model=copy)
    copy.unlink()
    write_picture(photos / "new.png", 30)
    reopened = Collection(place(tmp_path / "c.hx"))
    assert (reopened.add().added, reopened.info()["model"]) == (1, "hxman")


def test_searches_stay_right_while_writers_queue_and_switch(collection, photos):
    def search(_):
        hit = collection.search(image=photos / "3.png")[0]
        return hit.path, hit.distance

    with ThreadPoolExecutor(2) as writers, ThreadPoolExecutor(2) as readers:
        writes = [writers.submit(collection.add, bits=bits) for bits in (128, 192, 256) * 4]
        found = set()
        while not all(write.done() for write in writes):
            found.update(readers.map(search, range(4)))
    assert [write.result().added for write in writes] == [0] * 12
    assert found == {(str(photos / "3.png"), 0)}


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c: c.search("  "), "query is empty"),
        (lambda c: c.search("red", image="a.png"), "either a text or an image"),
        (lambda c: c.search("red " * 30_000), "shorten it"),
        (lambda c: c.search("red", k=0), "k must be"),
        (lambda c: c.search("red", mode="fast"), "best or hamming"),
        (lambda c: c.search("red", find="cats"), "images or texts"),
        (lambda c: c.search(image="absent.png"), "Cannot read absent.png"),
        (lambda c: c.search(image=[[0]]), "as a path, as bytes"),
        (lambda c: c.remove("absent"), "not a source"),
        (lambda c: c.add(["a", "b"]), "its own argument"),
        (lambda c: c.add("absent"), "no file or folder"),
        (lambda c: c.add(model="absent"), "no model file"),
        (lambda c: c.add(model=__file__), "not an hxman model"),
        (lambda c: c.add(bits=0), "bits must be"),
    ],
)
def test_misuse_is_explained_and_loses_nothing(collection, misuse, message):
    before = ranking(collection)
    with pytest.raises(HxmanError, match=message):
        misuse(collection)
    assert ranking(collection) == before


def test_searching_creates_no_collection(tmp_path, place):
    with pytest.raises(HxmanError, match="Nothing is indexed"):
        Collection(place(tmp_path / "typo")).search("red")
    assert not (tmp_path / "typo").exists()
