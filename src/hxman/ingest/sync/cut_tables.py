"""Telling a table that was cut off, or is still being written, from one that was edited."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from hxman.core.items import Entry
from hxman.core.records import sealed, unsealed
from hxman.index.reader import ENDINGS, IndexReader
from hxman.ingest import layers
from hxman.ingest.sync.deletion_guard import Stored
from hxman.ingest.writer import IndexWriter
from hxman.sources.arrivals import QUIET_SECONDS
from hxman.sources.inventory import Inventory
from hxman.sources.pairs import Ending, Pair

_ROWS_TO_BE_SURE = 5
"""After so many rows with all their cells, a last one with fewer was not typed that way."""


class _Before(NamedTuple):
    """A table as it was last applied."""

    size: int
    has_line_end: bool


def why_incomplete(
    catalogue: IndexReader, found: Inventory, stored: Sequence[Stored], *, prune: bool
) -> str | None:
    """None, if all the source's tables look whole. With `prune` the user vouches for their ends."""
    if not found.endings:
        return None
    earlier = _tables_before(catalogue, found)
    for name, ending in found.endings.items():
        file, before = found.source.file(name), earlier.get(name)
        has_shrunk = before is not None and ending.size < before.size
        if has_shrunk or not ending.has_line_end:
            age = time.time() - ending.changed_at
            time.sleep(min(max(QUIET_SECONDS - age, 0), QUIET_SECONDS))
        if not ending.is_still_that_of(file):
            return f"{file} is still being written, so nothing of it was taken; index it later."
        if not prune and _is_cut(ending, before, found.entries, stored):
            return (
                f"{file} seems to be cut off in its last line, so nothing of it was taken; "
                "if it is whole, end it with a line break or add --prune."
            )
    return None


def note_endings(editor: IndexWriter, found: Inventory) -> None:
    if not found.endings or found.focus is not None:
        return
    earlier = _tables_before(editor, found)
    now = {name: _Before(one.size, one.has_line_end) for name, one in found.endings.items()}
    if earlier | now != earlier:
        editor.store.note({ENDINGS + found.source.key: sealed(earlier | now)})


def _tables_before(catalogue: IndexReader, found: Inventory) -> dict[str, _Before]:
    notes = catalogue.store.notes(ENDINGS + found.source.key).values()
    return {name: _Before(*one) for note in notes for name, one in unsealed(note).items()}


def _is_cut(
    ending: Ending, before: _Before | None, entries: Sequence[Entry], stored: Sequence[Stored]
) -> bool:
    """People and programs also leave out the last line break, so it takes two more signs."""
    if ending.has_line_end or ending.last is None:
        return False
    if _is_known(ending.last, entries, stored):
        return False
    if ending.lacks_cells and ending.full_rows >= _ROWS_TO_BE_SURE:
        return True
    is_shortened = ending.lacks_cells or any(
        _continues(listing.entry, ending.last) for _, listing in stored
    )
    if before is None:
        return is_shortened and bool(stored)
    has_lost_more_than_a_line_end = ending.size + len("\r\n") < before.size
    return sum([is_shortened, before.has_line_end, has_lost_more_than_a_line_end]) >= 2


def _is_known(row: Pair, entries: Sequence[Entry], stored: Sequence[Stored]) -> bool:
    """Whether the row gives just what it gave last time."""
    now = {layers.row_digest(entry) for entry in entries if _comes_from(entry, row)}
    before = {
        layers.digest_of_its_row(item) if item.key else layers.row_digest(listing.entry)
        for item, listing in stored
        if _comes_from(listing.entry, row)
    }
    return bool(now) and now <= before


def _comes_from(entry: Entry, row: Pair) -> bool:
    if row.key:
        return entry.key == row.key
    return entry.path == row.image and entry.text in ("", row.text)


def _continues(entry: Entry, row: Pair) -> bool:
    """Whether each of the row's cells is the entry's, or the start of it."""
    texts = entry.captions or (entry.text,)
    return (
        entry.key.startswith(row.key)
        and entry.path.startswith(row.image)
        and any(text.startswith(row.text) for text in texts)
        and all(any(own.startswith(label) for own in entry.labels) for label in row.labels)
        and any(
            all(str(fields.get(name, "")).startswith(cell) for name, cell in row.fields.items())
            for fields in entry.rows or [{}]
        )
    )
