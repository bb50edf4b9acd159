"""Words as people type them: other forms, typos, scripts, codes and amounts."""

from pathlib import Path

import pytest
from films import tune, write_sound
from PIL import Image
from tiny import write_picture, write_rows

from hxman import Collection
from hxman.core.items import Segment
from hxman.encoders.ocr import WritingReader
from hxman.encoders.speech import Transcriber
from hxman.schema.word_forms import forms_of
from hxman.search.phrases import WordOrder

pytestmark = pytest.mark.each_store

PRODUCTS = {
    "jeans": ("Wrangler Men Jeans", "002313121", "12"),
    "shirt": ("Puma Tshirts", "PU-88210-XL", "501"),
    "levis": ("Levis 501 Original", "LV-1", "3"),
    "polo": ("U.S. Polo Cap", "US-2", "4"),
    "watch": ("Men's Watch", "WA-3", "5"),
    "rock": ("Sheetrock Panel", "SH-4", "6"),
    "saw": ("Table Saw Blade", "SA-5", "7"),
    "knives": ("Kitchen Knives", "KN-6", "8"),
    "peach": ("Peach Scarf", "PE-7", "9"),
    "foot": ("腳踏車", "FO-8", "10"),
    "wales": ("Map of Wales", "MA-9", "11"),
    "phone": ("Ring 020 7946 0958", "SK-017408", "14"),
    "pen": ("Notepad 02071838750", "NP-002", "15"),
    "battery": ("Rechargeable Battery", "BA-10", "13"),
}
WRITING = {
    "total": ["TOTAL 1,249.50", "No. 7730051"],
    "other": ["TOTAL 1,249.60", "No. 7730057", "CHANGE 9.40"],
    "sign": ["MIND THE", "GAP PLEASE"],
}
SAID = "Ethel Beard was the first to arrive"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, backbone, place):
    """Products with codes and stock, scans with writing, and a recording."""
    root = tmp_path_factory.mktemp("words")
    rows = [("image", "text", "sku", "stock")]
    for number, cells in enumerate(PRODUCTS.values()):
        rows.append((write_picture(root / f"p/{number}.png", number), *cells))
    lines = {}
    for number, (name, writing) in enumerate(WRITING.items(), len(PRODUCTS)):
        scan = write_picture(root / f"scans/{name}.png", number)
        lines[Image.open(scan).tobytes()] = tuple(writing)
    write_sound(root / "scans/MEM_0002.flac", tune(1))

    collection = Collection(place(root / "c"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WritingReader, "__init__", lambda _: None)
        patch.setattr(WritingReader, "lines", lambda _, one: lines.get(one.tobytes(), ()))
        patch.setattr("hxman.models.recognition.converted", lambda name: None)
        patch.setattr(Transcriber, "__init__", lambda *_: None)
        patch.setattr(Transcriber, "passages", lambda *_: [Segment("text", 0, 1, SAID)])
        table = write_rows(root / "p.csv", rows)
        collection.add(table, root / "scans", backbone=backbone, with_=["writing", "speech"])
    return collection


def name_of(hit):
    stem = Path(hit.path).stem
    return list(PRODUCTS)[int(stem)] if stem.isdigit() else stem


def matching(collection, query):
    """Return the items in which some of the query's words are found."""
    return [name_of(hit) for hit in collection.search(query, k=99) if hit.matched]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("watches", "watch"),
        ("knife", "knives"),
        ("batteries", "battery"),
        ("t-shirt", "shirt"),
        ("sheet rock", "rock"),
        ("tablesaw", "saw"),
        ("wrang", "jeans"),
        ("Wlaes", "wales"),
        ("wranggler", "jeans"),
        ("rechargable", "battery"),
        ("脚踏车", "foot"),
    ],
)
def test_another_form_of_a_word_finds_it(mixed, query, found):
    assert matching(mixed, query) == [found]


@pytest.mark.parametrize(
    "forms", ["hike hikes hiked hiking", "sky skies", "party parties", "run running", "bus buses"]
)
def test_each_form_of_a_word_leads_to_the_others(forms):
    assert all(forms_of(word) >= set(forms.split()) for word in forms.split())


def test_a_real_word_is_never_taken_for_a_typo(mixed):
    assert matching(mixed, "beach") == []


def test_a_possessive_is_no_initial(mixed):
    assert set(matching(mixed, "men's")) == {"watch", "jeans"}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("MEM_0002.flac", "MEM_0002"),
        ("mem 0002", "MEM_0002"),
        ("2313121", "jeans"),
        ("PU-882", "shirt"),
        ("pu88210xl", "shirt"),
        ("sk-17408", "phone"),
        ("np2", "pen"),
        ("02079460958", "phone"),
        ("020 7183 8750", "pen"),
        ("9,40", "other"),
        ("1249.5", "total"),
        ("1249.50", "total"),
        ("1249,50", "total"),
        ("1.249,60", "other"),
        ("7730057", "other"),
    ],
)
def test_an_identifier_comes_first(mixed, query, first):
    hits = mixed.search(query)
    assert (name_of(hits[0]), hits[0].near) == (first, False)
    assert hits[0].matched


def test_a_near_number_is_marked_and_comes_after_the_true_one(mixed):
    exact, near, other = mixed.search("7730051", k=3)
    assert [(name_of(hit), hit.near) for hit in (exact, near)] == [
        ("total", False),
        ("other", True),
    ]
    assert not other.near


def test_a_quantity_counts_only_beside_the_name_of_its_column(mixed):
    assert matching(mixed, "levis 501") == ["levis"]
    assert "shirt" in matching(mixed, "stock 501")


def test_a_name_with_one_misheard_word_is_found(mixed):
    first = mixed.search("Ethel Baird")[0]
    assert (name_of(first), first.matched) == ("MEM_0002", {"speech": [SAID]})


@pytest.mark.parametrize(
    ("asked", "corrected"), [("beady black eyes", {"beaty": "beady"}), ("shiny black eyes", {})]
)
def test_only_a_like_word_can_be_misheard(asked, corrected):
    assert WordOrder(asked.split()).misheard(["his", "beaty", "black", "eyes"]) == corrected


def test_a_phrase_may_cross_a_line_of_writing(mixed):
    assert [name_of(hit) for hit in mixed.search('"mind the gap"')] == ["sign"]
    assert mixed.search('"the mind gap"') == []


def test_a_text_finds_texts_where_there_is_nothing_else(tmp_path, backbone, place):
    (notes := tmp_path / "notes.txt").write_text("Call the plumber\nBuy milk\n")
    collection = Collection(place(tmp_path / "c"))
    collection.add(notes, backbone=backbone)
    assert collection.search("plumber")[0].text == "Call the plumber"


def test_a_listing_has_the_items_without_a_vector(tmp_path, backbone, place, monkeypatch):
    monkeypatch.setattr("hxman.models.recognition.converted", lambda name: None)
    monkeypatch.setattr(Transcriber, "__init__", lambda *_: None)
    monkeypatch.setattr(Transcriber, "passages", lambda *_: [])
    write_picture(tmp_path / "all/a.png", 0)
    write_sound(tmp_path / "all/tune.flac", tune(1))
    collection = Collection(place(tmp_path / "c"))
    collection.add(tmp_path / "all", backbone=backbone, with_=["speech"])
    assert [name_of(hit) for hit in collection.search("my recordings")] == ["tune"]
