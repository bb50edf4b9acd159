"""A collection without a query: its items by date, and what they can be counted by."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from hxman.core.items import KINDS, Item, Kind
from hxman.index.view import IndexView
from hxman.schema.conditions import AFTER_ALL, Between, Condition, Not, all_of, has
from hxman.schema.filters import DATED, Filter
from hxman.schema.terms import of_any_state, of_facet, of_folder
from hxman.schema.words import folded

UNDATED = "undated"
_MOST_SORTED = 3000
"""Of a day with more items than this, they come as they were added."""


class Count(NamedTuple):
    value: str
    items: int


class Browser:
    def __init__(self, view: IndexView, kinds: Sequence[Kind], only: Filter) -> None:
        self._view, self._filter = view, only.compiled(view.store.count)
        self._among = all_of(of_any_state(*kinds), *self._filter.conditions.values())

    def newest(self, count: int) -> list[Item]:
        """By when they were added."""
        most = count
        while True:
            ids = self._view.store.ids(self._among, most, newest=True)
            items = list(islice((i for i in self._view.get(ids) if self._filter.rows(i)), count))
            if len(items) == count or len(ids) < most:
                return items
            most *= 4

    def months(self) -> list[Count]:
        """The latest first, and then what has no date."""
        months = sorted(self._tally("month").items(), reverse=True)
        undated = self._view.store.count([self._among])[0] - sum(count for _, count in months)
        return [Count(*one) for one in (*months, (UNDATED, undated)) if one[1] > 0]

    def in_month(self, month: str, offset: int, k: int) -> list[Item]:
        """The latest first."""
        if month == UNDATED:
            return self._as_added(Not(DATED), offset, k)
        items: list[Item] = []
        for day, count in sorted(self._tally("day", month).items(), reverse=True):
            if offset < count and len(items) < k:
                own, wanted = has(of_facet("day", month + day)), k - len(items)
                if count > _MOST_SORTED:
                    items += self._as_added(own, offset, wanted)
                else:
                    found = self._view.find(all_of(self._among, own))
                    by_time = sorted(found, key=lambda i: (i.metadata.taken, i.order), reverse=True)
                    items += by_time[offset : offset + wanted]
            offset = max(offset - count, 0)
        return items

    def kinds(self) -> dict[str, int]:
        """Of every kind, however few are asked for."""
        passing = self._filter.conditions.values()
        counts = self._view.store.count([all_of(of_any_state(kind), *passing) for kind in KINDS])
        return {f"{kind}s": count for kind, count in zip(KINDS, counts, strict=True)}

    def unmet(self) -> list[str]:
        """The filters that no item at all passes, in words."""
        counts = self._view.store.count([*self._filter.conditions.values()])
        return [
            name for name, count in zip(self._filter.conditions, counts, strict=True) if not count
        ]

    def facet(self, name: str, typed: str, most: int) -> list[Count]:
        """The commonest folders, places or keywords whose name holds what is `typed`."""
        counts, shown = Counter[str](), dict[str, str]()
        for value, count in sorted(self._tally(name).items(), key=lambda one: (-one[1], one[0])):
            same, _, spelled = value.partition("\t")
            if folded(typed) in folded(same.rpartition("/")[2] if name == "folder" else same):
                counts[shown.setdefault(same, spelled or same)] += count
        if name == "folder":  # A source's items are tallied only up to its own root.
            roots = (source.root for source in self._view.sources)
            above = [*{one.as_posix() for root in roots for one in root.parents} & counts.keys()]
            within = [Between(of_folder(one), of_folder(one) + AFTER_ALL) for one in above]
            totals = self._view.store.count([all_of(self._among, one) for one in within])
            counts |= Counter(dict(zip(above, totals, strict=True)))
        return [Count(*one) for one in counts.most_common(most)]

    def _tally(self, name: str, start: str = "") -> dict[str, int]:
        found = self._view.store.tally(prefix := of_facet(name, start), self._among)
        return {term.removeprefix(prefix): count for term, count in found.items()}

    def _as_added(self, only: Condition, offset: int, k: int) -> list[Item]:
        ids = self._view.store.ids(all_of(self._among, only), offset + k, newest=True)
        return list(self._view.get(ids[offset:]))
