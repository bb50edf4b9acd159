"""The columns of a user's table, as typed terms. No term of our own fields looks like these.

`1,234` and `01/02/2024` are indexed under both their readings. Which one counts is settled when
a column is asked about, by how its other values are written. So is the type of the column: each
cell leaves a term that says whether it is a number, a date or text, and those terms are counted.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hxman.core.items import Fields
from hxman.schema.conditions import AFTER_ALL, Between, Condition, CountItems, has, term
from hxman.schema.scales import DATES, NUMBERS, Readings, Scale, number_key, period, plain_form
from hxman.util.text import caseless, digest

MEMBERS = "\t"
"""After a column's name, this stands for the members of its lists."""
CONVENTIONS = "first", "second"
"""What terms call the two readings of a number or a date."""
AMBIGUOUS = "both"
"""What terms call a cell that both conventions can read, with different results."""
DIGIT_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that are equal only as text: 007 is not 7, and a double rounds long numbers."""
NO_VALUE = re.compile(r"\W*|#?n[/.]?a\.?|nan|nil|none|null|tb[acd]|unknown")
"""What people write in a cell that they cannot fill. It says nothing about the column's type."""

_LONGEST_VALUE = 100
"""In characters. A digest stands for the rest of a longer cell."""
_LONGEST_MEMBER = 40
"""In characters. Anything longer is prose, and no number, date or member of a list."""
_WITH_A_UNIT = re.compile(r"-?\d[\d.,]*(?:[ ']\d{3}[\d.,]*)* ?[^\d\s.,;|]{1,12}")


class ColumnProfile(NamedTuple):
    """How many items have a cell of each type in a column."""

    number: int
    date: int
    quantity: int
    """A quantity is a number with a unit."""
    text: int
    blank: int

    @staticmethod
    def of(name: str, count: CountItems) -> "ColumnProfile":
        """Count the cells of the column with this name."""
        conditions = tuple(has(_of_type(name, cell_type)) for cell_type in ColumnProfile._fields)
        return ColumnProfile(*count(conditions))

    @property
    def exists(self) -> bool:
        """Whether any item has the column."""
        return any(self)

    @property
    def type(self) -> str:
        """The commonest type, so that neither a price "on request" nor a title "1984" decides."""
        measured = {"date": self.date, "number": self.number, "quantity": self.quantity}
        if self.text > sum(measured.values()):
            return "text"
        if not any(measured.values()):
            return "blank"
        return max(measured, key=lambda cell_type: measured[cell_type])

    def has_cells_on(self, scale: Scale) -> bool:
        """Tell whether any cell is a date, or a number."""
        return bool(self.date if scale is DATES else self.number)


def column_terms(row: Fields) -> Iterator[str]:
    """Yield the terms by which comparisons find a row."""
    for name, cell in row.items():
        if isinstance(cell, list):
            for member in cell:
                yield from _cell_terms(name, cell_text(member), _is_number(member), MEMBERS)
            yield of_cell(caseless(name), cell_text(cell))
        else:
            yield from _cell_terms(name, cell_text(cell), _is_number(cell))


def of_cell(name: str, text: str) -> str:
    """Return the term of the rows that have just this text in a column."""
    if len(text) > _LONGEST_VALUE:
        text = text[:_LONGEST_VALUE] + digest(text)
    return term("is", name, text)


def of_convention(name: str, scale: Scale, convention: str) -> str:
    """Return the term of the rows whose cell shows which convention a column is written in."""
    return term("writes", scale.name, name, convention)


def _of_type(name: str, cell_type: str) -> str:
    """The types are the members of `ColumnProfile`."""
    return term("holds", name, cell_type)


def value_term(name: str, row: Fields) -> str | None:
    """Return a term that is the same for rows that agree in a column, or None if it is blank."""
    cells = (cell for column, cell in row.items() if caseless(column) == name)
    cell = next(cells, None)
    return None if cell in (None, "") else of_cell(name, cell_text(cell))


def has_value(name: str) -> Condition:
    """Return the condition that a column is not blank."""
    return Between(of_cell(name, " "), of_cell(name, AFTER_ALL))


def cell_text(cell: object) -> str:
    """Return a cell as the text that comparisons see."""
    if cell is None:
        return ""
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, separators=(",", ":"), ensure_ascii=False, default=str)
    return caseless(str(cell))


def readings_of(value: str, scale: Scale) -> Readings:
    """Read a comparison's value, which unlike a cell may be a whole year or month."""
    whole_period = period(value) if scale is DATES else None
    if whole_period:
        return whole_period, whole_period
    return scale.read(value)


def scales_of(value: str) -> list[Scale]:
    """Return the scales that can read a value. 2024 is both a number and a date."""
    return [scale for scale in (NUMBERS, DATES) if any(readings_of(value, scale))]


@lru_cache(maxsize=16_384, typed=True)  # Most columns repeat a few values.
def _cell_terms(name: str, text: str, is_number: bool, suffix: str = "") -> list[str]:
    """Return the terms of a cell or, with the suffix `MEMBERS`, of a member of its list."""
    name = caseless(name)
    terms = [of_cell(name + suffix, text)]
    if NO_VALUE.fullmatch(text):
        return [*terms, _of_type(name, "blank")]
    if len(text) < _LONGEST_MEMBER:
        if scale_terms := _scale_terms(name, text, is_number, suffix):
            return terms + scale_terms
        # Its comma makes no list, and 500 g is not above 2 kg.
        if _WITH_A_UNIT.fullmatch(plain_form(text)):
            return [*terms, _of_type(name, "quantity")]
    members = [] if suffix else _members(text)
    if not members:
        return [*terms, _of_type(name, "text")]
    for member in members:
        terms += _cell_terms(name, member, False, MEMBERS)
    return terms


def _members(text: str) -> list[str]:
    """Return the members of a list that is written in one cell. Any other text has none."""

    def split(separator: str) -> list[str]:
        return [member.strip(" []'\"") for member in re.split(separator, text)]

    members = split("[|]" if "|" in text else "[,;、]")
    if "|" not in text and re.search(r"\d,\d", text):
        with_digits = [member for member in members if re.search(r"\d", member)]
        if not all(map(scales_of, with_digits)):  # "from 1,250" is no list that holds 250.
            members = split(r"[;、]|(?<!\d),|,(?!\d)")
    is_list = len(members) > 1 and max(map(len, members)) <= _LONGEST_MEMBER
    return members if is_list else []


def _scale_terms(name: str, text: str, is_number: bool, suffix: str) -> list[str]:
    """Return a cell's terms as a number or a date, or none if it is neither."""
    owner = name + suffix
    is_code = DIGIT_CODE.fullmatch(plain_form(text))
    form = "code" if is_code else "plain"
    if is_number:
        return [_of_type(name, NUMBERS.name), *NUMBERS.terms(number_key(float(text)), owner, form)]
    for scale in NUMBERS, DATES:
        first, second = scale.read(text)
        key = first or second
        if not key:
            continue
        terms = [_of_type(name, scale.name)]
        if is_code:  # Codes are equal as text, in whichever digits they are written.
            terms.append(of_cell(owner, plain_form(text)))
        if first and second and first != second:
            terms.append(of_convention(name, scale, AMBIGUOUS))
            terms += scale.terms(first, owner, CONVENTIONS[0])
            terms += scale.terms(second, owner, CONVENTIONS[1])
            return terms
        if first != second:
            terms.append(of_convention(name, scale, CONVENTIONS[0] if first else CONVENTIONS[1]))
        return terms + scale.terms(key, owner, form)
    return []


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)
