"""Google Takeout puts a copy of a photo into each of its albums. One of them stands for all."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from hxman.core.items import Item
from hxman.core.records import sealed
from hxman.index.notes import LAST_ALBUMS
from hxman.ingest.changes import Update
from hxman.ingest.writer import IndexWriter
from hxman.schema.conditions import has
from hxman.schema.fields import real_folder
from hxman.schema.terms import FROM_TAKEOUT, HIDDEN
from hxman.util.text import digest


def join_album_copies(index: IndexWriter) -> None:
    """Mark the copies, and give their folders to the item that stands for them."""
    ids = index.store.ids(has(FROM_TAKEOUT), newest=True)
    if not ids:
        return
    hidden_count = index.count_matching(has(HIDDEN))
    state = digest(repr([ids, hidden_count, [source.root for source in index.sources]]))
    if index.notes.value(LAST_ALBUMS) == state:
        return

    # Only ids are gathered, since an archive may be too large to hold in memory.
    groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
    joined_earlier = set()
    for item in index.get(ids):
        if item.albums or item.is_album_copy:
            joined_earlier.add(item.id)
        can_be_joined = item.metadata.from_takeout and not (item.is_waiting or item.key)
        groups[item.digest if can_be_joined else str(item.id), item.metadata.hidden].append(item.id)
    changes = []
    for group in groups.values():
        if len(group) > 1 or group[0] in joined_earlier:
            changes += _changes(list(index.get(group)))
    index.apply(changes)
    index.store.note({LAST_ALBUMS: sealed(state)})


def _changes(alike: list[Item]) -> list[Update]:
    """Choose the copy to show: an annotated one, that which says most, or that of the year."""

    def precedence(item: Item) -> tuple[bool, int, bool, int]:
        folder = real_folder(item.listings[0])
        metadata = item.metadata
        said = metadata.favourite + len(metadata.people) + len(metadata.captions)
        return item.annotations is None, -said, not folder.endswith(metadata.taken[:4]), item.id

    first, *copies = sorted(alike, key=precedence)
    albums = tuple(sorted({real_folder(listing) for copy in copies for listing in copy.listings}))
    changes = []
    if (first.albums, first.is_album_copy) != (albums, False):
        changes.append(Update(first.id, partial(replace, albums=albums, is_album_copy=False)))
    for copy in copies:
        if not copy.is_album_copy:
            changes.append(Update(copy.id, partial(replace, albums=(), is_album_copy=True)))
    return changes
