"""The SQLite catalogue: its schema, and the queries that readers and the writer share."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hxman.arrays import Bools
from hxman.errors import HxmanError
from hxman.features import Modality
from hxman.items import Content, Entry, Item, Source
from hxman.store.embedded.generation import Generation

FORMAT_VERSION = 1
FILE_NAME = "catalogue.sqlite"

# Paths are bytes, because a file's name need not be valid in any encoding.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE generations (
    state TEXT PRIMARY KEY CHECK (state IN ('current', 'staged')),
    name TEXT, vectors_name TEXT, code_bytes INT, vector_width INT, image_rows INT, text_rows INT
);
CREATE TABLE models (generation TEXT PRIMARY KEY, content BLOB);
CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB UNIQUE, root BLOB);
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, modality TEXT, row INT, digest TEXT, stamp TEXT,
    UNIQUE (modality, row)
);
CREATE INDEX items_by_digest ON items (digest);
CREATE TABLE entries (
    item INT, source INT, path BLOB, text TEXT, repeat INT, labels TEXT, fields TEXT,
    UNIQUE (item, source, path)
);
CREATE INDEX entries_by_source ON entries (source);
-- Rows of deleted and edited items. The digest lets a moved file take its old row's content.
CREATE TABLE retired (modality TEXT, row INT, digest TEXT, PRIMARY KEY (modality, row));
CREATE INDEX retired_by_digest ON retired (digest);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_ITEMS = """
SELECT items.id, sources.path, root, digest, stamp, modality, entries.path, text, repeat, labels,
       fields
FROM items JOIN entries ON item = items.id JOIN sources ON source = sources.id
"""

State = Literal["current", "staged"]


class Catalogue:
    """One connection."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.db = sqlite3.connect(
            folder / FILE_NAME, timeout=60, isolation_level=None, check_same_thread=False
        )

    def close(self) -> None:
        self.db.close()

    def has_schema(self) -> bool:
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise HxmanError(
                f"{self.folder} has collection format {version}, and this hxman reads up to "
                f"{FORMAT_VERSION}; upgrade hxman."
            )
        return bool(version)

    def create_schema(self) -> None:
        self.db.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield self.db

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(query, parameters).fetchone()
        return row and row[0]

    def generation(self, state: State) -> Generation | None:
        row = self.db.execute("SELECT * FROM generations WHERE state = ?", (state,)).fetchone()
        return Generation(self.folder, *row[1:]) if row else None

    def model(self, generation: Generation) -> bytes:
        return bytes(self.value("SELECT content FROM models WHERE generation = ?", generation.name))

    def count(self, generation: Generation, modality: Modality) -> int:
        retired = self.value("SELECT count(*) FROM retired WHERE modality = ?", modality)
        return generation.rows(modality) - int(retired)

    def live_rows(self, generation: Generation, modality: Modality) -> Bools:
        retired = self.db.execute("SELECT row FROM retired WHERE modality = ?", (modality,))
        live = np.ones(generation.rows(modality), bool)
        live[[row for (row,) in retired]] = False
        return live

    def sources(self) -> list[Source]:
        rows = self.db.execute("SELECT path, root FROM sources ORDER BY id")
        return [_source(*row) for row in rows]

    def items(self, clause: str, *parameters: object) -> list[Item]:
        """An item for each entry that the SQL clause selects."""
        source = cache(_source)
        return [
            Item(row[0], source(*row[1:3]), _entry(*row[5:]), Content(*row[3:5]))
            for row in self.db.execute(_ITEMS + clause, parameters)
        ]


def entry_columns(entry: Entry) -> tuple[object, ...]:
    """The columns of `entries` from `path` on."""
    labels, fields = json.dumps(entry.labels), json.dumps(entry.fields)
    return os.fsencode(entry.path), entry.text, entry.repeat, labels, fields


def _entry(
    modality: Modality, path: bytes, text: str, repeat: int, labels: str, fields: str
) -> Entry:
    return Entry(
        modality, os.fsdecode(path), text, repeat, tuple(json.loads(labels)), json.loads(fields)
    )


def _source(path: bytes, root: bytes) -> Source:
    return Source(Path(os.fsdecode(path)), Path(os.fsdecode(root)))
