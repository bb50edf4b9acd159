"""Words, numbers and dates as terms, each beside the obvious way to compare them."""

import operator
import unicodedata
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hxman import HxmanError
from hxman.schema.columns import column_terms
from hxman.schema.comparisons import Comparison
from hxman.schema.conditions import holds
from hxman.schema.scales import period
from hxman.schema.words import spaced, words_in

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS |= {"=": operator.eq, "!=": operator.ne}


def passing(test, *column):
    rows = [set(column_terms({"X": value})) for value in column]

    def count(conditions):
        return [sum(holds(one, row) for row in rows) for one in conditions]

    condition = Comparison.parse(test).condition(count)
    return [value for value, row in zip(column, rows, strict=True) if holds(condition, row)]


@given(st.lists(st.integers(-(10**7), 10**7), min_size=2), st.sampled_from(list(OPERATORS)))
def test_numbers_compare_as_numbers(cents, sign):
    column = [cent / 100 + step for cent in cents for step in (0, 0.25)]
    expected = [value for value in column if OPERATORS[sign](value, column[0])]
    assert passing(f"x{sign}{column[0]:.2f}", *column) == expected
    for spell in "{:.2f}".format, "{:,.2f}".format, lambda v: f"{v:.2f} €".replace(".", ","):
        assert passing(f"x {sign} {column[0]:.2f}", *map(spell, column)) == [*map(spell, expected)]


@given(
    st.lists(st.dates(date(2019, 11, 1), date(2021, 2, 1)), min_size=1),
    st.sampled_from(list(OPERATORS)),
    st.sampled_from([4, 7, 10]),
)
def test_dates_compare_by_the_period_that_is_typed(days, sign, length):
    typed = days[0].isoformat()[:length]
    expected = [day for day in days if OPERATORS[sign](day.isoformat()[:length], typed)]
    for form in "%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d 10:30":
        found = passing(f"x{sign}{typed}", *(f"{day:{form}}" for day in days))
        assert found == [f"{day:{form}}" for day in expected]


@pytest.mark.parametrize(
    ("test", "passes", "fails"),
    [
        ("x=10.9", ["10.90", "$10.9", 10.9], ["109", "10.91", ""]),
        ("x>1000", ["1,234.5", "1,001"], ["999.5"]),
        ("x>1000", ["1.234,5", "1.001", "1 500"], ["12,5", "1,001"]),
        ("x<1,100", ["1,050", "2.5"], ["1,200"]),
        ("x=007", ["007"], ["7", 7]),
        ("x=7", ["7", 7, "7.0"], ["007"]),
        ("x<10", ["007"], ["012"]),
        ("x=12345678901234567891", ["12345678901234567891"], ["12345678901234567892"]),
        ("x=grey|white", ["Grey", "red|white", "Red, White", ["grey"]], ["off-white", ["red"]]),
        ("x!=grey|white", ["red", "", ["red"]], ["WHITE", ["red", "grey"]]),
        ("x>=40", ["38|40", [36, 42]], ["36|38"]),
        ("x>1", ["2", "3"], [float("nan"), "NaN", "ca. 12,50"]),
        ("x<m", ["Lime"], ["m", "mauve", ""]),
        ("x=true", [True, "TRUE"], [False]),
        ("x=", ["", None], ["a"]),
        ("x=Größe", [unicodedata.normalize("NFD", "größe")], ["grosse"]),
        ("x<2024-03", ["13/02/2024", "01/02/2024"], ["02/03/2024"]),
        ("x<2024-03", ["2/13/2024", "02/03/2024"], ["03/01/2024"]),
    ],
)
def test_values_as_spreadsheets_write_them(test, passes, fails):
    assert passing(test, *passes, *fails) == passes


@pytest.mark.parametrize(
    ("test", "column", "message"),
    [
        ("x<30", ["1,234", "15"], "column 'x' has numbers such as"),
        ("x<30", ["1,234", "1.5", "1,5"], "column 'x' has numbers such as"),
        ("x>2024-01-15", ["01/02/2024"], "column 'x' has dates such as"),
        ("x", [], "compares nothing"),
        ("x<", [], "needs one value"),
        ("x<1|2", [], "needs one value"),
        ("x=<3", [], "needs one value"),
    ],
)
def test_what_is_ambiguous_or_malformed_is_named(test, column, message):
    with pytest.raises(HxmanError, match=message):
        passing(test, *column)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2021年6月", "2021-06"),
        ("2021年6月1日", "2021-06-01"),
        ("2021年", "2021"),
        ("20210601", "2021-06-01"),
        ("２０２１－０６", "2021-06"),
        ("2021.6.1", "2021-06-01"),
        ("20211301", None),
        ("01/02/2021", None),
    ],
)
def test_typed_dates(typed, meant):
    assert period(typed) == meant


@pytest.mark.parametrize(
    ("text", "found_by", "not_by"),
    [
        ("Sony_WH-1000XM4_black", "wh1000xm4 1000xm4 sony black", "wh1000xm5"),
        ("MÁLAGA, Tromsø, Straße", "malaga tromso strasse", "mal"),
        ("春节外婆家DSC1009", "外婆 婆家 家 dsc1009 1009", "外家"),
        ("10.90 for a t-shirt", "10 tshirt shirt", "1090"),
        ("हिन्दी ＡＢＣ", "हिन्दी abc", "ह"),
    ],
)
def test_words(text, found_by, not_by):
    assert words_in(text) >= set(found_by.split())
    assert not_by not in words_in(text)


@given(st.text())
def test_text_that_looks_the_same_has_the_same_words(text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert (words_in(composed), spaced(composed)) == (words_in(decomposed), spaced(decomposed))
