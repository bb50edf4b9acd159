"""Numbers and dates as people write them, turned into keys that sort as they do."""

import re
import struct
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

from hxman.schema.conditions import AFTER_ALL, Between, Condition, any_of, has, term

Readings: TypeAlias = tuple[str | None, str | None]
"""A text's key under each of two conventions, where it has one."""

_PLAIN_SIGNS = dict.fromkeys("−‐‑‒–﹣", "-") | dict.fromkeys("’‘ʼ٬", "'") | {"٫": "."}
_UNITS = " %$€£¥₹₩₽円元원"
_CURRENCIES = (
    r"(?:usd|eur|gbp|chf|jpy|cny|rmb|cad|aud|inr|brl|sek|nok|dkk|pln|czk|kr\.?|zł|[a-z]{1,2}\$)"
)
_CURRENCY = re.compile(rf"^{_CURRENCIES} |^[a-z]{{1,2}}\$| ?{_CURRENCIES}$")
_NUMBERS = [
    re.compile(
        rf"(?P<sign>[-+]?)[{_UNITS}]*"
        # One number sets off all its groups alike, so the comma of 1 250,750 is decimal.
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<gap>[{group} '])(?:\d{{2,3}}(?P=gap))*\d{{3}}|\d*)"
        rf"(?:[{mark}](?P<fraction>\d+))?(?P<exponent>e[-+]\d\d?)?"
    )
    for mark, group in (".,", ",.")
]
_TIME = r"(?:[ t]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(
    rf"(\d{{4}}) ?[-/.:年년] ?(\d\d?)(?: ?[-/.:月월] ?(\d\d?))?[月日월일]?{_TIME}"
)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}")
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_SPELLED_DAYS = [
    re.compile(rf"{start},?[- ](?P<year>\d\d|\d{{4}}){_TIME}")
    for start in (rf"(?P<day>\d\d?)[- ]{_MONTH}", rf"{_MONTH} (?P<day>\d\d?)")
]
_BARE_DAY = re.compile(r"(\d{4})(?:[年년]|(\d\d)(\d\d)?)?")


@dataclass(frozen=True)
class Scale:
    name: str
    lengths: tuple[int, ...]
    """A key is indexed at each of these lengths, so that a wide range takes few terms."""
    read: Callable[[str], Readings]
    doubt: str
    """What is unclear about a column whose values have two readings, and the cure."""

    def terms(self, key: str, *whose: str) -> list[str]:
        head = term(self.name, *whose)
        return [f"{head}\t{level}\t{key[:length]}" for level, length in enumerate(self.lengths)]

    def between(self, low: str, high: str, *whose: str, level: int = 0) -> Condition:
        """Keys from `low` on, and before `high`."""
        head, length = term(self.name, *whose, str(level), ""), self.lengths[level]
        if len(low) == length and high == low + AFTER_ALL:
            return has(head + low)
        if level == len(self.lengths) - 1:
            return Between(head + low, head + high)
        first, last = low[:length], high[:length]
        edges = [(low, high)] if first == last else [(low, first + AFTER_ALL), (last, high)]
        finer = [
            self.between(*edge, *whose, level=level + 1)
            for edge, prefix in zip(edges, (first, last), strict=False)
            if len(prefix) == length
        ]
        return any_of([Between(f"{head}{first} ", head + last)] * (first != last) + finer)


def plain_form(text: str) -> str:
    """With the digits, signs and spaces of ASCII. NFKC would go too far, and make 102 of 10²."""
    return text if text.isascii() else "".join(map(_plain_character, text))


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category == "Zs":
        return " "
    if category == "Cf":  # Invisible, such as the marks of direction around a copied number.
        return ""
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)
    return _PLAIN_SIGNS.get(character, character)


def number_key(value: float) -> str:
    """The bits of a double, in hex, changed so that negative numbers come first."""
    bits: int = struct.unpack(">Q", struct.pack(">d", value + 0.0))[0]
    return f"{bits ^ (2**64 - 1 if bits >> 63 else 2**63):016x}"


def _read_number(text: str) -> Readings:
    """With a decimal point, and with a decimal comma."""

    def key(found: re.Match[str] | None) -> str | None:
        if not found or not (found["whole"] or found["fraction"]):
            return None
        sign, whole, _, fraction, exponent = found.groups("")
        return number_key(float(f"{sign}0{re.sub(r'[^0-9]', '', whole)}.{fraction}{exponent}"))

    bare = _CURRENCY.sub("", plain_form(text)).strip(_UNITS)
    with_point, with_comma = (key(form.fullmatch(bare)) for form in _NUMBERS)
    return with_point, with_comma


def _read_date(text: str) -> Readings:
    """With the day first, and with the month first."""
    text = plain_form(text)
    if found := _YEAR_FIRST.fullmatch(text):
        return (key := _day_key(*found.groups("1"))), key
    if found := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = found.groups()
        day_first = _day_key(year, second, first)
        return day_first, day_first if mark == "." else _day_key(year, first, second)
    for found in filter(None, (form.fullmatch(text) for form in _SPELLED_DAYS)):
        if len(year := found["year"]) == 2:  # As spreadsheets read it.
            year = ("20" if year < "30" else "19") + year
        return (key := _day_key(year, str(_MONTHS.index(found["month"]) + 1), found["day"])), key
    return None, None


def period(text: str) -> str | None:
    """A typed year, month or day, in ISO 8601."""
    text = plain_form(text).strip()
    found = ":" not in text and (_YEAR_FIRST.fullmatch(text) or _BARE_DAY.fullmatch(text))
    key = found and _day_key(*found.groups("1"))
    return key[: 1 + 3 * (found.lastindex or 1)] if found and key else None


def _day_key(*year_month_day: str) -> str | None:
    try:
        return date(*map(int, year_month_day)).isoformat()
    except ValueError:
        return None


NUMBERS = Scale(
    "number",
    (4, 5, 16),
    _read_number,
    "numbers such as 1,234 or 1.234, whose mark may set off thousands or decimals; "
    "write them as 1234 or 1.2340",
)
DATES = Scale(
    "date",
    (4, 7, 10),
    _read_date,
    "dates such as 01/02/2024, which may begin with the day or the month; write them as 2024-02-01",
)
