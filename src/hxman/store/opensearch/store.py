"""Opening a collection on a cluster, for any number of readers and for its writers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from hxman.core.items import Partition
from hxman.messages.errors import AbsentError, ChangedError, StoreError
from hxman.messages.notices import log
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.client import Client
from hxman.store.opensearch.control_index import (
    FORMAT_VERSION,
    OLDEST_READ_AS_IT_IS,
    ClusterState,
    ControlIndex,
)
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import LapsedError, Lease, Sightings
from hxman.store.opensearch.migrations import bring_up_to_date, drop_copy
from hxman.store.opensearch.nodes import Nodes, UnreachableError
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.opensearch.writer import ClusterWriter
from hxman.store.protocol import JobLock, Snapshot, Writer

# Someone waits for a search, while a long run should sit out an election or a burst of load.
READING_PATIENCE, TURN_PATIENCE, WRITING_PATIENCE = 8.0, 30.0, 120.0


@dataclass(frozen=True)
class ClusterJobLock:
    """A cluster's `JobLock`."""

    writer: Writer

    def finish(self) -> bool:
        return self.writer.finish_partition()


class ClusterStore:
    def __init__(self, address: Address) -> None:
        self.location, self.name = str(address), address.name
        self._nodes = Nodes(address)
        self._catalogue = ControlIndex(Client(self._nodes, READING_PATIENCE))
        self._loaded: Generation | None = None
        self._one_thread, self._sightings = threading.Lock(), Sightings()

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        yield self._snapshot()

    @contextmanager
    def write(
        self, *, to_check: bool = False, share: Partition | None = None, wait: bool = True
    ) -> Iterator[Writer]:
        if to_check:
            self._outline(self._head())
        elif self._head() is None:
            ControlIndex(Client(self._nodes, WRITING_PATIENCE)).create()
        with self._writing(share, wait) as writer:
            yield writer

    @contextmanager
    def lock(self, partition: Partition | None) -> Iterator[JobLock]:
        with self.write(share=partition) as writer:
            yield ClusterJobLock(writer)

    @contextmanager
    def check(self) -> Iterator[tuple[Writer, int]]:
        with self.write(to_check=True) as writer:
            yield writer, 0  # The engine checks its own index.

    @contextmanager
    def transaction(self) -> Iterator[Writer]:
        turns = WriteLock(catalogue := ControlIndex(Client(self._nodes, TURN_PATIENCE)))
        self._outline(self._head(FORMAT_VERSION))
        try:
            with self._one_thread, turns.take() as (lease, head):
                generation = self._generation(self._outline(head)).through(catalogue)
                yield ClusterWriter(catalogue, lease, turns, generation)
        except LapsedError:
            raise ChangedError(self.location) from None

    def is_untidy(self) -> bool:
        return self.needs_maintenance()

    def needs_maintenance(self) -> bool:
        return self._snapshot().has_outgrown_its_cells()

    def earlier_copies(self) -> list[str]:
        head, client = self._catalogue.head(), self._catalogue.client
        names = head.get("earlier_copies", []) if head else []
        addresses = [replace(client.address, name=name) for name in names]
        return [str(one) for one in addresses if ControlIndex(client.for_collection(one)).head()]

    def drop(self) -> None:
        if self._catalogue.head() is None:
            raise self._absent()
        lease = Lease(catalogue := ControlIndex(client := Client(self._nodes, WRITING_PATIENCE)))
        try:
            for name in lease.acquire().get("earlier_copies", []):
                drop_copy(client, name)
            lease.change_head(lambda head: head.update({"current": None}))
            Reindexer(catalogue, lease).sweep()
            client.call("DELETE", f"/{self.name}", expected=["index_not_found_exception"])
        finally:
            lease.release(self._catalogue)

    def _snapshot(self) -> ClusterSnapshot:
        head = self._head()
        if head and head["format"] < FORMAT_VERSION and self._loaded is None:
            message = "%s is searched by the rules of its earlier format; hxman index upgrades it."
            log.warning(message, self.location)
        return ClusterSnapshot(self._catalogue, self._generation(self._outline(head)))

    def _generation(self, outline: IndexManifest) -> Generation:
        loaded = self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded.outline != outline:
            loaded = self._loaded = Generation(self._catalogue, outline)
        return loaded

    @contextmanager
    def _writing(self, share: Partition | None, wait: bool = True) -> Iterator[Writer]:
        catalogue = ControlIndex(client := Client(self._nodes, WRITING_PATIENCE))
        lease, is_reachable = Lease(catalogue, share), True
        try:
            head = lease.acquire(None if wait else self._sightings)
            if head.get("rewriting"):  # That run was stopped.
                lease.change_head(lambda head: head.update({"rewriting": False}))
            # A run that was cut off may have left writes that searches do not see yet.
            client.refresh(self.name)
            if head["format"] < FORMAT_VERSION:
                bring_up_to_date(catalogue, lease, head)
            if current := lease.check()["current"]:
                client.refresh(f"{self.name}.{current['name']}")
            outline = (
                IndexManifest(**current)
                if current
                else IndexManifest("", _first_layout(client), {}, {})
            )
            writer = ClusterWriter(
                catalogue, lease, WriteLock(catalogue), Generation(catalogue, outline)
            )
            yield writer
            if writer.finish_partition():
                writer.settle()
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            lease.release(self._catalogue if is_reachable else None)

    def _head(self, least_format: int = OLDEST_READ_AS_IT_IS) -> ClusterState | None:
        if (head := self._catalogue.head()) and head["format"] < least_format:
            with self._writing(None):
                pass
            return self._catalogue.head()
        return head

    def _outline(self, head: ClusterState | None) -> IndexManifest:
        if not (head and head["current"]):
            raise self._absent()
        return IndexManifest(**head["current"])

    def _absent(self) -> StoreError:
        return AbsentError(
            f"Nothing is indexed in {self.location}; check its name, or run hxman index first."
        )


def _first_layout(client: Client) -> dict[str, int]:
    if "shards" in (asked := client.address.layout):
        return asked
    health = client.call("GET", "/_cluster/health") or {}
    return {"shards": health["number_of_data_nodes"]} | asked
