"""Filters and weighted queries."""

from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny import colour_of, write_picture, write_rows

from hxman import Collection, HxmanError

pytestmark = pytest.mark.each_store

TAKEN = {0: "2020:12:31 23:59:59", 1: "2021:01:01 00:00:00", 2: "2021:06:30 12:00:00"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, backbone, place):
    """Twelve photos, the odd ones in a folder of their own; the first three are dated."""
    root, rows = tmp_path_factory.mktemp("shop"), [("image", "text", "labels", "Size")]
    for n in range(12):
        name = f"{'trips/Odd_%' if n % 2 else 'trips'}/{n}.png"
        picture, exif = write_picture(root / name, n), Image.Exif()
        if n in TAKEN:
            exif[0x8769] = {0x9003: TAKEN[n]}
            Image.open(picture).copy().save(picture, exif=exif)
        rows.append((name, str(n), f"{colour_of(n)}|all", "XL" if n < 4 else "s"))
    collection = Collection(place(root / "c"))
    collection.add(root / "trips", write_rows(root / "p.csv", rows), backbone=backbone)
    return collection


def numbers(hits):
    return [int(hit.text or Path(hit.path).stem) for hit in hits]


@pytest.mark.parametrize("find", ["images", "texts"])
@pytest.mark.parametrize("mode", ["best", "hamming"])
@pytest.mark.parametrize(
    ("only", "passing"),
    [
        ({"folder": "odd_%"}, range(1, 12, 2)),
        ({"folder": "trips/Odd_%/"}, range(1, 12, 2)),
        ({"folder": "trip"}, []),
        ({"since": "2021"}, [1, 2]),
        ({"until": "2021/1"}, [0, 1]),
        ({"since": date(2021, 6, 30), "until": "2021-06-30"}, [2]),
        ({"labels": ["Red", "all"]}, [0, 3, 6, 9]),
        ({"labels": ["red' OR 1=1 --"]}, []),
        ({"fields": {"size": "xl"}, "folder": "Odd_%", "labels": ["red"]}, [3]),
    ],
)
def test_filters_apply_before_the_top_k(shop, find, mode, only, passing):
    everything = numbers(shop.search("red", find=find, mode=mode, k=99))
    found = numbers(shop.search("red", find=find, mode=mode, k=3, **only))
    assert found == [n for n in everything if n in passing][:3]


def test_a_folder_by_its_path(shop):
    folder = Path(shop.info()["sources"][0]) / "Odd_%"
    assert sorted(numbers(shop.search("red", folder=folder))) == [*range(1, 12, 2)]


def test_a_filter_sees_a_changed_field(tmp_path, collection):
    for price in 5, 6:
        rows = [("image", "text", "price"), ("photos/0.png", "red", price)]
        collection.add(write_rows(tmp_path / "p.csv", rows))
        assert len(collection.search("red", fields={"price": 6})) == price - 5


def test_the_least_score(shop):
    hits = shop.search("red")
    assert shop.search("red", min_score=hits[3].score) == hits[:4]


def test_the_words_of_a_text_count_by_its_weight(shop):
    def gain_of_the_green(**query):
        worded, plain = (shop.search("red", k=99, words=on, **query) for on in (True, False))
        green = next(hit for hit in worded if colour_of(*numbers([hit])) == "green")
        return green.score - next(hit.score for hit in plain if hit.id == green.id)

    gains = [gain_of_the_green(add=[(weight, "green")]) for weight in (0.01, 0.3)]
    assert gain_of_the_green(subtract=[(0.3, "green")]) < 0 < gains[0] < gains[1]


def test_a_weighted_query_scores_as_the_sum_of_its_parts(shop):
    def scores(*text, **query):
        hits = shop.search(*text, find="images", k=99, words=False, **query)
        return np.array([hit.score for hit in sorted(hits, key=lambda hit: hit.id)])

    picture = Path(shop.search("blue")[0].path)
    mixed = scores("red", add=[(4, picture)], subtract=[(0.5, "green")])
    summed = scores("red") + 2 * scores(image=picture) - 0.5 * scores("green")
    np.testing.assert_allclose(mixed / np.linalg.norm(mixed), summed / np.linalg.norm(summed), 1e-3)


@pytest.mark.parametrize("mode", ["best", "hamming"])
def test_a_part_with_all_the_weight_decides(shop, mode):
    assert shop.search(add=[(9, "red"), (0, "blue")], mode=mode, k=3)[0].distance == (
        shop.search("red", mode=mode, k=3)[0].distance
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "01/02/2024"}, "is no date"),
        ({"until": "2024-13"}, "is no date"),
        ({"since": "2024", "until": "2023"}, "backwards"),
        ({"add": "blue"}, "Give a list"),
        ({"labels": "red"}, "Give a list"),
        ({"add": [(float("nan"), "blue")]}, "weight must be"),
        ({"min_score": 15}, "from -1 to 1"),
    ],
)
def test_misuse_is_explained(shop, options, message):
    with pytest.raises(HxmanError, match=message):
        shop.search("red", **options)


def test_the_filter_that_nothing_passes_is_named(shop, caplog):
    assert shop.search("red", labels=["red"], fields={"Price": 29}) == []
    assert caplog.messages == ["No image has the field price=29."]
