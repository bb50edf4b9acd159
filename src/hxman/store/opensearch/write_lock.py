"""A writer's turns, in which it alone writes by key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.lease import WriteLease
from hxman.store.opensearch.nodes import UnreachableError


class WriteLock:
    def __init__(self, catalogue: ControlIndex) -> None:
        self._catalogue = catalogue
        self._held: tuple[WriteLease, ClusterState] | None = None

    @contextmanager
    def take(self) -> Iterator[tuple[WriteLease, ClusterState]]:
        """One within another is a part of it."""
        if self._held:
            yield self._held
            return
        lease, is_reachable = WriteLease(self._catalogue), True
        try:
            self._held = lease, (head := lease.acquire())
            if lease.has_struck_out and head["current"]:  # Its last write may not be seen yet.
                name = self._catalogue.client.address.name
                self._catalogue.client.refresh(f"{name},{name}.{head['current']['name']}")
            yield self._held
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            self._held = None
            lease.release(self._catalogue if is_reachable else None)

    def check(self) -> None:
        if self._held:
            self._held[0].check()

    def announce(self, ids: Sequence[int]) -> None:
        """Before these items are written."""
        if self._held and self._held[1].get("rewriting"):
            self._catalogue.note_touched(ids)
