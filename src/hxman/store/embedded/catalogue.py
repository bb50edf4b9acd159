"""A connection to the SQLite catalogue, with the queries that readers and the writer share."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hxman.arrays import Bools, Ints
from hxman.features import Modality
from hxman.items import Content, Entry, Item, Rules, Skip, Source
from hxman.store.embedded.generation import OWN_FILE, Generation

FILE_NAME = "catalogue.sqlite"

_ITEMS = """
SELECT items.id, source, digest, stamp, taken, modality, path, text, repeat, labels, fields
FROM items JOIN entries ON item = items.id
"""

State = Literal["current", "staged"]


class Catalogue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.db = sqlite3.connect(
            folder / FILE_NAME, timeout=60, isolation_level=None, check_same_thread=False
        )

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield self.db
            self.db.execute("UPDATE revision SET token = random()")

    def note_repair(self) -> None:
        with self.transaction() as db:
            db.execute("UPDATE revision SET repairs = repairs + 1")

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(query, parameters).fetchone()
        return row and row[0]

    def numbers(self, query: str, *parameters: object) -> Ints:
        """The first column of every row."""
        return np.fromiter((row[0] for row in self.db.execute(query, parameters)), np.int64)

    def generation(self, state: State) -> Generation | None:
        row = self.db.execute("SELECT * FROM generations WHERE state = ?", (state,)).fetchone()
        return Generation(self.folder, *row[1:]) if row else None

    def generations(self) -> list[Generation]:
        return [*filter(None, (self.generation("current"), self.generation("staged")))]

    def model(self, generation: Generation) -> bytes:
        return bytes(self.value("SELECT content FROM models WHERE generation = ?", generation.name))

    def count(self, generation: Generation, modality: Modality) -> int:
        retired = self.value("SELECT count(*) FROM retired WHERE modality = ?", modality)
        return generation.rows(modality) - int(retired)

    def live_rows(self, generation: Generation, modality: Modality) -> Bools:
        live = np.ones(generation.rows(modality), bool)
        live[self.numbers("SELECT row FROM retired WHERE modality = ?", modality)] = False
        return live

    def rows(self, ids: Ints | list[int]) -> Ints:
        query = "SELECT row FROM json_each(?) AS ids CROSS JOIN items ON items.id = ids.value"
        return self.numbers(query, json.dumps(np.asarray(ids).tolist()))

    def sources(self) -> dict[int, Source]:
        rows = self.db.execute("SELECT id, path, root, rules FROM sources ORDER BY id")
        return {row[0]: _source(*row[1:]) for row in rows}

    def source_id(self, source: Source) -> int | None:
        found: int | None = self.value(
            "SELECT id FROM sources WHERE path = ?", os.fsencode(source.path)
        )
        return found

    def items(self, clause: str, *parameters: object) -> list[Item]:
        """An item for each entry that the SQL clause selects."""

        @cache
        def source(source_id: int) -> Source:
            query = "SELECT path, root, rules FROM sources WHERE id = ?"
            return _source(*self.db.execute(query, (source_id,)).fetchone())

        return [
            Item(row[0], source(row[1]), _entry(*row[5:]), Content(*row[2:5]))
            for row in self.db.execute(_ITEMS + clause, parameters)
        ]

    def skips(self, source: Source) -> list[Skip]:
        query = "SELECT path, reason, stamp FROM skips WHERE source = ? ORDER BY path"
        rows = self.db.execute(query, (self.source_id(source),))
        return [Skip(Entry("image", os.fsdecode(path)), *rest) for path, *rest in rows]

    @contextmanager
    def tidily(self) -> Iterator[None]:
        """For work that writes new files. Those left by a failed run could fill the disk."""
        self.sweep()
        try:
            yield
        finally:
            self.sweep()

    def sweep(self) -> None:
        """Delete what no generation uses. A file that Windows holds open waits for next time."""
        used = {path for generation in self.generations() for path in generation.paths()}
        for path in self.folder.iterdir():
            if OWN_FILE.fullmatch(path.name) and path not in used:
                with suppress(OSError):
                    path.unlink()
        self.db.execute("DELETE FROM models WHERE generation NOT IN (SELECT name FROM generations)")


def source_columns(source: Source) -> tuple[bytes, bytes, str]:
    """The columns of `sources` from `path` on."""
    return os.fsencode(source.path), os.fsencode(source.root), json.dumps(asdict(source.rules))


def entry_columns(entry: Entry) -> tuple[object, ...]:
    """The columns of `entries` from `path` on."""
    labels, fields = json.dumps(entry.labels), json.dumps(entry.fields)
    path, name = os.fsencode(entry.path), os.fsencode(entry.name)
    return path, entry.text, entry.repeat, labels, fields, name


def _entry(
    modality: Modality, path: bytes, text: str, repeat: int, labels: str, fields: str
) -> Entry:
    if (labels, fields) == ("[]", "{}"):  # Most photos, and JSON would double the time.
        return Entry(modality, os.fsdecode(path), text, repeat)
    return Entry(
        modality, os.fsdecode(path), text, repeat, tuple(json.loads(labels)), json.loads(fields)
    )


def _source(path: bytes, root: bytes, rules: str) -> Source:
    kept = json.loads(rules)
    remembered = Rules(tuple(kept.get("exclude", ())), kept.get("columns", {}))
    return Source(Path(os.fsdecode(path)), Path(os.fsdecode(root)), remembered)
