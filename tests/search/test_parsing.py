"""What the search box understands, and what it leaves alone."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from films import tune, write_sound, write_video
from PIL import ExifTags, Image
from tiny import write_picture

from hxman import Collection
from hxman.encoders.speech import Transcriber

pytestmark = pytest.mark.each_store

MUNICH = 48.137, 11.575
JINAN = 36.668, 116.997
CARDIFF = 51.480, -3.180
NEW_YORK = 40.714, -74.006
ISTANBUL = 41.014, 28.950
SYDNEY = -33.868, 151.207
FLORENCE = 43.770, 11.255
NICE = 43.700, 7.265
IPHONE = "Apple", "iPhone 12"
NIKON = "NIKON CORPORATION", "NIKON D750"

# Each photo's day, position, camera and people.
PHOTOS = {
    "Lake trip/a": ("2015:07:04", MUNICH, NIKON, ["Emma", "Tom"]),
    "Lake trip/b": ("2015:08:09", MUNICH, NIKON, ["Emma"]),
    "外婆家/c": ("2020:01:25", JINAN, None, []),
    "外婆家/d": ("2020:06:01", JINAN, None, []),
    "dog/e": ("2018:12:25", CARDIFF, IPHONE, ["May"]),
    "dog/f": ("2024:05:20", NEW_YORK, IPHONE, []),
    "dog/IMG_2015": ("2024:07:01", ISTANBUL, None, []),
    "dog/g": ("2023:10:10", SYDNEY, None, []),
    "Christmas/h": ("2021:12:19", None, None, []),
    "2015/i": (None, None, None, []),
    "roast turkey/j": (None, None, None, []),
    "Wales/k": (None, None, None, []),
}
PRODUCTS = {
    "leather": ("brown leather sandals", "45.00"),
    "rubber": ("blue rubber sandals", "12.50"),
    "vegan": ("leather-free sandals", "30"),
    "book": ("Men Without Women", "9"),
    "list": ("30 Under 30 poster", "99"),
    "socks": ("no show socks", "5"),
    "case": ("iphone case", "1,250.00"),
}
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"><ext:PersonInImage>
<rdf:Bag>{}</rdf:Bag></ext:PersonInImage></rdf:Description></rdf:RDF></x:xmpmeta>"""


def write_photo(path, number, day, position, camera, people):
    exif = Image.Exif()
    if day:
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{day} 12:00:00"}
    if position:
        north, east = position
        exif[ExifTags.IFD.GPSInfo] = {
            ExifTags.GPS.GPSLatitudeRef: "N" if north > 0 else "S",
            ExifTags.GPS.GPSLatitude: (abs(north), 0, 0),
            ExifTags.GPS.GPSLongitudeRef: "E" if east > 0 else "W",
            ExifTags.GPS.GPSLongitude: (abs(east), 0, 0),
        }
    if camera:
        exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = camera
    xmp = XMP.format("".join(f"<rdf:li>{name}</rdf:li>" for name in people))
    Image.open(write_picture(path, number)).copy().save(path, exif=exif, xmp=xmp.encode())


@pytest.fixture(scope="module")
def archive(tmp_path_factory, backbone, place):
    root = tmp_path_factory.mktemp("family")
    for number, (name, facts) in enumerate(PHOTOS.items()):
        write_photo(root / "Backup 2023-10-31" / f"{name}.jpg", number, *facts)
    write_video(root / "Backup 2023-10-31/dog/film.mp4", [(1, 1)])
    collection = Collection(place(root / "c"))
    collection.add(root / "Backup 2023-10-31", backbone=backbone, with_=["videos"])
    collection._service.today = lambda: date(2025, 7, 4)
    return collection


