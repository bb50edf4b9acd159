"""Which items a search may return: as asked, and as conditions for a store."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

from hxman.core.items import Fields, Item
from hxman.messages.errors import HxmanError, several
from hxman.schema import terms
from hxman.schema.conditions import (
    AFTER_ALL,
    Between,
    Condition,
    Not,
    Wildcard,
    all_of,
    any_of,
    beginning,
    has,
    holds,
)
from hxman.schema.fields import (
    SIGN,
    Column,
    Comparison,
    Count,
    field_terms,
    is_number_or_date,
    signs_in,
)
from hxman.schema.scales import DATES, period, plain_form
from hxman.util.text import caseless

DATED = DATES.between("", AFTER_ALL, terms.TAKEN)
_MOST_VALUES = 1000
_MOST_JOINED = 16
"""Tests in one text."""
_AND = re.compile(r"\sand\s|&&?|[,;，；]", re.IGNORECASE)
_OR = re.compile(r"\sor\s|\|", re.IGNORECASE)
_MIRRORED = str.maketrans("<>≤≥≦≧", "><≥≤≧≦")


@dataclass(frozen=True)
class Filter:
    """An item must pass it all. A caption has the folder and the date of its image."""

    folder: str = ""
    """A path, or else the name of a folder at any depth. It may hold * and ?."""
    first_day: str = ""
    last_day: str = ""
    """In ISO 8601; perhaps only a year, or a year and a month."""
    labels: tuple[str, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    named: tuple[tuple[str, str], ...] = ()
    """Places and keywords, each after which of the two it is."""

    @staticmethod
    def of(
        folder: str | os.PathLike[str] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        labels: Iterable[str] = (),
        fields: Mapping[str, object] | None = None,
        where: Iterable[str] = (),
        places: Iterable[str] = (),
        keywords: Iterable[str] = (),
    ) -> "Filter":
        only = Filter(
            os.fspath(folder or ""),
            _day(since),
            _day(until),
            tuple(map(str, several(labels))),
            (
                *(Comparison.equality(*field) for field in (fields or {}).items()),
                *map(_parsed, several(where)),
            ),
            (
                *(("place", str(place)) for place in several(places)),
                *(("keyword", str(keyword)) for keyword in several(keywords)),
            ),
        )
        if "\0" in only.folder:
            raise HxmanError("A folder's name cannot hold a NUL character; check it.")
        if only.last_day and only.first_day[: len(only.last_day)] > only.last_day:
            raise HxmanError(f"The dates run backwards, from {since} to {until}; swap them.")
        if sum(len(one.values) for one in only.comparisons) > _MOST_VALUES:
            raise HxmanError(f"Filters may name {_MOST_VALUES:,} values at most; name fewer.")
        return only

    def compiled(self, count: Count) -> "CompiledFilter":
        tests = [test for one in self.comparisons for test in _separated(one, count)]
        on_rows = {str(test): test.condition(count) for test in tests}
        named = dict(self._on_items())
        for name, condition in on_rows.items():
            # A store sees the terms of all an item's rows as one, so `rows` has the last word.
            or_a_row = any_of([condition, has(terms.SEVERAL_ROWS)])
            named[f"the field {name}"] = or_a_row if isinstance(condition, Not) else condition
        return CompiledFilter(named, all_of(*on_rows.values()) if on_rows else None)

    def _on_items(self) -> Iterator[tuple[str, Condition]]:
        if self.folder:
            yield f"the folder {self.folder}", _in_folder(self.folder)
        for label in self.labels:
            yield f"the label {label!r}", has(terms.of_label(label))
        for facet, name in self.named:
            yield f"the {facet} {name!r}", beginning(terms.of_facet(facet, caseless(name), ""))
        if self.first_day or self.last_day:
            days = self.first_day, self.last_day + AFTER_ALL
            yield CompiledFilter.DATE, DATES.between(*days, terms.TAKEN)


@dataclass(frozen=True)
class CompiledFilter:
    """A filter, for one collection."""

    DATE = "a date in that time"

    conditions: dict[str, Condition]
    """By what they ask for, in words."""
    on_a_row: Condition | None

    def rows(self, item: Item) -> list[Fields]:
        """Of an item that meets the conditions, the variants that meet them by themselves."""
        variants = item.variants
        if self.on_a_row is None or not variants[1:]:
            return variants
        return [row for row in variants if holds(self.on_a_row, set(field_terms(row)))]


def _parsed(test: str) -> Comparison:
    """A range such as `10<price<20` becomes `price>10 and price<20`."""
    comparison = Comparison.parse(test)
    pieces = re.split(f"({SIGN})", test, maxsplit=2)
    if len(pieces) < 5 or not is_number_or_date(pieces[0]) or _AND.search(pieces[2]):
        return comparison
    bound, first_sign, name, second_sign, rest = pieces
    if not comparison.is_order or not Comparison.parse(name + second_sign + rest).is_order:
        return comparison
    mirrored = plain_form(first_sign).translate(_MIRRORED)
    return Comparison.parse(f"{name}{mirrored}{bound} and {name}{second_sign}{rest}")


def _separated(comparison: Comparison, count: Count) -> list[Comparison]:
    """The tests that one text joins, as `price>10 and price<20` does.

    Only the collection can tell these from one value, as in `category=Toys and Games > Puzzles`.
    """
    text = comparison.typed
    signs = signs_in(text)
    if len(signs) <= 1:
        return [comparison]
    with_signs = [value for value in comparison.values if re.search(SIGN, value)]
    if not comparison.is_order and any(comparison.is_in_a_cell(v, count) for v in with_signs):
        return [comparison]
    if len(signs) > _MOST_JOINED:
        raise HxmanError(f"One text may join {_MOST_JOINED} tests at most; give them separately.")

    tests, start = [], 0
    for sign, next_sign in pairwise(signs):
        joint = _joint(text, sign.end(), next_sign.start(), count)
        tests.append(text[start : joint.start()])
        start = joint.end()
    tests.append(text[start:])
    return [Comparison.parse(test) for test in tests]


def _joint(text: str, start: int, stop: int, count: Count) -> re.Match[str]:
    """The "and" between two operators. A value may hold one too, so a column must follow it."""
    joints = list(_AND.finditer(text, start, stop))[-_MOST_JOINED:]
    names = [caseless(text[joint.end() : stop]) for joint in joints]
    for joint, name in zip(joints, names, strict=True):
        if Column.named(name, count).exists:
            return joint

    if names and names[-1] and not _OR.search(names[-1]):
        cause = f"there is no field called {names[-1]}"
    elif _OR.search(text, start, stop):
        raise HxmanError(
            f'In {text!r}, tests cannot be joined by "or"; '
            "search once for each, or list a column's values as in colour=grey|red."
        )
    else:
        cause = "there is more than one operator"
    raise HxmanError(
        f"In {text!r}, {cause}; join whole tests as in price>10 and price<20, "
        "or put a value that holds <, > or = in quotes."
    )


def _in_folder(name: str) -> Condition:
    typed = os.path.expanduser(name)
    path = Path(typed.replace("\\", "/"))
    if not (path.is_absolute() or name.startswith(".")):
        return Wildcard(terms.of_folder_names(f"*/{path.as_posix()}") + "*")
    is_literal = os.path.isdir(typed)
    # Its items may have been indexed before it became a link.
    places = {find(typed if is_literal else path) for find in (os.path.abspath, os.path.realpath)}
    starts = sorted(terms.of_folder(Path(place).as_posix()) for place in places)
    return any_of(Between(s, s + AFTER_ALL) if is_literal else Wildcard(f"{s}*") for s in starts)


def _day(given: str | date | None) -> str:
    if not given:
        return ""
    text = given.isoformat()[:10] if isinstance(given, date) else str(given).strip()
    readings = set(DATES.read(text.lower())) - {None} if ":" not in text else set()
    if (day := period(text) or (readings.pop() if len(readings) == 1 else None)) is None:
        raise HxmanError(f"{text!r} is no date; write 2024, 2024-06 or 2024-06-30.")
    return day
