"""Giving back the disk space of what was deleted."""

import sqlite3
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hxman.core.features import MODALITIES, Modality
from hxman.store.local.database import Database
from hxman.store.local.postings import PACKED
from hxman.store.local.spaces import ROWS_AT_ONCE, SpaceFiles, new_name, spaces_in, sweeping
from hxman.util.arrays import Ints, spans

_PAGES_REWRITTEN_QUICKLY = 10_000  # 40 MB.
_MAX_WASTE = 1 / 5  # The share of a file that may be unused before it is rewritten.
_MAX_JOURNAL_ENTRY_LENGTH = 1000  # In characters. Longer ones come from batches, and take room.


def reclaim(db: Database, *, may_hold_up: bool = True, must_vacuum: bool = False) -> None:
    """Compact the files that hold much waste.

    That needs room of its own for a moment, so on a full disk it is left for another job.
    Compacting the catalogue keeps out writes by key, so it is only done if it `may_hold_up` those.
    """
    with suppress(OSError, sqlite3.OperationalError), sweeping(db):
        last_long = "SELECT max(number) FROM journal WHERE length(changed) > ?"
        db.run(f"DELETE FROM journal WHERE number <= ({last_long})", _MAX_JOURNAL_ENTRY_LENGTH)
        for role in wasteful_roles(db):
            _compact(db, role)
        if must_vacuum or (may_hold_up and _catalogue_is_wasteful(db)):
            db.run("VACUUM")


def wasteful_roles(db: Database, least_rows: int = 0) -> list[str]:
    """List the roles whose files hold many rows that no longer count."""
    query = "SELECT total(length(pairs)) FROM placements WHERE vectors_name = ?"
    roles = []
    for role, files in spaces_in(db).items():
        all_rows = sum(files.counts.values())
        live_rows = db.value(query, files.vectors_name) / (2 * PACKED.itemsize)
        if all_rows - live_rows > max(_MAX_WASTE * all_rows, least_rows):
            roles.append(role)
    return roles


def _catalogue_is_wasteful(db: Database) -> bool:
    free_pages: int = db.value("PRAGMA freelist_count")
    all_pages: int = db.value("PRAGMA page_count")
    # SQLite overwrites a deleted row, but not a copy that it left behind when it moved the row.
    if db.has_deleted and all_pages <= _PAGES_REWRITTEN_QUICKLY:
        return True
    # As much again lies in pages that are only half empty.
    return 2 * free_pages > _MAX_WASTE * all_pages


def _compact(db: Database, role: str) -> None:
    """Copy the live rows to new files. Others wait only while their latest writes are copied."""
    with db.reading():
        old = spaces_in(db)[role]
        live = {modality: np.sort(old.placements(db, modality)[:, 1]) for modality in MODALITIES}
    name = new_name()
    new = replace(old, codes_name=name, vectors_name=name, counts=dict(old.counts))
    for modality, live_rows in live.items():
        _copy_rows(old, new, modality, live_rows, first_row=0)
    with db.transaction():
        current = spaces_in(db)[role]
        for modality, live_rows in live.items():
            late_rows = np.arange(old.counts[modality], current.counts[modality])
            _copy_rows(current, new, modality, late_rows, first_row=len(live_rows))
            copied_rows = np.concatenate([live_rows, late_rows])
            slots, old_rows = current.placements(db, modality).T
            new_rows = np.searchsorted(copied_rows, old_rows)
            new.place(db, modality, np.column_stack([slots, new_rows]))
            new.counts[modality] = len(copied_rows)
        new.save(db, role)


def _copy_rows(
    source: SpaceFiles, target: SpaceFiles, modality: Modality, row_numbers: Ints, first_row: int
) -> None:
    for source_file, target_file in zip(source.of(modality), target.of(modality), strict=True):
        rows, checksums = source_file.map()
        for span in spans(len(row_numbers), ROWS_AT_ONCE):
            chosen = row_numbers[span]
            target_file.write(rows[chosen], first_row + span.start, checksums[chosen])
