"""The columns of a user's table, as typed terms. No term of our own fields looks like these.

`1,234` and `01/02/2024` are indexed under both their readings. Which one counts is settled when
a column is asked about, by how its other values are written. So is the type of the column: each
cell leaves a term that says whether it is a number, a date or text, and those terms are counted.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from hxman.core.items import Fields
from hxman.messages.errors import HxmanError
from hxman.schema.conditions import AFTER_ALL, FACET, Between, Condition, CountItems, has, term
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

OF_ANY_TYPE = term("holds", "")
"""How the terms begin that say which column holds which type of cell."""

_LONGEST_COUNTED = 200
"""In characters. A longer cell is prose, and no value of a facet."""
_LONGEST_VALUE = 100
"""In characters. A digest stands for the rest of a longer cell."""
_LONGEST_MEMBER = 40
"""In characters. Anything longer is prose, and no number, date or member of a list."""
_OF_ANY_VALUE = FACET + term("column", "")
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


def cells_in(row: Fields) -> Fields:
    """Return a row's cells, and then those nested in it under names such as `size.width`."""
    if not any(isinstance(cell, dict | list) for cell in row.values()):
        return row
    cells = dict(row)
    for name, cell in row.items():
        for inner_name, inner_cell in cells_in(_members_by_name(cell)).items():
            cells.setdefault(f"{name}.{inner_name}", inner_cell)
    return cells


def _members_by_name(cell: object) -> Fields:
    """Return an object's members. Those of a list of objects are gathered into lists."""
    if isinstance(cell, dict):
        return cell
    gathered: Fields = {}
    for member in cell if isinstance(cell, list) else ():
        for name, value in _members_by_name(member).items():
            gathered.setdefault(name, []).extend(value if isinstance(value, list) else [value])
    return gathered


def column_terms(row: Fields) -> Iterator[str]:
    """Yield the terms by which comparisons find a row, and by which it is sorted and counted."""
    for name, cell in cells_in(row).items():
        yield from terms_of_cell(name, cell)


def terms_of_cell(name: str, cell: object) -> list[str]:
    """Return those terms for one cell."""
    if isinstance(cell, dict):
        name = caseless(name)
        return [of_cell(name, cell_text(cell)), _of_type(name, "text")]
    if not isinstance(cell, list):
        return _cell_terms(name, _as_typed(cell), _is_number(cell))
    terms = [of_cell(caseless(name), cell_text(cell))]
    for member in cell:
        terms += _cell_terms(name, _as_typed(member), _is_number(member), MEMBERS)
    return terms


def of_values(name: str) -> str:
    """Return how a column's facet terms begin. Each goes on with a value, and then its spelling.

    A number has none, since its key on the scale serves.
    """
    return FACET + term("column", name, "")


def once_each(terms: Iterable[str]) -> set[str]:
    """Keep one spelling of each value of a facet, so that an item counts once for it."""
    distinct = set(terms)
    spellings = sorted(present for present in distinct if present.startswith(_OF_ANY_VALUE))
    for earlier, later in pairwise(spellings):
        if earlier.rpartition("\t")[0] == later.rpartition("\t")[0]:
            distinct.remove(later)
    return distinct


def of_cell(name: str, text: str) -> str:
    """Return the term of the rows that have just this text in a column."""
    if len(text) > _LONGEST_VALUE:
        text = text[:_LONGEST_VALUE] + digest(text)
    return term("is", name, text)


def convention_of(name: str, scale: Scale, count: CountItems, *, is_needed: bool) -> int | None:
    """Return which of the two readings a column's cells show it to use, if they do."""
    marks = [_of_convention(name, scale, mark) for mark in (*CONVENTIONS, AMBIGUOUS)]
    uses_first, uses_second, is_ambiguous = map(bool, count(tuple(map(has, marks))))
    if uses_first != uses_second:
        return 0 if uses_first else 1
    if not (is_ambiguous and is_needed):
        return None
    if scale is DATES:
        raise HxmanError("comparison.ambiguous_dates", column=name)
    raise HxmanError("comparison.ambiguous_numbers", column=name)


