"""The changes that can be made to items. Everything that writes produces these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

from hxman.core.items import Item
from hxman.index.reader import ListedItem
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
    """The item as it was, whose pictures may be needed no more."""


@dataclass(frozen=True)
class Update:
    """Change an item as it is by then. Nothing happens if it has been deleted.

    An item that loses its last listing is retired, or goes back to what its user wrote.
    """

    id: int
    edit: Callable[[Item], Item]
    rows: RowsByField = field(default_factory=dict)
    if_digest: str | None = None
    """If given, nothing happens to an item whose content has been replaced meanwhile."""


@dataclass(frozen=True)
class Delete:
    """Delete an item for good, with all that is kept of it."""

    item: Item


IndexChange: TypeAlias = Put | Update | Delete


def with_findings(
    seen: Item, edit: Callable[[Item], Item] | None = None, rows: RowsByField | None = None
) -> Update:
    """Save what a stage has made of an item's content."""
    return Update(seen.id, edit or _unchanged, rows or {}, if_digest=seen.digest)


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
