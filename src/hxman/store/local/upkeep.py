"""Checking the catalogue, and giving back the room of what was deleted."""

import sqlite3
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hxman.core import records
from hxman.core.features import MODALITIES, Modality
from hxman.messages.errors import DamageError, StoreError
from hxman.messages.notices import log
from hxman.schema.terms import terms_of
from hxman.store.local.database import EVERYTHING_CHANGED, Database, checksum
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import ROWS_AT_ONCE, SpaceFiles, new_name, spaces_in, tidily
from hxman.store.local.writer import put_records
from hxman.store.protocol import Change
from hxman.util.arrays import Ints, batches, spans
from hxman.util.progress import track

_MOST_WASTE = 1 / 5
_KEYS_AND_BLOBS = {
    "records": ("slot, id, sequence", "postings"),
    "postings": ("term, chunk", "slots"),
    "placements": ("vectors_name, modality, chunk", "pairs"),
}


def check(db: Database) -> int:
    """Afterwards every row can be read, though it may disagree with its checksum.

    Returns how many faults of the index were mended.
    """
    if mended := int(db.value("PRAGMA integrity_check(1)") != "ok"):
        db.run("REINDEX")
        if (fault := db.value("PRAGMA integrity_check(1)")) != "ok":
            raise _damaged(db, fault)
    if _faults(db, "placements"):
        raise _damaged(db, "a wrong checksum in its placements")
    with db.transaction():
        if faults := _faults(db, "records") + _faults(db, "postings") or _lacks_rows(db):
            describe_again(db)
        db.note_changed([EVERYTHING_CHANGED])
        files = [file for space in spaces_in(db).values() for file in space.all()]
        if unknown := sum(file.complete() for file in files):
            log.warning("%d codes or vectors had lost their checksum, and are trusted.", unknown)
    return faults or mended


def reclaim(db: Database, *, may_hold_up: bool = True, must_vacuum: bool = False) -> None:
    """It needs room of its own for a moment, so on a full disk it waits for another run."""
    with suppress(OSError, sqlite3.OperationalError), tidily(db):
        last_long = "SELECT max(number) FROM journal WHERE length(changed) > 1000"
        db.run(f"DELETE FROM journal WHERE number <= ({last_long})")
        for role in wasteful(db):
            _compact(db, role)
        free, pages = (db.value(f"PRAGMA {name}_count") for name in ("freelist", "page"))
        # As much again lies in pages that are only half empty.
        if must_vacuum or (may_hold_up and 2 * free > _MOST_WASTE * pages):
            db.run("VACUUM")


def wasteful(db: Database, least_rows: int = 0) -> list[str]:
    """The roles whose files hold many rows that no longer count."""
    query, roles = "SELECT total(length(pairs)) / 8 FROM placements WHERE vectors_name = ?", []
    for role, files in spaces_in(db).items():
        rows = sum(files.counts.values())
        if rows - db.value(query, files.vectors_name) > max(_MOST_WASTE * rows, least_rows):
            roles.append(role)
    return roles


def _faults(db: Database, table: str) -> int:
    keys, column = _KEYS_AND_BLOBS[table]
    try:
        found = db.run(f"SELECT {keys}, CAST({column} AS BLOB), crc FROM {table}")
        return sum(checksum(blob or b"", *key) != crc for *key, blob, crc in found)
    except sqlite3.OperationalError:  # A key is no longer UTF-8.
        return 1


def _lacks_rows(db: Database) -> int:
    """Each record names its lists, and each list its records, so both sides are equally long."""
    of_records = db.value("SELECT total(length(postings)) FROM records")
    return int(of_records != db.value("SELECT total(length(slots)) FROM postings"))


def describe_again(db: Database) -> None:
    """From the records. One that is damaged itself gets no terms, and is dealt with later."""
    stored = LocalSnapshot(db)
    sources = records.sources_in(stored.notes(records.SOURCES))

    def terms(record: records.Record) -> set[str]:
        try:
            return terms_of(records.item_of(record, sources))
        except DamageError:
            return set()

    db.run_script("DELETE FROM postings; UPDATE records SET postings = x''")
    ids = [item for (item,) in db.run("SELECT id FROM records ORDER BY slot")]
    with track("Indexing the words", len(ids)) as advance:
        for batch in batches(ids):
            put_records(db, [Change(record, terms(record), {}) for record in stored.records(batch)])
            advance(len(batch))


def _compact(db: Database, role: str) -> None:
    """Only what is written by key meanwhile is copied while others have to wait."""

    def copy(files: SpaceFiles, modality: Modality, which: Ints, at: int) -> None:
        for source, target in zip(files.of(modality), new.of(modality), strict=True):
            rows, checksums = source.map()
            for span in spans(len(which), ROWS_AT_ONCE):
                target.write(rows[which[span]], at + span.start, checksums[which[span]])

    with db.reading():
        old = spaces_in(db)[role]
        live = {modality: np.sort(old.placements(db, modality)[:, 1]) for modality in MODALITIES}
    new = replace(old, codes_name=(name := new_name()), vectors_name=name, counts=dict(old.counts))
    for modality, rows in live.items():
        copy(old, modality, rows, 0)
    with db.transaction():
        now = spaces_in(db)[role]
        for modality, rows in live.items():
            copy(
                now,
                modality,
                late := np.arange(old.counts[modality], now.counts[modality]),
                len(rows),
            )
            pairs, kept = now.placements(db, modality), np.r_[rows, late]
            new.place(db, modality, np.c_[pairs[:, 0], np.searchsorted(kept, pairs[:, 1])])
            new.counts[modality] = len(kept)
        new.save(db, role)


def _damaged(db: Database, fault: str) -> StoreError:
    return StoreError(
        f"The catalogue of {db.folder} is damaged ({fault}); "
        "restore it, or index into a new collection."
    )
