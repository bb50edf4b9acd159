"""Opening a collection on a cluster, for any number of readers and for its writers."""

from collections.abc import Iterator
from contextlib import contextmanager

from hxman.errors import StoreError
from hxman.items import Share
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.catalogue import Catalogue
from hxman.store.opensearch.client import Client
from hxman.store.opensearch.generation import Facts, Generation
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.nodes import Nodes, UnreachableError
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.succession import Succession
from hxman.store.opensearch.writer import ClusterWriter
from hxman.store.protocol import Snapshot, Writer

# Someone waits for a search, while a long run should sit out an election or a burst of load.
READING_PATIENCE, WRITING_PATIENCE = 8.0, 120.0


class ClusterStore:
    def __init__(self, address: Address) -> None:
        self.location, self.name = str(address), address.name
        self._nodes = Nodes(address)
        self._catalogue = Catalogue(Client(self._nodes, READING_PATIENCE))
        self._loaded: Generation | None = None

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        facts, loaded = self._current(), self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded.facts != facts:
            loaded = self._loaded = Generation(self._catalogue, facts)
        yield ClusterSnapshot(self._catalogue, loaded)

    @contextmanager
    def write(self, *, to_check: bool = False, share: Share | None = None) -> Iterator[Writer]:
        catalogue = Catalogue(Client(self._nodes, WRITING_PATIENCE))
        if to_check:
            self._current()
        elif self._catalogue.head() is None:
            catalogue.create()
        lease, is_reachable = Lease(catalogue, share), True
        try:
            generations = Succession(catalogue, lease, lease.acquire())
            # A run that was cut off may have left writes that searches do not see yet.
            catalogue.client.refresh(self.name)
            if generations.current:
                generations.current.refresh()
            yield (writer := ClusterWriter(catalogue, lease, generations))
            if writer.finish_share():
                generations.settle()
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            lease.release(self._catalogue if is_reachable else None)

    def _current(self) -> Facts:
        head = self._catalogue.head()
        if not (head and head["current"]):
            raise StoreError(
                f"Nothing is indexed in {self.location}; check its name, or run hxman index first."
            )
        return Facts(**head["current"])
