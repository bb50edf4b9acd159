"""What becomes of retired items, which no source lists any more.

They keep their vectors for a while, so that a file which has moved, or which comes back, need not
be encoded again. One that holds what a user wrote by key is kept for good.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hxman.core.items import FINDINGS, KINDS, Item
from hxman.core.records import sealed
from hxman.index.notes import LAST_PURGE
from hxman.ingest.changes import Delete, Put
from hxman.ingest.writer import IndexWriter
from hxman.schema.conditions import Not, all_of, has
from hxman.schema.terms import HAS_LAYERS, RETIRED
from hxman.util.arrays import batches
from hxman.util.text import digest

# Beyond the job that follows its retirement, the larger of these two numbers of items is kept.
_LEAST_KEPT = 1000
_SHARE_KEPT = 1 / 10

_ITEMS_A_TRANSACTION = 1000


def purgeable(index: IndexWriter) -> list[int]:
    """The retired items that hold nothing of a user's, the newest first."""
    return index.store.ids(all_of(has(RETIRED), Not(has(HAS_LAYERS))), newest=True)


def purge(index: IndexWriter, retired_earlier: Sequence[int]) -> None:
    """End a job: strip all retired items, and delete most of those that earlier jobs retired."""
    _strip_if_changed(index)
    items = sum(index.count(kind) for kind in KINDS)
    kept = max(_LEAST_KEPT, int(_SHARE_KEPT * items))
    for batch in batches(retired_earlier[kept:], _ITEMS_A_TRANSACTION):
        with index.store.transaction():
            needless = [item for item in index.get(batch) if not (item.listings or item.layers)]
            index.apply(map(Delete, needless))


def _strip_if_changed(index: IndexWriter) -> None:
    """Retired items keep no picture, and none of the words that were found in them."""
    retired = index.store.ids(has(RETIRED), newest=True)
    noted = index.store.notes(LAST_PURGE)
    note = {LAST_PURGE: sealed(digest(str(retired)))}
    if noted == note or not (retired or noted):
        return
    for batch in batches(retired, _ITEMS_A_TRANSACTION):
        with index.store.transaction():
            items = [item for item in index.get(batch) if not item.listings]
            index.apply(Put(_stripped(item)) for item in items if _stripped(item) != item)
            index.drop_pictures(item.digest for item in items if item.kind != "text")
    index.store.note(note)


def _stripped(item: Item) -> Item:
    if any(segment.text for segment in item.segments):  # Its vectors go by its segments.
        return item.emptied()
    no_findings: dict[str, Any] = dict.fromkeys(FINDINGS, ())
    stripped = replace(item, **no_findings)
    # Saved tags are the user's choice, so they come back with the key.
    return replace(stripped, tags=item.tags) if item.absent_key else stripped
