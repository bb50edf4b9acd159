"""Which items a search may return: as the user asks it, and as conditions for a store.

A filter by the value of one of our fields needs only `filter=` in its row of `fields.FIELDS`.
Any other filter is a function here that returns a `Criterion`, and that `Filter.of` calls.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from hxman.core.items import KINDS, Fields, Item, TableRow
from hxman.messages.errors import HxmanError, one_of, several
from hxman.messages.notices import Notice, notice
from hxman.schema import terms
from hxman.schema.built_in_tests import PUBLIC_BUILT_IN, with_value
from hxman.schema.columns import column_terms
from hxman.schema.comparisons import Comparison, operators_in
from hxman.schema.conditions import (
    AFTER_ALL,
    Condition,
    Wildcard,
    all_of,
    any_of,
    beginning,
    has,
    has_a_negation,
    holds,
)
from hxman.schema.fields import FIELDS, TAKEN, Field
from hxman.schema.known_fields import KnownFields
from hxman.schema.scales import DATES, period
from hxman.schema.where import Requirement, parse_where

DATED = DATES.between("", AFTER_ALL, TAKEN)
"""The condition that an item has a date at all."""
PLACED = beginning(terms.of_facet(FIELDS.by_name["place"].facet, ""))
"""The condition that an item has a place at all."""

_MOST_VALUES = 1000
"""Comparisons may name this many values in all, since OpenSearch limits a query's clauses."""
_LONGEST_EXPRESSION = 200_000
"""In characters. It leaves room for a cell of the largest size."""
_FIELD_NAMES = {
    "camera": notice("field_name.camera"),
    "label": notice("field_name.label"),
    "place": notice("field_name.place"),
    "keyword": notice("field_name.keyword"),
}
"""A field that is missing here is called by its name in every language."""


class _Description(Notice):
    """A notice that is hashed with its parameters, since a filter may have many of one code."""

    def __hash__(self) -> int:
        return hash((self.code, *self.parameters.values()))


class Criterion(NamedTuple):
    """One thing that a filter asks of an item."""

    description: Notice
    """A phrase that completes "No image has ...", such as "the label 'red'"."""
    condition: Condition
    is_private: bool = False
    """Whether it would tell a visitor of folders, or of what a file's metadata says."""


@dataclass(frozen=True)
class Filter:
    """All that an item must pass. A caption has the folder and the date of its image."""

    criteria: tuple[Criterion, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    """Tests of users' columns. What they mean depends on the collection's cells."""
    expressions: tuple[str, ...] = ()
    """The texts of `where`. Even where one test ends depends on the collection."""
    labels: tuple[str, ...] = ()
    """These are among the criteria, and also choose between the rows that share a photo."""
    hidden: bool = False
    """Whether it asks for the hidden items in place of the others."""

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
        favourite: bool = False,
        hidden: bool = False,
        **other_filters: Iterable[str],
    ) -> "Filter":
        """Check what the user gave. `other_filters` takes any other filter of `FIELDS`."""
        labels = tuple(map(str, several(labels)))
        by_value = {"labels": labels, "places": places, "keywords": keywords, **other_filters}

        criteria = []
        if folder_name := os.fspath(folder or ""):
            criteria.append(_in_folder(folder_name)._replace(is_private=True))
        for name, values in by_value.items():
            field = FIELDS.by_filter[one_of("filter", name, FIELDS.by_filter)]
            criteria += [_of_value(field, str(value)) for value in several(values)]
        if since or until:
            criteria.append(_in_period(since, until))
        if favourite:
            criteria.append(Criterion(notice("criterion.favourite"), has(terms.FAVOURITE), True))
        if hidden:
            criteria.append(Criterion(notice("criterion.hidden"), has(terms.HIDDEN), True))
        comparisons = tuple(Comparison.equality(*field) for field in (fields or {}).items())
        expressions = tuple(map(_checked_expression, several(where)))
        named_values = sum(text.count("|") + len(operators_in(text)) for text in expressions)
        if len(comparisons) + named_values > _MOST_VALUES:
            raise HxmanError("filter.too_many_values", most=_MOST_VALUES)
        return Filter(tuple(criteria), comparisons, expressions, labels, bool(hidden))

    @staticmethod
    def of_options(options: Mapping[str, Any]) -> "Filter":
        """Take the keywords of `FilterOptions`. Here `find` is a condition like the others."""
        made = Filter.of(**{name: value for name, value in options.items() if name != "find"})
        if not options.get("find"):
            return made
        kinds = {f"{kind}s": kind for kind in KINDS}
        kind = kinds[one_of(notice("search_option.find"), options["find"], kinds)]
        of_the_kind = Criterion(notice("criterion.allowed"), terms.of_any_state(kind))
        return replace(made, criteria=(*made.criteria, of_the_kind))

    def compiled(self, fields: KnownFields, *, is_strict: bool = False) -> "CompiledFilter":
        """Settle what the tests mean in one collection. If it `is_strict`, a field must exist."""
        requirements = []
        for comparison in self.comparisons:
            if (is_strict or fields.are_restricted) and not fields.has_column(comparison.name):
                raise HxmanError("filter.no_field", name=comparison.name, fields=fields.listed(()))
            requirements.append(Requirement(str(comparison), comparison.condition(fields.count)))
        for text in self.expressions:
            requirements += parse_where(text, fields, is_strict=is_strict)

        conditions = {criterion.description: criterion.condition for criterion in self.criteria}
        for text, condition, _ in requirements:
            if has_a_negation(condition):
                # A store sees the terms of all an item's rows as one, so `rows` has the last word.
                condition = any_of([condition, has(terms.SEVERAL_ROWS)])
            conditions[_Description("criterion.comparison", {"test": text})] = condition
        on_a_row = tuple(requirement.condition for requirement in requirements)
        unknown = tuple(name for _, _, name in requirements if name)
        return CompiledFilter(conditions, on_a_row, unknown)


