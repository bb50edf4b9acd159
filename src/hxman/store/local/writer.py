"""Writing to a folder: rows reach the disk first, and then one transaction makes them count."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import count

import numpy as np

from hxman.core.features import MODALITIES, Modality
from hxman.schema.conditions import has
from hxman.schema.term_edits import EditedTerms
from hxman.schema.terms import RETIRED
from hxman.store.local.database import Database, checksum
from hxman.store.local.loaded import LoadedRevision
from hxman.store.local.postings import OF_EVERY_RECORD, PostingsCache, count_with
from hxman.store.local.postings_writer import TermUpdate, update_postings
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import ROWS_AT_ONCE, SpaceFiles, new_name, spaces_in, sweeping
from hxman.store.protocol import Change, Recoder, Rows, Snapshot, StoredModel, VectorField
from hxman.util.arrays import restore, spans

_PUT_RECORD = """
INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET sequence = ?3, body = ?4, postings = ?5, crc = ?6
"""


class LocalWriter(LocalSnapshot):
    """A folder's `Writer`."""

    def transaction(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def put(self, changes: Sequence[Change]) -> None:
        with self._changing():
            slots = put_records(self._db, changes)
            rows_by_slot = {}
            renewed = []
            for slot, change in zip(slots, changes, strict=True):
                if change.rows:
                    rows_by_slot[slot] = change.rows
                if not change.record.order:
                    renewed.append(slot)
            self._put_rows(rows_by_slot, emptied=renewed)

    def delete(self, ids: Sequence[int]) -> None:
        with self._changing():
            self._db.has_deleted = True
            list_ids = dict(self._db.look_up(ids, "slot, postings", "records", "id"))
            slots = list(list_ids)
            update_postings(self._db, [TermUpdate(slot, list_ids[slot], ()) for slot in slots])
            self._db.run_many("DELETE FROM records WHERE slot = ?", [(slot,) for slot in slots])
            self._put_rows({}, emptied=slots)

    def note(self, notes: Mapping[str, str | None]) -> None:
        self._put_by_name("notes", "value", notes)

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        self._put_by_name("pictures", "content", blobs)

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        name = new_name()
        files = SpaceFiles(self._db.folder, model.space, name, name, dict.fromkeys(MODALITIES, 0))
        with sweeping(self._db), self._changing():
            files.save(self._db, role, model)

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        codes_name = new_name()
        rows_done = dict.fromkeys(MODALITIES, 0)

        def catch_up() -> SpaceFiles:
            files = replace(spaces_in(self._db)[role], space=model.space, codes_name=codes_name)
            for modality, first in rows_done.items():
                code_file, vector_file = files.of(modality)
                vectors = vector_file.map().rows[first:]
                for span in spans(len(vectors), ROWS_AT_ONCE):
                    code_file.write(code(modality, restore(vectors[span])), first + span.start)
            rows_done.update(files.counts)
            return files

        with sweeping(self._db):
            catch_up()
            with self._changing():  # Only what was written by key meanwhile holds up others.
                catch_up().save(self._db, role, model)

    def assign(self, roles: Mapping[str, str]) -> None:
        with sweeping(self._db), self._changing():
            before = spaces_in(self._db)
            self._db.run("DELETE FROM spaces")
            for role, earlier_role in roles.items():
                before[earlier_role].save(self._db, role)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Open a transaction that makes what is in memory stale."""
        with self._db.transaction():
            self._loaded_revision = None
            yield

    @contextmanager
    def _consistent(self) -> Iterator[None]:
        """Others write by key between a job's transactions, so the revision may have changed."""
        with self._db.reading():
            loaded = self._loaded_revision
            if loaded is None or loaded.revision != self._db.revision():
                self._loaded_revision = LoadedRevision(self._db)
                self._last_coverage = None
            yield

    def _put_by_name(
        self, table: str, column: str, values: Mapping[str, str | bytes | None]
    ) -> None:
        with self._db.transaction():
            gone = [(name,) for name, value in values.items() if not value]
            self._db.run_many(f"DELETE FROM {table} WHERE name = ?", gone)
            # An update in place touches one page, where a new row would touch three.
            kept = [(name, value) for name, value in values.items() if value]
            statement = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO UPDATE SET {column} = ?2"
            self._db.run_many(statement, kept)

    def _put_rows(
        self, rows_by_slot: Mapping[int, Mapping[VectorField, Rows]], emptied: list[int]
    ) -> None:
        """Append the rows of these slots. The `emptied` slots lose all their other rows."""
        if not rows_by_slot and not emptied:
            return
        for role, files in spaces_in(self._db).items():
            for modality in MODALITIES:
                field = files.space, modality
                new = {slot: rows[field] for slot, rows in rows_by_slot.items() if field in rows}
                self._append(role, files, modality, new, emptied)

    def _append(
        self,
        role: str,
        files: SpaceFiles,
        modality: Modality,
        new: Mapping[int, Rows],
        emptied: list[int],
    ) -> None:
        first_row = files.counts[modality]
        part_counts = [len(rows.codes) for rows in new.values()]
        slots = np.repeat(np.array(list(new), np.int64), part_counts)
        if len(slots):
            joined = Rows.joined(list(new.values()))
            code_file, vector_file = files.of(modality)
            code_file.write(joined.codes, first_row)
            vector_file.write(joined.vectors, first_row)
            files.counts[modality] += len(slots)
            files.save(self._db, role)
        placements = np.column_stack([slots, first_row + np.arange(len(slots))])
        files.place(self._db, modality, placements, gone=[*emptied, *new])


def put_records(db: Database, changes: Sequence[Change]) -> list[int]:
    """Write the records and terms of some changes, within a transaction. Return their slots."""
    records = [change.record for change in changes]
    ids = [record.id for record in records if record.id]
    found = db.look_up(ids, "found.id, slot, postings, sequence, crc", "records", "id").fetchall()
    existing = {item_id: (slot, list_ids) for item_id, slot, list_ids, _, _ in found}
    # An edit would carry a damaged record's lists forward under a new checksum.
    editable = {
        item_id
        for item_id, slot, list_ids, order, crc in found
        if list_ids and crc == checksum(list_ids, f"{slot}\t{item_id}\t{order}")
    }
    free_slots = _free_slots(db)
    updates = []
    for change in changes:
        if change.record.id in existing:
            slot, list_ids = existing[change.record.id]
        else:
            slot = next(free_slots)
            list_ids = b""
        if change.record.id in editable and isinstance(change.terms, EditedTerms):
            updates.append(TermUpdate(slot, list_ids, change.terms.gained, change.terms.lost))
        else:
            updates.append(TermUpdate(slot, list_ids, (OF_EVERY_RECORD, *change.terms)))
            db.has_deleted |= RETIRED in change.terms
    new_list_ids = update_postings(db, updates)

    # Ids and orders come from one counter. A copy brings numbers of its own, which it must pass.
    highest = max((max(record.id, record.order) for record in records), default=0)
    numbers = count(max(db.value("SELECT next_number FROM counters"), highest + 1))
    rows = []
    for record, update, list_ids in zip(records, updates, new_list_ids, strict=True):
        order = record.order or next(numbers)
        item_id = record.id or order
        crc = checksum(list_ids, f"{update.slot}\t{item_id}\t{order}")
        rows.append((update.slot, item_id, order, record.body, list_ids, crc))
    db.run_many(_PUT_RECORD, rows)
    db.run("UPDATE counters SET next_number = ?", next(numbers))
    return [update.slot for update in updates]


def _free_slots(db: Database) -> Iterator[int]:
    """Yield the slots of deleted records, and then those past the end."""
    end = db.slot_count()
    if count_with(db, OF_EVERY_RECORD) < end:
        is_free = np.ones(end, bool)
        is_free[PostingsCache().slots(db, has(OF_EVERY_RECORD))] = False
        yield from np.flatnonzero(is_free).tolist()
    yield from count(end)
