"""The items of a results page: what its total, its facets and its sort go through."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from hxman.core.items import Fields, Item
from hxman.index.view import IndexView
from hxman.schema.columns import column_terms, has_value, of_cell, once_each, value_term
from hxman.schema.conditions import Condition, Not, all_of, has, holds
from hxman.schema.terms import SEVERAL_ROWS, field_terms
from hxman.search.searcher import Scope


class Member(NamedTuple):
    """An item that has been read, with those of its rows that pass the filter."""

    item: Item
    rows: list[Fields]

    @property
    def terms(self) -> set[str]:
        """The terms that a store would have for it, if it had only these rows."""
        of_rows = once_each(present for row in self.rows for present in column_terms(row))
        return of_rows | field_terms(self.item)


@dataclass(frozen=True)
class ResultSet:
    """Some items that the store answers for, and others that have been read. None is in both."""

    view: IndexView
    in_store: Condition
    read: list[Member]

    @staticmethod
    def of(scope: Scope, condition: Condition, others: Iterable[Item] = ()) -> "ResultSet":
        """Take the items that meet a condition, and some others.

        A store sees all of an item's rows as one. So where it matters which row has what, the
        items that have several are read.
        """
        view = scope.view
        items = list(others)
        rows_matter = bool(scope.filter.on_a_row or scope.request.sort or scope.request.group_by)
        if rows_matter and view.count_matching(has(SEVERAL_ROWS)):
            items += view.find(all_of(condition, has(SEVERAL_ROWS)))
            condition = all_of(condition, Not(has(SEVERAL_ROWS)))
        members = [Member(item, scope.filter.rows(item)) for item in items]
        return ResultSet(view, condition, [member for member in members if member.rows])

    def within(self, condition: Condition) -> "ResultSet":
        """Return the part that meets a filter's condition, with any of its rows."""
        read = [member for member in self.read if holds(condition, self.view.terms_of(member.item))]
        return replace(self, in_store=all_of(self.in_store, condition), read=read)

    @cached_property
    def size(self) -> int:
        """How many items it has."""
        return self.view.count_matching(self.in_store) + len(self.read)

    def groups(self, column: str) -> int:
        """Count the values of a column. The items without one are one more group."""
        blank = of_cell(column, "")
        values: set[str | None] = {*self.view.store.tally(blank, self.in_store)}
        values.discard(blank)
        values |= {value_term(column, row) for member in self.read for row in member.rows}
        if self.view.count_matching(all_of(self.in_store, Not(has_value(column)))):
            values.add(None)
        return len(values)

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        """Count the items that meet each of a filter's conditions."""
        counts = self.view.store.count([all_of(self.in_store, wanted) for wanted in conditions])
        return [
            in_store + sum(holds(wanted, terms) for terms in self._terms_read)
            for wanted, in_store in zip(conditions, counts, strict=True)
        ]

    def tally(self, prefix: str) -> Counter[str]:
        """Count the items of each term with a prefix, under what follows that."""
        counts = Counter(self.view.store.tally(prefix, self.in_store))
        for terms in self._terms_read:
            counts.update(present for present in terms if present.startswith(prefix))
        return Counter({present.removeprefix(prefix): count for present, count in counts.items()})

    @cached_property
    def _terms_read(self) -> list[set[str]]:
        return [member.terms for member in self.read]
