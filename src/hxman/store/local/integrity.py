"""Checking a folder's own structures, and rebuilding its inverted index from the records."""

import sqlite3
from collections.abc import Mapping

from hxman.core import records
from hxman.core.items import Source
from hxman.core.records import Record
from hxman.core.settings import FieldChoice, searched_fields
from hxman.messages.errors import DamageError, StoreError
from hxman.messages.notices import notice, warn
from hxman.schema.terms import terms_of
from hxman.store.local.database import EVERYTHING_CHANGED, Database, checksum
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import files_in_use
from hxman.store.local.writer import put_records
from hxman.store.protocol import Change
from hxman.util.arrays import batches
from hxman.util.progress import track

# For each table with checksums: the columns of the key, and that of the blob.
_CHECKED_COLUMNS = {
    "records": ("slot, id, sequence", "postings"),
    "postings": ("term, chunk", "slots"),
    "placements": ("vectors_name, modality, chunk", "pairs"),
}


def check_and_mend(db: Database) -> int:
    """Mend the catalogue's indices and the lengths of the files. Return the faults of the former.

    Afterwards every row can be read, though it may disagree with its checksum.
    """
    sqlite_faults = _mend_sqlite_indices(db)
    if _wrong_checksums(db, "placements"):
        fault = notice("local_store.wrong_placements")
        raise StoreError("local_store.catalogue_damaged", folder=db.folder, fault=fault)
    with db.transaction():
        index_faults = _inverted_index_faults(db)
        if index_faults:
            rebuild_postings(db)
        db.note_changed([EVERYTHING_CHANGED])
        trusted = sum(file.complete() for file in files_in_use(db))
        if trusted:
            warn("local_store.checksums_lost", count=trusted)
    return index_faults or sqlite_faults


def rebuild_postings(db: Database) -> None:
    """Make the whole inverted index again from the records, within a transaction."""
    snapshot = LocalSnapshot(db)
    sources = records.sources_in(snapshot.notes(records.SOURCES))
    searched = searched_fields(records.settings_in(snapshot.notes(records.SETTINGS)))
    db.run("DELETE FROM postings")
    db.run("UPDATE records SET postings = x''")
    ids = [item_id for (item_id,) in db.run("SELECT id FROM records ORDER BY slot")]
    with track("store_progress.indexing_words", len(ids)) as advance:
        for batch in batches(ids):
            found = snapshot.records(batch)
            changes = [Change(record, _terms(record, sources, searched), {}) for record in found]
            put_records(db, changes)
            advance(len(batch))


def _terms(record: Record, sources: Mapping[str, Source], searched: FieldChoice) -> set[str]:
    try:
        return terms_of(records.item_of(record, sources), searched)
    except DamageError:
        return set()  # The collection's own check deals with the record afterwards.


def _mend_sqlite_indices(db: Database) -> int:
    if db.value("PRAGMA integrity_check(1)") == "ok":
        return 0
    db.run("REINDEX")
    verdict = db.value("PRAGMA integrity_check(1)")
    if verdict != "ok":
        raise StoreError("local_store.catalogue_damaged", folder=db.folder, fault=verdict)
    return 1


def _inverted_index_faults(db: Database) -> int:
    if wrong := _wrong_checksums(db, "records") + _wrong_checksums(db, "postings"):
        return wrong
    # Each record names its lists and each list its records, so a lost row shows in the sizes.
    size_in_records = db.value("SELECT total(length(postings)) FROM records")
    size_in_lists = db.value("SELECT total(length(slots)) FROM postings")
    return 0 if size_in_records == size_in_lists else 1


def _wrong_checksums(db: Database, table: str) -> int:
    key_columns, blob_column = _CHECKED_COLUMNS[table]
    query = f"SELECT {key_columns}, CAST({blob_column} AS BLOB), crc FROM {table}"
    try:
        return sum(
            checksum(blob or b"", "\t".join(map(str, key))) != crc
            for *key, blob, crc in db.run(query)
        )
    except sqlite3.OperationalError:  # A key is no longer UTF-8.
        return 1
