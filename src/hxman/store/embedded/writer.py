"""Writing: rows reach the disk first, and then one transaction makes them count."""

import os
import threading
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from hxman.arrays import Codes, Floats, Vectors, quantise, restore, spans
from hxman.features import MODALITIES, Coded, Modality
from hxman.items import Item, Skip, Source
from hxman.store.embedded.catalogue import Catalogue, State, entry_columns, source_columns
from hxman.store.embedded.check import check
from hxman.store.embedded.generation import ROWS_AT_ONCE, Generation, new_name
from hxman.store.protocol import Change, Damage, Population, Recoder, StoredModel

_RETIRE = "INSERT INTO retired SELECT modality, row, digest FROM items WHERE id = ?"


class EmbeddedWriter:
    """See `hxman.store.protocol.Writer`."""

    def __init__(self, catalogue: Catalogue, lookups: Catalogue) -> None:
        self._catalogue = catalogue
        self._lookups = lookups  # Other threads ask here, outside this one's transactions.
        self._lookup_lock = threading.Lock()

    def finish_share(self) -> bool:
        return True  # Parts take turns.

    def model(self) -> bytes | None:
        current = self._catalogue.generation("current")
        return self._catalogue.model(current) if current else None

    def count(self, modality: Modality) -> int:
        return self._catalogue.count(self._generation("current"), modality)

    def sources(self) -> list[Source]:
        return list(self._catalogue.sources().values())

    def items(self, source: Source) -> list[Item]:
        return self._catalogue.items("WHERE source = ?", self._catalogue.source_id(source))

    def images_named(self, name: str) -> list[Item]:
        return self._catalogue.items("WHERE name = ? AND +modality = 'image'", os.fsencode(name))

    def skips(self, source: Source) -> list[Skip]:
        return self._catalogue.skips(source)

    def knows(self, modality: Modality, digest: str) -> bool:
        with self._lookup_lock:
            return _row_with(self._lookups, modality, digest) is not None

    def vectors(self, modality: Modality, which: slice) -> Floats:
        current = self._generation("current")
        rows = np.flatnonzero(self._catalogue.live_rows(current, modality))[which]
        return restore(current.vectors(modality).map(current.rows(modality))[rows])

    def start(self, model: StoredModel, coming: Population | None = None) -> None:
        self.stage(model)
        self.switch()

    def begin(self, source: Source, skips: Sequence[Skip], outdated: Sequence[Skip] = ()) -> None:
        with self._catalogue.transaction() as db:
            source_id = self._catalogue.source_id(source)
            values = source_id, *source_columns(source)
            source_id = db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?)", values).lastrowid
            paths = [(source_id, os.fsencode(skip.entry.path)) for skip in outdated]
            db.executemany("DELETE FROM skips WHERE source = ? AND path = ?", paths)
            self._skip(source_id, skips)

    def save(self, source: Source, changes: Sequence[Change], skips: Sequence[Skip] = ()) -> None:
        with self._catalogue.transaction():
            source_id = self._catalogue.source_id(source)
            self._skip(source_id, skips)
            for modality in MODALITIES:
                self._save(
                    source_id, modality, [c for c in changes if c.entry.modality == modality]
                )

    def unlist(self, items: Sequence[Item]) -> int:
        with self._catalogue.transaction():
            return self._unlist(items)

    def delete(self, items: Sequence[Item]) -> int:
        with self._catalogue.transaction() as db:
            db.executemany("DELETE FROM entries WHERE item = ?", [(item.id,) for item in items])
            return self._unlist(items)

    def forget(self, source: Source) -> int:
        with self._catalogue.transaction() as db:
            gone = self._unlist(self.items(source))
            db.execute("DELETE FROM skips WHERE source = ?", (self._catalogue.source_id(source),))
            db.execute("DELETE FROM sources WHERE path = ?", (os.fsencode(source.path),))
            return gone

    def relocate(self, moves: Sequence[tuple[Source, Source]]) -> None:
        rows = [(self._catalogue.source_id(old), *source_columns(new)) for old, new in moves]
        with self._catalogue.transaction() as db:
            db.executemany("DELETE FROM sources WHERE id = ?", [row[:1] for row in rows])
            db.executemany("INSERT INTO sources VALUES (?, ?, ?, ?)", rows)

    def recode(self, model: StoredModel, code: Recoder) -> None:
        old = self._generation("current")
        new = replace(old, name=new_name(), code_bytes=model.code_bytes)
        with self._catalogue.tidily():
            for modality in MODALITIES:
                vectors = old.vectors(modality).map(old.rows(modality))
                for span in spans(len(vectors), ROWS_AT_ONCE):
                    new.codes(modality).write(code(modality, restore(vectors[span])), span.start)
            with self._catalogue.transaction():
                self._put("current", new, model)

    def stage(self, model: StoredModel) -> list[Item]:
        staged = self._catalogue.generation("staged")
        if staged is None or self._catalogue.model(staged) != model.content:
            name = new_name()
            staged = Generation(self._catalogue.folder, name, name, *model[1:], 0, 0)
            with self._catalogue.transaction():
                self._put("staged", staged, model)
        lacking = "WHERE modality = ? AND row >= ? GROUP BY row ORDER BY row"
        return [
            item for m in MODALITIES for item in self._catalogue.items(lacking, m, staged.rows(m))
        ]

    def fill(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        # Items keep their rows in every generation, so the catalogue of items never changes.
        staged, modality = self._generation("staged"), items[0].entry.modality
        rows = self._catalogue.rows([item.id for item in items])
        staged.write(modality, coded, rows)
        with self._catalogue.transaction():
            self._set_rows("staged", modality, int(rows[-1]) + 1)

    def switch(self) -> None:
        staged, old = self._generation("staged"), self._catalogue.generation("current")
        with self._catalogue.transaction() as db:
            db.execute("UPDATE OR REPLACE generations SET state = 'current' WHERE state = 'staged'")
            db.execute("UPDATE retired SET digest = NULL")  # Their rows were never filled.
            for modality in MODALITIES:
                rows = old.rows(modality) if old else 0
                for file in staged.files(modality):
                    file.pad_to(rows)
                self._set_rows("current", modality, rows)
        self._catalogue.sweep()

    def check(self, code: Recoder | None) -> Damage:
        return check(self._catalogue, self._generation("current"), code)

    def mend(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        rows = self._catalogue.rows([item.id for item in items])
        self._generation("current").write(items[0].entry.modality, coded, rows)
        self._catalogue.note_repair()

    def _skip(self, source_id: int | None, skips: Sequence[Skip]) -> None:
        rows = [(source_id, os.fsencode(skip.entry.path), *skip[1:]) for skip in skips]
        self._catalogue.db.executemany("REPLACE INTO skips VALUES (?, ?, ?, ?)", rows)

    def _unlist(self, items: Sequence[Item]) -> int:
        db, gone = self._catalogue.db, 0
        for item in items:
            db.execute(
                "DELETE FROM entries WHERE item = ? "
                "AND source = (SELECT id FROM sources WHERE path = ?) AND path = ?",
                (item.id, os.fsencode(item.source.path), os.fsencode(item.entry.path)),
            )
            if not self._catalogue.value("SELECT 1 FROM entries WHERE item = ?", item.id):
                db.execute(_RETIRE, (item.id,))
                gone += db.execute("DELETE FROM items WHERE id = ?", (item.id,)).rowcount
        return gone

    def _save(self, source_id: int | None, modality: Modality, changes: list[Change]) -> None:
        db, current = self._catalogue.db, self._generation("current")
        first, rows = current.rows(modality), list[tuple[Codes, Vectors]]()
        for change in changes:
            item, content, place = change.id, change.content, first + len(rows)
            stored = self._catalogue.value("SELECT digest FROM items WHERE id = ?", item)
            if stored == content.digest:
                update = "UPDATE items SET stamp = ?, taken = ? WHERE id = ?"
                db.execute(update, (content.stamp, content.taken, item))
            else:
                rows.append(self._row_for(current, change))
                db.execute(_RETIRE, (item,))
                values = item, modality, place, content.digest, content.stamp, content.taken
                item = db.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", values).lastrowid
            entry = item, source_id, *entry_columns(change.entry)
            db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entry)
        if rows:
            current.codes(modality).write(np.vstack([code for code, _ in rows]), first)
            current.vectors(modality).write(np.vstack([vector for _, vector in rows]), first)
            self._set_rows("current", modality, first + len(rows))

    def _row_for(self, current: Generation, change: Change) -> tuple[Codes, Vectors]:
        if change.coded:
            return change.coded.codes, quantise(change.coded.vectors)
        modality = change.entry.modality
        row = _row_with(self._catalogue, modality, change.content.digest)
        files = current.files(modality)
        code, vector = (file.map(current.rows(modality))[row].copy() for file in files)
        return code, vector

    def _generation(self, state: State) -> Generation:
        generation = self._catalogue.generation(state)
        assert generation, f"there is no {state} generation"
        return generation

    def _put(self, state: State, generation: Generation, model: StoredModel) -> None:
        db, columns = self._catalogue.db, astuple(generation)[1:]
        db.execute("REPLACE INTO generations VALUES (?, ?, ?, ?, ?, ?, ?)", (state, *columns))
        db.execute("INSERT INTO models VALUES (?, ?)", (generation.name, model.content))

    def _set_rows(self, state: State, modality: Modality, rows: int) -> None:
        update = f"UPDATE generations SET {modality}_rows = ? WHERE state = ?"
        self._catalogue.db.execute(update, (rows, state))


def _row_with(catalogue: Catalogue, modality: Modality, digest: str) -> int | None:
    """The first row that was coded from this content, unless it has been damaged since."""
    # The + keeps SQLite on the digest's index.
    query = (
        "SELECT row FROM items WHERE digest = ?1 AND +modality = ?2 UNION ALL "
        "SELECT row FROM retired WHERE digest = ?1 AND +modality = ?2 ORDER BY row"
    )
    row: int | None = catalogue.value(query, digest, modality)
    if row is None or (current := catalogue.generation("current")) is None:
        return None
    return row if all(file.is_intact(row) for file in current.files(modality)) else None