@pytest.fixture(scope="module")
def shop(tmp_path_factory, backbone, place):
    root = tmp_path_factory.mktemp("shop")
    collection = Collection(place(root / "c"))
    write_picture(root / "pictures/logo.png", 0)
    collection.add(root / "pictures", backbone=backbone)
    collection.upsert(
        {"key": key, "text": title, "fields": {"Price": price}}
        for key, (title, price) in PRODUCTS.items()
    )
    return collection


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory, backbone, place):
    """An archive in which people, scans and files have the words of places and dates."""
    root = tmp_path_factory.mktemp("namesakes")
    photos = {
        "duomo": ("1987:05:19", FLORENCE, ("samsung", "SM-G991B"), []),
        "nice": ("2018:05:19", NICE, None, []),
        "webb": ("2019:01:01", None, None, ["Florence Webb", "Theresa May"]),
        "IMG_20180519": ("2021:01:01", None, None, []),
        "aeon 17.04.2018 total 81.80 S117": (None, None, None, []),
        "tesco 2018": (None, None, None, []),
    }
    for number, (name, facts) in enumerate(photos.items()):
        write_photo(root / "all" / f"{name}.jpg", number, *facts)
    collection = Collection(place(root / "c"))
    collection.add(root / "all", backbone=backbone)
    return collection


@pytest.fixture(scope="module")
def brands(tmp_path_factory, backbone, place):
    """A shop whose titles look like prices and negations."""
    root = tmp_path_factory.mktemp("brands")
    collection = Collection(place(root / "c"))
    write_picture(root / "pictures/logo.png", 0)
    collection.add(root / "pictures", backbone=backbone)
    titles = [
        *("Moto Max 90 shoes", "Note 10 phone", "lens 70-200", "Non-stick pan", "Nonslip mat"),
        *("Leather belt", "Vegan belt, no leather", "leather-free bag", "真皮腰带", "无糖绿茶"),
    ]
    collection.upsert({"key": title, "text": title, "fields": {"price": 80}} for title in titles)
    return collection


def found(collection, text, **options):
    hits = collection.search(text, k=99, **options)
    return {hit.key or Path(hit.path).stem for hit in hits}


def understood(collection, text, **options):
    return [str(reading) for reading in collection.search(text, **options).understood]


def test_a_query_of_constraints_lists_what_matches(archive):
    expected = {
        "july 2015": "a",
        "last summer": "IMG_2015",
        "on this day": "a",
        "2020年春节的照片": "c",
        "pictures from 2018 or 2020": "c d e",
        "USA": "f",
        "photos we took in NYC": "f",
        "our trip to München": "a b",
        "in Cardiff or in Turkey": "e IMG_2015 j",
        "在济南拍的照片": "c d",
        "中國 june 2020": "d",
        "taken with my iphone": "e f",
        "nikon d750 august 2015": "b",
        "all videos": "film",
    }
    for text, names in expected.items():
        assert found(archive, text) == set(names.split()), text
        assert archive.search(text).strong == len(names.split()), text


def test_the_option_takes_the_same_names_of_places(archive):
    for name in "UK", "the UK", "Cymru", "英国", "cardiff", "Cardiff, UK":
        assert found(archive, "dog", places=[name]) == {"e"}, name
    assert found(archive, "dog", places=["Cardiff, Germany"]) == set()


def test_filler_changes_nothing(archive):
    for plain, *wordy in [
        ("lake trip", "lake trip photos", "show me pictures of the lake trip", "our lake trip"),
        ("Emma", "Emma's pics", "where are my photos of Emma?"),
        ("lake trip 2015", "the lake trip of 2015", "2015 lake trip photos"),
        ("外婆家", "我想看外婆家的照片"),
    ]:
        for text in wordy:
            assert archive.search(text) == archive.search(plain), text


def test_a_scene_is_searched_among_what_the_constraints_leave(archive):
    filtered = archive.search("red", since="2020", until="2020")
    shown = {"year": ["2020"]}
    assert archive.search("red in 2020") == [replace(hit, matched=shown) for hit in filtered]
    assert archive.search("red video") == archive.search("red", find="videos")
    assert found(archive, "春节外婆家") == {"c"}


def test_items_that_have_the_words_are_not_hidden(archive):
    assert found(archive, "christmas") == {"e", "h"}
    assert found(archive, "turkey") == {"IMG_2015", "j"}
    assert found(archive, "Wales") == {"e", "k"}  # But not New South Wales.
    assert found(archive, "dog in 2015") == {"a", "b", "i"}  # But not a camera's number.
    assert found(archive, "dog in 2023") == {"g"}  # Nor the whole backup.
    assert found(archive, "dog in october 2023") == {"g"}


