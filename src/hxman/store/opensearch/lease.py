"""The right to write. One lease is for jobs, and another for the short transactions by key.

A holder counts its heartbeats in the cluster's state. One whose count stands still, as seen by a
rival's own clock, is evicted. So no two clocks are compared, and a holder that is still listed
has had no rival.
"""

import random
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias, cast

from hxman.core.items import Partition
from hxman.messages.errors import BusyError, StoreError
from hxman.messages.notices import Notice, inform, notice, warn
from hxman.store.opensearch.client import Json
from hxman.store.opensearch.control_index import ClusterState, ControlIndex

SECONDS_TO_LAPSE = 15.0
"""For how long a job's heartbeat may stand still before a rival evicts it."""
_BEATS_TO_LAPSE = 5  # So that a few may be lost or late.

Sightings: TypeAlias = dict[tuple[str, int], float]
"""When each holder was first seen at each count of heartbeats."""


class LapsedError(StoreError):
    """This writer stalled, and a rival has evicted it."""


class Lease:
    """The lease of one job at a time, or else of the different partitions of one job."""

    _SHARE_OF_LAPSE = 1.0  # Of `SECONDS_TO_LAPSE`.
    _POLLS_TO_LAPSE = 30  # How often a waiting writer looks in that time.

    def __init__(self, control: ControlIndex, partition: Partition | None = None) -> None:
        self.has_evicted = False
        """Whether it has taken the place of a holder that stalled or died."""
        self._control = control
        self._partition = partition
        self._token = secrets.token_hex(8)
        self._seconds_to_lapse = self._SHARE_OF_LAPSE * SECONDS_TO_LAPSE
        self._sightings: Sightings = {}
        self._released = threading.Event()
        self._is_last: bool | None = None

    def acquire(self) -> ClusterState:
        """Take the lease, after waiting for any rival. Return the state at that moment."""
        state = self._control.update_state(self._join)
        if not self._is_held(state):
            self._tell_of_waiting(state)
        while not self._is_held(state):
            time.sleep(self._seconds_to_lapse / self._POLLS_TO_LAPSE * random.uniform(0.5, 1))
            state = self._control.update_state(self._join)
        self._begin(state)
        return state

    def acquire_now(self, sightings: Sightings) -> ClusterState:
        """Take the lease or raise `BusyError`. Earlier tries' `sightings` can show a rival dead."""
        self._sightings = sightings
        state = self._control.update_state(self._join)
        if not self._is_held(state):
            raise BusyError("store.busy", location=self._control.client.address)
        self._begin(state)
        return state

    def check(self) -> ClusterState:
        """Return the state, or raise `LapsedError` if the lease is lost."""
        return self._require_held(self._control.state())

    def update_state(self, change: Callable[[ClusterState], object]) -> ClusterState:
        """Change the state, but only while the lease is held."""
        return self._control.update_state(lambda state: change(self._require_held(state)))

    def set_state(self, **members: object) -> None:
        """Set some members of the state, but only while the lease is held."""
        self.update_state(lambda state: cast(Json, state).update(members))

    def finish(self) -> bool:
        """Take the whole lease if no other partition holds it, and else leave it. Return which.

        It is one step, or two partitions that end together would each leave the rest to the other.
        """
        if self._is_last is not None:
            return self._is_last

        def decide(state: ClusterState) -> None:
            if list(state["writers"]) == [self._token]:
                state["writers"][self._token]["share"] = None
                state["epoch"] += 1
            else:
                state["writers"].pop(self._token, None)

        state = self._control.update_state(decide)
        self._control.client.begin_epoch(state["epoch"])
        others = [
            _described(holder) for token, holder in state["writers"].items() if token != self._token
        ]
        if others:
            inform("opensearch.partitions_left", holders=", ".join(map(str, others)))
        self._is_last = self._is_held(state)
        return self._is_last

    def release(self, through: ControlIndex | None) -> None:
        """Give the lease back. With no way `through` to the cluster, it is left to lapse."""
        self._released.set()
        if through:
            with suppress(StoreError):
                through.update_state(lambda state: self._holders(state).pop(self._token, None))

    def _holders(self, state: ClusterState) -> dict[str, Json]:
        return state["writers"]

    def _is_held(self, state: ClusterState) -> bool:
        return self._token in self._holders(state)

    def _tell_of_waiting(self, state: ClusterState) -> None:
        rival = next(holder for holder in self._holders(state).values() if self._is_rival(holder))
        warn(
            "opensearch.waiting",
            holder=_described(rival),
            location=self._control.client.address,
            seconds=SECONDS_TO_LAPSE,
        )

    def _join(self, state: ClusterState) -> None:
        """Become a holder if every rival has lapsed."""
        holders = self._holders(state)
        rivals = [
            token
            for token, holder in holders.items()
            if token != self._token and self._is_rival(holder)
        ]
        now = time.monotonic()
        first_seen = [
            self._sightings.setdefault((token, holders[token]["beats"]), now) for token in rivals
        ]
        if any(now - seen < self._seconds_to_lapse for seen in first_seen):
            return
        for token in rivals:
            del holders[token]
            self.has_evicted = True
        holders[self._token] = {"share": self._partition, "host": socket.gethostname(), "beats": 0}
        state["epoch"] += 1

    def _is_rival(self, holder: Json) -> bool:
        """Only another partition of the same split is none."""
        if not self._partition or not holder["share"]:
            return True
        other = Partition(*holder["share"])
        return other.among != self._partition.among or other.number == self._partition.number

    def _begin(self, state: ClusterState) -> None:
        self._control.client.begin_epoch(state["epoch"])
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def _keep_alive(self) -> None:
        def beat(state: ClusterState) -> None:
            self._holders(state)[self._token]["beats"] += 1

        while not self._released.wait(self._seconds_to_lapse / _BEATS_TO_LAPSE):
            with suppress(StoreError):  # The job itself will meet the same fault, and say so.
                self.update_state(beat)

    def _require_held(self, state: ClusterState | None) -> ClusterState:
        if state is None or not self._is_held(state):
            raise LapsedError("opensearch.lease_lost", location=self._control.client.address)
        return state


class WriteLease(Lease):
    """The lease of one transaction. Someone waits for each, so it lapses and polls sooner."""

    _SHARE_OF_LAPSE = 1 / 5
    _POLLS_TO_LAPSE = 100

    def _holders(self, state: ClusterState) -> dict[str, Json]:
        return state.setdefault("turn", {})

    def _tell_of_waiting(self, state: ClusterState) -> None:
        """Such waits are usual, and short."""


def _described(holder: Json) -> Notice:
    if not holder["share"]:
        return notice("opensearch_holder.job", host=holder["host"])
    number, among = holder["share"]
    return notice("opensearch_holder.partition", number=number, among=among, host=holder["host"])
