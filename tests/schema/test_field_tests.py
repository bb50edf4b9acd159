"""A test of a field does what is plainly meant, or is refused with the cause."""

import pytest
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError

pytestmark = pytest.mark.each_store

COLUMNS = {
    "sku": ["a", "b", "c", "d", "e", "f", "g", "h"],
    "price": ["5", "15", "３９．５", "1\u202f250,75", "−5", "N/A", "on request", "from 1,012"],
    "sold": ["2024-01-05", "２０２４－０３－０１", "2023-12-31", "0", "", "", "-", "soon"],
    "name": ["Lime", "mauve", "1984", "Ash", "Teal", "Rose", "Plum", "Sand"],
    "brand": ["Black and Decker", "Black", "Bosch", "Makita", "Bosch", "Bosch", "Bosch", "Bosch"],
    "category": ["Toys and Name > Puzzles", "http://x/?a=1&price=5", *["Toys"] * 6],
    "weight": ["2 kg", "500 g", "12 kilograms", "1 250,5 kg", "", "", "", ""],
    "code": ["007", "００７", "7", "8", "9", "10", "11", "12"],
    "post and packing": ["1", "2", "3", "4", "N/A", "N/A", "N/A", "N/A"],
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, backbone, place):
    folder = tmp_path_factory.mktemp("shop")
    images = [write_picture(folder / f"{number}.png", number) for number in range(8)]
    rows = [("image", *COLUMNS), *zip(images, *COLUMNS.values(), strict=True)]
    collection = Collection(place(folder / "c.hx"))
    collection.add(write_rows(folder / "shop.csv", rows), backbone=backbone)
    return collection


def passing(shop, **filters):
    return "".join(sorted(hit.fields["sku"] for hit in shop.search("red", k=99, **filters)))


@pytest.mark.parametrize(
    ("test", "skus"),
    [
        ("price>10 AND price<20", "b"),
        ("price > 10 and price < 20", "b"),
        ("price>10, price<20", "b"),
        ("price>10,5,price<20", "b"),
        ("price>10&&price<20", "b"),
        ("price＞１０，price＜２０", "b"),
        ("10<price<20", "b"),
        ("15 >= price ≥ 5", "ab"),
        ("0<price<20 and brand=Black", "b"),
        ("2024-01<=sold<2024-03", "a"),
        ("price<20 and post and packing>1", "b"),
        ("brand=Black and Decker and price<20", "a"),
        ("price<40 and brand=Bosch|Black", "bce"),
        ("brand!=Bosch and price!=5", "bd"),
        ("price<10 OR price>20", "acde"),
        ("price<10 || price>20", "acde"),
        ("brand=Black and Decker or price<0", "ae"),
        ("(price<20 OR name=Ash) AND NOT brand=Bosch", "abd"),
        ("not(brand=Bosch)and(price>10)", "bd"),
        ("!(10<price<40) and price>0", "ad"),
        ("price<0 or price>1000 and brand=Black", "e"),
        ("（price<0 or price>1000）and brand=Makita", "d"),
        ("(category=Toys and Name > Puzzles) OR code=8", "ad"),
        ("code=8 or category=Toys and Name > Puzzles or code=9", "ade"),
        ("NOT NOT brand=Black", "b"),
        ("price<$40", "abce"),
        ("price<40€", "abce"),
        ("price<40\u00a0EUR", "abce"),
        ("price＜４０", "abce"),
        ("price<٤٠", "abce"),
        ("price≤−5", "e"),
        ("price＝－５", "e"),
        ("price=39.5", "c"),
        ("price>1000", "d"),
        ("price=1 250,75", "d"),
        ("price=1 250,750", "d"),
        ("price>=1\u00a0250,75", "d"),
        ("price>=1\u2009250.75", "d"),
        ("price=1'250.75", "d"),
        ("price=1.250,75", "d"),
        ("price≠１５", "acdefgh"),
        ("price=N/A", "f"),
        ("price!=on request", "abcdefh"),
        ("price=free", ""),
        ("sold>=2024-02", "b"),
        ("name<m", "acd"),
        ("name>b and name<n", "ab"),
        ("brand=Black and Decker", "a"),
        ("brand!=Black and Decker", "bcdefgh"),
        ("category=Toys and Name > Puzzles", "a"),
        ("category=http://x/?a=1&price=5", "b"),
        ('category="Toys and Name > Kites"', ""),
        ("weight=2 kg", "a"),
        ("weight=3 kg", ""),
        ("weight>1", ""),
        ("code=007", "ab"),
        ("code=００７", "ab"),
    ],
)
def test_what_is_plainly_meant_is_done(shop, test, skus):
    assert passing(shop, where=[test]) == skus


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("price<abc", "'abc' is no number, but the column 'price' holds numbers"),
        ("price<40 dollars", "'40 dollars' is no number"),
        ("price=40 dollars", "is no number"),
        ("price!=40 dollars", "is no number"),
        ("price!=abc", "is no number"),
        ("code=abc", "is no number"),
        ("price=10..20", "is no number"),
        ("price>10 and 20", "is no number"),
        ("price<10²", "is no number"),
        ("price<N/A", "is no number"),
        ("price<2024-06-30", "is no number"),
        ("price>1 and price<abc", "'abc' is no number"),
        ("post and packing<abc", "is no number"),
        ("sold<2024-02-30", "'2024-02-30' is no date, but the column 'sold' holds dates"),
        ("sold!=2024-13", "is no date"),
        ("sold>yesterday", "is no date"),
        ("sold<40", "is no date"),
        ("brand<5", "text in the column 'brand'"),
        ("name<40 dollars", "is no number"),
        ("weight<3 kg", "whose numbers have units"),
        ("price=<5", "needs one value"),
        ("price< =5", "needs one value"),
        ("brand!=Bosch, Makita", r"write it as brand!=bosch\|makita"),
        ("price>10 price<20", "more than one operator"),
        ("price>10 and <20", "more than one operator"),
        ("name>b name<n", "more than one operator"),
        ("price>10 and cost!=20", "no field called cost"),
        (" and ".join(["price>1"] * 33), "32 tests at most"),
        ("price<9 OR colur=red", "character 12 .* no field called colur.* are brand, category,"),
        ("price<9 AND (brand=Bosch", "character 13 .* never closed"),
        ("price<9) AND brand=Bosch", "character 8 .* never opened"),
        ("price<9 AND", "character 9 .* whole test must follow AND"),
        ("brand=Bosch OR Makita", "character 13 .* whole test must follow OR"),
        ("price<9 AND ()", "whole test must follow AND"),
        ("NOT", "compares nothing"),
        ("label<m", "only be tested with = or !="),
        ("(" * 50 + "price<9" + ")" * 50, "nested 12 deep at most"),
    ],
)
def test_the_rest_is_refused_with_its_cause(shop, test, cause):
    with pytest.raises(HxmanError, match=cause):
        shop.search("red", where=[test])


def test_a_field_takes_a_number_in_any_spelling_and_refuses_nothing(shop):
    assert passing(shop, fields={"price": "１５"}) == "b"
    assert passing(shop, fields={"price": "1 250,75"}) == "d"
    assert passing(shop, fields={"price": "5 and price<9"}) == ""


def test_a_note_says_when_a_misspelt_column_leaves_nothing_out(shop, caplog):
    assert passing(shop, where=["prise!=5"]) == "abcdefgh"
    assert "no field called prise" in caplog.text