def test_a_hit_shows_where_it_has_what_was_named(archive):
    assert archive.search("Tom in München, 2015, nikon")[0].matched == {
        "place": ["Munich"],
        "year": ["2015"],
        "camera": ["NIKON D750"],
        "person": ["Tom"],
    }


def test_a_name_is_no_month(archive):
    assert understood(archive, "May") == []
    assert Path(archive.search("May")[0].path).stem == "e"
    assert understood(archive, "dog in May") == ["date: --05"]


def test_a_person_is_no_place_and_no_month(namesakes):
    for text in "Firenze", "佛罗伦萨", "photos taken in Florence":
        assert found(namesakes, text) == {"duomo"}, text
    assert found(namesakes, "Florence") == {"duomo", "webb"}
    assert understood(namesakes, "Florence Webb") == []
    assert understood(namesakes, "Theresa May 2019") == ["date: 2019"]


def test_a_date_may_be_written_in_an_item(namesakes):
    aeon = "aeon 17.04.2018 total 81.80 S117"
    for text, names in {
        "april 2018": {aeon},
        "17 april 2018": {aeon},
        "march 2018": set(),
        "tesco march 2018": {"tesco 2018"},
        "20180519": {"nice", "IMG_20180519"},
        "the 80s": {"duomo"},
        "the 80's": {"duomo"},
        "the 70s": set(),
        "boxing day": set(),
    }.items():
        assert found(namesakes, text) == names, text


def test_a_part_of_a_place_name_has_no_other_forms(namesakes):
    assert any(hit.matched for hit in namesakes.search("Alpes"))
    assert not any(hit.matched for hit in namesakes.search("the Alps"))


def test_these_have_no_scene(namesakes):
    for text, count in {
        "all my photos": 6,
        "所有照片": 6,
        "south of France": 1,
        "samsung galaxy": 1,
    }.items():
        hits = namesakes.search(text)
        assert (len(hits), hits.strong) == (count, count), text


def test_a_scene_is_left_as_it_is(archive):
    for text in [
        "two dogs play in the fall leaves",
        "a man not wearing a shirt",
        "a man with no shirt is sitting on a bench",
        "A woman in a blue coat with no hat.",
        "a woman takes a picture",
        "a man holding an iphone",
        *("christmas tree", "roast turkey", "video game", "picture frame", "no parking"),
        *("t-shirt", "frost -5", "AB-2015", "IMG 2015", '"july 2015"', "shoes under 30", "圣诞树"),
        *("dog running free", "dog free kick", "非洲", "无人机", "kids older than 10 years"),
    ]:
        hits = archive.search(text)
        assert (hits, hits.understood) == (archive.search(text, parse=False), []), text


def test_negation_leaves_out_what_has_the_word(archive):
    everything = found(archive, "dog")
    for text, names in {
        "Emma without Tom": "a",
        "Emma -Tom": "a",
        "dog -Wales": "e k",
        "dog outside the UK": "e",
        "dog but not in 2024": "f IMG_2015",
        "red, no lakes or turkeys": "a b j IMG_2015",
        "狗，不要外婆": "c d",
    }.items():
        assert everything - found(archive, text) == set(names.split()), text


def test_negation_subtracts_what_can_be_seen(archive):
    expected = archive.search("red", subtract=[(0.5, "blue")])
    for text in "red without blue", "red with no blue", "red -blue":
        assert archive.search(text) == expected != archive.search("red")


def test_when_nothing_fits(archive):
    hits = archive.search("berlin 2023")
    assert hits.strong == 0
    assert "reading.unvisited" in [notice.code for notice in hits.notices]

    hits = archive.search("Munich 2020")
    assert hits == []
    assert "omission.none_passes" in [notice.code for notice in hits.notices]


def test_notes_count_what_has_no_date_or_place(archive):
    def left_out(text):
        return {notice.code: notice.parameters["count"] for notice in archive.search(text).notices}

    assert left_out("red in 2015") == {"omission.undated": 3}
    assert left_out("red in Wales") == {"omission.unplaced": 4}


