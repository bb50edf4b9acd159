"""A user's column ranks the same whatever it is called, also with the name of one of our fields."""

import pytest
from tiny import write_picture, write_rows

from hxman import Collection

pytestmark = pytest.mark.each_store

ROWS = [
    ("0.png", "Anna Lind"),
    ("1.png", "Lisbon"),
    ("2.png", "heirloom"),
    ("3.png", "No 482 1377"),
    ("mill.png", "mill"),
    ("mill.png", "weir"),
]
QUERIES = [
    "a red guitar that anna plays at home",
    "a red guitar played somewhere in Lisbon",
    "heirloom",
    "heirloom tomatoes",
    "4821378",
    "mill weir",
]


@pytest.fixture(scope="module")
def ranked(tmp_path_factory, place, backbone):
    """Returns each query's hits while the table's one column has a given name."""
    root = tmp_path_factory.mktemp("columns")
    for number, (name, _) in enumerate(ROWS):
        write_picture(root / name, number)
    shop = Collection(place(root / "c"))

    def ranked(column):
        shop.add(write_rows(root / "p.csv", [("image", column), *ROWS]), backbone=backbone)
        return [shop.search(query) for query in QUERIES]

    return ranked


def scores(rankings):
    return [[(hit.path, hit.score, *hit.fields.values()) for hit in hits] for hits in rankings]


@pytest.mark.parametrize("column", ["speech", "writing", "subtitles", "place", "person", "name"])
def test_a_column_ranks_as_any_other_does(ranked, column):
    as_brand = ranked("brand")
    rankings = ranked(column)
    assert scores(rankings) == scores(as_brand)
    assert rankings[QUERIES.index("heirloom")][0].matched == {column: ["heirloom"]}
