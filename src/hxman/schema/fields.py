"""A row's fields as typed terms, and comparisons as conditions on those.

`1,234` and `01/02/2024` are indexed under both their readings. Which one counts is settled when
a column is asked about, by how its other values are written. So is the kind of the column: each
cell leaves a term that says whether it is a number, a date or text, and those terms are counted.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from hxman.core.items import Fields
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.schema.conditions import AFTER_ALL, Between, Condition, Not, any_of, has, term
from hxman.schema.scales import DATES, NUMBERS, Readings, Scale, number_key, period, plain_form
from hxman.util.text import caseless, digest

Count: TypeAlias = Callable[[tuple[Condition, ...]], list[int]]

SIGN = r"[<＜][=＝>＞]?|[>＞][=＝]?|[=＝]{1,2}|[!！][=＝]|[≤≦≥≧≠]"
"""The pattern of an operator, in all its spellings."""
_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≦": "<=", "≥": ">=", "≧": ">="}
_COMPARISON = re.compile(rf"(.+?)({SIGN})(.*)", re.DOTALL)
_SIGN_AND_QUOTED_VALUE = re.compile(rf"""(?:{SIGN})(?:\s*"[^"]*"|\s*'[^']*')?""")
_BETWEEN_ALTERNATIVES = re.compile(r" (?:and|or|nor) |[,;，、｜]")

_LONGEST_VALUE = 100
_LONGEST_MEMBER = 40
_CONVENTIONS = "first", "second"
_MEMBERS = "\t"
"""After a field's name, it stands for the members of its lists."""
_IS_A_CODE = re.compile(r"0\d+|\d{16,}")  # 007 is not 7, and a double rounds long numbers.
_PLAIN_NUMBER = re.compile(r"-?[\d.,' ]+(e[-+]\d+)?")
_WITH_A_UNIT = re.compile(r"-?\d[\d.,]*(?:[ ']\d{3}[\d.,]*)* ?[^\d\s.,;|]{1,12}")
_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")
_NO_VALUE = re.compile(r"\W*|#?n[/.]?a\.?|nan|nil|none|null|tb[acd]|unknown")
"""What people write in a cell that they cannot fill. It says nothing about the column's kind."""


class Column(NamedTuple):
    """How many items have a cell of each kind in a column."""

    number: int
    date: int
    quantity: int
    """A number with a unit."""
    text: int
    blank: int

    @staticmethod
    def named(name: str, count: Count) -> "Column":
        return Column(*count(tuple(has(_holds(name, kind)) for kind in Column._fields)))

    @property
    def exists(self) -> bool:
        return any(self)

    @property
    def kind(self) -> str:
        """The commonest one, so that neither a price "on request" nor a title "1984" decides."""
        measured = {"date": self.date, "number": self.number, "quantity": self.quantity}
        if self.text > sum(measured.values()):
            return "text"
        if not any(measured.values()):
            return "blank"
        return max(measured, key=lambda kind: measured[kind])

    def has_cells_on(self, scale: Scale) -> bool:
        return bool(self.date if scale is DATES else self.number)


