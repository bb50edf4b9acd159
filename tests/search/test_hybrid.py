"""One search box: names, captions, keywords, places, years and fields."""

import json
import unicodedata
from pathlib import Path

import pytest
from PIL import Image
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError

pytestmark = pytest.mark.each_store

NFD = unicodedata.normalize("NFD", "München")
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>{}</rdf:li></rdf:Bag>
</dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def write_photo(path, number, year=None):
    exif = Image.Exif()
    exif[0x8769] = {0x9003: f"{year}:07:01 12:00:00"} if year else {}
    Image.open(write_picture(path, number)).copy().save(path, exif=exif)


@pytest.fixture(scope="module")
def archive(tmp_path_factory, backbone, place):
    root = tmp_path_factory.mktemp("words") / "all"
    names = [f"misc/{n}.png" for n in range(60)]
    names += ["春节外婆家/a.png", f"{NFD}/b.png", "WH-1000XM4.png", "48213.png", "48218.png"]
    names += ["A night at the Old house/d.png", "SummerCamp/e.png", "DSC04103.png"]
    names += ["kept.png", "takeout.png", "told.png", "other.png"]
    for number, name in enumerate(names):
        write_photo(root / name, number)
    for year in 2018, 2019:
        write_photo(root / f"Cousins' reunion/c{year % 10}.png", year, year)
    (root / "kept.png.xmp").write_text(XMP.format("heirloom"))
    takeout = {"title": "takeout.png", "people": [{"name": "Anna Lind"}]}
    takeout["geoData"] = {"latitude": 38.72, "longitude": -9.14}
    (root / "takeout.png.json").write_text(json.dumps(takeout))
    (root / "told.txt").write_text("the old mill by the weir")
    (root / "other.txt").write_text("the mill is old")
    (collection := Collection(place(root.with_name("c")))).add(root, backbone=backbone)
    return collection


def stems(hits):
    return [Path(hit.path).stem for hit in hits]


@pytest.mark.parametrize(
    ("query", "first", "matched"),
    [
        ("cousins reunion 2019", "c9", {"folder": ["Cousins' reunion"], "year": ["2019"]}),
        ("Reunion, 2018!", "c8", {"folder": ["Cousins' reunion"], "year": ["2018"]}),
        ("外婆家", "a", {"folder": ["春节外婆家"]}),
        ("munchen", "b", {"folder": [NFD]}),
        ("wh1000xm4", "WH-1000XM4", {"name": ["WH-1000XM4"]}),
        ("where are my wireless WH-1000XM4 headphones", "WH-1000XM4", {"name": ["WH-1000XM4"]}),
        ("48213.png", "48213", {"name": ["48213"]}),
        ("an heirloom", "kept", {"keyword": ["heirloom"]}),
        ("someone playing the guitar somewhere in Lisbon", "takeout", {"place": ["Lisbon"]}),
        ("summer camp", "e", {"folder": ["SummerCamp"]}),
        ("4103", "DSC04103", {"name": ["DSC04103"]}),
        ("the old house", "d", {"folder": ["A night at the Old house"]}),
        ("anna", "takeout", {"person": ["Anna Lind"]}),
        ("the mill is old", "other", {"caption": ["the mill is old"]}),
    ],
)
def test_what_is_known_of_a_photo_finds_it(archive, query, first, matched):
    hits = archive.search(query, k=3, parse=False)
    assert (stems(hits)[0], hits[0].matched) == (first, matched)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize("query", ["a horse", "at the beach", "old man", "city at night"])
def test_everyday_words_in_a_name_do_not_outweigh_the_scene(archive, query):
    worded, plain = (archive.search(query, k=99, words=words) for words in (True, False))
    [gain] = {
        a.score - b.score for a in worded for b in plain if a.id == b.id and stems([a]) == ["d"]
    }
    assert gain < 0.1 * 12  # Of the room above, as it is set here.


def test_other_items_score_as_they_do_without_words(archive):
    worded, plain = (archive.search("48213", k=99, words=words) for words in (True, False))
    assert worded[1:] == [hit for hit in plain if Path(hit.path).stem != "48213"]
    assert not any(hit.matched for hit in plain)
    assert archive.search("48213", mode="hamming") == archive.search(
        "48213", mode="hamming", words=False
    )


@pytest.mark.parametrize(
    ("query", "found"),
    [('red "old mill"', ["told"]), ("“mill is”", ["other"]), ('"mill old"', []), ('"外婆"', ["a"])],
)
def test_a_phrase_in_quotes_must_match(archive, query, found, caplog):
    assert stems(archive.search(query)) == found
    assert ("No image has the words in quotes" in caplog.text) == (not found)


