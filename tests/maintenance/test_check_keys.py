"""Damage to what was written by key, which no source can bring back."""

import pytest
from typer.testing import CliRunner

from hxman import Collection
from hxman.cli.app import app
from hxman.core.records import SPARE
from hxman.schema.terms import terms_of
from hxman.store.protocol import Change

pytestmark = [pytest.mark.each_store, pytest.mark.usefixtures("empty_cache")]


@pytest.fixture
def mug(photos):
    image = (photos / "0.png").read_bytes()
    return {"key": "A7", "image": image, "text": "mug", "fields": {"price": 9}, "labels": ["new"]}


@pytest.fixture
def shop(tmp_path, place, backbone, mug):
    shop = Collection(place(tmp_path / "shop"))
    shop.add(backbone=backbone)
    shop.upsert([mug, {"key": "B8", "text": "jug"}])
    return shop


def flip(content):
    return content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]


def damage_blobs(shop, prefix, harm=flip):
    with shop._store.transaction() as writer:
        blobs = writer.blobs(writer.blob_names(prefix))
        writer.put_blobs({name: harm(blob) for name, blob in blobs.items()})


def damage_record(shop, key):
    item = shop._service.item(shop.get(key)["id"])
    with shop._store.transaction() as writer:
        [record] = writer.records([item.id])
        writer.put([Change(record._replace(body=record.body[:-9]), terms_of(item), {})])


@pytest.mark.parametrize("harm", [flip, lambda blob: blob[3:], lambda blob: None])
def test_a_damaged_picture_is_named_by_its_key_and_mended_by_its_write(shop, mug, harm):
    damage_blobs(shop, "kept/", harm)
    report = shop.check()
    assert (report.damaged, report.keys_to_write) == (["the picture of the key 'A7'"], ["A7"])
    result = CliRunner().invoke(app, ["check", "--collection", shop.info()["collection"]])
    assert "upsert those keys again" in str(result.exception)
    shop.upsert([mug])
    assert shop.check().damaged == []


def test_a_damaged_thumbnail_is_made_again(shop):
    damage_blobs(shop, "thumbnail/")
    assert [shop.check().repaired for _ in range(2)] == [1, 0]
    with shop._store.transaction() as writer:
        assert len(writer.blob_names("thumbnail/")) == 1


@pytest.mark.parametrize("key", ["A7", "B8"])
def test_a_damaged_record_comes_back_whole(shop, key, encoded):
    before = shop.get(key), shop.search("red")
    work = dict(encoded)
    damage_record(shop, key)
    report = shop.check()
    assert (report.repaired, report.damaged, encoded) == (1, [], work)
    assert (shop.get(key), shop.search("red")) == before


def test_a_record_and_its_spare_each_mend_the_other(shop):
    before = shop.get("A7")
    damage_blobs(shop, SPARE)
    assert shop.check().damaged == []
    with shop._store.transaction() as writer:
        writer.delete([before["id"]])
    assert shop.check().damaged == []
    assert shop.get("A7") | {"id": 0} == before | {"id": 0}
    assert shop.search("mug")[0].key == "A7"


def test_with_both_damaged_the_key_is_named(shop):
    damage_record(shop, "B8")
    damage_blobs(shop, SPARE)
    assert (shop.check().keys_to_write, shop.get("B8")) == (["B8"], None)


def test_a_deleted_key_is_not_restored(shop):
    shop.delete(["B8"])
    assert (shop.check().repaired, shop.get("B8")) == (0, None)
