"""Writing. The engine has no transactions, so steps come in an order that a rerun can finish."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from hxman.core.features import MODALITIES
from hxman.core.records import Record
from hxman.messages.notices import inform
from hxman.store.opensearch import documents
from hxman.store.opensearch.client import PAGE
from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import Lease, WriteLease
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.opensearch.snapshot import ClusterSnapshot
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.protocol import Change, Recoder, Snapshot, Space, StoredModel
from hxman.util.arrays import batches, restore

_NUMBERS_AT_ONCE = 4096  # Reserved together, so that partitions seldom meet in the state.


class ClusterWriter(ClusterSnapshot):
    """A cluster's `Writer`."""

    def __init__(
        self, control: ControlIndex, lease: Lease, write_lock: WriteLock, current: Generation
    ) -> None:
        """The `lease` is a job's, or outside a job that of the transaction."""
        super().__init__(control, current)
        self._lease = lease
        self._write_lock = write_lock
        self._reindexer = Reindexer(control, lease, write_lock)
        self._reserved = range(0)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._write_lock.take():
            yield

    def put(self, changes: Sequence[Change]) -> None:
        for batch in batches(changes, PAGE):
            whole = self._completed(batch)
            with self._writing([change.record.id for change in whole]):
                self._generation.put(whole)

    def delete(self, ids: Sequence[int]) -> None:
        with self._writing(ids):
            deletions = dict.fromkeys(map(str, ids))
            self._control.client.write(self._generation.index, deletions, refresh=True)

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        self._control.put_blobs(blobs)

    def note(self, notes: Mapping[str, str | None]) -> None:
        self._control.put_notes(notes)

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        manifest = self._generation.manifest.with_model(self._control, role, model)
        if not self.spaces:
            self._create_first_generation(manifest, role, like)
            return
        self._generation = Generation(self._control, manifest)
        mapping = documents.mapping(self._generation.vector_fields)
        self._control.client.call("PUT", f"/{self._generation.index}/_mapping", mapping)
        self._reindexer.publish(self._generation)
        self._reindexer.sweep()

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        recoded = partial(_recoded, self.spaces[role], model.space, code)
        self._reindexer.sweep()
        manifest = self._generation.manifest.with_model(self._control, role, model)
        same_roles = {role: role for role in self.spaces}
        self._generation = self._reindexer.rewrite(self._generation, manifest, same_roles, recoded)

    def assign(self, roles: Mapping[str, str]) -> None:
        old = self._generation
        spaces = {role: old.manifest.spaces[earlier_role] for role, earlier_role in roles.items()}
        self._reindexer.sweep()
        self._generation = self._reindexer.rewrite(old, replace(old.manifest, spaces=spaces), roles)

    def maintain(self) -> None:
        """Fit the cells again if they are outgrown, and follow a layout that the URL asks for."""
        layout = self._generation.manifest.layout
        wanted_layout = layout | self._control.client.address.layout
        if self.spaces and (wanted_layout != layout or self.has_outgrown_its_cells()):
            inform("opensearch.rewriting")
            self.assign({role: role for role in self.spaces})
        else:
            self._reindexer.sweep()

    def _completed(self, changes: Sequence[Change]) -> list[Change]:
        """A document is written whole, so give each change its numbers and the rows it keeps."""
        records = [change.record for change in changes]
        ordered = [record for record in records if record.order]
        stored = self._generation.by_id(record.id for record in ordered)
        orders_needed = len(records) - len(ordered)
        # A copy brings numbers of its own, which the counter must pass.
        is_copy = any(record.id not in stored for record in ordered)
        numbers: Iterator[int] = iter(())
        if orders_needed or is_copy:
            highest = max(max(record.id, record.order) for record in records)
            numbers = iter(self._take_numbers(orders_needed, above=highest))
        whole = []
        for record, terms, rows in changes:
            kept_rows = stored[record.id].rows if record.id in stored else {}
            order = record.order or next(numbers)
            numbered = Record(record.id or order, order, record.body)
            all_rows = {**kept_rows, **rows}
            filled = {field: held for field, held in all_rows.items() if len(held.codes)}
            whole.append(Change(numbered, terms, filled))
        return whole

    def _create_first_generation(
        self, manifest: IndexManifest, role: str, like: Snapshot | None
    ) -> None:
        """Of partitions that start together, the first wins, and the last sweeps up."""
        created = asdict(Generation.create(self._control, manifest, like, {role: role}).manifest)

        def publish_if_first(state: ClusterState) -> None:
            if not state["current"]:
                state["current"] = created

        winner = self._lease.update_state(publish_if_first)["current"]
        assert winner is not None
        self._generation = Generation(self._control, IndexManifest(**winner))

    @contextmanager
    def _writing(self, ids: Sequence[int]) -> Iterator[None]:
        self._write_lock.announce(ids)
        self._lease.check()
        yield
        # Only now is it sure that no other has replaced the index, or written over this.
        self._lease.check()
        if not isinstance(self._lease, WriteLease):  # Or that was the lock's own lease.
            self._write_lock.check()

    def _take_numbers(self, count: int, above: int) -> range:
        """Return numbers for ids and orders that no other writer has."""
        if len(self._reserved) < count or self._reserved.start <= above:
            size = max(count, _NUMBERS_AT_ONCE)

            def reserve(state: ClusterState) -> None:
                state["next_number"] = max(state["next_number"], above + 1) + size

            end = self._lease.update_state(reserve)["next_number"]
            self._reserved = range(end - size, end)
        taken = self._reserved[:count]
        self._reserved = self._reserved[count:]
        return taken


def _recoded(old: Space, new: Space, code: Recoder, page: list[Change]) -> list[Change]:
    """Move the documents' rows from one space to another, with new codes for their vectors."""
    all_rows = [dict(document.rows) for document in page]
    for modality in MODALITIES:
        holders = [rows for rows in all_rows if (old, modality) in rows]
        if not holders:
            continue
        vectors = np.vstack([rows[old, modality].vectors for rows in holders])
        codes = code(modality, restore(vectors))
        start = 0
        for rows in holders:
            before = rows.pop((old, modality))
            stop = start + len(before.codes)
            rows[new, modality] = before._replace(codes=codes[start:stop])
            start = stop
    return [document._replace(rows=rows) for document, rows in zip(page, all_rows, strict=True)]
