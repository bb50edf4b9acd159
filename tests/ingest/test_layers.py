"""What a user wrote by key outlives its table's rows, on both stores."""

import random

import pytest
from asking import counts
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError

pytestmark = [pytest.mark.each_store, pytest.mark.usefixtures("empty_cache")]


@pytest.fixture(autouse=True)
def _no_wait_for_quiet(monkeypatch):
    monkeypatch.setattr("hxman.ingest.sync.cut_tables.QUIET_SECONDS", 0)


@pytest.fixture
def shop(tmp_path, place, backbone, photos):
    shop = Collection(place(tmp_path / "shop"))
    shop.add(backbone=backbone)
    return shop


@pytest.fixture
def mirror(tmp_path, shop):
    """Makes the table list these numbers, each with its price, and indexes it."""

    def mirror(prices, collection=shop, **options):
        rows = [(f"photos/{n}.png", f"mug {n}", f"S{n}", price) for n, price in prices.items()]
        write_rows(tmp_path / "p.csv", [("image", "text", "sku", "price"), *rows])
        return collection.add(tmp_path / "p.csv", columns={"key": "sku"}, **options)

    return mirror


def everything(shop):
    return {hit.key: shop.get(hit.key) for hit in shop.search("red", k=999)}


def uploaded(tmp_path, number):
    return write_picture(tmp_path / f"given/{number}.png", number).read_bytes()


PRICES = dict.fromkeys(range(6), "5")


def test_a_row_that_comes_back_has_its_id_and_all_that_was_written(tmp_path, shop, mirror):
    mirror(PRICES)
    shop.upsert(
        [
            {"key": "S1", "fields": {"stock": 3, "price": 9}, "labels": ["sale"]},
            {"key": "S2", "image": uploaded(tmp_path, 20), "text": "my words"},
        ]
    )
    shop.delete(["S3"])
    before = everything(shop)
    assert mirror({0: "5", 5: "5"}).removed == 3
    shop.add()
    assert (sorted(everything(shop)), shop.get("S1")) == (["S0", "S5"], None)
    assert (mirror(PRICES).added, everything(shop)) == (3, before)
    assert shop.search(image=uploaded(tmp_path, 20))[0].key == "S2"
    assert shop.check().damaged == []


def test_what_was_written_outlives_any_number_of_purges(shop, mirror, monkeypatch):
    monkeypatch.setattr("hxman.ingest.retention._LEAST_KEPT", 0)
    mirror(PRICES)
    shop.upsert([{"key": "S1", "labels": ["sale"]}])
    before = shop.get("S1")
    for price in "678":
        mirror({0: price})
    mirror(PRICES)
    assert shop.get("S1") == before


def test_it_outlives_a_removed_table_a_copy_and_a_new_model(tmp_path, shop, mirror, model):
    mirror(PRICES)
    shop.upsert([{"key": "S1", "image": uploaded(tmp_path, 20), "fields": {"stock": 3}}])
    before = shop.get("S1")
    assert shop.remove(tmp_path / "p.csv") == 6
    assert shop.copy(tmp_path / "copy") == 0
    copy = Collection(tmp_path / "copy")
    copy.add(model=model)
    copy.upsert([{"key": "new", "text": "blue"}])
    mirror(PRICES, copy)
    assert copy.get("S1") == before
    assert copy.search(image=uploaded(tmp_path, 20))[0].key == "S1"


def test_labels_and_fields_that_the_row_lacks_outlive_its_changes(tmp_path, shop):
    def mirror(price, labels):
        rows = [("image", "sku", "price", "labels"), ("photos/0.png", "S0", price, labels)]
        shop.add(write_rows(tmp_path / "p.csv", rows), columns={"key": "sku"})

    mirror(1, "old")
    shop.upsert([shop.get("S0") | {"labels": ["old", "mine"], "text": "my words"}])
    mirror(2, "new")
    item = shop.get("S0")
    assert (item["labels"], item["text"], item["fields"]["price"]) == (
        ["mine", "new"],
        "my words",
        "2",
    )


@pytest.mark.parametrize("own", ["bytes", "path", "text"])
@pytest.mark.parametrize("how", ["remove", "row"])
def test_an_item_that_was_there_before_its_table_stays_after_it(tmp_path, shop, mirror, own, how):
    picture = uploaded(tmp_path, 20)
    image = {"bytes": picture, "path": tmp_path / "given/20.png", "text": None}[own]
    fields = {"stock": 3, "price": 1}
    shop.upsert([{"key": "S1", "image": image, "text": "jug", "fields": fields, "labels": ["new"]}])
    before = shop.get("S1")
    mirror(PRICES)
    assert shop.get("S1") == before | {
        "kind": "image",
        "image": str(tmp_path / "photos/1.png"),
        "text": "mug 1",
        "fields": {"sku": "S1", "price": "5", "stock": 3},
    }
    shop.upsert([{"key": "S1", "fields": {"stock": 4}}])
    if how == "remove":
        assert shop.remove(tmp_path / "p.csv") == 5
    else:
        assert mirror({0: "5"}).removed == 4
    assert shop.get("S1") == before | {"fields": {"stock": 4, "price": 1}}
    assert shop.search("jug")[0].key == "S1"
    if image:
        [hit] = shop.search(image=picture, k=1)
        assert (hit.key, hit.score) == ("S1", pytest.approx(1, abs=1e-3))
    assert (shop.check().repaired, shop.check().damaged) == (0, [])


