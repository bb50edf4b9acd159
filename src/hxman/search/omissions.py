"""Warnings that say what a search has left out, and why it found nothing."""

from collections.abc import Iterable, Mapping

from hxman.index.view import IndexView
from hxman.messages.notices import Notice, notice, warn
from hxman.schema.built_in_tests import BUILT_IN
from hxman.schema.columns import has_value
from hxman.schema.conditions import Condition, Not, all_of
from hxman.schema.filters import DATED, PLACED
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems

_KIND_NAMES = {
    "image": notice("sought_kind.image"),
    "video": notice("sought_kind.video"),
    "recording": notice("sought_kind.recording"),
    "text": notice("sought_kind.text"),
}
_OF_DATES = {"criterion.period", "criterion.date"}
_OF_PLACES = {"criterion.place"}
"""Only a place in the text counts: whoever gives the option knows that it needs a position."""
_PASS_NAMES = {"writing": notice("sought_words.writing"), "speech": notice("sought_words.speech")}
"""An enrichment pass that is missing here is called by its name in every language."""


def warn_of_unknown_fields(view: IndexView, names: Iterable[str]) -> None:
    """Say that a filter tests fields that no item has, and which there are."""
    for name in names:
        warn("omission.no_such_column", column=name, fields=view.fields.listed(BUILT_IN))


class Omissions:
    """Warns of what one search could not see."""

    def __init__(self, view: IndexView, request: SearchRequest, sought: SoughtItems) -> None:
        self._view = view
        self._request = request
        self._sought = sought
        is_one_kind = len(sought.kinds) == 1
        self._kind = _KIND_NAMES[sought.kinds[0]] if is_one_kind else notice("sought_kind.item")

    def warn_of_unfinished_work(self, uses_words: bool) -> None:
        """Warn of the items, and of their words, that the collection has yet to get."""
        original = self._view.unfinished_copy()[0]
        if original:
            warn("omission.unfinished_copy", original=original)
        if uses_words:
            for name, count in self._view.unexamined().items():
                if name == "meaning":
                    warn("omission.pending_meaning", count=count)
                else:
                    warn("omission.pending_words", words=_PASS_NAMES.get(name, name), count=count)
        if self._sought.waiting:
            warn("omission.pending_items", count=self._sought.waiting, kind=self._kind)

    def warn_of_filters(
        self, asked: Mapping[Notice, Condition], found_any: bool, unknown_fields: Iterable[str]
    ) -> None:
        """Name the condition that left nothing, and those that may not do what was meant."""
        if not found_any and not self._sought.waiting:
            self._say_why_nothing_passes(asked)
        undated = self._count_lacking(DATED, _OF_DATES, asked)
        if undated == 1:
            warn("omission.one_undated", kind=self._kind)
        elif undated:
            warn("omission.undated", count=undated, kind=self._kind)
        if unplaced := self._count_lacking(PLACED, _OF_PLACES, asked):
            warn("omission.unplaced", count=unplaced)
        if found_any:
            self._check_the_groups()
        if unknown_fields and self._count():
            warn_of_unknown_fields(self._view, unknown_fields)

    def _say_why_nothing_passes(self, asked: Mapping[Notice, Condition]) -> None:
        if not self._count():
            warn("omission.none_of_the_kind", kind=self._kind)
        elif asked:
            warn("omission.none_passes", kind=self._kind, criterion=self._first_unmet(asked))

    def _first_unmet(self, asked: Mapping[Notice, Condition]) -> Notice:
        for description, condition in asked.items():
            if len(asked) == 1 or not self._count(condition):
                return description
        return notice("criterion.all_together")

    def _count_lacking(
        self, known: Condition, codes: set[str], asked: Mapping[Notice, Condition]
    ) -> int:
        """Count the items that fail only the criteria with these codes, for want of the data."""
        tested = [condition for phrase, condition in asked.items() if phrase.code in codes]
        others = [condition for phrase, condition in asked.items() if phrase.code not in codes]
        return self._count(Not(known), Not(all_of(*tested)), *others) if tested else 0

    def _check_the_groups(self) -> None:
        column = self._request.group_by
        if column and not self._count(has_value(column)):
            warn("omission.one_group", kind=self._kind, column=column)

    def _count(self, *conditions: Condition) -> int:
        """Count the items that are sought, and meet these conditions."""
        [items] = self._view.store.count([all_of(self._sought.condition, *conditions)])
        return items
