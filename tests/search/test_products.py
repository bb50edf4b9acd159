"""Rows that share a photo, and products that have none."""

import pytest
from tiny import write_picture, write_rows

from hxman import Collection

pytestmark = pytest.mark.each_store

ROWS = [
    ("image", "text", "sku", "price", "labels"),
    ("0.png", "mug small", "AB-001", 10, "kitchen"),
    ("0.png", "mug large", "AB-002", 50, "kitchen|sale"),
    ("1.png", "plate", "AB001", 20, "kitchen"),
    ("2.png", "towel", "CD-003", 5, ""),
]


@pytest.fixture(scope="module")
def variants(tmp_path_factory, place, backbone):
    root = tmp_path_factory.mktemp("variants")
    for n in range(3):
        write_picture(root / f"{n}.png", n)
    shop = Collection(place(root / "c"))
    shop.add(write_rows(root / "p.csv", ROWS), backbone=backbone)
    return shop


def skus(hits):
    return [hit.fields["sku"] for hit in hits]


@pytest.mark.parametrize(
    ("query", "sku", "price"),
    [
        ("mug large", "AB-002", "50"),
        ('"mug large"', "AB-002", "50"),
        ("small mug", "AB-001", "10"),
        ("ab-002", "AB-002", "50"),
    ],
)
def test_the_row_that_matched_is_shown(variants, query, sku, price):
    assert variants.search(query)[0].fields == {"sku": sku, "price": price}


def test_the_row_that_matched_is_tested(variants):
    for query in '"AB-002"', '"mug large"':
        assert variants.search(query, where=["price<30"]) == []
        assert skus(variants.search(query, where=["price>30"])) == ["AB-002"]
    assert sorted(skus(variants.search("AB-002", where=["price<30"]))) == ["AB001", "CD-003"]
    [small] = variants.search("mug large", where=["price=10"])
    assert "large" not in str(small.matched)


def test_a_label_belongs_to_its_row(variants):
    assert skus(variants.search("red", labels=["sale"])) == ["AB-002"]
    assert variants.search("red", labels=["sale"], where=["price<30"]) == []


def test_each_group_is_scored_by_its_own_row(variants):
    first, *others = variants.search("mug large", group_by="sku")
    assert first.fields["sku"] == "AB-002"
    assert all(hit.score < first.score for hit in others)


@pytest.mark.parametrize("find", ["images", "texts"])
@pytest.mark.parametrize("code", ["AB001", "AB-001"])
def test_a_code_as_typed_leads_its_other_spellings(variants, code, find):
    assert skus(variants.search(code.lower(), find=find))[0] == code


@pytest.fixture
def shop(tmp_path, place, photos, backbone):
    shop = Collection(place(tmp_path / "shop"))
    shop.add(backbone=backbone)
    shop.upsert([{"key": "GIFT", "text": "Gift card", "fields": {"price": 25}}])
    assert [hit.key for hit in shop.search("gift card")] == ["GIFT"]
    shop.upsert(
        {"key": n, "image": photos / f"{n}.png", "text": f"mug {n}", "fields": {"price": n}}
        for n in range(6)
    )
    return shop


def keys(hits):
    return [hit.key for hit in hits]


def test_a_product_with_no_picture_is_found_like_any_other(shop, photos):
    for query in "gift card", '"gift card"', "GIFT":
        assert keys(shop.search(query))[0] == "GIFT"
    assert keys(shop.search("mug 3"))[0] == "3"
    assert keys(shop.search("red", where=["price>20"])) == ["GIFT"]
    for mode in "best", "hamming":
        assert len(shop.search("red", mode=mode)) == 7
    assert keys(shop.search(like=shop.get("GIFT")["id"]))[0] == "GIFT"
    assert "GIFT" not in keys(shop.search("gift card", find="images"))
    assert keys(shop.search("gift card", find="texts")) == ["GIFT"]


def test_it_does_not_take_over_the_searches_by_picture(shop, photos):
    for query in {"like": shop.get(2)["id"]}, {"image": photos / "2.png"}:
        found = keys(shop.search(**query))
        assert (found[0], len(found)) == ("2", 7)


def test_a_product_is_like_products_even_beside_plain_texts(tmp_path, shop, photos):
    (tmp_path / "notes.txt").write_text("a note\n")
    shop.add(tmp_path / "notes.txt")
    assert keys(shop.search(like=shop.get(2)["id"]))[0] == "2"
    assert None not in keys(shop.search("a note"))
    assert {hit.kind for hit in shop.search(image=photos / "2.png")} == {"text"}


@pytest.mark.parametrize(
    ("where", "count"),
    [(["sku=AB-002", "price<30"], 0), (["sku=AB-001", "price<30"], 1), (["sku!=AB-001|AB-002"], 2)],
)
def test_browsing_counts_the_items_that_a_search_would_find(variants, where, count):
    assert len(variants.search("red", where=where)) == count
    assert (
        len(variants.newest(where=where)) == len(variants.in_month("undated", where=where)) == count
    )
    assert sum(month.items for month in variants.months(where=where)) == count
    assert variants.facets(where=where).kinds["images"] == count
