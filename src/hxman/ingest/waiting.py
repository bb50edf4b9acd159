"""Files that wait to be encoded. Meanwhile their names, keywords, places and dates find them."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from hxman.core.items import TIMED, Entry, Item, Kind, Listing
from hxman.core.metadata import Metadata
from hxman.core.records import sealed
from hxman.index.progress import PACE, WAITING
from hxman.ingest.sync.plan import ReadTask
from hxman.ingest.writer import IndexWriter
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata.reading import read_metadata
from hxman.media.video.subtitles import timed_metadata
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import of_source
from hxman.sources.inventory import Inventory
from hxman.util import environment
from hxman.util.arrays import batches
from hxman.util.progress import track

FEW_TO_WAIT_FOR = 100
"""No more photos than these are encoded straight away."""

_SECONDS_BETWEEN_NOTES = 10


def announce(editor: IndexWriter, found: Inventory, tasks: Sequence[ReadTask]) -> list[ReadTask]:
    """Make an item of each new file. Returns the tasks with their ids, the newest first."""
    source, new = found.source, [task.entry for task in tasks if not task.id]

    taken: set[str] = set()  # Keys whose items stay until the new ones have been read.

    def waiting_item(entry: Entry) -> Item:
        metadata = _facts(entry.kind, source.file(entry.path), found.sidecars.get(entry.path, ()))
        return Item(entry.kind, "", (Listing(source, entry),), metadata=metadata)

    with (
        track("Names and metadata", len(new)) as advance,
        ThreadPoolExecutor(min(environment.cores(), 8)) as threads,
    ):
        for batch in batches(new, 1000):
            items, keys = [*threads.map(waiting_item, batch)], [e.key for e in batch if e.key]
            with editor.turn_if(bool(keys)):
                taken.update(item.key for item in editor.with_keys(keys))
                editor.save((item, {}) for item in items if item.key not in taken)
            advance(len(batch))
    waiting = {
        listing.entry.identity: (item.id, item.metadata.taken)
        for item, listing in editor.listed_by(source, all_of(has(of_source(source)), WAITING))
    }
    dated = []
    for task in tasks:
        item_id, day = waiting.get(task.entry.identity, (task.id, ""))
        if item_id or not task.entry.key or task.entry.key in taken:  # Or it was written meanwhile.
            dated.append((day or _changed_on(task.signature), task._replace(id=item_id)))
    return [task for _, task in sorted(dated, key=lambda one: one[0], reverse=True)]


class Pace:
    """Notes how quickly a run encodes, for other processes to tell how long it will take."""

    def __init__(self, editor: IndexWriter) -> None:
        self._store, self._done = editor.store, 0
        self._started = self._noted = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        if (now := time.monotonic()) - self._noted >= _SECONDS_BETWEEN_NOTES:
            self._store.note({PACE: sealed([self._done / (now - self._started), time.time()])})
            self._noted = now

    def close(self) -> None:
        if self._noted != self._started:
            self._store.note({PACE: None})


def _facts(kind: Kind, file: Path, sidecars: Sequence[Path]) -> Metadata:
    try:
        if kind in TIMED:
            return timed_metadata(file, sidecars, with_cues=False)
        return read_metadata(ImageFile.read_metadata(file), sidecars)
    except UnreadableImageError:  # It is named when its turn comes.
        return Metadata()


def _changed_on(signature: str) -> str:
    nanoseconds = signature.partition(" ")[0].partition(":")[2]
    try:
        return datetime.fromtimestamp(int(nanoseconds) / 1e9).isoformat()
    except (ValueError, OverflowError, OSError):
        return ""
