"""Filling a new generation, and putting it in the old one's place. It needs the whole lease."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace

from hxman.messages.errors import ChangedError
from hxman.store.opensearch.client import PAGE
from hxman.store.opensearch.control_index import FORMAT_VERSION, ControlIndex
from hxman.store.opensearch.generation import GENERATION_NAME, Generation, IndexManifest
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.protocol import Change
from hxman.util.progress import track

_SECONDS_FOR_OTHERS = 0.05  # The pause in which a waiting transaction can take the write lock.


class Reindexer:
    """Replaces a collection's generation, while others go on reading and writing by key."""

    def __init__(
        self, control: ControlIndex, lease: Lease, write_lock: WriteLock | None = None
    ) -> None:
        self._control = control
        self._client = control.client
        self._lease = lease
        self._write_lock = write_lock or WriteLock(control)

    def rewrite(
        self,
        old: Generation,
        like: IndexManifest,
        roles: Mapping[str, str],
        transform: Callable[[list[Change]], list[Change]] = lambda page: page,
    ) -> Generation:
        """Copy all documents through `transform` into a new generation, and publish that.

        `roles` says, for each role of the new generation, whose vectors it takes over.
        """
        like = replace(like, layout=like.layout | self._client.address.layout)
        new = Generation.create(self._control, like, ClusterSnapshot(self._control, old), roles)

        def carry_over(page: list[Change]) -> None:
            new.put([_within(new, document) for document in transform(page)], refresh=False)
            self._lease.check()

        with self._write_lock.take():
            self._lease.set_state(rewriting=True)
        with track("store_progress.rewriting", old.count_of(all_of())) as advance:
            for page in old.pages({"query": all_of(), "_source": True}):
                carry_over(page)
                advance(len(page))
        while True:
            with self._write_lock.take():
                if self._catch_up(old, new, carry_over):
                    self.publish(new)
                    break
            time.sleep(_SECONDS_FOR_OTHERS)
        self.sweep()
        return new

    def publish(self, generation: Generation) -> None:
        """Make a generation the current one, in one write."""
        with self._write_lock.take():
            self._write_lock.check()
            self._lease.set_state(
                format=FORMAT_VERSION, current=asdict(generation.manifest), rewriting=False
            )

    def sweep(self) -> None:
        """Delete the indices and files that are not in use. They could fill the disks."""
        collection = self._client.address.name
        indices = self._client.indices_under(collection)
        owners = self._control.owners("file")
        # Read last, so that those lists hold nothing of a job that has taken over.
        current = self._lease.check()["current"]
        in_use = set()
        if current:
            in_use = {current["name"], *(name for name, *_ in current["spaces"].values())}
        for index in indices:
            name = index.removeprefix(f"{collection}.")
            if re.fullmatch(GENERATION_NAME, name) and name not in in_use:
                self._client.delete_index(index)
        self._control.drop(key for key, owner in owners.items() if owner not in in_use)

    def _catch_up(
        self, old: Generation, new: Generation, carry_over: Callable[[list[Change]], None]
    ) -> bool:
        """Copy about a page of what was written by key meanwhile. Return whether that was all."""
        touched = self._control.touched()
        ids: set[str] = set()
        done = []
        for key, touched_ids in touched.items():
            if len(ids) >= PAGE:
                break
            ids.update(map(str, touched_ids))
            done.append(key)
        self._client.write(new.index, dict.fromkeys(ids), refresh=False)  # Some may be deleted.
        for page in old.pages({"query": {"ids": {"values": list(ids)}}, "_source": True}):
            carry_over(page)
        self._write_lock.check()
        self._control.drop(done)
        if len(done) < len(touched):
            return False
        new.refresh()
        if new.count_of(all_of()) != old.count_of(all_of()):
            raise ChangedError(self._client.address)
        return True


def _within(generation: Generation, document: Change) -> Change:
    """Drop a document's rows in the spaces that the generation lacks."""
    kept = {
        field: rows for field, rows in document.rows.items() if field in generation.vector_fields
    }
    return document._replace(rows=kept)
