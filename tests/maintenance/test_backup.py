"""A copy onto an earlier copy brings it up to date, and never overwrites anything else."""

import pytest
from tiny import write_picture

from hxman import Collection, HxmanError
from hxman.maintenance import copy

pytestmark = pytest.mark.each_store


def state_of(collection):
    pictures = {item.id: collection.thumbnail(item.id) for item in collection.items(find="images")}
    hits = collection.search("red mug", k=99)
    sources = collection.info()["sources"]
    return list(collection.items()), pictures, hits, collection.settings(), sources


@pytest.fixture
def backup(tmp_path, collection, place):
    collection.upsert({"key": key, "text": "a mug", "fields": {"brand": "Red"}} for key in "ABC")
    location = place(tmp_path / "backup")
    collection.copy(location)
    return Collection(location)


def test_a_nightly_copy_follows_every_change(collection, backup, photos, tmp_path, model):
    def change_items():
        collection.upsert(
            [{"key": "A", "text": "a red mug", "image": (photos / "0.png").read_bytes()}]
        )
        collection.delete(["B", "C"])
        collection.upsert([{"key": "C", "text": "a new mug"}])
        (photos / "1.png").unlink()
        write_picture(photos / "2.png", 40)
        collection.add()

    changes = [
        change_items,
        lambda: collection.configure(searched=[], synonyms=["mug, cup"]),
        lambda: collection.add(model=model),
        lambda: collection.remove(photos),
    ]
    for change in changes:
        change()
        assert collection.copy(backup.location) == collection.count()
        assert state_of(backup) == state_of(collection)
    report = backup.check()
    assert (report.repaired, report.damaged) == (0, [])

    backup.copy(tmp_path / "restored")
    restored = Collection(tmp_path / "restored")
    restored.upsert([{"key": "D", "text": "a mug"}])
    restored.copy(backup.location)
    assert backup.get("D") == restored.get("D")


def test_a_stopped_update_lacks_nothing_and_is_finished_by_the_next(
    collection, backup, monkeypatch
):
    collection.delete(["A"])
    collection.upsert([{"key": "B", "text": "a cup"}])
    with monkeypatch.context() as patch:
        patch.setattr(copy, "_delete_all_but", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            collection.copy(backup.location)
    assert backup.get("A")
    assert backup.info()["unfinished_copy_of"]
    collection.copy(backup.location)
    assert state_of(backup) == state_of(collection)


def test_nothing_else_is_overwritten(collection, backup, backbone):
    collection.upsert([{"key": "D", "text": "a mug"}])
    with pytest.raises(HxmanError, match="neither new nor an earlier copy"):
        backup.copy(collection.location)

    collection.drop()
    collection.add(backbone=backbone)
    with pytest.raises(HxmanError, match="neither new nor an earlier copy"):
        collection.copy(backup.location)
    assert backup.count() == 9


def test_a_copy_that_was_written_to_is_not_overwritten(collection, backup):
    backup.upsert([{"key": "A", "fields": {"price": 3}}])
    with pytest.raises(HxmanError, match="has been written to since it was copied"):
        collection.copy(backup.location)