@pytest.mark.parametrize(
    "query", ['15" or 17" red', 'a "red', "NEAR(a* OR -b) c:d ^", "?!", '""', "\\"]
)
def test_other_punctuation_is_only_text(archive, query):
    assert len(archive.search(query, k=5)) == 5


def test_a_captions_hit_names_its_image(archive):
    [hit] = archive.search("the old mill by the weir", find="texts", k=1)
    assert (Path(hit.image).name, hit.path, hit.kind) == ("told.png", None, "text")
    assert hit.score == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("folder", "found"), [("*REUNION*", {"c8", "c9"}), ("Münch?n", {"b"}), ("München", {"b"})]
)
def test_a_folder_by_a_pattern_or_in_another_spelling(archive, folder, found):
    assert set(stems(archive.search("red", folder=folder))) == found


def test_a_date_filter_counts_the_undated(archive, caplog):
    assert stems(archive.search("red", since="2019年")) == ["c9"]
    assert caplog.messages == ["Left out for having no date: 72 images."]


def test_decomposed_queries_and_nul_in_a_folder(archive, monkeypatch):
    assert archive.search(NFD) == archive.search("München")
    with pytest.raises(HxmanError, match="NUL"):
        archive.search("red", folder="/a\0")


def test_new_words_encode_nothing(collection, photos, encoded):
    def matched(word):
        return {Path(hit.path).name for hit in collection.search(word) if hit.matched}

    for word in "heirloom", "allotment":
        (photos / "1.xmp").write_text(XMP.format(word))
        assert collection.add().updated == 1
        assert matched(word) == {"1.png"}
    (photos / "Lake").mkdir()
    (photos / "2.png").rename(photos / "Lake/2.png")
    collection.add()
    (photos / "Lake").rename(photos / "Fjord")
    (photos / "1.xmp").unlink()
    collection.add()
    assert [*map(matched, ("heirloom", "allotment", "lake", "fjord"))] == [*[set()] * 3, {"2.png"}]
    assert encoded["images"] == 0


def test_a_caption_follows_its_photos_date(collection, photos):
    (photos / "0.txt").write_text("red")
    for year in None, 2019, 2021:
        write_photo(photos / "0.png", 0, year)
        collection.add()
        assert len(collection.search("red", find="texts", since="2019", until="2020")) == (
            year == 2019
        )


@pytest.mark.parametrize("trained", [False, True])
def test_more_like_this_needs_no_file(collection, photos, model, trained, encoded):
    collection.add(model=model if trained else None)
    expected = collection.search(image=photos / "3.png", mode="hamming")
    photos.rename(photos.with_name("unplugged"))
    [own] = [hit.id for hit in expected if hit.path.endswith("3.png")]
    encoded["images"] = 0
    hits = collection.search(like=own, mode="hamming")
    assert [(hit.id, hit.distance) for hit in hits] == [(hit.id, hit.distance) for hit in expected]
    assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in expected], abs=0.03)
    assert encoded["images"] == 0


@pytest.fixture(scope="module")
def shop(tmp_path_factory, backbone, place):
    """Photo n is of a product in three sizes, of which size n % 3 is in stock."""
    root, rows = (
        tmp_path_factory.mktemp("sizes"),
        [("image", "text", "sku", "size", "stock", "price", "line")],
    )
    for n in range(40):
        write_picture(root / f"{n}.png", n)
        for place_of_size, size in enumerate("SML"):
            line = "rare" if n == 39 else "" if n % 2 else "usual"
            rows.append(
                (
                    f"{n}.png",
                    "a shirt",
                    f"K{n:03}{size}",
                    size,
                    place_of_size == n % 3,
                    f"{n}.90",
                    line,
                )
            )
    (collection := Collection(place(root / "c"))).add(
        write_rows(root / "p.csv", rows), backbone=backbone
    )
    return collection


@pytest.mark.parametrize("mode", ["best", "hamming"])
@pytest.mark.parametrize(
    ("only", "skus"),
    [
        ({"fields": {"stock": True, "price": 1.9}}, ["K001M"]),
        ({"fields": {"stock": "true", "size": "S", "price": "1.90"}}, []),
        ({"where": ["size=S", "stock=true", "price<7"]}, ["K000S", "K003S", "K006S"]),
        ({"where": ["size!=S|M", "stock!=false", "price>=35"]}, ["K035L", "K038L"]),
    ],
)
def test_rows_that_share_a_photo_keep_their_own_fields(shop, only, skus, mode):
    assert sorted(hit.fields["sku"] for hit in shop.search("red", k=3, mode=mode, **only)) == skus


