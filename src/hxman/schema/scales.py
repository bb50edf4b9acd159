"""Numbers and dates as people write them, turned into keys that sort as they do.

Collections store these keys, so the forms that are read here are a part of the stored format.
That is why no lenient parser reads them: it would take sizes and codes for dates, and might read
them differently in its next release.
"""

import re
import struct
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

from hxman.schema.conditions import AFTER_ALL, Between, Condition, any_of, has, term

Readings: TypeAlias = tuple[str | None, str | None]
"""A text's key under each of two conventions, or None where that convention cannot read it."""

_PLAIN_SIGNS = dict.fromkeys("−‐‑‒–﹣", "-") | dict.fromkeys("’‘ʼ٬", "'") | {"٫": "."}
_UNITS = " %$€£¥₹₩₽円元원"
_CURRENCIES = (
    r"(?:usd|eur|gbp|chf|jpy|cny|rmb|cad|aud|inr|brl|sek|nok|dkk|pln|czk|kr\.?|zł|[a-z]{1,2}\$)"
)
_CURRENCY = re.compile(rf"^{_CURRENCIES} |^[a-z]{{1,2}}\$| ?{_CURRENCIES}$")
_NOT_A_DIGIT = re.compile(r"[^0-9]")


def _number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<sign>[-+]?)[{_UNITS}]*"
        # One number sets off all its groups alike, so the comma of 1 250,750 is decimal.
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<gap>[{group_mark} '])(?:\d{{2,3}}(?P=gap))*\d{{3}}|\d*)"
        rf"(?:[{decimal_mark}](?P<fraction>\d+))?(?P<exponent>e[-+]\d\d?)?"
    )


_WITH_A_POINT = _number_pattern(".", ",")
_WITH_A_COMMA = _number_pattern(",", ".")
_SIGN_BIT = 2**63
_ALL_BITS = 2**64 - 1

_TIME = r"(?:[ t]\d\d?:\d\d.*)?"
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_THEN_A_YEAR = rf",?[- ](?P<year>\d\d|\d{{4}}){_TIME}"
_YEAR_FIRST = re.compile(
    rf"(\d{{4}}) ?[-/.:年년] ?(\d\d?)(?: ?[-/.:月월] ?(\d\d?))?[月日월일]?{_TIME}"
)
"""2024-06-30, 2024/6 or 2024年6月30日."""
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}")
"""30.06.2024 or 6/30/2024."""
_DAY_THEN_MONTH = re.compile(rf"(?P<day>\d\d?)[- ]{_MONTH}{_THEN_A_YEAR}")
"""30-Jun-24."""
_MONTH_THEN_DAY = re.compile(rf"{_MONTH} (?P<day>\d\d?){_THEN_A_YEAR}")
"""June 30, 2024."""
_BARE_PERIOD = re.compile(r"(\d{4})(?:[年년]|(\d\d)(\d\d)?)?")
"""2024, 202406 or 20240630. In a cell these would be numbers."""
_FIRST_YEAR_OF_LAST_CENTURY = "30"
"""Spreadsheets read 29 as 2029, and 30 as 1930."""


@dataclass(frozen=True)
class Scale:
    """A type of value that has an order: how it is read, indexed and asked for by range."""

    name: str
    lengths: tuple[int, ...]
    """A key is indexed at each of these lengths, so that a wide range takes few terms."""
    read: Callable[[str], Readings]

    def terms(self, key: str, *owner: str) -> list[str]:
        """Return the terms of a key. `owner` names the field or the column that has it."""
        head = term(self.name, *owner)
        return [f"{head}\t{level}\t{key[:length]}" for level, length in enumerate(self.lengths)]

    def between(self, low: str, high: str, *owner: str, level: int = 0) -> Condition:
        """Return the condition for the keys from `low` on, and before `high`.

        Short prefixes cover the middle of the range, and only its two ends take longer ones.
        """
        head = term(self.name, *owner, str(level), "")
        length = self.lengths[level]
        if len(low) == length and high == low + AFTER_ALL:
            return has(head + low)
        if level == len(self.lengths) - 1:
            return Between(head + low, head + high)

        first = low[:length]
        last = high[:length]
        ranges: list[Condition] = []
        if first == last:
            ends = [(first, low, high)]
        else:
            # A space sorts before any digit, so this begins just after `first`.
            ranges.append(Between(f"{head}{first} ", head + last))
            ends = [(first, low, first + AFTER_ALL), (last, last, high)]
        for prefix, start, stop in ends:
            if len(prefix) == length:  # Otherwise this end is open.
                ranges.append(self.between(start, stop, *owner, level=level + 1))
        return any_of(ranges)


