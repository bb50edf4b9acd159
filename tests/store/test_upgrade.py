"""Reading never upgrades a folder, and every upgrade leaves a way back."""

import hashlib
import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from unittest import mock

import cluster
import pytest
from asking import name_of
from test_old_formats import V1, V2, V3, V4, check_the_shop, restored, search

from hxman import Collection, HxmanError
from hxman.core import records
from hxman.core.items import Entry, Source
from hxman.core.records import Record, sealed
from hxman.core.settings import Settings
from hxman.ingest import layers
from hxman.store.migrations.old_records import upgraded_record
from hxman.util.arguments import collection_flag


def contents(folder):
    """Of a catalogue its statements, as SQLite's copy of it need not be the same bytes."""
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as db:
        catalogue = [db.execute("PRAGMA user_version").fetchone(), *db.iterdump()]
    rows = [*folder.glob("*.codes*"), *folder.glob("*.vectors*")]
    return catalogue, {path.name: hashlib.sha256(path.read_bytes()).digest() for path in rows}


def write(location):
    assert Collection(location).delete(["no such key"]) == 0


@pytest.mark.parametrize("stored", [V1, V2, V3, V4])
def test_a_folder_is_upgraded_by_its_first_write_and_not_by_reading(tmp_path, stored, caplog):
    folder = shutil.copytree(stored / "collection", tmp_path / "c")
    before, hits = contents(folder), search(folder)
    assert Collection(folder).info()["earlier_copies"] == []
    Collection(folder).export(tmp_path / "codes.npz")
    assert contents(folder) == before

    write(folder)
    [copy] = map(Path, Collection(folder).info()["earlier_copies"])
    assert f"They can open {copy}, a copy of it as it was" in caplog.text
    assert f"hxman drop{collection_flag(str(copy))} when" in caplog.text
    assert (contents(copy), search(folder), search(copy)) == (before, hits, hits)
    assert contents(folder) != before
    if os.name != "nt":
        assert stat.S_IMODE((folder / "catalogue.sqlite").stat().st_mode) == 0o600
    Collection(folder).drop()
    assert not folder.exists()


def test_with_no_room_for_the_copy_nothing_is_upgraded(tmp_path):
    folder = shutil.copytree(V4 / "collection", tmp_path / "c")
    before = contents(folder)
    full = mock.patch("shutil.copyfile", side_effect=OSError("No space left on device"))
    with full, pytest.raises(HxmanError, match="make room"):
        Collection(folder).check()
    assert (contents(folder), list(folder.glob("before*"))) == (before, [])


def documents(name):
    found = cluster.ask("GET", f"{name},{name}.*/_search?size=1000")["hits"]["hits"]
    return {hit["_id"]: hit["_source"] for hit in found if hit["_id"] != "hxman"}


def format_of(name):
    return cluster.ask("GET", f"{name}/_doc/hxman")["_source"]["format"]


@pytest.mark.parametrize(("stored", "version"), [(V1, 1), (V2, 2), (V4, 3)])
def test_an_upgrade_on_a_cluster_leaves_a_copy_under_another_name(new_url, stored, version, caplog):
    url = restored(new_url(), stored)
    before = documents(name_of(url))
    if version == 3:
        check_reading_leaves_it(url)
    write(url)
    [copy] = Collection(url).info()["earlier_copies"]
    assert f"They can open {copy}, a copy" in caplog.text
    assert (format_of(name_of(url)), format_of(name_of(copy))) == (5, version)
    assert documents(name_of(copy)) == before
    check_the_shop(url)
    check_the_shop(copy)
    Collection(copy).drop()
    assert Collection(url).info()["earlier_copies"] == []
    check_the_shop(url)


def check_reading_leaves_it(url):
    assert Collection(url).info()["earlier_copies"] == []
    assert [hit.key for hit in search(url, where=["price<11"])] == ["A7"]
    assert format_of(name_of(url)) == 3


def test_a_key_that_was_edited_in_format_4_keeps_what_was_written():
    row = Entry("image", "a.jpg", rows=({"sku": "A7", "price": "5"},), captions=("mug",), key="A7")
    spelled = '{"kind": "image", "path": "a.jpg", "rows": [{"sku": "A7", "price": "5"}], '
    spelled += '"captions": ["mug"], "key": "A7"}'
    edited = json.loads(spelled) | {
        "rows": [{"sku": "A7", "price": 9, "stock": 2}],
        "labels": ["sale"],
        "edited_from": records.digest(spelled),
        "own_fields": ["stock"],
    }
    body = sealed(["image", "abc", [["s", edited]], "", {}, []])
    record = upgraded_record(Record(1, 1, body))
    item = records.item_of(record, {"s": Source(Path("/p.csv"), Path("/"), key="s")})
    item = layers.listed(item, item.listings[0]._replace(entry=row), Settings())
    assert (item.fields, item.labels) == ({"sku": "A7", "price": 9, "stock": 2}, ("sale",))

    changed = Entry("image", "a.jpg", rows=({"sku": "A7", "price": "6"},), key="A7")
    entry, _ = layers.with_row(item, changed, Settings())
    assert (entry.rows, entry.labels) == (({"sku": "A7", "price": "6", "stock": 2},), ("sale",))