def _of_convention(name: str, scale: Scale, convention: str) -> str:
    """Return the term of the rows whose cell shows which convention a column is written in."""
    return term("writes", scale.name, name, convention)


def _of_type(name: str, cell_type: str) -> str:
    """The types are the members of `ColumnProfile`."""
    return term("holds", name, cell_type)


def cell_named(name: str, row: Fields) -> object:
    """Return a row's cell in the column with this name, which is in lower case."""
    return next((cell for column, cell in cells_in(row).items() if caseless(column) == name), None)


def value_term(name: str, row: Fields) -> str | None:
    """Return a term that is the same for rows that agree in a column, or None if it is blank."""
    cell = cell_named(name, row)
    return None if cell in (None, "") else of_cell(name, cell_text(cell))


def has_value(name: str) -> Condition:
    """Return the condition that a column is not blank."""
    return Between(of_cell(name, " "), of_cell(name, AFTER_ALL))


def cell_text(cell: object) -> str:
    """Return a cell as the text that comparisons see."""
    return caseless(_as_typed(cell))


def _as_typed(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, dict | list | bool):
        return json.dumps(cell, separators=(",", ":"), ensure_ascii=False, default=str)
    return str(cell).strip()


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
def _cell_terms(name: str, typed: str, is_number: bool, suffix: str = "") -> list[str]:
    """Return the terms of a cell or, with the suffix `MEMBERS`, of a member of its list."""
    name = caseless(name)
    text = caseless(typed)
    terms = [of_cell(name + suffix, text)]
    as_a_value = [of_values(name) + term(text, typed)] if 0 < len(text) <= _LONGEST_COUNTED else []
    if NO_VALUE.fullmatch(text):
        return [*terms, *as_a_value, _of_type(name, "blank")]
    if len(text) < _LONGEST_MEMBER:
        if scale_terms := _scale_terms(name, text, is_number, suffix):
            is_counted_by_key = _of_type(name, NUMBERS.name) in scale_terms and not _is_code(text)
            return terms + scale_terms + ([] if is_counted_by_key else as_a_value)
        # Its comma makes no list, and 500 g is not above 2 kg.
        if _WITH_A_UNIT.fullmatch(plain_form(text)):
            return [*terms, *as_a_value, _of_type(name, "quantity")]
    members = [] if suffix else _members(typed)
    if not members:
        return [*terms, *as_a_value, _of_type(name, "text")]
    for member in members:
        terms += _cell_terms(name, member, False, MEMBERS)
    return terms


def _is_code(text: str) -> bool:
    return DIGIT_CODE.fullmatch(plain_form(text)) is not None


def _members(text: str) -> list[str]:
    """Return the members of a list that is written in one cell. Any other text has none."""

    def split(separator: str) -> list[str]:
        return [member.strip(" []'\"") for member in re.split(separator, text)]

    members = split("[|]" if "|" in text else "[,;、]")
    if "|" not in text and re.search(r"\d,\d", text):
        with_digits = [member for member in members if re.search(r"\d", member)]
        # "from 1,250" is no list that holds 250.
        if not all(scales_of(caseless(member)) for member in with_digits):
            members = split(r"[;、]|(?<!\d),|,(?!\d)")
    is_list = len(members) > 1 and max(map(len, members)) <= _LONGEST_MEMBER
    return members if is_list else []


def _scale_terms(name: str, text: str, is_number: bool, suffix: str) -> list[str]:
    """Return a cell's terms as a number or a date, or none if it is neither."""
    owner = name + suffix
    is_code = _is_code(text)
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
            terms.append(_of_convention(name, scale, AMBIGUOUS))
            terms += scale.terms(first, owner, CONVENTIONS[0])
            terms += scale.terms(second, owner, CONVENTIONS[1])
            return terms
        if first != second:
            terms.append(_of_convention(name, scale, CONVENTIONS[0] if first else CONVENTIONS[1]))
        return terms + scale.terms(key, owner, form)
    return []


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)
