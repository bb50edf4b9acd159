"""Earlier formats to the present one. The rows stay in their files, and nothing is encoded."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from hxman.core import records
from hxman.core.features import MODALITIES, Modality
from hxman.core.items import Entry, Item, Listing, Rules, Skip, Source, link_follower
from hxman.core.metadata import Metadata
from hxman.messages.errors import DamageError
from hxman.schema.conditions import beginning, term
from hxman.schema.terms import of_key_digest, terms_of
from hxman.store.local.database import EVERYTHING_CHANGED, FORMAT_VERSION, SINCE_FORMAT_4, Database
from hxman.store.local.postings import terms_in
from hxman.store.local.spaces import ROWS_AT_ONCE, SpaceFiles, keep_only, new_name
from hxman.store.local.upkeep import describe_again
from hxman.store.local.writer import LocalWriter, put_notes, put_records
from hxman.store.protocol import MAIN, NEXT, Change, StoredModel
from hxman.util.arrays import batches, quantise, spans
from hxman.util.progress import track

_ROLES = {"current": MAIN, "staged": NEXT}
_OLD_TABLES = "generations models sources items entries retired skips revision"
_AS_IN_FORMAT_2 = """
ALTER TABLE sources ADD rules TEXT DEFAULT '{}';
ALTER TABLE items ADD taken TEXT;
CREATE TABLE skips (source INT, path BLOB, reason TEXT, stamp TEXT)
"""
_ITEMS = """
CREATE TEMP TABLE dates AS SELECT source, path, taken FROM items JOIN entries ON item = id
WHERE modality = 'image' AND taken != '';
CREATE INDEX dates_by_place ON dates (source, path);
CREATE TEMP VIEW listed AS SELECT modality, row, id, digest, stamp,
    (SELECT taken FROM dates WHERE (source, path) = (entries.source, entries.path)),
    source, path, text, repeat, labels, fields
FROM items JOIN entries ON item = id
"""


def bring_up_to_date(db: Database) -> None:
    """Under the writer's lock. It is one transaction, and no old row changes before its end."""
    if (version := db.version()) == FORMAT_VERSION:
        return
    with db.transaction():
        if version < 3:
            db.create_tables()
        if version < 4:
            db.run_script(SINCE_FORMAT_4)
        if version in (1, 2):
            _take_over(db, version)
        if version == 3 or (version == 4 and not reads_as_it_is(db)):
            describe_again(db)
        _make_spare_records(db)
        db.run_script(f"DELETE FROM journal; PRAGMA user_version = {FORMAT_VERSION}")
        db.note_changed([EVERYTHING_CHANGED])


def reads_as_it_is(db: Database) -> bool:
    """Format 5 has other terms than format 4 only for items with a key or with fields."""
    if (version := db.version()) != 4:
        return version in (0, FORMAT_VERSION)
    return not any(
        terms_in(db, beginning(prefix), 1) for prefix in (of_key_digest(""), term("is", ""))
    )


def _make_spare_records(db: Database) -> None:
    writer = LocalWriter(db)
    sources = records.sources_in(writer.notes(records.SOURCES))
    for batch in batches(writer.ids(beginning(of_key_digest("")))):
        for record in writer.records(batch):
            with suppress(DamageError):
                writer.put_blobs(records.spare_of(records.item_of(record, sources)))


def _take_over(db: Database, version: int) -> None:
    spaces = _spaces(db)
    if version == 1:
        db.run_script(_AS_IN_FORMAT_2)
        keep_only(db.folder, [file for files, _ in spaces.values() for file in files.all()])
        spaces = {role: (_with_spread_vectors(old), model) for role, (old, model) in spaces.items()}
    for role, (files, model) in spaces.items():
        files.save(db, role, model)
    # Ids that were given out are never given again, though their items may have gone.
    db.run("UPDATE counters SET next_number = 1 + (SELECT total(seq) FROM sqlite_sequence)")
    sources = _sources(db)
    db.run_script(_ITEMS)
    with track("Upgrading", db.value("SELECT count(*) FROM items")) as advance:
        for modality in MODALITIES:
            for batch in map(dict, batches(_items(db, modality, sources))):
                items = batch.values()
                changes = [Change(records.record_of(i), terms_of(i), {}) for i in items]
                pairs = np.c_[put_records(db, changes), list(batch)]
                for files, _ in spaces.values():
                    files.place(db, modality, pairs[pairs[:, 1] < files.counts[modality]])
                advance(sum(bool(item.listings) for item in items))
    db.run_script(";".join(f"DROP TABLE IF EXISTS {table}" for table in _OLD_TABLES.split()))


def _spaces(db: Database) -> dict[str, tuple[SpaceFiles, StoredModel]]:
    found, query = {}, "SELECT g.*, content FROM generations g JOIN models ON generation = name"
    for state, codes, vectors, code_bytes, width, images, texts, content in db.run(query):
        model = StoredModel(content, code_bytes, width)
        files = SpaceFiles(db.folder, model.space, codes, vectors, {"image": images, "text": texts})
        found[_ROLES[state]] = files, model
    return found


def _with_spread_vectors(old: SpaceFiles) -> SpaceFiles:
    """Format 1 rounded its vectors as they were, and kept no checksums."""
    new = replace(old, vectors_name=new_name())
    for modality in MODALITIES:
        codes, file = old.of(modality)
        whole = os.path.getsize(file.path) // file.width if file.path.exists() else 0
        plain = replace(file, count=min(file.count, whole)).map().rows  # `check` mends the rest.
        for span in spans(len(plain), ROWS_AT_ONCE):
            new.of(modality)[1].write(quantise(plain[span].astype(np.float32)), span.start)
        codes.complete()
    return new


def _sources(db: Database) -> dict[int, Source]:
    sources: dict[int, Source] = {}
    for number, path, root, rules in db.run("SELECT * FROM sources ORDER BY id").fetchall():
        kept = json.loads(rules)
        remembered = Rules(tuple(kept.get("exclude", ())), kept.get("columns", {}))
        source = Source(Path(os.fsdecode(path)), Path(os.fsdecode(root)), remembered)
        sources[number] = source = records.enrolled(source, sources.values())
        found = db.run("SELECT path, reason FROM skips WHERE source = ?", number)
        skips = [Skip(os.fsdecode(name), reason) for name, reason in found]
        put_notes(db, records.source_note(source) | records.skip_notes(source, skips))
    return sources


def _items(db: Database, kind: Modality, sources: dict[int, Source]) -> Iterator[tuple[int, Item]]:
    """Each after the number of its row."""
    followed = {number: link_follower(source) for number, source in sources.items()}
    found = db.run("SELECT * FROM listed WHERE modality = ? ORDER BY row, source", kind)
    for (row, item_id, digest, signature), group in groupby(found, lambda columns: columns[1:5]):
        taken, listings = "", []
        for *_, day, source, path, text, repeat, labels, fields in group:
            entry = Entry(kind, os.fsdecode(path), text, repeat, tuple(json.loads(labels)))
            entry = followed[source](records.with_old_fields(entry, fields))
            listings.append(Listing(sources[source], entry))
            taken = taken or day or ""
        yield row, Item(kind, digest, tuple(listings), signature, Metadata(taken), id=item_id)
    query = "SELECT row, digest FROM retired WHERE modality = ? AND digest NOT NULL"
    yield from ((row, Item(kind, digest)) for row, digest in db.run(query, kind))
