"""What searching, browsing and explaining return in Python."""

import io
import pickle
from pathlib import Path

import pytest
from PIL import Image
from tiny import write_picture

import hxman

pytestmark = pytest.mark.each_store
NAMES = [
    "Rome/20240601_090000.png",
    "Rome/20240602_090000.png",
    "Oslo/20230115_120000.png",
    "a.png",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browsed") / "trips"
    for number, name in enumerate(NAMES):
        write_picture(folder / name, number)
    return folder


@pytest.fixture(scope="module")
def trips(folder, backbone, place):
    collection = hxman.Collection(place(folder.parent / "c"))
    collection.add(folder, backbone=backbone)
    return collection


def names(items):
    return [Path(item.path).name for item in items]


def test_results_are_a_list_that_also_tells_of_the_search(trips, caplog):
    hits = trips.search("red", since="2024", k=1)
    assert (isinstance(hits, list), len(hits), hits.searched, hits.details) == (True, 1, 2, [])
    assert [str(notice) for notice in hits.notices] == caplog.messages
    assert "no date: 1" in caplog.text
    assert pickle.loads(pickle.dumps(hits)) == hits
    assert trips.search("red", k=2, offset=1) == trips.search("red", k=3)[1:]
    with pytest.raises(TypeError, match="fodler"):
        trips.search("red", fodler="Rome")


def test_details_describe_each_hit(trips):
    hits = trips.search("red", folder="Rome", details=True)
    assert [details.item for details in hits.details] == [trips.item(hit.id) for hit in hits]
    assert sorted(details.item.taken[:10] for details in hits.details) == [
        "2024-06-01",
        "2024-06-02",
    ]


def test_browsing_by_month_and_by_facet(trips, folder):
    assert trips.months() == [("2024-06", 2), ("2023-01", 1), ("undated", 1)]
    assert trips.months(folder="Oslo") == [("2023-01", 1)]
    assert names(trips.in_month("2024-06")) == ["20240602_090000.png", "20240601_090000.png"]
    assert names(trips.in_month("2024-06", offset=1)) == ["20240601_090000.png"]
    assert names(trips.in_month("undated")) == ["a.png"]
    assert [item.id for item in trips.newest(k=2, offset=1)] == sorted(
        (item.id for item in trips.newest()), reverse=True
    )[1:3]
    with pytest.raises(hxman.HxmanError, match="is no month"):
        trips.in_month("2024")

    facets = trips.facets("rom")
    assert (facets.kinds["images"], facets.folders) == (4, [((folder / "Rome").as_posix(), 2)])
    [unmet] = trips.facets(since="2024", labels=["none"]).unmet
    assert str(unmet) == "the label 'none'"


def test_an_explanation_agrees_with_the_hit(trips):
    for hit in trips.search("red"):
        explanation = trips.explain(hit.id, "red")
        pairs = zip(explanation.query.bits, explanation.item.bits, strict=True)
        assert sum(asked != found for asked, found in pairs) == hit.distance
    with pytest.raises(hxman.HxmanError, match="query is empty"):
        trips.explain(hit.id)


def test_an_item_of_another_collection_is_read_only_while_it_is_as_indexed(
    trips, collection, photos
):
    [item] = [item for item in collection.newest() if item.path.endswith("5.png")]
    part = hxman.ItemQuery(item.id, collection=collection)
    assert trips.search(add=[part]) == trips.search(image=item.path)
    assert Image.open(io.BytesIO(collection.thumbnail(item.id, size="large"))).format == "JPEG"
    write_picture(photos / "5.png", 6)
    for read in (
        lambda: trips.search(add=[part]),
        lambda: collection.thumbnail(item.id, size="large"),
        collection.original(item.id).open,
    ):
        with pytest.raises(hxman.NotAsIndexedError, match="has changed since it was indexed"):
            read()


def test_dictionaries_have_the_members_that_their_types_give(collection):
    collection.upsert([{"key": "a", "text": "red"}])
    assert set(collection.get("a")) == set(hxman.KeyedItem.__annotations__)
    assert set(collection.info()) == set(hxman.CollectionInfo.__annotations__)
    assert set(collection.summary()) == set(hxman.CollectionSummary.__annotations__)


def test_each_deletion_has_its_outcome(collection):
    collection.upsert([{"key": 7, "text": "red"}])
    statuses = [deletion.status for deletion in collection.delete_each([7, "7", None, "b"])]
    assert (statuses, collection.get(7)) == (["deleted", "absent", "failed", "absent"], None)
