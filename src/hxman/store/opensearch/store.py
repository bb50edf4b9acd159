"""Opening a collection on a cluster, for any number of readers and for its writers."""

from collections.abc import Iterator
from contextlib import contextmanager

from hxman.errors import StoreError
from hxman.items import Share
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.catalogue import FORMAT_VERSION, Catalogue, Head
from hxman.store.opensearch.client import Client
from hxman.store.opensearch.generation import Generation, Outline
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.nodes import Nodes, UnreachableError
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.upgrade import bring_up_to_date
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
        outline, loaded = self._current(), self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded.outline != outline:
            loaded = self._loaded = Generation(self._catalogue, outline)
        yield ClusterSnapshot(self._catalogue, loaded)

    @contextmanager
    def write(self, *, to_check: bool = False, share: Share | None = None) -> Iterator[Writer]:
        if to_check:
            self._current()
        elif self._head() is None:
            Catalogue(Client(self._nodes, WRITING_PATIENCE)).create()
        with self._writing(share) as writer:
            yield writer

    @contextmanager
    def _writing(self, share: Share | None) -> Iterator[Writer]:
        catalogue = Catalogue(client := Client(self._nodes, WRITING_PATIENCE))
        lease, is_reachable = Lease(catalogue, share), True
        try:
            head = lease.acquire()
            # A run that was cut off may have left writes that searches do not see yet.
            client.refresh(self.name)
            if head["format"] < FORMAT_VERSION:
                bring_up_to_date(catalogue, lease, head)
            if current := lease.check()["current"]:
                client.refresh(f"{self.name}.{current['name']}")
            outline = Outline(**current) if current else Outline("", _first_layout(client), {}, {})
            yield (writer := ClusterWriter(catalogue, lease, outline))
            if writer.finish_share():
                writer.settle()
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            lease.release(self._catalogue if is_reachable else None)

    def _head(self) -> Head | None:
        if (head := self._catalogue.head()) and head["format"] < FORMAT_VERSION:
            with self._writing(None):
                pass
            return self._catalogue.head()
        return head

    def _current(self) -> Outline:
        if not ((head := self._head()) and head["current"]):
            raise StoreError(
                f"Nothing is indexed in {self.location}; check its name, or run hxman index first."
            )
        return Outline(**head["current"])


def _first_layout(client: Client) -> dict[str, int]:
    if "shards" in (asked := client.address.layout):
        return asked
    health = client.call("GET", "/_cluster/health") or {}
    return {"shards": health["number_of_data_nodes"]} | asked
