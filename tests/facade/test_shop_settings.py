"""A collection's settings, deleting by a filter, and learning from clicks."""

import pytest
from tiny import write_picture, write_rows

import hxman
from hxman import Collection, HxmanError, Settings
from hxman.ingest import configuration
from hxman.sources.clicks import given_clicks

pytestmark = pytest.mark.each_store

TITLES = ["grey sofa", "red couch", "sports shoes", "white trainers", "shoes polish", "tea pot"]


@pytest.fixture
def shop(tmp_path, backbone, place):
    collection = Collection(place(tmp_path / "shop"))
    collection.add(backbone=backbone)
    collection.upsert(
        {
            "key": title,
            "text": title,
            "fields": {"stock": number % 2, "made": {"by": "Acme", "in": "Wales"}},
        }
        for number, title in enumerate(TITLES)
    )
    return collection


def fitting(shop, text=None, **options):
    return [hit.key for hit in shop.search(text, fitting=True, **options)]


def test_searched_and_returned_fields(shop):
    shop.upsert([{"key": "tea pot", "fields": {"supplier": "Zenith"}}])
    assert fitting(shop, "zenith acme") == ["tea pot"]
    shop.configure(searched=["title", "Made.in"], returned=["made.by"])
    assert not any(hit.matched for hit in shop.search("zenith acme"))
    [hit] = shop.search("tea wales", fitting=True, where=["supplier=zenith"])
    assert hit.fields == {"made": {"by": "Acme"}}
    assert shop.suggest("zen") == []
    shop.configure(searched=None)
    assert fitting(shop, "zenith") == ["tea pot"]
    assert shop.settings() == Settings(returned=["made.by"])


def test_the_next_job_finishes_a_change_of_the_searched_fields(shop, monkeypatch):
    shop.upsert([{"key": "tea pot", "fields": {"supplier": "Zenith"}}])
    shop.configure(searched=[])
    with monkeypatch.context() as patch:
        patch.setattr(configuration, "index_stale_words", lambda _: None)
        shop.configure(searched=["supplier"])
    shop.add()
    assert fitting(shop, "zenith") == ["tea pot"]


def test_synonyms(shop):
    shop.configure(synonyms=[["Sofas", "couch"], "trainers, sports shoes", "kettle => tea pot"])
    assert fitting(shop, "couch") == ["red couch", "grey sofa"]
    assert fitting(shop, "grey couches") == ["grey sofa"]
    assert fitting(shop, "trainers") == ["white trainers", "sports shoes"]
    assert fitting(shop, "sports shoes") == ["sports shoes", "white trainers"]
    assert fitting(shop, "kettle") == ["tea pot"]


def test_what_is_sold_out_sinks_but_not_below_what_does_not_fit(shop):
    shop.upsert([{"key": "blue sofa", "text": "a big blue old sofa", "fields": {"stock": 3}}])
    for weight, order in (-100, ["blue sofa", "grey sofa"]), (100, ["grey sofa", "blue sofa"]):
        shop.configure(boosts={"stock=0": weight})
        hits = shop.search("sofa", k=99)
        assert [hit.key for hit in hits[:2]] == order == fitting(shop, "sofa")
        assert len({hit.key for hit in hits}) == len(hits) == 7
    assert fitting(shop)[:4] == [*TITLES[::2], TITLES[1]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"boosts": {"stok=0": -1}}, "no field called stok"),
        ({"boosts": {"stock=0": "low"}}, "must be a number"),
        ({"synonyms": ["sofa"]}, "gives no synonyms"),
        ({"searched": "brand"}, "list"),
        ({"owners": {"price": "me"}}, "live or feed"),
        ({"serched": []}, "name of a setting"),
    ],
)
def test_a_bad_setting_changes_nothing(shop, changes, cause):
    with pytest.raises(HxmanError, match=cause):
        shop.configure(returned=["stock"], **changes)
    assert shop.settings() == Settings()


