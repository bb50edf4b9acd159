"""Putting a generation in the place of the one before. It needs the whole lease."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace

from hxman.errors import ChangedError
from hxman.progress import track
from hxman.store.opensearch.catalogue import FORMAT_VERSION, Catalogue
from hxman.store.opensearch.generation import OWN_INDEX, Generation, Outline
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.protocol import Change


class Succession:
    def __init__(self, catalogue: Catalogue, lease: Lease) -> None:
        self._catalogue, self._client, self._lease = catalogue, catalogue.client, lease

    def rewrite(
        self,
        old: Generation,
        like: Outline,
        roles: Mapping[str, str],
        change: Callable[[list[Change]], list[Change]] = lambda page: page,
    ) -> Generation:
        """`roles` says, for each role of the new one, whose vectors it takes over."""
        like = replace(like, layout=like.layout | self._client.address.layout)
        new = Generation.create(self._catalogue, like, ClusterSnapshot(self._catalogue, old), roles)
        with track("Rewriting the index", count := old.count_of(all_of())) as advance:
            for page in old.pages({"query": all_of(), "_source": True}):
                kept = [
                    one._replace(rows={s: r for s, r in one.rows.items() if s in new.shelves})
                    for one in change(page)
                ]
                new.put(kept, refresh=False)
                self._lease.check()
                advance(len(page))
        new.refresh()
        if new.count_of(all_of()) != count:
            raise ChangedError(self._client.address)
        self.publish(new)
        return new

    def publish(self, current: Generation) -> None:
        outline = asdict(current.outline)
        self._lease.change_head(lambda h: h.update({"format": FORMAT_VERSION, "current": outline}))
        self.sweep()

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
