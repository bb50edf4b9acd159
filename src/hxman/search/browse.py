"""A collection without a query: its items by date, and what they can be counted by."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from hxman.core.items import KINDS, MEDIA, Item, Kind
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice
from hxman.schema.conditions import AFTER_ALL, Between, Condition, Not, all_of, has
from hxman.schema.filters import DATED, Filter
from hxman.schema.terms import of_any_state, of_facet, of_folder
from hxman.schema.words import folded
from hxman.search.details import item_details
from hxman.search.response import Facets, ItemDetails, ValueCount

UNDATED = "undated"
_MONTH = re.compile(r"\d{4}-\d\d")
# Sorting a day by time reads all its items. A day with more than these comes as it was added.
_MOST_SORTED_IN_A_DAY = 3000
# When too few items pass the filter, the store is asked for so many times more.
_GROWTH = 4


class Browser:
    """Lists and counts the items that pass a filter. Without a kind, it takes all but texts."""

    def __init__(self, view: IndexView, kind: Kind | None, only: Filter) -> None:
        self._view = view
        self._filter = only.compiled(view.store.count)
        kinds = [kind] if kind else MEDIA
        self._passing = all_of(of_any_state(*kinds), *self._filter.conditions.values())

    def newest(self, offset: int, k: int) -> list[ItemDetails]:
        """List the items that were added last."""
        wanted = offset + k
        depth = wanted
        while True:
            ids = self._view.store.ids(self._passing, depth, newest=True)
            with_a_passing_row = (item for item in self._view.get(ids) if self._filter.rows(item))
            items = list(islice(with_a_passing_row, wanted))
            if len(items) == wanted or len(ids) < depth:
                return item_details(self._view, items[offset:])
            depth *= _GROWTH

    def months(self) -> list[ValueCount]:
        """Count each month's items, the latest month first, and then those with no date."""
        counts = self._tally("month")
        months = [ValueCount(month, counts[month]) for month in sorted(counts, reverse=True)]
        [total] = self._view.store.count([self._passing])
        months.append(ValueCount(UNDATED, total - sum(counts.values())))
        return [month for month in months if month.items > 0]

    def in_month(self, month: str, offset: int, k: int) -> list[ItemDetails]:
        """List a month's items, the latest first."""
        if month == UNDATED:
            return item_details(self._view, self._last_added(Not(DATED), offset, k))
        if not _MONTH.fullmatch(month):
            raise HxmanError("browsing.not_a_month", month=month)
        items: list[Item] = []
        for day, count in sorted(self._tally("day", month).items(), reverse=True):
            if offset < count and len(items) < k:
                items += self._in_day(month + day, count, offset, k - len(items))
            offset = max(offset - count, 0)
        return item_details(self._view, items)

    def facets(self, containing: str, k: int) -> Facets:
        """Count the `k` commonest folders, places and keywords whose names hold a text."""
        return Facets(
            kinds=self._kinds(),
            folders=self._commonest("folder", containing, k),
            places=self._commonest("place", containing, k),
            keywords=self._commonest("keyword", containing, k),
            unmet=self._unmet(),
        )

    def _in_day(self, day: str, count: int, offset: int, k: int) -> list[Item]:
        on_that_day = has(of_facet("day", day))
        if count > _MOST_SORTED_IN_A_DAY:
            return self._last_added(on_that_day, offset, k)
        items = list(self._view.find(all_of(self._passing, on_that_day)))
        items.sort(key=lambda item: (item.metadata.taken, item.order), reverse=True)
        return items[offset : offset + k]

    def _last_added(self, condition: Condition, offset: int, k: int) -> list[Item]:
        ids = self._view.store.ids(all_of(self._passing, condition), offset + k, newest=True)
        return list(self._view.get(ids[offset:]))

    def _kinds(self) -> dict[str, int]:
        conditions = self._filter.conditions.values()
        counts = self._view.store.count([all_of(of_any_state(kind), *conditions) for kind in KINDS])
        return {f"{kind}s": count for kind, count in zip(KINDS, counts, strict=True)}

    def _unmet(self) -> list[Notice]:
        conditions = self._filter.conditions
        counts = self._view.store.count(list(conditions.values()))
        return [name for name, count in zip(conditions, counts, strict=True) if count == 0]

    def _commonest(self, facet: str, containing: str, k: int) -> list[ValueCount]:
        """Spellings that differ only in case count as one, under the commonest of them."""
        wanted = folded(containing)
        counts = Counter[str]()
        spellings: dict[str, str] = {}
        tally = self._tally(facet)
        for term in sorted(tally, key=lambda term: (-tally[term], term)):
            value, _, spelling = term.partition("\t")
            name = value.rpartition("/")[2] if facet == "folder" else value
            if wanted in folded(name):
                shown = spellings.setdefault(value, spelling or value)
                counts[shown] += tally[term]
        if facet == "folder":
            counts |= self._totals_above_sources(counts)
        return [ValueCount(value, count) for value, count in counts.most_common(k)]

    def _totals_above_sources(self, folders: Iterable[str]) -> Counter[str]:
        """A source's items are tallied only up to its own root, so folders above need a count."""
        parents = {path.as_posix() for source in self._view.sources for path in source.root.parents}
        above = [folder for folder in folders if folder in parents]
        inside = [Between(of_folder(folder), of_folder(folder) + AFTER_ALL) for folder in above]
        totals = self._view.store.count([all_of(self._passing, condition) for condition in inside])
        return Counter(dict(zip(above, totals, strict=True)))

    def _tally(self, facet: str, start: str = "") -> dict[str, int]:
        prefix = of_facet(facet, start)
        counts = self._view.store.tally(prefix, self._passing)
        return {term.removeprefix(prefix): count for term, count in counts.items()}
