"""The lock of a transaction, in which one writer alone writes by key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.lease import WriteLease
from hxman.store.opensearch.nodes import UnreachableError


class HeldLease(NamedTuple):
    """A transaction's lease, and the state at the moment when it was taken."""

    lease: WriteLease
    state: ClusterState


class WriteLock:
    """A `WriteLease` that its holder may take again."""

    def __init__(self, control: ControlIndex) -> None:
        self._control = control
        self._held: HeldLease | None = None

    @contextmanager
    def take(self) -> Iterator[HeldLease]:
        """Hold the lock. A transaction within another is a part of it."""
        if self._held:
            yield self._held
            return
        lease = WriteLease(self._control)
        is_reachable = True
        try:
            state = lease.acquire()
            self._held = HeldLease(lease, state)
            if lease.has_evicted and state["current"]:  # Its last write may not be seen yet.
                name = self._control.client.address.name
                self._control.client.refresh(f"{name},{name}.{state['current']['name']}")
            yield self._held
        except UnreachableError:
            is_reachable = False
            raise
        finally:
            self._held = None
            lease.release(self._control if is_reachable else None)

    def check(self) -> None:
        """Raise `LapsedError` if the lock was taken and has been lost."""
        if self._held:
            self._held.lease.check()

    def announce(self, ids: Sequence[int]) -> None:
        """Tell a job that is filling a new generation that these items are about to change."""
        if self._held and self._held.state.get("rewriting"):
            self._control.note_touched(ids)