class Comparison(NamedTuple):
    name: str
    operator: str
    values: tuple[str, ...]
    """Alternatives."""
    is_literal: bool = False
    """It takes the whole value as typed, though a plain number in any of its spellings."""
    typed: str = ""
    """What it was parsed from."""

    @staticmethod
    def parse(text: str) -> "Comparison":
        """At its first operator. If the value holds more, it may yet prove to be several tests."""
        found = isinstance(text, str) and _COMPARISON.fullmatch(text.strip())
        if not found:
            raise HxmanError(f"{text!r} compares nothing; write it as price<30 or colour=grey|red.")
        name, sign, rest = found.groups()
        operator = _SPELLINGS.get(plain_form(sign), plain_form(sign))
        values = tuple(caseless(value).strip("\"'") for value in rest.split("|"))
        comparison = Comparison(caseless(name), operator, values, typed=text.strip())

        has_one_value = len(values) == 1 and values[0] != ""
        lacks_a_bound = comparison.is_order and not has_one_value and len(signs_in(text)) == 1
        if lacks_a_bound or re.match(SIGN, rest.lstrip()):
            raise HxmanError(f"{text!r} needs one value after <, <=, >, >=, = or !=.")
        return comparison

    @staticmethod
    def equality(name: str, value: object) -> "Comparison":
        return Comparison(caseless(str(name)), "=", (_spelled(value),), is_literal=True)

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{'|'.join(self.values)}"

    @property
    def is_order(self) -> bool:
        return self.operator not in ("=", "!=")

    def is_in_a_cell(self, value: str, count: Count) -> bool:
        return bool(count((self._equal_as_text(value),))[0])

    def condition(self, count: Count) -> Condition:
        count = cache(count)
        if not self.is_literal:
            self._check(count)
        met = any_of(one for value in self.values for one in self._ways(value, count))
        return Not(met) if self.operator == "!=" else met

    def _check(self, count: Count) -> None:
        """Refuse a value that cannot be compared with the column's cells."""
        column = Column.named(self.name, count)
        for value in self.values:
            if self.is_order:
                fits = _can_be_ordered(value, column)
            else:
                fits = self._can_be_equal(value, column) or self.is_in_a_cell(value, count)
            if not fits:
                raise HxmanError(f"In {self.typed!r}, {_misfit(value, self.name, column)}.")
            if self.operator == "!=":
                self._check_is_no_list(value, count)

        if self.is_order and column.quantity:
            message = "Values of %r with a unit, such as 12 kg, are not compared as numbers."
            log.warning(message, self.name)
        if self.operator == "!=" and not column.exists:
            log.warning("There is no field called %s, so %s leaves nothing out.", self.name, self)

    def _can_be_equal(self, value: str, column: Column) -> bool:
        if column.kind not in ("number", "date") or _NO_VALUE.fullmatch(value):
            return True
        if any(column.has_cells_on(scale) for scale in _scales_of(value)):
            return True
        # Among sizes such as 38, 40 and XL, it is fair to ask for an XS that is sold out.
        return self.operator == "=" and column.text > 0 and not _starts_as_a_number(value)

    def _check_is_no_list(self, value: str, count: Count) -> None:
        """As one text, `colour!=red or blue` would leave nothing out."""
        members = [member.strip() for member in _BETWEEN_ALTERNATIVES.split(value)]
        if len(members) == 1 or _scales_of(value) or self.is_in_a_cell(value, count):
            return
        if all(count(tuple(map(self._equal_as_text, members)))):
            meant = self._replace(values=tuple(members))
            raise HxmanError(f"{self.typed!r} lists several values; write it as {meant}.")

    def _ways(self, value: str, count: Count) -> Iterator[Condition]:
        """The ways in which a cell may meet one value."""
        scales = _scales_of(value)
        if self.is_literal and not _PLAIN_NUMBER.fullmatch(plain_form(value)):
            scales = []
        elif self.is_literal:
            scales = [scale for scale in scales if scale is NUMBERS]

        if not self.is_order:
            yield self._equal_as_text(value)
            if _IS_A_CODE.fullmatch(plain_form(value)):
                yield self._equal_as_text(plain_form(value))
                return
        elif not scales:
            low, high = self._bounds(value, value + " ")
            yield from (Between(_is(name, low or " "), _is(name, high)) for name in self._names())
        for scale in scales:
            yield from self._on_scale(value, scale, count)

    def _names(self) -> list[str]:
        return [self.name] if self.is_literal else [self.name, self.name + _MEMBERS]

    def _equal_as_text(self, value: str) -> Condition:
        return has(*(_is(name, value) for name in self._names()))

    def _on_scale(self, value: str, scale: Scale, count: Count) -> Iterator[Condition]:
        readings = _readings(value, scale)
        # A date's year is the same whether its day or its month comes first.
        is_a_year = scale is DATES and len(readings[0] or "") == len("2024")
        convention = self._convention(scale, count, is_needed=self.is_order and not is_a_year)
        key = readings[convention or 0] or readings[0] or readings[1] or ""
        low, high = self._bounds(key, key + AFTER_ALL)

        forms = ["plain", "code"] if self.is_order else ["plain"]
        if convention is not None:
            forms.append(_CONVENTIONS[convention])
        for name in self._names():
            for form in forms:
                yield scale.between(low, high, name, form)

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


def signs_in(test: str) -> list[re.Match[str]]:
    """Its operators. A quoted value is matched with the operator before it, so it hides its own."""
    return list(_SIGN_AND_QUOTED_VALUE.finditer(test))


def is_number_or_date(value: str) -> bool:
    return bool(_scales_of(caseless(value)))


