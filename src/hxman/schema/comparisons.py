"""One comparison of a user's column with a value, such as `price<30`, and its condition."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.schema.columns import (
    CONVENTIONS,
    DIGIT_CODE,
    MEMBERS,
    NO_VALUE,
    ColumnProfile,
    cell_text,
    convention_of,
    of_cell,
    readings_of,
    scales_of,
)
from hxman.schema.conditions import AFTER_ALL, Between, Condition, CountItems, Not, any_of, has
from hxman.schema.scales import DATES, NUMBERS, Scale, plain_form
from hxman.util.text import caseless, normal

OPERATOR = r"[<＜][=＝>＞]?|[>＞][=＝]?|[=＝]{1,2}|[!！][=＝]|[≤≦≥≧≠]"
"""The pattern of an operator, in all its spellings."""

_USUAL_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≦": "<=", "≥": ">=", "≧": ">="}
_COMPARISON = re.compile(rf"(.+?)({OPERATOR})(.*)", re.DOTALL)
_OPERATOR_AND_QUOTED_VALUE = re.compile(rf"""(?:{OPERATOR})(?:\s*"[^"]*"|\s*'[^']*')?""")
_BETWEEN_ALTERNATIVES = re.compile(r" (?:and|or|nor) |[,;，、｜]")
"""What people type by mistake in place of the | between alternatives."""
_PLAIN_NUMBER = re.compile(r"-?[\d.,' ]+(e[-+]\d+)?")
_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")


