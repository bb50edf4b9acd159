"""One served collection, and whether it is there."""

from collections.abc import Callable
from typing import TypeVar

from hxman import Collection, CollectionSummary, KeyedItem
from hxman.messages.errors import AbsentError, StoreError
from hxman.util import environment
from hxman.util.arguments import collection_flag

Result = TypeVar("Result")


class ServedCollection:
    """A collection, which the server tells apart from one that has gone since it started."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._has_existed = False

    @property
    def flag(self) -> str:
        """What a command needs after its name to reach this collection. It may be nothing."""
        location = self.collection.location
        is_default = location == environment.own_collection() == environment.default_collection()
        return "" if is_default else collection_flag(location)

    def is_new(self) -> bool:
        """Say whether it has yet to be made. One that this server has seen is never new again."""
        self._note_if_it_exists()
        return not self._has_existed

    def summary(self) -> CollectionSummary | None:
        """Return its counts and its model, or None if it is not there."""
        try:
            summary = self.collection.summary()
        except AbsentError:
            return None
        self._has_existed = True
        return summary

    def get(self, key: str) -> KeyedItem | None:
        """Return the item with this key. A collection that has gone is an error, and no None."""
        item = self.collection.get(key)
        if item is None:
            self._check_it_has_not_gone()
        return item

    def write(self, work: Callable[[Collection], Result]) -> Result:
        """Do a write that leaves its tidying up to the background."""
        self._check_it_has_not_gone()
        result = work(self.collection)
        self._note_if_it_exists()  # The first write has made it.
        self.collection.background.tidy_up_soon()
        return result

    def _note_if_it_exists(self) -> None:
        if not self._has_existed and self.collection.exists():
            self._has_existed = True

    def _check_it_has_not_gone(self) -> None:
        """Its drive may be away.

        A write would then start a second collection in its place, and a deletion would be
        acknowledged and not done.
        """
        if not self.is_new() and not self.collection.exists():
            raise StoreError("serving.collection_gone", location=self.collection.location)
