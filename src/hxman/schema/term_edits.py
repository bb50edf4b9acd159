"""The terms that an item gains and loses when only some of its cells change, as prices do."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from hxman.core.items import Entry, Fields, Item
from hxman.core.settings import FieldChoice
from hxman.schema.columns import cells_in, once_each, terms_of_cell
from hxman.schema.terms import terms_of
from hxman.schema.texts import texts_of_columns
from hxman.util.text import caseless

_item_without_listings_and_layers = attrgetter(*{*Item.__slots__} - {"listings", "layers"})
_entry_without_rows = attrgetter(*{*Entry.__slots__} - {"rows"})


@dataclass(frozen=True)
class EditedTerms(Collection[str]):
    """All of an item's terms. A store that can apply the difference never has to list them."""

    gained: set[str]
    lost: set[str]
    item: Item
    searched: FieldChoice

    @cached_property
    def _all(self) -> set[str]:
        return terms_of(self.item, self.searched)

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, term: object) -> bool:
        return term in self._all


def terms_after_edit(old: Item, new: Item, searched: FieldChoice) -> Collection[str]:
    """Return the terms of an item that is stored as `old`."""
    if not _differ_only_in_their_row(old, new):
        return terms_of(new, searched)
    before, after = _changed_cells(cells_in(old.variants[0]), cells_in(new.variants[0]))
    if not (before or after):  # No cell has changed, so the caller wants it indexed anew.
        return terms_of(new, searched)
    # A word that one cell loses may still be in another text.
    if texts_of_columns(before, searched) != texts_of_columns(after, searched):
        return terms_of(new, searched)
    old_terms, new_terms = _terms_of_cells(before), _terms_of_cells(after)
    return EditedTerms(new_terms - old_terms, old_terms - new_terms, new, searched)


def _differ_only_in_their_row(old: Item, new: Item) -> bool:
    if not len(old.listings) == len(new.listings) == len(old.variants) == len(new.variants) == 1:
        return False
    [(old_source, old_entry)], [(new_source, new_entry)] = old.listings, new.listings
    return (
        old_source is new_source
        and _entry_without_rows(old_entry) == _entry_without_rows(new_entry)
        and _item_without_listings_and_layers(old) == _item_without_listings_and_layers(new)
        and (bool(old.layers), old.own_picture) == (bool(new.layers), new.own_picture)
    )


def _changed_cells(old: Fields, new: Fields) -> tuple[Fields, Fields]:
    """Return both rows without the columns in which they agree. Price and price are one column."""
    changed = {caseless(name) for name in old.keys() ^ new.keys()}
    # True equals 1, and 1 equals 1.0, but their terms differ.
    changed |= {caseless(n) for n in old.keys() & new.keys() if repr(old[n]) != repr(new[n])}
    return (
        {name: cell for name, cell in old.items() if caseless(name) in changed},
        {name: cell for name, cell in new.items() if caseless(name) in changed},
    )


def _terms_of_cells(cells: Fields) -> set[str]:
    return once_each(term for name, cell in cells.items() for term in terms_of_cell(name, cell))