def test_each_reading_can_be_undone(archive):
    text = "dog videos from Cardiff before 2019 without Tom"
    readings = archive.search(text).understood
    assert [(reading.kind, reading.text, reading.value) for reading in readings] == [
        ("kind", "videos", "videos"),
        ("place", "Cardiff", "Cardiff"),
        ("date", "before 2019", "../2018"),
        ("without", "without Tom", "Tom"),
    ]
    assert readings[1].remainder == "dog videos before 2019 without Tom"
    for undone in readings:
        others = [str(reading) for reading in readings if reading != undone]
        assert understood(archive, text, literal=[undone.text]) == others
    assert understood(archive, text, parse=False) == []


def test_several_kinds(tmp_path, backbone, place, monkeypatch):
    monkeypatch.setattr("hxman.models.recognition.converted", lambda name: None)
    monkeypatch.setattr(Transcriber, "__init__", lambda *_: None)
    monkeypatch.setattr(Transcriber, "passages", lambda *_: [])
    write_picture(tmp_path / "all/a.png", 0)
    write_video(tmp_path / "all/b.mp4", [(1, 1)])
    write_sound(tmp_path / "all/c.flac", tune(1))
    collection = Collection(place(tmp_path / "c"))
    collection.add(tmp_path / "all", backbone=backbone, with_=["videos", "speech"])

    for text, shown, names in [
        ("videos or recordings", "kind: videos or recordings", {"b", "c"}),
        ("videos or clips", "kind: videos", {"b"}),
        ("no videos or recordings", "without: videos or recordings", {"a"}),
    ]:
        assert (understood(collection, text), found(collection, text)) == ([shown], names), text


def test_prices(shop):
    for text, keys in {
        "sandals under 20": "rubber book socks",
        "sandals under $12.50": "book socks",
        "sandals over 1,000 dollars": "case",
        "sandals between 30 and 45": "vegan leather",
        "€10-€40 sandals": "rubber vegan",
        "30元以下的凉鞋": "rubber vegan book socks",
        "不超过十块钱": "book socks",
        "sandals under twenty five dollars": "rubber book socks",
        "一千二以上": "case",
        "between ninety and two hundred": "list",
        "under 30": "rubber book socks list",
    }.items():
        assert found(shop, text) == set(keys.split()), text
    assert shop.search("30 under 30")[0].key == "list"


def test_a_shop_reads_only_what_it_has_data_for(shop):
    for text in [
        *("iphone case", "sandals 2019", "summer sandals", "sandals USA", "sandals video"),
        *("mens no show socks", "sandals under 30 cm", "sandals for kids under 5", "sandals 38-40"),
    ]:
        assert understood(shop, text) == [], text


def test_a_name_or_a_size_is_no_price(brands):
    for text in [
        *("moto max 95", "air max 95", "iphone 13 pro max 256", "note 10 max", "lens 70-200"),
        *("shoes 40-45", "shoes size 30-40", "shoes 50-100 cm"),
    ]:
        assert understood(brands, text) == [], text
    for text, prices in {
        "moto max 90 under 150": "price<150",
        "moto max $95": "price<=95",
        "shoes max 95": "price<=95",
        "shoes 50-100": "price>=50 and price<=100",
    }.items():
        assert [reading.value for reading in brands.search(text).understood] == [prices], text


def test_an_affix_negates_unless_the_items_are_called_so(brands):
    for text in "non leather belt", "non-leather belt", "leather free belt", "leather-free belt":
        assert found(brands, "belt") - found(brands, text) == {"Leather belt"}, text
    assert found(brands, "腰带") - found(brands, "非真皮腰带") == {"真皮腰带"}
    for text, first in {
        "non stick pan": "Non-stick pan",
        "non-stick wok": "Non-stick pan",
        "non-slip mat": "Nonslip mat",
        "leather free bag": "leather-free bag",
        "无糖绿茶": "无糖绿茶",
    }.items():
        hits = brands.search(text)
        assert (hits[0].key, hits.understood) == (first, []), text


def test_a_title_may_deny_the_word_too(shop):
    assert found(shop, "sandals") - found(shop, "sandals not leather") == {"leather"}
    assert shop.search("men without women")[0].key == "book"
