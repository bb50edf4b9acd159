"""Sorting results by fields, without reading more of them than a page needs.

The store finds the value at which the page ends. The items before it are read, and those that tie
there are narrowed by the next field. The exact order is then settled among what was read.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from hxman.core.items import Fields, Item
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.schema.columns import cell_named, terms_of_cell
from hxman.schema.conditions import AFTER_ALL, Condition, Not, all_of
from hxman.schema.fields import TAKEN
from hxman.schema.known_fields import KnownFields
from hxman.schema.ordering import Ordering
from hxman.schema.scales import DATES
from hxman.schema.words import folded
from hxman.search.result_set import ResultSet
from hxman.util.text import caseless

_MOST_FIELDS = 4
_FEW_ITEMS = 100
"""So few are read at once, which is quicker than asking where the page ends."""
_MOST_READ = 40_000
"""The limit for a sort that the store cannot help with."""
_DIRECTION = re.compile(r"(?P<sign>[-+−]?)(?P<name>.*?)(?:[\s:]+(?P<word>asc|desc)(?:ending)?)?")
_BUILT_IN = ("title", "key", TAKEN)


class SortKey(NamedTuple):
    """One thing to sort by. An item without a value comes last in either direction."""

    value_of: Callable[[Item, Fields], str | None]
    ordering: Ordering | None
    """How the store holds the same values, if it does."""
    is_descending: bool


class SortedRow(NamedTuple):
    """An item with one of its rows."""

    item: Item
    fields: Fields


def sort_keys(asked: Sequence[str], fields: KnownFields) -> list[SortKey]:
    """Read texts such as `-price`, `price desc` or `brand,-price`."""
    parts: list[str] = []
    for text in map(caseless, asked):
        is_one_name = fields.has_column(_name_and_direction(text, fields)[0])
        parts += [text] if is_one_name else filter(None, map(str.strip, text.split(",")))
    if len(parts) > _MOST_FIELDS:
        raise HxmanError("results.too_many_sorts", most=_MOST_FIELDS)
    return [key for part in parts for key in _keys(*_name_and_direction(part, fields), fields)]


def first_rows(
    results: ResultSet,
    keys: Sequence[SortKey],
    wanted: int,
    merits: Mapping[int, float] | None = None,
) -> list[SortedRow]:
    """Return the rows of the first `wanted` items, in order. A tie goes by merit, then by age."""
    view = results.view
    ids = _leading_ids(view, results.in_store, keys, results.size if merits else wanted)
    rows = [SortedRow(item, item.fields) for item in view.get(ids) if item.listings]
    rows += [SortedRow(item, fields) for item, passing in results.read for fields in passing]

    rows.sort(key=lambda row: (-(merits or {}).get(row.item.id, 0), row.item.order))
    for key in reversed(keys):
        rows = _sorted_by(key, rows)
    # Past the last wanted item, rows that were not read may belong in between.
    seen: set[int] = set()
    for place, row in enumerate(rows):
        if len(seen) == wanted:
            return rows[:place]
        seen.add(row.item.id)
    return rows


def _name_and_direction(text: str, fields: KnownFields) -> tuple[str, bool]:
    found = _DIRECTION.fullmatch(text)
    if found is None or fields.has_column(text):
        return text, False
    return found["name"].strip(), found["sign"] in ("-", "−") or found["word"] == "desc"


def _keys(name: str, is_descending: bool, fields: KnownFields) -> list[SortKey]:
    """Dates are indexed by their day, so a second key orders the times within one."""
    key = partial(SortKey, is_descending=is_descending)
    if fields.has_column(name):
        orderings = [Ordering.of_column(name, fields.count)]
        if orderings[0].scale is DATES:
            orderings.append(Ordering.of_text(name))
        return [key(partial(_key_of_cell, name, ordering), ordering) for ordering in orderings]
    if name == TAKEN:
        by_day = key(lambda item, _: item.first_day or None, Ordering(DATES, ((TAKEN,),)))
        return [by_day, key(lambda item, _: item.taken or None, None)]
    if name == "title":
        return [key(lambda item, _: folded(item.title) or None, None)]
    if name == "key":
        return [key(lambda item, _: item.key or None, None)]
    raise HxmanError("results.no_field_to_sort_by", name=name, fields=fields.listed(_BUILT_IN))


def _key_of_cell(name: str, ordering: Ordering, _item: Item, fields: Fields) -> str | None:
    return ordering.key_in(terms_of_cell(name, cell_named(name, fields)))


def _sorted_by(key: SortKey, rows: list[SortedRow]) -> list[SortedRow]:
    """Rows that tie keep their order."""
    values = [key.value_of(*row) for row in rows]
    having = [(value, row) for value, row in zip(values, rows, strict=True) if value is not None]
    having.sort(key=lambda pair: pair[0], reverse=key.is_descending)
    lacking = [row for value, row in zip(values, rows, strict=True) if value is None]
    return [row for _, row in having] + lacking


def _leading_ids(
    view: IndexView, only: Condition, keys: Sequence[SortKey], wanted: int
) -> list[int]:
    """Return some of the items that meet a condition, among which are the first `wanted`."""
    if wanted <= 0:
        return []
    if not keys:
        return view.store.ids(only, wanted)
    count = view.count_matching(only)
    key, *later_keys = keys
    if key.ordering is None and count > _MOST_READ:
        raise HxmanError("results.too_many_to_sort", count=count, most=_MOST_READ)
    if key.ordering is None or count <= max(wanted, _FEW_ITEMS):
        return view.store.ids(only)

    ordering = key.ordering
    with_a_value = ordering.between("", AFTER_ALL)
    last = _last_value(view, only, ordering, key.is_descending, wanted)
    tied: Condition
    if last is None:
        ahead, tied = with_a_value, Not(with_a_value)
        if ordering.scale is DATES and later_keys[0].ordering is None:
            later_keys = later_keys[1:]  # What has no day has no time either.
    else:
        beyond = ordering.after(last)
        ahead = ordering.between(*((beyond, AFTER_ALL) if key.is_descending else ("", last)))
        tied = ordering.between(last, beyond)
    ids = view.store.ids(all_of(only, ahead))
    return ids + _leading_ids(view, all_of(only, tied), later_keys, wanted - len(ids))


def _last_value(
    view: IndexView, only: Condition, ordering: Ordering, is_descending: bool, wanted: int
) -> str | None:
    """Return the key of the last wanted item, or None if it has none. Each level narrows it."""
    if ordering.scale is None:  # A blank cell has a term too.
        only = all_of(only, ordering.between("", AFTER_ALL))
    beginning = ""
    for level in range(ordering.levels):
        counts = Counter[str]()
        for prefix in ordering.prefixes(level):
            tally = view.store.tally_in_order(
                prefix + beginning, only, wanted, descending=is_descending
            )
            counts.update({present.removeprefix(prefix): tally[present] for present in tally})
        for beginning in sorted(counts, reverse=is_descending):
            if counts[beginning] >= wanted:
                break
            wanted -= counts[beginning]
        else:
            return None
    return beginning
