"""Writing: rows reach the disk first, and then one transaction makes them count."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import chain, count

import numpy as np

from hxman.core.features import MODALITIES
from hxman.schema.conditions import AFTER_ALL, has
from hxman.store.local.database import Database, checked
from hxman.store.local.loaded import Loaded
from hxman.store.local.postings import OF_EVERY_RECORD, Lists, Reindexing, count_with, reindex
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import ROWS_AT_ONCE, SpaceFiles, new_name, spaces_in, tidily
from hxman.store.protocol import Change, Recoder, Rows, Snapshot, StoredModel, VectorField
from hxman.util.arrays import restore, spans


class LocalWriter(LocalSnapshot):
    """See `hxman.store.protocol.Writer`."""

    mended = 0
    has_deleted = False

    def transaction(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def put(self, changes: Sequence[Change]) -> None:
        with self._transaction():
            slots = put_records(self._db, changes)
            renewed = [s for s, c in zip(slots, changes, strict=True) if not c.record.order]
            self._place({s: c.rows for s, c in zip(slots, changes, strict=True) if c.rows}, renewed)

    def delete(self, ids: Sequence[int]) -> None:
        with self._transaction():
            self.has_deleted = True
            held = dict(self._db.each(ids, "slot, postings", "records", "id"))
            reindex(self._db, [Reindexing(slot, postings, ()) for slot, postings in held.items()])
            self._db.run_many("DELETE FROM records WHERE slot = ?", [(slot,) for slot in held])
            self._place({}, list(held))

    def note(self, notes: Mapping[str, str | None]) -> None:
        with self._db.transaction():
            put_notes(self._db, notes)

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        with self._db.transaction():
            self._db.run_many("DELETE FROM pictures WHERE name = ?", [(name,) for name in blobs])
            kept = [(name, content) for name, content in blobs.items() if content]
            self._db.run_many("INSERT INTO pictures VALUES (?, ?)", kept)

    def blob_names(self, prefix: str) -> list[str]:
        query = "SELECT name FROM pictures WHERE name >= ? AND name < ?"
        return [name for (name,) in self._db.run(query, prefix, prefix + AFTER_ALL)]

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        name, counts = new_name(), dict.fromkeys(MODALITIES, 0)
        with tidily(self._db), self._transaction():
            SpaceFiles(self._db.folder, model.space, name, name, counts).save(self._db, role, model)

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        name, done = new_name(), dict.fromkeys(MODALITIES, 0)

        def catch_up() -> SpaceFiles:
            new = replace(spaces_in(self._db)[role], space=model.space, codes_name=name)
            for modality, first in done.items():
                codes, vectors = new.of(modality)
                rows = vectors.map().rows[first:]
                for span in spans(len(rows), ROWS_AT_ONCE):
                    codes.write(code(modality, restore(rows[span])), first + span.start)
            done.update(new.counts)
            return new

        with tidily(self._db):
            catch_up()
            with self._transaction():  # Only what was written by key meanwhile holds up others.
                catch_up().save(self._db, role, model)

    def assign(self, roles: Mapping[str, str]) -> None:
        with tidily(self._db), self._transaction():
            before = spaces_in(self._db)
            self._db.run("DELETE FROM spaces")
            for role, earlier in roles.items():
                before[earlier].save(self._db, role)

    def finish_partition(self) -> bool:
        return True  # Parts take turns.

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db.transaction():
            self._kept = None
            yield

    @contextmanager
    def _steady(self) -> Iterator[None]:
        """Others write by key between a run's transactions."""
        with self._db.reading():
            if not self._kept or self._kept.revision != self._db.value(
                "SELECT revision FROM counters"
            ):
                self._kept, self._coverage = Loaded(self._db), (None, np.zeros(0))
            yield

    def _place(self, rows: Mapping[int, Mapping[VectorField, Rows]], emptied: list[int]) -> None:
        """Append the rows of these slots. The `emptied` ones lose all others."""
        for role, files in spaces_in(self._db).items() if rows or emptied else ():
            for modality in MODALITIES:
                vector_field, first = (files.space, modality), files.counts[modality]
                own = {
                    slot: given[vector_field]
                    for slot, given in rows.items()
                    if vector_field in given
                }
                slots = np.array([slot for slot, one in own.items() for _ in one.codes], np.int64)
                if own:
                    codes, vectors = files.of(modality)
                    codes.write(np.vstack([one.codes for one in own.values()]), first)
                    vectors.write(np.vstack([one.vectors for one in own.values()]), first)
                    files.counts[modality] += len(slots)
                    files.save(self._db, role)
                pairs = np.column_stack([slots, first + np.arange(len(slots))])
                files.place(self._db, modality, pairs, [*emptied, *own])


def put_records(db: Database, changes: Sequence[Change]) -> list[int]:
    """All but their rows, within a transaction. Returns their slots."""
    records, free = [change.record for change in changes], _free_slots(db)
    found = db.each([r.id for r in records], "found.id, slot, postings", "records", "id")
    held = {item: (slot, postings) for item, slot, postings in found}
    places = [held.get(record.id) or (next(free), b"") for record in records]
    terms = [[OF_EVERY_RECORD, *change.terms] for change in changes]
    postings = reindex(
        db, [Reindexing(slot, old, new) for (slot, old), new in zip(places, terms, strict=True)]
    )
    highest = max((number for record in records for number in record[:2]), default=0)
    numbers, rows = count(max(db.value("SELECT next_number FROM counters"), highest + 1)), []
    for (slot, _), (item, order, body), own in zip(places, records, postings, strict=True):
        order = order or next(numbers)
        key = slot, item or order, order
        rows.append((*key, body, *checked(own, *key)))
    update = "SET sequence = ?3, body = ?4, postings = ?5, crc = ?6"
    db.run_many(
        f"INSERT INTO records VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE {update}", rows
    )
    db.run("UPDATE counters SET next_number = ?", next(numbers))
    return [slot for slot, _ in places]


def put_notes(db: Database, notes: Mapping[str, str | None]) -> None:
    db.run_many("DELETE FROM notes WHERE name = ?", [(name,) for name in notes])
    db.run_many("INSERT INTO notes VALUES (?, ?)", [note for note in notes.items() if note[1]])


def _free_slots(db: Database) -> Iterator[int]:
    end = db.value("SELECT coalesce(max(slot), -1) + 1 FROM records")
    is_free = np.full(end, count_with(db, OF_EVERY_RECORD) < end)
    if is_free.any():
        is_free[Lists().slots(db, has(OF_EVERY_RECORD))] = False
    yield from chain(np.flatnonzero(is_free).tolist(), count(end))
