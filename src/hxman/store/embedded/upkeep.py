"""Checking the catalogue, and giving back the room of what was deleted."""

import sqlite3
import zlib
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hxman.arrays import spans
from hxman.errors import StoreError
from hxman.features import MODALITIES
from hxman.progress import log
from hxman.store.embedded.database import Database
from hxman.store.embedded.spaces import ROWS_AT_ONCE, SpaceFiles, new_name, spaces_in, tidily

_MOST_WASTE = 1 / 5
_BLOBS = {"records": "postings", "postings": "slots", "placements": "pairs"}


def check(db: Database) -> None:
    """Afterwards every row can be read, though it may disagree with its checksum."""
    if db.value("PRAGMA integrity_check(1)") != "ok":
        db.run("REINDEX")
        if (fault := db.value("PRAGMA integrity_check(1)")) != "ok":
            raise _damaged(db, fault)
    for table, column in _BLOBS.items():
        blobs = db.run(f"SELECT CAST({column} AS BLOB), crc FROM {table}")
        if any(zlib.crc32(blob or b"") != crc for blob, crc in blobs):
            raise _damaged(db, f"a wrong checksum in its {table}")
    with db.transaction():
        files = [file for space in spaces_in(db).values() for file in space.all()]
        if unknown := sum(file.complete() for file in files):
            log.warning("%d codes or vectors had lost their checksum, and are trusted.", unknown)


def reclaim(db: Database) -> None:
    """It needs room of its own for a moment, so on a full disk it waits for another run."""
    with suppress(OSError, sqlite3.OperationalError), tidily(db):
        for role, files in spaces_in(db).items():
            query = "SELECT total(length(pairs)) / 8 FROM placements WHERE vectors_name = ?"
            if db.value(query, files.vectors_name) < (1 - _MOST_WASTE) * sum(files.counts.values()):
                _compact(db, role, files)
        if db.value("PRAGMA freelist_count") > _MOST_WASTE * db.value("PRAGMA page_count"):
            db.run("VACUUM")


def _compact(db: Database, role: str, old: SpaceFiles) -> None:
    placed = {modality: old.placements(db, modality) for modality in MODALITIES}
    counts = {modality: len(pairs) for modality, pairs in placed.items()}
    new = replace(old, codes_name=(name := new_name()), vectors_name=name, counts=counts)
    with db.transaction():
        for modality, pairs in placed.items():
            live = np.sort(pairs[:, 1])
            for source, target in zip(old.of(modality), new.of(modality), strict=True):
                rows, checksums = source.map()
                for span in spans(len(live), ROWS_AT_ONCE):
                    target.write(rows[live[span]], span.start, checksums[live[span]])
            new.place(db, modality, np.c_[pairs[:, 0], np.searchsorted(live, pairs[:, 1])])
        new.save(db, role)


def _damaged(db: Database, fault: str) -> StoreError:
    return StoreError(
        f"The catalogue of {db.folder} is damaged ({fault}); "
        "restore it, or index into a new collection."
    )
