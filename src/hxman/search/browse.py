"""A collection without a query: its items by date, and what they can be counted by."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from hxman.core.items import KINDS, MEDIA, Item, Kind
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice
from hxman.schema.conditions import AFTER_ALL, EVERYTHING, Between, Condition, Not, all_of, has
from hxman.schema.filters import DATED, Filter
from hxman.schema.terms import SEVERAL_ROWS, of_any_state, of_facet, of_folder, of_item
from hxman.schema.words import folded
from hxman.search.details import item_details
from hxman.search.faceting import commonest
from hxman.search.omissions import warn_of_unknown_fields
from hxman.search.outline import folders_below
from hxman.search.response import Facets, Folder, ItemDetails, ValueCount
from hxman.util.arrays import batches

UNDATED = "undated"
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
# Sorting a day by time reads all its items. A day with more than these comes as it was added.
_MOST_SORTED_IN_A_DAY = 3000
# When too few items pass the filter, the store is asked for so many times more.
_GROWTH = 4
# A cluster refuses a condition with more than 65,536 terms.
_TERMS_A_CONDITION = 50_000


class Browser:
    """Lists and counts the items that pass a filter. Without a kind, it takes all but texts."""

    def __init__(self, view: IndexView, kind: Kind | None, only: Filter) -> None:
        self._view = view
        self._filter = view.compiled(only)
        kinds = [kind] if kind else MEDIA
        self._by_terms = all_of(self._filter.condition, view.shown(only) or EVERYTHING)
        self._of_its_kinds = of_any_state(*kinds)
        warn_of_unknown_fields(view, self._filter.unknown_fields)

    @cached_property
    def _of_any_kind(self) -> Condition:
        """A store sees all of a photo's table rows as one, but one row must pass all the tests."""
        if not self._filter.on_a_row:
            return self._by_terms
        doubtful = self._view.find(all_of(self._by_terms, has(SEVERAL_ROWS)))
        failing = [of_item(item) for item in doubtful if not self._filter.rows(item)]
        if not failing:
            return self._by_terms
        some_at_a_time = (Not(has(*terms)) for terms in batches(failing, _TERMS_A_CONDITION))
        return all_of(self._by_terms, *some_at_a_time)

    @property
    def _passing(self) -> Condition:
        return all_of(self._of_its_kinds, self._of_any_kind)

    def newest(self, offset: int, k: int) -> list[ItemDetails]:
        """List the items that were added last."""
        wanted = offset + k
        depth = wanted
        candidates = all_of(self._of_its_kinds, self._by_terms)
        while True:
            ids = self._view.store.ids(candidates, depth, newest=True)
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
        if not (isinstance(month, str) and _MONTH.fullmatch(month)):
            raise HxmanError("browsing.not_a_month", month=month)
        items: list[Item] = []
        for day, count in sorted(self._tally("day", month).items(), reverse=True):
            if offset < count and len(items) < k:
                items += self._in_day(month + day, count, offset, k - len(items))
            offset = max(offset - count, 0)
        return item_details(self._view, items)

    def facets(self, containing: str, k: int) -> Facets:
        """Count the `k` commonest folders, places and keywords whose names hold a text."""
        if not isinstance(containing, str):
            raise HxmanError("browsing.not_a_text", value=containing)
        if self._view.grant:
            return Facets(self._kinds(), folders=[], places=[], keywords=[], unmet=[])
        return Facets(
            kinds=self._kinds(),
            folders=self._commonest("folder", containing, k),
            places=self._commonest("place", containing, k),
            keywords=self._commonest("keyword", containing, k),
            unmet=self._unmet(),
        )

    def folders(self, parent: str | None) -> list[Folder]:
        """List the folders directly below one, or else the topmost. A visitor sees none."""
        if self._view.grant:
            return []
        counts = Counter(self._tally("folder"))
        return folders_below(parent, counts | self._totals_above_sources(counts))

    def ids(self) -> list[int]:
        """List all the items' ids."""
        return self._view.store.ids(self._passing)

    def _in_day(self, day: str, count: int, offset: int, k: int) -> list[Item]:
        on_that_day = has(of_facet("day", day))
        if count > _MOST_SORTED_IN_A_DAY:
            return self._last_added(on_that_day, offset, k)
        items = list(self._view.find(all_of(self._passing, on_that_day)))
        items.sort(key=lambda item: (item.taken, item.order), reverse=True)
        return items[offset : offset + k]

    def _last_added(self, condition: Condition, offset: int, k: int) -> list[Item]:
        ids = self._view.store.ids(all_of(self._passing, condition), offset + k, newest=True)
        return list(self._view.get(ids[offset:]))

    def _kinds(self) -> dict[str, int]:
        conditions = [all_of(of_any_state(kind), self._of_any_kind) for kind in KINDS]
        counts = self._view.store.count(conditions)
        return {f"{kind}s": count for kind, count in zip(KINDS, counts, strict=True)}

    def _unmet(self) -> list[Notice]:
        conditions = self._filter.conditions
        counts = self._view.store.count(list(conditions.values()))
        return [name for name, count in zip(conditions, counts, strict=True) if count == 0]

    def _commonest(self, facet: str, containing: str, k: int) -> list[ValueCount]:
        """Spellings that differ only in case count as one, under the commonest of them."""
        wanted = folded(containing)
        counts = Counter[str]()
        for value, count in commonest(self._tally(facet)).items():
            name = value.rpartition("/")[2] if facet == "folder" else value
            if wanted in folded(name):
                counts[value] = count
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
