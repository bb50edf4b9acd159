"""Indexing in parts, and copying between stores."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from asking import counts, generations_kept, ids, ranking
from tiny import write_pairs, write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.ingest.changes import Put
from hxman.ingest.sync.bookkeeping import drop_fingerprints
from hxman.schema.conditions import EVERYTHING
from hxman.store.protocol import MAIN

pytestmark = [pytest.mark.usefixtures("empty_cache"), pytest.mark.each_store]


def in_parts(collection, *sources, **options):
    with ThreadPoolExecutor(3) as machines:
        return [
            *machines.map(lambda n: collection.add(*sources, part=(n, 3), **options), (1, 2, 3))
        ]


def test_parts_together_do_what_one_run_does(tmp_path, place, backbone, encoded):
    sources = write_pairs(tmp_path, range(30)), tmp_path / "images"
    split, whole = Collection(place(tmp_path / "a")), Collection(tmp_path / "b")
    reports = in_parts(split, *sources, backbone=backbone)
    assert all(report.added for report in reports)
    assert (sum(report.added for report in reports), counts(split)) == (90, (30, 60))
    assert generations_kept(place(tmp_path / "a")) == 1
    assert split._service.ask(lambda view: view.model.fitted_on) == (16, 32)

    before, work = ids(split), dict(encoded)
    assert {(r.added, r.updated, r.removed) for r in in_parts(split)} == {(0, 0, 0)}
    assert (ids(split), encoded) == (before, work)
    whole.add(*sources, backbone=backbone)
    assert [hit[:2] for hit in ranking(split)] == [hit[:2] for hit in ranking(whole)]


def test_a_part_removes_only_its_own(collection, photos):
    for n in range(1, 6):
        (photos / f"{n}.png").unlink()
    for n in range(40):
        (photos / f"bad-{n}.png").touch()
    removed, skipped = 0, set()
    for n in 1, 2, 3:
        report = collection.add(part=f"{n}/3")
        assert report.skipped
        assert not report.skipped & skipped
        removed, skipped = removed + report.removed, skipped | report.skipped
        assert (counts(collection)[0], set(collection.info()["skipped"])) == (6 - removed, skipped)
    assert (list(ids(collection)), len(skipped)) == (["0.png"], 40)


def test_parts_of_an_absent_or_cut_off_source_remove_nothing(tmp_path, collection, photos):
    (lines := tmp_path / "t.txt").write_text("\n".join(map(str, range(15))))
    collection.add(lines)
    lines.write_text("0")
    shutil.rmtree(photos)
    photos.mkdir()
    in_parts(collection)
    assert counts(collection) == (6, 15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"part": part}, "first is 1/4") for part in ("0/4", "5/4", "2", "-1/4", (1, 0))),
        ({"part": "1/2", "bits": 64}, "without --part"),
    ],
)
def test_a_wrong_part_is_explained(tmp_path, photos, backbone, options, message):
    (collection := Collection(tmp_path / "c")).add(photos, backbone=backbone)
    with pytest.raises(HxmanError, match=message):
        collection.add(**options)


def test_a_part_that_has_the_files_elsewhere_is_warned(tmp_path, collection, photos, caplog):
    collection.add(photos.rename(tmp_path / "other-mount"), part="1/2")
    assert f"does not see the source {photos}" in caplog.text


def test_a_part_with_other_rules_is_warned(collection, caplog):
    collection.add(part="1/2")
    assert "--exclude" not in caplog.text
    collection.add(part="2/2", exclude=["0.png"])
    assert "changes the --exclude" in caplog.text


def test_an_item_that_was_added_twice_is_put_right(collection):
    with collection._editing() as editor:
        item = next(editor.find(EVERYTHING))
        vector_field = editor.store.spaces[MAIN], "image"
        rows = editor.store.rows(vector_field, [item.id])[item.id]
        editor.apply([Put(replace(item, id=0, order=0), {vector_field: rows})])
        drop_fingerprints(editor, editor.sources)
    assert (counts(collection), collection.add().removed, len(ids(collection))) == ((7, 0), 1, 6)


def everything(collection):
    searches = [
        collection.search("red", find=find, mode=mode, k=99)
        for find in ("images", "texts")
        for mode in ("best", "hamming")
    ]
    return searches, collection.info() | {"collection": None}


def test_a_copy_and_its_copy_are_the_original(tmp_path, place, photos, model, encoded):
    original, there = Collection(tmp_path / "original"), place(tmp_path / "there")
    (photos / "bad.png").touch()
    rows = [("image", "text", "price"), ("photos/0.png", "red", 5), ("photos/0.png", "red", 5)]
    original.add(photos, write_rows(tmp_path / "p.csv", rows), model=model, exclude=["5.png"])
    shutil.copy(photos / "2.png", photos / "1.png")
    original.add()
    work = dict(encoded)
    assert original.copy(there) == Collection(there).copy(tmp_path / "back") == 7
    assert Collection(there).add().updated == 0
    assert encoded == work
    assert everything(original) == everything(Collection(there))
    assert everything(original) == everything(Collection(tmp_path / "back"))

    write_picture(photos / "new.png", 9)
    Collection(there).add()
    assert len(set(ids(Collection(there)).values())) == 6


def test_a_copy_resumes_and_never_mixes_two_collections(tmp_path, place, collection, photos):
    there = place(tmp_path / "there")
    collection.copy(there)
    write_picture(photos / "new.png", 9)
    collection.add()
    assert (collection.copy(there), ranking(Collection(there))) == (7, ranking(collection))
    (photos / "0.png").unlink()
    collection.add()
    assert collection.copy(there) == 6
    with pytest.raises(HxmanError, match="holds other files"):
        collection.copy(photos)
    with pytest.raises(HxmanError, match="is the original"):
        collection.copy(place(tmp_path / "c.hx"))
    assert counts(Collection(there)) == (6, 0)


def test_the_commands(tmp_path, place, photos, backbone):
    def run(*arguments):
        return subprocess.check_output([sys.executable, "-m", "hxman", *arguments], text=True)

    at = place(tmp_path / "c")
    run("index", photos, "--part", "1/1", "--backbone", backbone, "--collection", at)
    assert len(json.loads(run("search", "red", "--exact", "--json", "--collection", at))) == 6
    assert run("copy", at, tmp_path / "copy") == "The copy has all 6 items.\n"
