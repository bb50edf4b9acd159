"""Telling a table that was cut off, or is still being written, from one that was edited."""

import time
from collections.abc import Sequence

from hxman.core.items import Entry
from hxman.core.records import sealed
from hxman.index.notes import TABLE_ENDS, TableEnd
from hxman.index.reader import IndexReader, ListedItem
from hxman.ingest import layers
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import Notice, notice
from hxman.sources.arrivals import QUIET_SECONDS
from hxman.sources.inventory import Inventory
from hxman.sources.pairs import Ending, Pair, as_classes

_ROWS_TO_BE_SURE = 5
"""After so many rows with all their cells, a last one with fewer was not typed that way."""
_LONGEST_LINE_END = len("\r\n")


def why_incomplete(
    index: IndexReader, found: Inventory, stored: Sequence[ListedItem], *, prune: bool
) -> Notice | None:
    """None, if all the source's tables look whole. With `prune` the user vouches for their ends."""
    if not found.endings:
        return None
    earlier = index.notes.table_ends(found.source)
    for path, ending in found.endings.items():
        file = found.source.file(path)
        before = earlier.get(path)
        has_shrunk = before is not None and ending.size < before.size
        if has_shrunk or not ending.has_line_end:
            _give_its_writer_time(ending)
        if not ending.is_still_that_of(file):
            return notice("sync.table_is_growing", file=file)
        if not prune and _is_cut(ending, before, found.entries, stored):
            return notice("sync.table_is_cut", file=file)
    return None


def note_table_ends(index: IndexWriter, found: Inventory) -> None:
    """Remember how the source's tables end, now that they are applied."""
    if not found.endings or found.focus is not None:
        return
    before = index.notes.table_ends(found.source)
    after = dict(before)
    for path, ending in found.endings.items():
        after[path] = TableEnd(ending.size, ending.has_line_end)
    if after != before:
        index.store.note({TABLE_ENDS + found.source.key: sealed(after)})


def _give_its_writer_time(ending: Ending) -> None:
    """Wait until the file would have been still for a moment, had nobody written to it."""
    age = max(time.time() - ending.changed_at, 0)
    time.sleep(max(QUIET_SECONDS - age, 0))


def _is_cut(
    ending: Ending, before: TableEnd | None, entries: Sequence[Entry], stored: Sequence[ListedItem]
) -> bool:
    """People and programs also leave out the last line break, so it takes two more signs."""
    last_row = ending.last
    if ending.has_line_end or last_row is None or _is_known(last_row, entries, stored):
        return False
    if ending.lacks_cells and ending.full_rows >= _ROWS_TO_BE_SURE:
        return True
    is_shortened = ending.lacks_cells or any(
        _continues(listing.entry, last_row) for _, listing in stored
    )
    if before is None:
        return is_shortened and bool(stored)
    has_shrunk = ending.size + _LONGEST_LINE_END < before.size
    signs = [is_shortened, before.has_line_end, has_shrunk]
    return sum(signs) >= 2


def _is_known(row: Pair, entries: Sequence[Entry], stored: Sequence[ListedItem]) -> bool:
    """Whether the row gives just what it gave last time."""
    now = [entry for entry in entries if _comes_from(entry, row)]
    before = {
        layers.digest_of_its_row(item) if item.key else layers.row_digest(listing.entry)
        for item, listing in stored
        if _comes_from(listing.entry, row)
    }
    are_known = (any(layers.is_digest_of(entry, known) for known in before) for entry in now)
    return bool(now) and all(are_known)


def _comes_from(entry: Entry, row: Pair) -> bool:
    if row.key:
        return entry.key == row.key
    return entry.path == row.image and entry.text in ("", row.text)


def _continues(entry: Entry, row: Pair) -> bool:
    """Whether each of the row's cells is the entry's, or the start of it."""
    if not (entry.key.startswith(row.key) and entry.path.startswith(row.image)):
        return False
    if not any(text.startswith(row.text) for text in entry.captions or [entry.text]):
        return False
    labels = as_classes(entry.labels)
    if not all(any(whole.startswith(cut) for whole in labels) for cut in as_classes(row.labels)):
        return False
    return any(
        all(str(fields.get(name, "")).startswith(cell) for name, cell in row.fields.items())
        for fields in entry.rows or [{}]
    )
