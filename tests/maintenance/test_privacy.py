"""What hxman writes is its owner's alone, and what was deleted is gone."""

import os
import random
import stat
import string
from dataclasses import replace

import pyarrow as arrow
import pytest
from pyarrow import parquet
from tiny import write_picture, write_rows

import hxman
from hxman import Collection
from hxman.ingest.changes import Put

pytestmark = pytest.mark.usefixtures("empty_cache")


def open_to_others(*paths):
    """The files that another account could read, given a way to these paths."""
    found = []
    for path in (path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077):
        if path.is_dir():
            found += open_to_others(*path.iterdir())
        elif path.stat().st_size:
            found.append(path)
    return found


def parquet_table(path, photos, numbers):
    images = [(photos / f"{n}.png").read_bytes() for n in numbers]
    parquet.write_table(arrow.table({"image": images, "text": ["a"] * len(images)}), path)
    return path


@pytest.mark.skipif(os.name == "nt", reason="it needs Unix permissions")
def test_no_other_account_can_read_what_is_written(tmp_path, photos, pairs, quick, empty_cache):
    out = tmp_path / "out"
    (out / "c").mkdir(parents=True)
    collection = Collection(out / "c")
    table = parquet_table(tmp_path / "t.parquet", photos, range(2))
    collection.add(photos, table, backbone=quick["backbone"])
    collection.upsert([{"key": "a", "text": "red"}])  # It leaves SQLite's log open.
    collection.export(out / "codes.npz")
    collection.export(out / "all.parquet")
    collection.copy(out / "copy")
    hxman.train(pairs, out / "own.model", **quick)
    public = {"backbones", "kernels"}
    cached = [path for path in empty_cache.iterdir() if path.name not in public]
    assert len(cached) >= 2
    assert open_to_others(out, *cached) == []


@pytest.mark.skipif(os.name == "nt", reason="it needs Unix permissions")
def test_a_collection_that_its_owner_has_shared_stays_shared(tmp_path, collection):
    for path in (tmp_path / "c.hx").iterdir():
        path.chmod(0o640)
    collection.add(bits=64)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "c.hx").glob("*.codes")}
    assert modes == {0o640}


def traces(folder, words):
    content = b"".join(path.read_bytes() for path in folder.iterdir())
    return [word for word in words if word.encode() in content]


def random_words(count, seed):
    chance = random.Random(seed)
    return ["".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(count)]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_deleted_key_leaves_no_word_behind(tmp_path, collection, seed):
    words = random_words(1200, seed)
    own = {key: words[4 * n : 4 * n + 4] for n, key in enumerate(words[::4])}
    for keys in list(own)[::2], list(own)[1::2]:
        collection.upsert(
            {"key": key, "text": text, "fields": {"note": note}, "labels": [label]}
            for key, text, note, label in map(own.get, keys)
        )
    deleted = random.Random(seed).sample(list(own), 60)
    for key in deleted:
        collection.delete([key])
    kept = [word for key in own if key not in deleted for word in own[key]]
    assert sorted(traces(tmp_path / "c.hx", words)) == sorted(kept)


@pytest.mark.parametrize("how", ["row", "remove"])
@pytest.mark.parametrize("columns", [{}, {"key": "sku"}])
def test_a_deleted_row_leaves_no_word_behind(tmp_path, collection, how, columns):
    words = random_words(24, 0)
    rows = [(f"{words[n]}.png", *words[n + 1 : n + 4]) for n in range(0, 24, 4)]
    for number, row in enumerate(rows):
        write_picture(tmp_path / row[0], 10 + number)
    header = "image", "text", "sku", "note"
    collection.add(write_rows(tmp_path / "p.csv", [header, *rows]), columns=columns)
    if how == "row":
        collection.add(write_rows(tmp_path / "p.csv", [header, *rows[:4]]))
    else:
        collection.remove(tmp_path / "p.csv")
    assert traces(tmp_path / "c.hx", words) == (words[:16] if how == "row" else [])


def test_a_deleted_picture_leaves_none_of_its_writing_behind(tmp_path, collection, photos):
    with collection._editing() as editor:
        [item] = editor.get([collection.search("5")[0].id])
        editor.apply([Put(replace(item, writing=("confidential",)))])
    assert traces(tmp_path / "c.hx", ["confidential"])
    item.file.unlink()
    collection.add()
    assert not traces(tmp_path / "c.hx", ["confidential"])


@pytest.mark.each_store
def test_unpacked_pictures_go_with_the_last_collection_that_has_them(
    tmp_path, place, photos, backbone, empty_cache
):
    def unpacked():
        return len(list(empty_cache.glob("unpacked-v1/??/*")))

    first, second = Collection(place(tmp_path / "first")), Collection(tmp_path / "second")
    first.add(parquet_table(tmp_path / "a.parquet", photos, range(4)), backbone=backbone)
    second.add(parquet_table(tmp_path / "b.parquet", photos, range(3, 6)), backbone=backbone)
    first.add(parquet_table(tmp_path / "a.parquet", photos, range(1, 4)))
    assert unpacked() == 5
    first.drop()
    assert unpacked() == 3
    second.copy(tmp_path / "copy")
    second.remove(tmp_path / "b.parquet")
    assert unpacked() == 3
    Collection(tmp_path / "copy").drop()
    assert [path for path in (empty_cache / "unpacked-v1").rglob("*") if path.is_file()] == []


def test_the_picture_of_a_deleted_key_is_dropped_too(tmp_path, photos, backbone, empty_cache):
    images = [(photos / f"{n}.png").read_bytes() for n in range(2)]
    shop = Collection(tmp_path / "shop")
    for title in "abc":
        columns = {"image": images, "sku": ["A", "B"], "text": ["mug", title]}
        parquet.write_table(arrow.table(columns), tmp_path / "t.parquet")
        shop.add(tmp_path / "t.parquet", columns={"key": "sku"}, backbone=backbone)
        shop.delete(["A"])
    shop.drop()
    assert list(empty_cache.glob("unpacked-v1/??/*")) == []
