"""A longer list of hits begins with a shorter one, so pages neither repeat nor skip."""

import os
import random

import pytest
from tiny import colour_of, write_picture, write_rows

from hxman import Collection

pytestmark = pytest.mark.each_store

COUNT = 330


@pytest.fixture(scope="module")
def archive(tmp_path_factory, place, backbone):
    """Short codes and copies make ties. The photos are encoded in another order than they came."""
    root, chance, rows = tmp_path_factory.mktemp("paging"), random.Random(0), []
    for n in range(COUNT):
        file = write_picture(root / f"{n}.png", n % 250)
        os.utime(file, (0, chance.randrange(10**9)))
        words = chance.sample(["square", "photo", "mill", "harbour", "lake", "trip"], 2)
        rows.append((file.name, " ".join([colour_of(n), *words]), n % 40))
    archive = Collection(place(root / "c"))
    table = write_rows(root / "p.csv", [("image", "text", "line"), *rows])
    archive.add(table, backbone=backbone, bits=16)
    return archive


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "hamming"},
        {"words": False},
        {},
        {"find": "texts"},
        {"where": ["line<30"]},
        {"group_by": "line"},
    ],
    ids=str,
)
@pytest.mark.parametrize("query", ["red", "a blue photo of a lake"])
def test_every_list_begins_the_whole_ranking(archive, query, options):
    whole = archive.search(query, k=1000, **options)
    for k in 1, 7, 30, 100, 101, 220:
        assert archive.search(query, k=k, **options) == whole[:k]
    assert len({hit.id for hit in whole}) == len(whole)
    if not options.keys() & {"where", "group_by"}:
        assert len(whole) == COUNT


def test_it_holds_where_the_shortlist_misses_items(archive, monkeypatch):
    monkeypatch.setattr("hxman.search.candidates.FIRST_FETCH", 4)
    for module in "hamming.search", "store.opensearch.ranking":
        monkeypatch.setattr(f"hxman.{module}.shortlist_size", lambda items, k, least: k + 1)
    whole = archive.search("red", k=1000, words=False)
    assert sorted(whole, key=lambda hit: -hit.score) != whole
    assert len({hit.id for hit in whole}) == COUNT
    for k in 3, 10, 50:
        assert archive.search("red", k=k, words=False) == whole[:k]


@pytest.mark.parametrize("mode", ["hamming", "best"])
def test_ties_go_to_the_item_that_was_added_first(archive, mode):
    def place(hit):
        cost = hit.distance if mode == "hamming" else -hit.score
        return cost, int(os.path.basename(hit.path).removesuffix(".png"))

    hits = archive.search("red", k=1000, mode=mode, words=False)
    assert hits == sorted(hits, key=place)
