"""Opening a collection on a cluster, for any number of readers and for its writers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hxman.core.items import Partition
from hxman.messages.errors import AbsentError, ChangedError, StoreError
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.client import Client
from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import LapsedError, Lease, Sightings
from hxman.store.opensearch.migrations import copies, formats
from hxman.store.opensearch.migrations.upgrade import upgrade
from hxman.store.opensearch.nodes import Nodes, UnreachableError
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.opensearch.writer import ClusterWriter
from hxman.store.protocol import JobLock, Snapshot, Writer

# For how many seconds a request that fails is tried again.
READING_PATIENCE = 8.0  # Someone waits for a search.
TRANSACTION_PATIENCE = 30.0  # Someone waits too, but a write should sit out an election.
JOB_PATIENCE = 120.0  # A long job should also sit out a burst of load.


@dataclass(frozen=True)
class ClusterJobLock:
    """A cluster's `JobLock`."""

    writer: Writer
    lease: Lease

    def finish(self) -> bool:
        return self.lease.finish()


class ClusterStore:
    """The `Store` on an OpenSearch cluster: a control index, and an index of items."""

    def __init__(self, address: Address) -> None:
        self.location = str(address)
        self.name = address.name
        self._nodes = Nodes(address)
        self._control = self._new_control(READING_PATIENCE)
        self._loaded: Generation | None = None
        self._transaction_lock = threading.Lock()
        self._sightings: Sightings = {}

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        state = self._readable_state()
        yield formats.adapted(self._snapshot(state), state)

    @contextmanager
    def write(self, *, wait: bool = True) -> Iterator[Writer]:
        self._create_if_absent()
        with self._job(None, wait) as lock:
            yield lock.writer

    @contextmanager
    def lock(self, partition: Partition | None) -> Iterator[JobLock]:
        self._create_if_absent()
        with self._job(partition) as lock:
            yield lock

    @contextmanager
    def check(self) -> Iterator[tuple[Writer, int]]:
        self._existing_state()
        with self._job(None) as lock:
            yield lock.writer, 0  # The engine checks its own indices.

    @contextmanager
    def transaction(self) -> Iterator[Writer]:
        if not formats.is_current(self._existing_state()):
            self._upgrade()
        control = self._new_control(TRANSACTION_PATIENCE)
        write_lock = WriteLock(control)
        try:
            with self._transaction_lock, write_lock.take() as (lease, state):
                generation = self._generation(state).through(control)
                yield ClusterWriter(control, lease, write_lock, generation)
        except LapsedError:
            raise ChangedError(self.location) from None

    def needs_maintenance(self) -> bool:
        return self._snapshot(self._readable_state()).has_outgrown_its_cells()

    def earlier_copies(self) -> list[str]:
        return [str(address) for address in copies.earlier_copies(self._control)]

    def drop(self) -> None:
        if self._control.state() is None:
            raise self._absent()
        control = self._new_control(JOB_PATIENCE)
        lease = Lease(control)
        try:
            state = lease.acquire()
            for name in state.get("earlier_copies", []):
                copies.drop_copy(control.client, name)
            lease.set_state(current=None)
            Reindexer(control, lease).sweep()
            control.client.delete_index(self.name)
        finally:
            lease.release(self._control)

    @contextmanager
    def _job(self, partition: Partition | None, wait: bool = True) -> Iterator[JobLock]:
        """Upgrade the collection under a job's lease, and maintain it afterwards."""
        control = self._new_control(JOB_PATIENCE)
        lease = Lease(control, partition)
        is_reachable = True
        try:
            state = lease.acquire() if wait else lease.acquire_now(self._sightings)
            if state.get("rewriting"):  # The job that did so was stopped.
                lease.set_state(rewriting=False)
            # A job that was cut off may have left writes that searches do not see yet.
            control.client.refresh(self.name)
            upgrade(control, lease, state)
            generation = _generation_to_write(control, lease.check())
            writer = ClusterWriter(control, lease, WriteLock(control), generation)
            yield ClusterJobLock(writer, lease)
            if lease.finish():
                writer.maintain()
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            lease.release(self._control if is_reachable else None)

    def _new_control(self, patience: float) -> ControlIndex:
        """Each writer needs a client of its own, which numbers its writes."""
        return ControlIndex(Client(self._nodes, patience))

    def _create_if_absent(self) -> None:
        if self._control.state() is None:
            self._new_control(JOB_PATIENCE).create()

    def _upgrade(self) -> None:
        with self._job(None):
            pass

    def _existing_state(self) -> ClusterState:
        state = self._control.state()
        if state is None or not state["current"]:
            raise self._absent()
        return state

    def _readable_state(self) -> ClusterState:
        state = self._existing_state()
        if formats.is_readable_in_place(state):
            return state
        self._upgrade()
        return self._existing_state()

    def _snapshot(self, state: ClusterState) -> ClusterSnapshot:
        if self._loaded is None:  # So it is said once.
            formats.warn_if_outdated(state, self.location)
        return ClusterSnapshot(self._control, self._generation(state))

    def _generation(self, state: ClusterState) -> Generation:
        if not state["current"]:
            raise self._absent()
        manifest = IndexManifest(**state["current"])
        loaded = self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded.manifest != manifest:
            loaded = Generation(self._control, manifest)
            self._loaded = loaded
        return loaded

    def _absent(self) -> StoreError:
        return AbsentError("opensearch.absent", location=self.location)


def _generation_to_write(control: ControlIndex, state: ClusterState) -> Generation:
    if not state["current"]:  # The first space creates the index.
        return Generation(control, IndexManifest("", _first_layout(control.client), {}, {}))
    generation = Generation(control, IndexManifest(**state["current"]))
    generation.refresh()
    return generation


def _first_layout(client: Client) -> dict[str, int]:
    """Unless the URL says otherwise, each data node gets a shard."""
    asked = client.address.layout
    if "shards" in asked:
        return asked
    health = client.call("GET", "/_cluster/health") or {}
    return {"shards": health["number_of_data_nodes"]} | asked
