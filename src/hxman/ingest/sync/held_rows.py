"""Rows that a table still lists, and that make no item for as long as they stay as they are.

Either the row's key was deleted, or another table has listed that key since. A deletion is the
user's own, so it also holds for the same row in a table that was renamed, or removed and added.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hxman.core.items import WRITTEN, Entry, Item, Source
from hxman.core.records import sealed
from hxman.index.notes import DELETED_ROWS, SUPERSEDED_ROWS, HeldRow, held_row_name
from hxman.index.reader import IndexReader
from hxman.ingest import layers
from hxman.ingest.writer import IndexWriter
from hxman.schema.terms import of_key_digest
from hxman.util.text import digest


class HeldRows:
    """The rows that are held back from one source's plan."""

    def __init__(self, index: IndexReader, source: Source) -> None:
        self._other_tables = {other.key for other in index.sources} - {source.key}
        self._by_key: dict[str, list[HeldRow]] = defaultdict(list)
        superseded = index.notes.held_rows(f"{SUPERSEDED_ROWS}{source.key}/")
        for held in *index.notes.held_rows(DELETED_ROWS), *superseded:
            self._by_key[held.key_digest].append(held)

    def holds_back(self, row: Entry, namesake: Item | None) -> bool:
        """For a row that has no item in this source. `namesake` is the item of its key."""
        for held in self._held_for(row):
            is_in_force = held.note_name.startswith(DELETED_ROWS) or _is_listed_by_a_table(namesake)
            if is_in_force and layers.is_digest_of(row, held.row_digest):
                return True
        return False

    def notes_outdated_by(self, row: Entry) -> list[str]:
        """For a row that makes an item: the notes on its key, apart from other tables'."""
        held_rows = self._held_for(row)
        return [held.note_name for held in held_rows if held.source_key not in self._other_tables]

    def _held_for(self, row: Entry) -> list[HeldRow]:
        return self._by_key.get(digest(row.key), []) if self._by_key else []


def note_deleted(index: IndexWriter, items: Sequence[Item]) -> None:
    """Before these items are deleted by key: no table that lists them may bring them back."""
    notes: dict[str, str | None] = dict(_notes(DELETED_ROWS, items))
    if not notes:
        return
    key_digests = {item.key_digest for item in items}
    for held in index.notes.held_rows(SUPERSEDED_ROWS):
        if held.key_digest in key_digests:
            name = held_row_name(DELETED_ROWS, held.source_key, held.key_digest)
            notes |= {held.note_name: None, name: sealed(held.row_digest)}
    index.store.note(notes)


def note_superseded(index: IndexWriter, items: Iterable[Item], to: Source) -> None:
    """Before a table takes these items over. Or two tables would take turns in every job."""
    of_others = [item for item in items if item.key and item.listings[0].source != to]
    if notes := _notes(SUPERSEDED_ROWS, of_others):
        index.store.note(notes)


def due_back(index: IndexReader) -> list[HeldRow]:
    """The superseded rows whose key no table holds any more."""
    superseded = index.notes.held_rows(SUPERSEDED_ROWS)
    holders = index.with_terms(of_key_digest(held.key_digest) for held in superseded)
    still_held = {item.key_digest for item in holders if _is_listed_by_a_table(item)}
    return [held for held in superseded if held.key_digest not in still_held]


def _is_listed_by_a_table(item: Item | None) -> bool:
    return bool(item and item.listings and item.listings[0].source is not WRITTEN)


def _notes(prefix: str, items: Iterable[Item]) -> dict[str, str]:
    notes = {}
    for item in filter(_is_listed_by_a_table, items):
        name = held_row_name(prefix, item.listings[0].source.key, item.key_digest)
        notes[name] = sealed(layers.digest_of_its_row(item))
    return notes