class Comparison(NamedTuple):
    """A test of one column."""

    name: str
    """The column's name, in lower case."""
    operator: str
    values: tuple[str, ...]
    """These are alternatives."""
    is_literal: bool = False
    """Whether it takes the whole value as typed, though a plain number in any of its spellings."""
    typed: str = ""
    """The text that it was parsed from."""

    @staticmethod
    def parse(text: str) -> "Comparison":
        """Split a text at its first operator. Any later one is a part of the value."""
        found = _COMPARISON.fullmatch(text.strip())
        if not found:
            raise HxmanError("comparison.no_operator", test=text)
        name, typed_operator, rest = found.groups()
        operator = plain_form(typed_operator)
        operator = _USUAL_SPELLINGS.get(operator, operator)
        values = tuple(caseless(value).strip("\"'") for value in rest.split("|"))
        comparison = Comparison(caseless(name), operator, values, typed=text.strip())

        has_one_value = len(values) == 1 and values[0] != ""
        lacks_a_bound = comparison.is_order and not has_one_value
        if lacks_a_bound or re.match(OPERATOR, rest.lstrip()):
            raise HxmanError("comparison.needs_one_value", test=text)
        return comparison

    @staticmethod
    def equality(name: str, value: object) -> "Comparison":
        """Return the literal test that a column has just this value."""
        return Comparison(caseless(str(name)), "=", (cell_text(value),), is_literal=True)

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{'|'.join(self.values)}"

    @property
    def typed_values(self) -> list[str]:
        """The values in their own letter case, which matters in a key."""
        found = _COMPARISON.fullmatch(self.typed)
        assert found
        return [normal(value.strip().strip("\"'")) for value in found[3].split("|")]

    @property
    def is_order(self) -> bool:
        """Whether its operator is one of <, <=, > and >=."""
        return self.operator not in ("=", "!=")

    def is_in_a_cell(self, value: str, count: CountItems) -> bool:
        """Tell whether any item has just this text in the column."""
        [items] = count((self._equal_as_text(value),))
        return items > 0

    def condition(self, count: CountItems) -> Condition:
        """Return what a row must meet. That depends on the column's cells, which `count` sees."""
        count = cache(count)
        if not self.is_literal:
            self._check(count)
        met = any_of(way for value in self.values for way in self._ways_to_meet(value, count))
        return Not(met) if self.operator == "!=" else met

    def _check(self, count: CountItems) -> None:
        """Refuse a value that cannot be compared with the column's cells."""
        column = ColumnProfile.of(self.name, count)
        for value in self.values:
            if self.is_order:
                fits = _can_be_ordered(value, column)
            else:
                fits = self._can_be_equal(value, column) or self.is_in_a_cell(value, count)
            if not fits:
                raise self._misfit(value, column)
            if self.operator == "!=":
                self._check_is_no_list(value, count)

        if self.is_order and column.quantity:
            warn("comparison.units_are_ignored", column=self.name)
        if self.operator == "!=" and not column.exists:
            warn("comparison.leaves_nothing_out", column=self.name, test=str(self))

    def _can_be_equal(self, value: str, column: ColumnProfile) -> bool:
        if column.type not in ("number", "date") or NO_VALUE.fullmatch(value):
            return True
        if any(column.has_cells_on(scale) for scale in scales_of(value)):
            return True
        # Among sizes such as 38, 40 and XL, it is fair to ask for an XS that is sold out.
        return self.operator == "=" and column.text > 0 and not _STARTS_AS_A_NUMBER.match(value)

    def _misfit(self, value: str, column: ColumnProfile) -> HxmanError:
        """Return the error that says why a value does not fit the column."""
        parameters = {"test": self.typed, "value": value, "column": self.name}
        if column.type == "date":
            return HxmanError("comparison.not_a_date", **parameters)
        if column.type == "quantity":
            return HxmanError("comparison.column_has_units", **parameters)
        if column.type == "blank":
            return HxmanError("comparison.column_is_blank", **parameters)
        if column.number and NUMBERS not in scales_of(value):
            return HxmanError("comparison.not_a_number", **parameters)
        return HxmanError("comparison.column_has_text", **parameters)

    def _check_is_no_list(self, value: str, count: CountItems) -> None:
        """Refuse `colour!=red or blue`, which as one text would leave nothing out."""
        members = [member.strip() for member in _BETWEEN_ALTERNATIVES.split(value)]
        if len(members) == 1 or scales_of(value) or self.is_in_a_cell(value, count):
            return
        if all(count(tuple(map(self._equal_as_text, members)))):
            meant = self._replace(values=tuple(members))
            raise HxmanError("comparison.lists_values", test=self.typed, meant=str(meant))

    def _ways_to_meet(self, value: str, count: CountItems) -> Iterator[Condition]:
        """Yield the ways in which a cell may meet one value: as text, a number or a date."""
        scales = self._scales_to_compare_on(value)
        if not self.is_order:
            yield self._equal_as_text(value)
            if DIGIT_CODE.fullmatch(plain_form(value)):
                yield self._equal_as_text(plain_form(value))
                return
        elif not scales:
            # A space sorts before all else that a cell may hold, and after a blank cell.
            low, high = self.bounds(value, value + " ")
            for owner in self._owners():
                yield Between(of_cell(owner, low or " "), of_cell(owner, high))
        for scale in scales:
            yield from self._on_scale(value, scale, count)

    def _scales_to_compare_on(self, value: str) -> list[Scale]:
        if not self.is_literal:
            return scales_of(value)
        if _PLAIN_NUMBER.fullmatch(plain_form(value)) and NUMBERS in scales_of(value):
            return [NUMBERS]
        return []

    def _owners(self) -> list[str]:
        """Return the names under which the column's cells, and their members, are indexed."""
        return [self.name] if self.is_literal else [self.name, self.name + MEMBERS]

    def _equal_as_text(self, value: str) -> Condition:
        return has(*(of_cell(owner, value) for owner in self._owners()))

    def _on_scale(self, value: str, scale: Scale, count: CountItems) -> Iterator[Condition]:
        readings = readings_of(value, scale)
        # A date's year is the same whether its day or its month comes first.
        is_a_year = scale is DATES and len(readings[0] or "") == len("2024")
        needs_convention = self.is_order and not is_a_year
        convention = convention_of(self.name, scale, count, is_needed=needs_convention)
        key = readings[convention or 0] or readings[0] or readings[1] or ""
        low, high = self.bounds(key, key + AFTER_ALL)

        forms = ["plain", "code"] if self.is_order else ["plain"]
        if convention is not None:
            forms.append(CONVENTIONS[convention])
        for owner in self._owners():
            for form in forms:
                yield scale.between(low, high, owner, form)

    def bounds(self, first: str, after: str) -> tuple[str, str]:
        """Return the range that passes, given the range that equals the value."""
        by_operator = {
            "<": ("", first),
            "<=": ("", after),
            ">": (after, AFTER_ALL),
            ">=": (first, AFTER_ALL),
        }
        return by_operator.get(self.operator, (first, after))


def operators_in(test: str) -> list[re.Match[str]]:
    """Find a text's operators. Each takes a quoted value with it, so none is found in quotes."""
    return list(_OPERATOR_AND_QUOTED_VALUE.finditer(test))


def _can_be_ordered(value: str, column: ColumnProfile) -> bool:
    scales = scales_of(value)
    if column.type == "blank":
        return bool(scales) or not column.exists
    if column.type == "date":
        return DATES in scales
    if scales:
        # Quantities do not pass, and a warning says so.
        is_for_quantities = NUMBERS in scales and column.quantity > 0
        return is_for_quantities or any(map(column.has_cells_on, scales))
    if _STARTS_AS_A_NUMBER.match(value) and (column.number or column.date or column.quantity):
        return False
    return column.type == "text"
