"""The right to write. One lease is for runs, and another for the short turns of writing by key.

A holder counts up in the head. One whose count stands still, as seen by a rival's own clock, is
struck out. So no two clocks are compared, and a holder that is still listed has had no rival.
"""

import random
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from hxman.core.items import Partition
from hxman.messages.errors import BusyError, StoreError
from hxman.messages.notices import log
from hxman.store.opensearch.client import Json
from hxman.store.opensearch.control_index import ClusterState, ControlIndex

SECONDS_TO_LAPSE = 15.0
_BEATS_TO_LAPSE = 5

Sightings = dict[tuple[str, int], float]
"""When each holder was first seen at each count."""


class LapsedError(StoreError):
    pass


class Lease:
    """For one run at a time, or else for the different parts of one split."""

    _OF_THE_LAPSE, _LOOKS_TO_LAPSE = 1.0, 30

    def __init__(self, catalogue: ControlIndex, share: Partition | None = None) -> None:
        self._catalogue, self._share, self._token = catalogue, share, secrets.token_hex(8)
        self._ended, self._lapse = threading.Event(), self._OF_THE_LAPSE * SECONDS_TO_LAPSE
        self._first_seen: Sightings = {}
        self.has_struck_out = False

    def acquire(self, seen_before: Sightings | None = None) -> ClusterState:
        """It waits; or with what earlier tries have `seen_before`, it tries once."""
        told, wait = False, seen_before is None
        self._first_seen = self._first_seen if seen_before is None else seen_before
        while self._token not in self._holders(head := self._catalogue.change_head(self._join)):
            if not wait:
                raise BusyError(f"Another run is writing to {self._catalogue.client.address}.")
            told = told or self._tell_of_waiting(head)
            time.sleep(self._lapse / self._LOOKS_TO_LAPSE * random.uniform(0.5, 1))
        self._catalogue.client.begin_epoch(head["epoch"])
        threading.Thread(target=self._keep_alive, daemon=True).start()
        return head

    def check(self) -> ClusterState:
        return self._check(self._catalogue.head())

    def change_head(self, change: Callable[[ClusterState], object]) -> ClusterState:
        return self._catalogue.change_head(lambda head: (self._check(head), change(head)))

    def take_all_or_leave(self) -> bool:
        """In one step, or two parts that end together would each leave the rest to the other."""

        def decide(head: ClusterState) -> None:
            if list(head["writers"]) == [self._token]:
                head["writers"][self._token]["share"] = None
                head["epoch"] += 1
            else:
                head["writers"].pop(self._token, None)

        head = self._catalogue.change_head(decide)
        self._catalogue.client.begin_epoch(head["epoch"])
        if others := [w for token, w in head["writers"].items() if token != self._token]:
            log.info(
                "Not finished yet: %s. The last part to end fits the codes and cells to all items.",
                ", ".join(map(_described, others)),
            )
        return self._token in head["writers"]

    def release(self, through: ControlIndex | None) -> None:
        """With no way to the cluster, it is left to lapse."""
        self._ended.set()
        if through:
            with suppress(StoreError):
                through.change_head(lambda head: self._holders(head).pop(self._token, None))

    def _holders(self, head: ClusterState) -> dict[str, Json]:
        return head["writers"]

    def _tell_of_waiting(self, head: ClusterState) -> bool:
        log.warning(
            "Waiting for %s, which writes to %s; %.0f seconds, if it has died.",
            next(_described(w) for w in head["writers"].values() if self._is_rival(w)),
            self._catalogue.client.address,
            SECONDS_TO_LAPSE,
        )
        return True

    def _join(self, head: ClusterState) -> None:
        holders, now = self._holders(head), time.monotonic()
        rivals = {t: w for t, w in holders.items() if t != self._token and self._is_rival(w)}
        since = [self._first_seen.setdefault((t, w["beats"]), now) for t, w in rivals.items()]
        if all(now - seen >= self._lapse for seen in since):
            for token in rivals:
                del holders[token]
                self.has_struck_out = True
            holders[self._token] = {"share": self._share, "host": socket.gethostname(), "beats": 0}
            head["epoch"] += 1

    def _is_rival(self, writer: Json) -> bool:
        own, other = self._share, writer["share"] and Partition(*writer["share"])
        return not (own and other and own.among == other.among and own.number != other.number)

    def _keep_alive(self) -> None:
        def beat(head: ClusterState) -> None:
            self._holders(head)[self._token]["beats"] += 1

        while not self._ended.wait(self._lapse / _BEATS_TO_LAPSE):
            with suppress(StoreError):  # The run itself will meet the same fault, and say so.
                self.change_head(beat)

    def _check(self, head: ClusterState | None) -> ClusterState:
        if head is None or self._token not in self._holders(head):
            raise LapsedError(
                f"This run stalled, and another has taken over {self._catalogue.client.address}; "
                "run it again."
            )
        return head


class WriteLease(Lease):
    _OF_THE_LAPSE, _LOOKS_TO_LAPSE = 1 / 5, 100

    def _holders(self, head: ClusterState) -> dict[str, Json]:
        return head.setdefault("turn", {})

    def _tell_of_waiting(self, head: ClusterState) -> bool:
        return True


def _described(writer: Json) -> str:
    run = "part {}/{}".format(*writer["share"]) if writer["share"] else "the run"
    return f"{run} on {writer['host']}"
