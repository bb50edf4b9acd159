"""A row's fields as typed terms, and comparisons as conditions on those.

`1,234` and `01/02/2024` are indexed under both their readings. Which one counts is settled when
a column is asked about, by how its other values are written.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from hxman.errors import HxmanError
from hxman.items import Fields
from hxman.progress import log
from hxman.terms.conditions import AFTER_ALL, Between, Condition, Not, any_of, has, term
from hxman.terms.scales import DATES, NUMBERS, Scale, number_key, period
from hxman.text import caseless, digest

Count: TypeAlias = Callable[[tuple[Condition, ...]], list[int]]

_LONGEST_VALUE, _LONGEST_MEMBER = 100, 40
_CONVENTIONS = "first", "second"
_MEMBERS = "\t"
"""After a field's name, it stands for the members of its lists."""
_IS_A_CODE = re.compile(r"0\d+|\d{16,}")  # 007 is not 7, and a double rounds long numbers.
_PLAIN_NUMBER = re.compile(r"-?[\d.,]+(e[-+]\d+)?")
_WITH_A_UNIT = re.compile(r"-?\d[\d.,]* ?[^\d\s.,;|]{1,6}")
_COMPARISON = re.compile(r"(.+?)(<=|>=|!=|<>|==|<|>|=)(.*)", re.DOTALL)
_SPELLINGS = {"==": "=", "<>": "!="}


class Comparison(NamedTuple):
    name: str
    operator: str
    values: tuple[str, ...]
    """Alternatives."""
    is_literal: bool = False
    """It takes the whole value as typed, though a plain number in any of its spellings."""

    @staticmethod
    def parse(text: str) -> "Comparison":
        if not (found := isinstance(text, str) and _COMPARISON.fullmatch(text.strip())):
            raise HxmanError(f"{text!r} compares nothing; write it as price<30 or colour=grey|red.")
        name, operator = caseless(found[1]), _SPELLINGS.get(found[2], found[2])
        values = [caseless(value).strip("\"'") for value in found[3].split("|")]
        is_order = operator not in ("=", "!=")
        if found[3].startswith(("<", ">", "=")) or (is_order and (values[1:] or not values[0])):
            raise HxmanError(f"{text!r} needs one value after <, <=, >, >=, = or !=.")
        return Comparison(name, operator, tuple(values))

    @staticmethod
    def equality(name: str, value: object) -> "Comparison":
        return Comparison(caseless(str(name)), "=", (_spelled(value),), is_literal=True)

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{'|'.join(self.values)}"

    def condition(self, count: Count) -> Condition:
        count = cache(count)
        if self.operator not in ("=", "!=") and count((has(_has_units(self.name)),))[0]:
            message = "Values of %r with a unit, such as 12 kg, are not compared as numbers."
            log.warning(message, self.name)
        met = any_of(one for value in self.values for one in self._ways(value, count))
        return Not(met) if self.operator == "!=" else met

    def _ways(self, value: str, count: Count) -> Iterator[Condition]:
        is_order = self.operator not in ("=", "!=")
        names, scales, is_typed = [self.name, self.name + _MEMBERS], [NUMBERS, DATES], False
        if self.is_literal:
            names, scales = [self.name], [NUMBERS] if _PLAIN_NUMBER.fullmatch(value) else []
        for scale in scales:
            typed = scale is DATES and period(value)
            readings = (typed, typed) if typed else scale.read(value)
            if not any(readings) or (not is_order and _IS_A_CODE.fullmatch(value)):
                continue
            convention = self._convention(scale, count, is_order and not (typed and is_typed))
            is_typed = True
            key = readings[convention or 0] or readings[0] or readings[1] or ""
            low, high = self._bounds(key, key + AFTER_ALL)
            forms = ["plain", "code"] if is_order else ["plain"]
            forms += [] if convention is None else [_CONVENTIONS[convention]]
            yield from (scale.between(low, high, name, form) for name in names for form in forms)
        if not is_order:
            yield has(*(_is(name, value) for name in names))
        elif not is_typed:
            low, high = self._bounds(value, value + " ")
            yield from (Between(_is(name, low or " "), _is(name, high)) for name in names)

    def _bounds(self, first: str, after: str) -> tuple[str, str]:
        return {
            "<": ("", first),
            "<=": ("", after),
            ">": (after, AFTER_ALL),
            ">=": (first, AFTER_ALL),
        }.get(self.operator, (first, after))

    def _convention(self, scale: Scale, count: Count, is_needed: bool) -> int | None:
        marks = (term("writes", scale.name, self.name, how) for how in (*_CONVENTIONS, "both"))
        first, second, doubtful = map(bool, count(tuple(map(has, marks))))
        if first != second:
            return int(second)
        if doubtful and is_needed:
            raise HxmanError(f"The column {self.name!r} has {scale.doubt}.")
        return None


def field_terms(fields: Fields) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, list):
            for member in value:
                yield from _value_terms(name, _spelled(member), _is_number(member), _MEMBERS)
        yield from _value_terms(name, _spelled(value), _is_number(value))


def value_term(name: str, fields: Fields) -> str | None:
    """The same for rows that agree in a field. None where it is blank."""
    values = (value for own, value in fields.items() if caseless(own) == name)
    value = next(values, None)
    return None if value in (None, "") else _is(name, _spelled(value))


def has_value(name: str) -> Condition:
    return Between(_is(name, " "), _is(name, AFTER_ALL))


@lru_cache(maxsize=16_384, typed=True)
def _value_terms(name: str, text: str, is_number: bool, within: str = "") -> list[str]:
    name = caseless(name)
    terms = [_is(name + within, text)]
    if len(text) < _LONGEST_MEMBER and (typed := _typed_terms(name, text, is_number, within)):
        return terms + typed
    if _WITH_A_UNIT.fullmatch(text):  # Its comma makes no list, and 500 g is not above 2 kg.
        return [*terms, _has_units(name)]
    separator = "[|]" if "|" in text else "[,;、]"
    members = [member.strip(" []'\"") for member in re.split(separator, text)]
    if not within and members[1:] and max(map(len, members)) <= _LONGEST_MEMBER:
        terms += [one for member in members for one in _value_terms(name, member, False, _MEMBERS)]
    return terms


def _typed_terms(name: str, text: str, is_number: bool, within: str) -> list[str]:
    """As a number or a date, with a mark of which convention the value shows its column to use."""
    whose, form = name + within, "code" if _IS_A_CODE.fullmatch(text) else "plain"
    if is_number:
        return NUMBERS.terms(number_key(float(text)), whose, form)
    for scale in NUMBERS, DATES:
        first, second = scale.read(text)
        if first and second and first != second:
            both = scale.terms(first, whose, "first") + scale.terms(second, whose, "second")
            return [term("writes", scale.name, name, "both"), *both]
        if first and second:
            return scale.terms(first, whose, form)
        if key := first or second:
            mark = term("writes", scale.name, name, "first" if first else "second")
            return [mark, *scale.terms(key, whose, form)]
    return []


def _has_units(name: str) -> str:
    return term("units", name)


def _is(name: str, text: str) -> str:
    if len(text) > _LONGEST_VALUE:
        text = text[:_LONGEST_VALUE] + digest(text)
    return term("is", name, text)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _spelled(value: object) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return "" if value is None else caseless(str(value))