def test_a_sku_finds_its_own_row(shop):
    [hit] = shop.search("k017l", k=1)
    assert (hit.fields["size"], hit.fields["price"], hit.matched) == (
        "L",
        "17.90",
        {"sku": ["K017L"]},
    )


@pytest.mark.parametrize("find", ["images", "texts"])
@pytest.mark.parametrize(("field", "groups"), [("Line", 3), ("price", 5)])
def test_groups_are_the_best_of_each_value(shop, field, groups, find):
    firsts = {}
    for hit in shop.search("red", k=999, find=find):
        firsts.setdefault(hit.fields[field.lower()], hit.id)
    hits = shop.search("red", k=5, group_by=field, find=find)
    assert [hit.id for hit in hits] == list(firsts.values())[:groups]


def test_a_photo_stands_for_each_of_its_rows_groups(shop):
    hits = shop.search("red", group_by="size", where=["size!=M"])
    assert [hit.fields["size"] for hit in hits] == ["S", "L"]


def test_very_long_names_and_values(tmp_path, collection):
    long = "狗" * 20_000
    rows = [
        ("image", "labels", long),
        ("photos/0.png", long, long),
        ("photos/1.png", "", long + "s"),
    ]
    collection.add(write_rows(tmp_path / "p.csv", rows))
    for only in {"labels": [long]}, {"fields": {long: long}}:
        assert stems(collection.search("red", **only)) == ["0"]


def test_an_exact_word_is_found_among_many_that_hold_it(tmp_path, collection):
    lines = [f"mug {n}" for n in range(60)]
    rows = [(write_picture(tmp_path / f"m/{n}.png", n), line) for n, line in enumerate(lines)]
    collection.add(table := write_rows(tmp_path / "p.csv", [("image", "text"), *rows]))
    last = next(
        h.path for h in collection.search("mug", k=99, words=False)[::-1] if "/m/" in h.path
    )
    rows = [(path, "Mug" if str(path) == last else line) for path, line in rows]
    collection.add(write_rows(table, [("image", "text"), *rows]))
    assert collection.search("mug", k=1)[0].path == last


@pytest.mark.parametrize("query", ["mill", "misc 7", "reunion in Lisbon 2019", "old misc photo"])
def test_the_best_few_begin_the_whole_ranking(archive, query):
    assert archive.search(query, k=3) == archive.search(query, k=99)[:3]


def test_a_hit_shows_the_source_whose_row_passed(tmp_path, collection):
    for name, row in {"a": ("price", 5), "b": ("price", 50), "c": ("colour", "red")}.items():
        rows = zip(("image", "photos/0.png"), row, strict=True)
        collection.add(write_rows(tmp_path / f"{name}.csv", rows))
    for test, price in ("price<10", "5"), ("price>10", "50"):
        [hit] = collection.search("red", where=[test, "colour=red"])
        assert hit.fields == {"price": price, "colour": "red"}


def test_a_field_is_no_period_and_an_existing_folder_no_pattern(tmp_path, collection):
    files = [write_picture(tmp_path / name / "a.png", 7) for name in ("Why?", "Whys")]
    rows = zip(files, ("2024", "2024-06-01"), ("10%", "$10"), strict=True)
    collection.add(write_rows(tmp_path / "p.csv", [("image", "sold", "off"), *rows]))
    for only in {"fields": {"sold": 2024}}, {"fields": {"off": "10%"}}, {"folder": files[0].parent}:
        assert [hit.path for hit in collection.search("red", **only)] == [str(files[0])]


def test_prices_with_a_currency_and_values_with_a_unit(tmp_path, collection, caplog):
    prices = "1,299.00 USD", "1,299円", "15.00 USD", "CHF 19.90", "R$ 12.90"
    rows = [(f"photos/{n}.png", p, "1,200 kg", f"{n + 1}-Jun-24") for n, p in enumerate(prices)]
    rows += [("", "9", "", "")]
    collection.add(write_rows(tmp_path / "p.csv", [("image", "price", "weight", "sold"), *rows]))
    assert "with no image and no text are left out: 1, from line 7 on" in caplog.text
    assert sorted(stems(collection.search("red", where=["price<30"]))) == ["2", "3", "4"]
    assert stems(collection.search("red", where=["sold>2024-06-04"])) == ["4"]
    assert collection.search("red", where=["weight<3", "cost<3"]) == []
    assert "Values of 'weight' with a unit" in caplog.text
    assert "no field called cost" in caplog.text