def _readings(value: str, scale: Scale) -> Readings:
    """Of a test's value, which unlike a cell may be a whole year or month."""
    if scale is DATES and (whole_period := period(value)):
        return whole_period, whole_period
    return scale.read(value)


def _scales_of(value: str) -> list[Scale]:
    return [scale for scale in (NUMBERS, DATES) if any(_readings(value, scale))]


def _starts_as_a_number(value: str) -> bool:
    return bool(_STARTS_AS_A_NUMBER.match(value))


def _can_be_ordered(value: str, column: Column) -> bool:
    scales = _scales_of(value)
    if column.kind == "blank":
        return bool(scales) or not column.exists
    if column.kind == "date":
        return DATES in scales
    if scales:
        # Quantities do not pass, and a note says so.
        is_for_quantities = NUMBERS in scales and column.quantity > 0
        return is_for_quantities or any(map(column.has_cells_on, scales))
    if _starts_as_a_number(value) and (column.number or column.date or column.quantity):
        return False
    return column.kind == "text"


def _misfit(value: str, name: str, column: Column) -> str:
    """Why a value does not fit a column, and the cure."""
    if column.kind == "date":
        return (
            f"{value!r} is no date, but the column {name!r} holds dates; "
            "write 2024, 2024-06 or 2024-06-30"
        )
    if column.kind == "quantity":
        return (
            f"{value!r} cannot be compared with the column {name!r}, whose numbers have units; "
            "keep the units in a column of their own"
        )
    if column.kind == "blank":
        return f"{value!r} is no number or date, and the column {name!r} holds no text; check both"
    if column.number and NUMBERS not in _scales_of(value):
        return (
            f"{value!r} is no number, but the column {name!r} holds numbers; "
            "write one such as 40 or 1250.75"
        )
    return f"{value!r} cannot be compared with the text in the column {name!r}; check both"


def field_terms(fields: Fields) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, list):
            for member in value:
                yield from _value_terms(name, _spelled(member), _is_number(member), _MEMBERS)
            yield _is(caseless(name), _spelled(value))
        else:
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
    if _NO_VALUE.fullmatch(text):
        return [*terms, _holds(name, "blank")]
    if len(text) < _LONGEST_MEMBER:
        if typed := _typed_terms(name, text, is_number, within):
            return terms + typed
        # Its comma makes no list, and 500 g is not above 2 kg.
        if _WITH_A_UNIT.fullmatch(plain_form(text)):
            return [*terms, _holds(name, "quantity")]
    members = [] if within else _members(text)
    if not members:
        return [*terms, _holds(name, "text")]
    for member in members:
        terms += _value_terms(name, member, False, _MEMBERS)
    return terms


def _members(text: str) -> list[str]:
    """Of a list that is written in one cell. Any other text has none."""

    def split(separator: str) -> list[str]:
        return [member.strip(" []'\"") for member in re.split(separator, text)]

    members = split("[|]" if "|" in text else "[,;、]")
    if "|" not in text and re.search(r"\d,\d", text):
        with_digits = [member for member in members if re.search(r"\d", member)]
        if not all(map(_scales_of, with_digits)):  # "from 1,250" is no list that holds 250.
            members = split(r"[;、]|(?<!\d),|,(?!\d)")
    is_list = len(members) > 1 and max(map(len, members)) <= _LONGEST_MEMBER
    return members if is_list else []


def _typed_terms(name: str, text: str, is_number: bool, within: str) -> list[str]:
    """As a number or a date, with a mark of which convention the value shows its column to use."""
    whose = name + within
    is_code = _IS_A_CODE.fullmatch(plain_form(text))
    form = "code" if is_code else "plain"
    if is_number:
        return [_holds(name, NUMBERS.name), *NUMBERS.terms(number_key(float(text)), whose, form)]
    for scale in NUMBERS, DATES:
        first, second = scale.read(text)
        key = first or second
        if not key:
            continue
        terms = [_holds(name, scale.name)]
        if is_code:  # Codes are equal as text, in whichever digits they are written.
            terms.append(_is(whose, plain_form(text)))
        if first and second and first != second:
            terms.append(term("writes", scale.name, name, "both"))
            return terms + scale.terms(first, whose, "first") + scale.terms(second, whose, "second")
        if first != second:
            terms.append(term("writes", scale.name, name, "first" if first else "second"))
        return terms + scale.terms(key, whose, form)
    return []


def _holds(name: str, kind: str) -> str:
    """The kinds are the fields of `Column`."""
    return term("holds", name, kind)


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