@dataclass(frozen=True)
class CompiledFilter:
    """A filter as it applies to one collection."""

    conditions: dict[Notice, Condition]
    """What a store can test, each under a phrase that says what it asks for."""
    on_a_row: tuple[Condition, ...] = ()
    """What one of an item's rows must meet by itself."""
    unknown_fields: tuple[str, ...] = ()
    """The names that it tests, and that no item has."""

    @property
    def condition(self) -> Condition:
        """All that a store can test. An item with several rows may still fail `rows`."""
        return all_of(*self.conditions.values())

    def rows(self, item: Item) -> list[Fields]:
        """Return the rows that pass by themselves, of an item that meets the conditions."""
        variants = item.variants
        if not self.on_a_row or len(variants) == 1:
            return variants
        rows = item.table_rows
        shared = terms.field_terms(item) | {terms.of_item(item)}
        shared -= {terms.of_label(label) for row in rows for label in row.labels}
        wanted = all_of(*self.on_a_row)
        return [row.fields for row in rows if holds(wanted, shared | _terms_of_row(row))]


def _terms_of_row(row: TableRow) -> set[str]:
    return {*column_terms(row.fields), *map(terms.of_label, row.labels)}


def _checked_expression(text: object) -> str:
    if not isinstance(text, str):
        raise HxmanError("comparison.no_operator", test=text)
    if len(text) > _LONGEST_EXPRESSION:
        raise HxmanError("filter.too_long", most=_LONGEST_EXPRESSION)
    return text


def _of_value(field: Field, value: str) -> Criterion:
    parameters = {"field": _FIELD_NAMES.get(field.name, field.name), "value": value}
    description = _Description("criterion.value", parameters)
    return Criterion(description, with_value(field.name, value), field.name not in PUBLIC_BUILT_IN)


def _in_folder(name: str) -> Criterion:
    """`name` is a path, or else the name of a folder at any depth. It may hold * and ?."""
    if "\0" in name:
        raise HxmanError("filter.nul_in_folder")
    description = notice("criterion.folder", folder=name)
    typed = os.path.expanduser(name)
    path = Path(typed.replace("\\", "/"))
    if not (path.is_absolute() or name.startswith(".")):
        pattern = terms.of_folder_names(f"*/{path.as_posix()}") + "*"
        return Criterion(description, Wildcard(pattern))
    if os.path.isdir(typed):  # Then a * or a ? is a part of its name.
        return Criterion(description, any_of(map(beginning, _folder_prefixes(typed))))
    patterns = [Wildcard(f"{prefix}*") for prefix in _folder_prefixes(path)]
    return Criterion(description, any_of(patterns))


def _folder_prefixes(folder: str | Path) -> list[str]:
    """Return its term with and without links followed: it may have become a link since indexing."""
    paths = {os.path.abspath(folder), os.path.realpath(folder)}
    return sorted(terms.of_folder(Path(path).as_posix()) for path in paths)


def _in_period(since: str | date | None, until: str | date | None) -> Criterion:
    first = _iso_period(since)
    last = _iso_period(until)
    if last and first[: len(last)] > last:
        raise HxmanError("filter.dates_run_backwards", since=str(since), until=str(until))
    return Criterion(notice("criterion.period"), DATES.between(first, last + AFTER_ALL, TAKEN))


def _iso_period(given: str | date | None) -> str:
    """Return a year, a month or a day in ISO 8601, or an empty text if none is given."""
    if not given:
        return ""
    if isinstance(given, date):
        return given.isoformat()[: len("2024-06-30")]
    text = str(given).strip()
    if whole_period := period(text):
        return whole_period
    days = {day for day in DATES.read(text.lower()) if day}
    # A time of day would be ignored in silence, and 01/02/2024 is either of two days.
    if ":" in text or len(days) != 1:
        raise HxmanError("filter.not_a_date", text=text)
    return days.pop()
