"""The changes that can be made to items. Everything that writes produces these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

from hxman.core.items import Item
from hxman.index.pair_space import paired_text
from hxman.index.reader import ListedItem
from hxman.schema.descriptions import descriptions_of
from hxman.store.protocol import Rows, VectorField

RowsByField: TypeAlias = Mapping[VectorField, Rows]


@dataclass(frozen=True)
class Put:
    """Write an item as it is given. With an id of 0 it is a new one.

    Whoever puts an item that has a key must have read it within the same transaction.
    """

    item: Item
    rows: RowsByField = field(default_factory=dict)
    """In other vector fields it keeps what it has, unless its `order` is 0."""
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    """Its thumbnail and its kept copy, by their names."""
    replaces: Item | None = None
    """The item as it was, whose pictures may be needed no more. Without this, the item keeps no
    sentence vectors and no pair code, since its captions may have changed."""


@dataclass(frozen=True)
class Update:
    """Change an item as it is by then. Nothing happens if it has been deleted.

    An item that loses its last listing is retired, or goes back to what its user wrote.
    """

    id: int
    edit: Callable[[Item], Item]
    rows: RowsByField = field(default_factory=dict)
    only_if: Callable[[Item], bool] | None = None
    """If given, nothing happens to an item that fails this test by then."""


@dataclass(frozen=True)
class Delete:
    """Delete an item for good, with all that is kept of it."""

    item: Item


IndexChange: TypeAlias = Put | Update | Delete


def with_findings(
    seen: Item, edit: Callable[[Item], Item] | None = None, rows: RowsByField | None = None
) -> Update:
    """Save what a stage has made of an item's content, unless that has been replaced meanwhile."""
    return Update(seen.id, edit or _unchanged, rows or {}, lambda item: item.digest == seen.digest)


def with_descriptions(seen: Item, rows: RowsByField) -> Update:
    """Save the rows of an item's descriptions, unless those have changed meanwhile."""
    return Update(seen.id, _unchanged, rows, partial(has_same_descriptions, seen))


def with_paired_text(seen: Item, rows: RowsByField) -> Update:
    """Save an item's pair code, unless its picture or its caption has changed meanwhile."""
    return Update(seen.id, _unchanged, rows, partial(is_same_pair, seen))


def is_same_pair(first: Item, second: Item) -> bool:
    """Whether the pair code of one item serves the other."""
    return (first.digest, paired_text(first)) == (second.digest, paired_text(second))


def has_same_descriptions(first: Item, second: Item) -> bool:
    """Whether the sentence vectors of one item serve the other."""
    return descriptions_of(first) == descriptions_of(second)


def unlisting(listed: ListedItem) -> Update:
    """Take an item out of one source."""
    return Update(listed.item.id, partial(Item.unlisted, gone=listed.listing))


def retiring(seen: Item) -> Update:
    """Take an item out of every source, unless it has been written by key since it was seen."""

    def retire(item: Item) -> Item:
        if item.key and item != seen:
            return item
        return replace(item, listings=())

    return Update(seen.id, retire)


def _unchanged(item: Item) -> Item:
    return item