def test_a_key_whose_row_is_absent_can_be_written_or_deleted(tmp_path, shop, mirror):
    mirror(PRICES)
    shop.upsert({"key": key, "fields": {"stock": 3}} for key in ("S1", "S2"))
    shop.upsert([{"key": "S3", "image": uploaded(tmp_path, 20)}])
    first_id = shop.get("S1")["id"]
    mirror({0: "5"})
    outcomes = shop.upsert([{"key": "S1", "text": "jug"}, {"key": "S3", "labels": ["back"]}])
    assert [outcome.status for outcome in outcomes] == ["added", "added"]
    assert (shop.get("S1")["id"], shop.get("S1")["fields"]) == (first_id, {"stock": 3})
    assert shop.search(image=uploaded(tmp_path, 20))[0].key == "S3"
    assert shop.delete(["S2"]) == 0
    mirror(PRICES)
    assert "stock" not in shop.get("S2")["fields"]


def test_many_new_rows_keep_the_items_that_had_their_keys(shop, mirror, monkeypatch):
    monkeypatch.setattr("hxman.ingest.sync.synchronizer.FEW_TO_WAIT_FOR", 1)
    shop.upsert([{"key": "S1", "text": "jug", "labels": ["new"]}])
    before = shop.get("S1")
    mirror(PRICES)
    assert (shop.get("S1")["id"], shop.get("S1")["labels"]) == (before["id"], ["new"])
    assert counts(shop) == (6, 0)


def test_it_agrees_with_a_plain_account_of_the_layers(shop, mirror):
    chance, table, seen = random.Random(0), {}, {}
    stock, own_price, ids = {}, {}, {}
    for step in range(14):
        if step % 2 == 0:
            table = {n: chance.choice("56") for n in range(6) if n == 0 or chance.random() < 0.7}
            mirror(table)
            own_price = {n: p for n, p in own_price.items() if table.get(n, seen[n]) == seen[n]}
            seen |= table
        else:
            one, other = chance.choices(list(table), k=2)
            stock[one], own_price[other] = step, step
            shop.upsert([{"key": f"S{one}", "fields": {"stock": step}}])
            shop.upsert([{"key": f"S{other}", "fields": {"price": step}}])
        found = everything(shop)
        assert sorted(found) == [f"S{n}" for n in table]
        for n, price in table.items():
            item = found[f"S{n}"]
            assert item["id"] == ids.setdefault(n, item["id"])
            assert item["fields"]["price"] == own_price.get(n, price)
            assert item["fields"].get("stock") == stock.get(n)


def test_columns_in_another_order_are_the_same_rows(tmp_path, shop, mirror):
    mirror(PRICES)
    shop.upsert([{"key": "S1", "fields": {"price": 4}}])
    shop.delete(["S2"])
    before = everything(shop)
    rows = [("5", f"S{n}", f"mug {n}", f"photos/{n}.png") for n in PRICES]
    shop.add(write_rows(tmp_path / "p.csv", [("price", "sku", "text", "image"), *rows]))
    assert everything(shop) == before


def test_a_deletion_holds_in_a_table_that_is_renamed_or_added_again(tmp_path, shop, mirror):
    mirror(PRICES)
    shop.delete(["S2"])
    shop.remove(tmp_path / "p.csv")
    shop.add((tmp_path / "p.csv").rename(tmp_path / "v2.csv"), columns={"key": "sku"})
    assert (counts(shop), shop.get("S2")) == ((5, 0), None)


@pytest.mark.parametrize("how", ["row", "remove", "delete"])
def test_a_key_goes_back_to_the_table_that_still_lists_it(tmp_path, shop, mirror, how):
    def on_sale(*numbers):
        rows = [(f"photos/{n}.png", f"S{n}", "1") for n in numbers]
        sale = write_rows(tmp_path / "sale.csv", [("image", "sku", "price"), *rows])
        shop.add(sale, columns={"key": "sku"})

    mirror(PRICES)
    before = shop.get("S3")
    on_sale(3, 4)
    shop.add(prune=True)
    assert shop.get("S3")["fields"]["price"] == "1"
    if how == "delete":
        shop.delete(["S3"])
    if how == "remove":
        assert shop.remove(tmp_path / "sale.csv") == 0
    else:
        on_sale(4)
    assert shop.get("S3") == (None if how == "delete" else before)


def test_pictures_that_were_written_as_paths_are_relocated(tmp_path, shop, mirror):
    mirror(PRICES)
    file = write_picture(tmp_path / "old/a.png", 20)
    shop.upsert({"key": key, "image": file} for key in ("S1", "new"))
    with pytest.raises(HxmanError, match="is not at"):
        shop.relocate(tmp_path / "old", tmp_path / "typo")
    shop.relocate(tmp_path / "old", file.parent.rename(tmp_path / "new"))
    assert (shop.add(prune=True).removed, shop.info()["skipped"]) == (0, {})
    assert {shop.get(key)["image"] for key in ("S1", "new")} == {str(tmp_path / "new/a.png")}
