"""One served collection, and whether it is there."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from hxman.ingest.upsert import Upserter
from hxman.messages.errors import AbsentError, StoreError
from hxman.search.service import SearchService
from hxman.server.background_jobs import BackgroundJobs
from hxman.util import environment

Result = TypeVar("Result")


class Served:
    def __init__(self, reader: SearchService) -> None:
        self.reader = reader
        self._keys = Upserter(reader)
        self.jobs = BackgroundJobs(reader, self._keys)
        self._has_existed = False

    @property
    def flag(self) -> str | None:
        """What `--collection` must say of it, if anything."""
        location = self.reader.store.location
        is_default = location == environment.own_collection() == environment.default_collection()
        return None if is_default else location

    def is_new(self) -> bool:
        """Whether it has yet to be made. One that this server has seen is never new again."""
        self._look()
        return not self._has_existed

    def summary(self) -> dict[str, Any]:
        try:
            metadata = self.reader.summary()
        except AbsentError:
            return {"exists": False}
        self._has_existed = True
        return metadata

    def get(self, key: str) -> dict[str, Any] | None:
        found = self._keys.get(key)
        if found is None:
            self._check_it_has_not_gone()
        return found

    def write(self, work: Callable[[Upserter], Result]) -> Result:
        self._check_it_has_not_gone()
        result = work(self._keys)
        self._look()  # The first write has made it.
        return result

    def _look(self) -> None:
        if not self._has_existed:
            with suppress(AbsentError), self.reader.store.read():
                self._has_existed = True

    def _check_it_has_not_gone(self) -> None:
        """Its drive may be away.

        A write would then start a second collection in its place, and a deletion would be
        acknowledged and not done.
        """
        if self.is_new():
            return
        try:
            with self.reader.store.read():
                pass
        except AbsentError:
            raise StoreError(
                f"The collection {self.reader.store.location} has gone since the server started; "
                "bring it back, or restart the server to begin a new one."
            ) from None