def plain_form(text: str) -> str:
    """Return the text with ASCII's digits, signs and spaces. NFKC would also make 102 of 10²."""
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
    """Return the bits of a double in hex, changed so that the keys sort as the numbers do."""
    bits: int = struct.unpack(">Q", struct.pack(">d", value + 0.0))[0]  # Adding 0 turns -0 into 0.
    to_flip = _ALL_BITS if bits & _SIGN_BIT else _SIGN_BIT
    return f"{bits ^ to_flip:016x}"


def number_of(key: str) -> float:
    """Undo `number_key`."""
    flipped = int(key, 16)
    bits = flipped ^ (_SIGN_BIT if flipped & _SIGN_BIT else _ALL_BITS)
    number: float = struct.unpack(">d", struct.pack(">Q", bits))[0]
    return number


def _read_number(text: str) -> Readings:
    """Read a number with a decimal point, and with a decimal comma."""
    bare = _CURRENCY.sub("", plain_form(text)).strip(_UNITS)
    return _number_in(_WITH_A_POINT, bare), _number_in(_WITH_A_COMMA, bare)


def _number_in(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.fullmatch(text)
    if not found or not (found["whole"] or found["fraction"]):
        return None
    sign, whole, _, fraction, exponent = found.groups("")
    digits = _NOT_A_DIGIT.sub("", whole)
    return number_key(float(f"{sign}0{digits}.{fraction}{exponent}"))


def _read_date(text: str) -> Readings:
    """Read a date with the day first, and with the month first."""
    text = plain_form(text)
    if found := _YEAR_FIRST.fullmatch(text):
        key = _day_key(*found.groups("1"))
        return key, key
    if found := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = found.groups()
        day_first = _day_key(year, second, first)
        if mark == ".":  # Those who put the month first do not write dots.
            return day_first, day_first
        return day_first, _day_key(year, first, second)
    if found := _DAY_THEN_MONTH.fullmatch(text) or _MONTH_THEN_DAY.fullmatch(text):
        month = _MONTHS.index(found["month"]) + 1
        key = _day_key(_full_year(found["year"]), str(month), found["day"])
        return key, key
    return None, None


def _full_year(year: str) -> str:
    if len(year) > 2:
        return year
    century = "20" if year < _FIRST_YEAR_OF_LAST_CENTURY else "19"
    return century + year


def period(text: str) -> str | None:
    """Return a typed year, month or day in ISO 8601, or None if the text is none of these."""
    text = plain_form(text).strip()
    if ":" in text:
        return None
    found = _YEAR_FIRST.fullmatch(text) or _BARE_PERIOD.fullmatch(text)
    if not found:
        return None
    first_day = _day_key(*found.groups("1"))
    if not first_day:
        return None
    return "-".join(first_day.split("-")[: found.lastindex])


def _day_key(*year_month_day: str) -> str | None:
    try:
        return date(*map(int, year_month_day)).isoformat()
    except ValueError:
        return None


NUMBERS = Scale("number", (4, 5, 16), _read_number)
"""Its lengths are in hex digits: 16 steps for each power of two, then 256, then the number."""
DATES = Scale("date", (4, 7, 10), _read_date)
"""Its lengths are those of a year, a month and a day."""
