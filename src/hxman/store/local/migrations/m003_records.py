"""Format 3 keeps each item as one record, with an inverted index, in place of relational tables."""

import json
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from hxman.core import records
from hxman.core.features import MODALITIES, Modality
from hxman.core.items import Entry, Item, Listing, Rules, Skip, Source, link_follower
from hxman.core.metadata import Metadata
from hxman.store.local.database import Database
from hxman.store.local.spaces import SpaceFiles
from hxman.store.local.writer import LocalWriter, put_records
from hxman.store.migrations.old_records import with_old_fields
from hxman.store.protocol import MAIN, NEXT, Change, StoredModel
from hxman.util.arrays import batches
from hxman.util.progress import track

_ROLE_OF_STATE = {"current": MAIN, "staged": NEXT}
_OLD_TABLES = (
    "generations",
    "models",
    "sources",
    "items",
    "entries",
    "retired",
    "skips",
    "revision",
)
_NEW_TABLES = """
CREATE TABLE records (
    slot INTEGER PRIMARY KEY, id INT UNIQUE, sequence INT, body TEXT, postings BLOB, crc INT
);
CREATE INDEX records_in_order ON records (sequence);
CREATE TABLE postings (
    id INTEGER PRIMARY KEY, term TEXT, chunk INT, slots BLOB, crc INT, UNIQUE (term, chunk)
);
CREATE TABLE spaces (
    role TEXT PRIMARY KEY, name TEXT, code_bytes INT, vector_width INT,
    codes_name TEXT, vectors_name TEXT, image_rows INT, text_rows INT
);
CREATE TABLE placements (
    vectors_name TEXT, modality TEXT, chunk INT, pairs BLOB, crc INT,
    UNIQUE (vectors_name, modality, chunk)
);
CREATE TABLE model_files (space TEXT PRIMARY KEY, content BLOB);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE counters (revision INT, next_number INT);
-- Ids that were given out are never given again, though their items may have gone.
INSERT INTO counters SELECT 0, 1 + total(seq) FROM sqlite_sequence
"""
# A caption has the date of the image that it describes.
_ENTRIES_WITH_DATES = """
CREATE TEMP TABLE dates AS SELECT source, path, taken FROM items JOIN entries ON item = id
WHERE modality = 'image' AND taken != '';
CREATE INDEX dates_by_place ON dates (source, path);
CREATE TEMP VIEW listed AS SELECT modality, row, id, digest, stamp,
    (SELECT taken FROM dates WHERE (source, path) = (entries.source, entries.path)),
    source, path, text, repeat, labels, fields
FROM items JOIN entries ON item = id
"""


def apply(db: Database) -> None:
    """Turn format 2 into format 3. The rows stay in their files."""
    db.run_script(_NEW_TABLES)
    spaces = []
    for role, (files, model) in spaces_of_format_2(db).items():
        files.save(db, role, model)
        spaces.append(files)
    sources = _convert_sources(db)
    db.run_script(_ENTRIES_WITH_DATES)
    with track("store_progress.upgrading", db.value("SELECT count(*) FROM items")) as advance:
        for modality in MODALITIES:
            for batch in batches(_listed_items(db, modality, sources)):
                _put_items(db, spaces, modality, dict(batch))
                advance(len(batch))
            for batch in batches(_retired_items(db, modality)):
                _put_items(db, spaces, modality, dict(batch))
    for table in _OLD_TABLES:
        db.run(f"DROP TABLE IF EXISTS {table}")


def spaces_of_format_2(db: Database) -> dict[str, tuple[SpaceFiles, StoredModel]]:
    """Read the spaces, by role, from the tables that formats 1 and 2 share."""
    query = "SELECT generations.*, content FROM generations JOIN models ON generation = name"
    spaces = {}
    for state, codes_name, vectors_name, code_bytes, width, images, texts, content in db.run(query):
        model = StoredModel(content, code_bytes, width)
        counts: dict[Modality, int] = {"image": images, "text": texts}
        files = SpaceFiles(db.folder, model.space, codes_name, vectors_name, counts)
        spaces[_ROLE_OF_STATE[state]] = files, model
    return spaces


def _convert_sources(db: Database) -> dict[int, Source]:
    """Write the notes of the sources and their skipped files. Return the sources by old id."""
    writer = LocalWriter(db)
    sources: dict[int, Source] = {}
    for old_id, path, root, stored_rules in db.run("SELECT * FROM sources ORDER BY id").fetchall():
        members = json.loads(stored_rules)
        rules = Rules(tuple(members.get("exclude", ())), members.get("columns", {}))
        source = Source(Path(os.fsdecode(path)), Path(os.fsdecode(root)), rules)
        source = records.enrolled(source, sources.values())
        sources[old_id] = source
        found = db.run("SELECT path, reason FROM skips WHERE source = ?", old_id)
        skips = [Skip(os.fsdecode(name), reason) for name, reason in found]
        writer.note(records.source_note(source) | records.skip_notes(source, skips))
    return sources


def _listed_items(
    db: Database, kind: Modality, sources: dict[int, Source]
) -> Iterator[tuple[int, Item]]:
    """Yield the number of each row with its item."""
    follow_links = {old_id: link_follower(source) for old_id, source in sources.items()}
    found = db.run("SELECT * FROM listed WHERE modality = ? ORDER BY row, source", kind)
    for (row, item_id, digest, signature), entries in groupby(found, lambda columns: columns[1:5]):
        taken = ""
        listings = []
        for *_, date, source_id, path, text, repeat, labels, fields in entries:
            entry = Entry(kind, os.fsdecode(path), text, repeat, tuple(json.loads(labels)))
            entry = follow_links[source_id](with_old_fields(entry, fields))
            listings.append(Listing(sources[source_id], entry))
            if date and not taken:
                taken = date
        yield row, Item(kind, digest, tuple(listings), signature, Metadata(taken), id=item_id)


def _retired_items(db: Database, kind: Modality) -> Iterator[tuple[int, Item]]:
    query = "SELECT row, digest FROM retired WHERE modality = ? AND digest NOT NULL"
    for row, digest in db.run(query, kind):
        yield row, Item(kind, digest)


def _put_items(
    db: Database, spaces: list[SpaceFiles], modality: Modality, item_of_row: dict[int, Item]
) -> None:
    changes = [Change(records.record_of(item), (), {}) for item in item_of_row.values()]
    slots = put_records(db, changes)
    placements = np.column_stack([slots, list(item_of_row)])
    for files in spaces:
        has_row = placements[:, 1] < files.counts[modality]  # A staged space is partly filled.
        files.place(db, modality, placements[has_row])
