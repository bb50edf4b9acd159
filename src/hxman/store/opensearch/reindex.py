"""Putting a generation in the place of the one before. It needs the whole lease."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import cast

from hxman.messages.errors import ChangedError
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.control_index import FORMAT_VERSION, ControlIndex
from hxman.store.opensearch.generation import OWN_INDEX, Generation, IndexManifest
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.protocol import Change
from hxman.util.progress import track

_SECONDS_FOR_OTHERS = 0.05


class Reindexer:
    def __init__(
        self, catalogue: ControlIndex, lease: Lease, turns: WriteLock | None = None
    ) -> None:
        self._catalogue, self._client, self._lease = catalogue, catalogue.client, lease
        self._write_lock = turns or WriteLock(catalogue)

    def rewrite(
        self,
        old: Generation,
        like: IndexManifest,
        roles: Mapping[str, str],
        change: Callable[[list[Change]], list[Change]] = lambda page: page,
    ) -> Generation:
        """`roles` says, for each role of the new one, whose vectors it takes over."""

        def carry_over(page: list[Change]) -> None:
            kept = [
                one._replace(rows={s: r for s, r in one.rows.items() if s in new.vector_fields})
                for one in change(page)
            ]
            new.put(kept, refresh=False)
            self._lease.check()

        like = replace(like, layout=like.layout | self._client.address.layout)
        new = Generation.create(self._catalogue, like, ClusterSnapshot(self._catalogue, old), roles)
        with self._write_lock.take():
            self._lease.change_head(lambda head: head.update({"rewriting": True}))
        with track("Rewriting the index", old.count_of(all_of())) as advance:
            for page in old.pages({"query": all_of(), "_source": True}):
                carry_over(page)
                advance(len(page))
        while True:
            with self._write_lock.take():
                if self._catch_up(old, new, carry_over):
                    self.publish(new, sweep=False)
                    break
            time.sleep(_SECONDS_FOR_OTHERS)
        self.sweep()
        return new

    def publish(self, current: Generation, *, sweep: bool = True) -> None:
        news = {"format": FORMAT_VERSION, "current": asdict(current.outline), "rewriting": False}
        with self._write_lock.take():
            self._write_lock.check()
            self._lease.change_head(lambda head: cast(Json, head).update(news))
        if sweep:
            self.sweep()

    def _catch_up(
        self, old: Generation, new: Generation, carry_over: Callable[[list[Change]], None]
    ) -> bool:
        """With some of what was written by key meanwhile. Returns whether that was all."""
        touched, ids, done = self._catalogue.touched(), set[str](), []
        for key, own in touched.items():
            if len(ids) < PAGE:
                ids.update(map(str, own))
                done.append(key)
        self._client.write(new.index, dict.fromkeys(ids), refresh=False)
        for page in old.pages({"query": {"ids": {"values": [*ids]}}, "_source": True}):
            carry_over(page)
        self._write_lock.check()
        self._catalogue.drop(done)
        if len(done) < len(touched):
            return False
        new.refresh()
        if new.count_of(all_of()) != old.count_of(all_of()):
            raise ChangedError(self._client.address)
        return True

    def sweep(self) -> None:
        """What stopped runs have left could fill the disks."""
        name = self._client.address.name
        indices = self._client.call("GET", f"/{name}.*/_alias") or {}
        owners = self._catalogue.owners()
        current = self._lease.check()["current"]  # Now, so that those hold nothing of a successor.
        kept = {current["name"], *(s[0] for s in current["spaces"].values())} if current else ()
        for index in indices:
            if (own := re.fullmatch(OWN_INDEX.format(name=name), index)) and own[1] not in kept:
                with suppress(ChangedError):
                    self._client.call("DELETE", f"/{index}")
        self._catalogue.drop(key for key, owner in owners.items() if owner not in kept)