@pytest.fixture
def feed(tmp_path, shop):
    def mirror(title="Mug", price="10", brand="Acme"):
        row = write_picture(tmp_path / "mug.png", 1), title, "M1", price, brand
        table = write_rows(tmp_path / "feed.csv", [("image", "text", "sku", "price", "brand"), row])
        shop.add(table, columns={"key": "sku"})
        item = shop.get("M1")
        return item["text"], item["fields"]["price"]

    return mirror


def test_a_live_price_outlasts_changes_to_the_rest_of_its_row(shop, feed):
    feed()
    shop.upsert([{"key": "M1", "fields": {"price": 8}}])
    assert feed(title="Big mug") == ("Big mug", 8)
    shop.upsert([{"key": "M1", "text": "My mug"}])
    assert feed(title="Big mug", brand="Zenith") == ("My mug", 8)
    assert feed(title="Big mug", price="12") == ("My mug", "12")
    assert feed(title="Huge mug", price="10") == ("Huge mug", "10")


def test_each_side_can_own_its_fields(shop, feed):
    shop.configure(owners={"price": "live", "brand": "feed"})
    assert (feed(), feed(price="11")) == (("Mug", "10"), ("Mug", "11"))
    shop.upsert([{"key": "M1", "fields": {"price": "11"}}])
    assert feed(price="12") == ("Mug", "11")
    [outcome] = shop.upsert([{"key": "M1", "fields": {"brand": "Mine"}}])
    assert "belongs to the table" in outcome.reason
    assert shop.upsert([shop.get("M1")])[0].status == "unchanged"


def test_delete_by_filter(shop, photos, caplog):
    shop.add(photos)
    for misuse in {}, {"where": []}, {"where": ["stok!=1"]}, {"keys": ["a"], "where": ["stock=0"]}:
        with pytest.raises(HxmanError):
            shop.delete(**misuse)
    assert shop.delete(where=["stock!=1"]) == 3
    assert [item.key for item in shop.items()] == [*TITLES[1::2], *[None] * 6]
    assert "were kept, since they have no key" in caplog.text


def test_clicks_lift_what_was_chosen_until_they_are_forgotten(shop, tmp_path):
    before = shop.search("shoes")
    rows = [
        ("Search term", "SKU", "Clicks"),
        ("Shoes", "white trainers", "1,200"),
        ("x", "gone", ""),
    ]
    clicks = write_rows(tmp_path / "clicks.csv", [*rows, ("shoe", "tea pot", "2"), ("pot", "", "")])
    report = shop.learn(clicks)
    assert (report.queries, report.unknown_keys, report.held_out) == (1, 1, None)
    assert report.clicked.after > report.clicked.before
    assert fitting(shop, "shoe")[0] == "white trainers"
    assert (shop.count("shoes"), shop.count("shoes", where=["stock=0"])) == (3, 2)

    shop.copy(tmp_path / "copy")
    assert fitting(Collection(tmp_path / "copy"), "shoe")[0] == "white trainers"
    with pytest.raises(HxmanError, match="holds clicks"):
        hxman.train(clicks, tmp_path / "model")
    shop.forget_clicks()
    assert shop.search("shoes") == before


@pytest.mark.parametrize(("typed", "count"), [("1 200", 1200), ("0.125", 0.125), ("2,5", 2.5)])
def test_counts_as_spreadsheets_write_them(typed, count):
    assert [click.times for click in given_clicks([("mug", "A", typed)])] == [count]


@pytest.mark.parametrize(
    ("clicks", "cause"),
    [
        ([("shoes", "nothing")], "No item has any of the clicked keys"),
        ([("shoes", "tea pot", -1)], "Click 1 has the count -1"),
        ([{"query": "shoes"}], "must have a query, a key"),
        ([], "no click to learn from"),
        ([("shoes", "tea pot", "1.200")], "thousands or a fraction"),
    ],
)
def test_bad_clicks_are_refused(shop, clicks, cause):
    with pytest.raises(HxmanError, match=cause):
        shop.learn(clicks)
