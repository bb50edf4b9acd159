"""Writing. The engine has no transactions, so steps come in an order that a rerun can finish."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np

from hxman.core.records import Record
from hxman.messages.notices import log
from hxman.store.opensearch import documents
from hxman.store.opensearch.client import PAGE
from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import Lease, WriteLease
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.protocol import Change, Recoder, Snapshot, StoredModel
from hxman.util.arrays import restore, spans

_NUMBERS_AT_ONCE = 4096


class ClusterWriter(ClusterSnapshot):
    """See `hxman.store.protocol.Writer`."""

    mended = 0  # The engine checks its own index.

    def __init__(
        self, catalogue: ControlIndex, lease: Lease, turns: WriteLock, current: Generation
    ) -> None:
        """With no run, the `lease` is that of the turn."""
        super().__init__(catalogue, current)
        self._lease, self._write_lock, self._reindexer = (
            lease,
            turns,
            Reindexer(catalogue, lease, turns),
        )
        self._reserved = range(0)
        self._is_last: bool | None = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._write_lock.take():
            yield

    def put(self, changes: Sequence[Change]) -> None:
        for batch in (changes[span] for span in spans(len(changes), PAGE)):
            before = self._generation.by_id(c.record.id for c in batch if c.record.order)
            highest = max(number for change in batch for number in change.record[:2])
            new = sum(not change.record.order for change in batch)
            is_copy = any(c.record.order and c.record.id not in before for c in batch)
            numbers, after = iter(self._numbers(new, highest) if new or is_copy else ()), []
            for (item, order, body), terms, rows in batch:
                kept, order = before[item].rows if item in before else {}, order or next(numbers)
                record = Record(item or order, order, body)
                after.append(Change(record, terms, {**kept, **rows}))
            with self._writing([change.record.id for change in after]):
                self._generation.put(after)

    def delete(self, ids: Sequence[int]) -> None:
        with self._writing(ids):
            gone = dict.fromkeys(map(str, ids))
            self._catalogue.client.write(self._generation.index, gone, refresh=True)

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        self._catalogue.put_blobs(blobs)

    def blob_names(self, prefix: str) -> list[str]:
        return self._catalogue.blob_names(prefix)

    def note(self, notes: Mapping[str, str | None]) -> None:
        self._catalogue.put_notes(notes)

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        outline = self._generation.outline.with_model(self._catalogue, role, model)
        if self.spaces:
            self._generation = new = Generation(self._catalogue, outline)
            new.client.call("PUT", f"/{new.index}/_mapping", documents.mapping(new.vector_fields))
            self._reindexer.publish(new)
            return
        # Of parts that start together, the first wins, and the last sweeps up.
        first = asdict(Generation.create(self._catalogue, outline, like, {role: role}).outline)
        head = self._lease.change_head(lambda h: h.update({"current": h["current"] or first}))
        self._generation = Generation(self._catalogue, IndexManifest(**head["current"] or first))

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        def recoded(page: list[Change]) -> list[Change]:
            rows = [dict(document.rows) for document in page]
            for vector_field in [
                vector_field
                for vector_field in self._generation.vector_fields
                if vector_field[0] == old
            ]:
                if own := [(one, one.pop(vector_field)) for one in rows if vector_field in one]:
                    codes = iter(
                        code(vector_field[1], restore(np.vstack([r.vectors for _, r in own])))
                    )
                    for one, before in own:
                        after = np.array([next(codes) for _ in before.codes])
                        one[model.space, vector_field[1]] = before._replace(codes=after)
            return [document._replace(rows=own) for document, own in zip(page, rows, strict=True)]

        old = self.spaces[role]
        self._reindexer.sweep()
        outline = self._generation.outline.with_model(self._catalogue, role, model)
        roles = {role: role for role in self.spaces}
        self._generation = self._reindexer.rewrite(self._generation, outline, roles, recoded)

    def assign(self, roles: Mapping[str, str]) -> None:
        old, reindexer = self._generation, self._reindexer
        spaces = {role: old.outline.spaces[earlier] for role, earlier in roles.items()}
        reindexer.sweep()
        self._generation = reindexer.rewrite(old, replace(old.outline, spaces=spaces), roles)

    def finish_partition(self) -> bool:
        if self._is_last is None:
            self._is_last = self._lease.take_all_or_leave()
        return self._is_last

    def settle(self) -> None:
        """Fit the cells again if they are outgrown, and follow a layout that the URL asks for."""
        outline = self._generation.outline
        layout = outline.layout | self._catalogue.client.address.layout
        if self.spaces and (layout != outline.layout or self.has_outgrown_its_cells()):
            log.info("Rewriting the collection for new cells, shards or replicas.")
            self.assign({role: role for role in self.spaces})
        else:
            self._reindexer.sweep()

    @contextmanager
    def _writing(self, ids: Sequence[int]) -> Iterator[None]:
        self._write_lock.announce(ids)
        self._lease.check()
        yield
        # Only now is it sure that no other has replaced the index, or written over this.
        self._lease.check()
        if not isinstance(self._lease, WriteLease):
            self._write_lock.check()

    def _numbers(self, count: int, above: int) -> range:
        """For ids and orders. Reserved many at a time, so that parts seldom meet in the head."""
        if len(self._reserved) < count or self._reserved.start <= above:
            size = max(count, _NUMBERS_AT_ONCE)

            def reserve(head: ClusterState) -> None:
                head["next_number"] = max(head["next_number"], above + 1) + size

            end = self._lease.change_head(reserve)["next_number"]
            self._reserved = range(end - size, end)
        taken, self._reserved = self._reserved[:count], self._reserved[count:]
        return taken
