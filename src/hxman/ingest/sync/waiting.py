"""Files that wait to be encoded. Meanwhile their names, keywords, places and dates find them."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

from hxman.core.items import TIMED, Entry, Item, Listing
from hxman.core.metadata import Metadata
from hxman.core.records import sealed
from hxman.index.notes import PACE
from hxman.index.progress import WAITING_FILES
from hxman.ingest.changes import Put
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

_FILES_AT_ONCE = 1000
_MOST_READING_THREADS = 8
_SECONDS_BETWEEN_NOTES = 10


def announce(index: IndexWriter, found: Inventory, tasks: Sequence[ReadTask]) -> list[ReadTask]:
    """Make a waiting item of each new file. Returns the tasks with their ids, the newest first."""
    taken_keys = _add_waiting_items(index, found, [task.entry for task in tasks if not task.id])
    condition = all_of(has(of_source(found.source)), WAITING_FILES)
    waiting = {  # The items themselves would take kilobytes each.
        entry.identity: (item.id, item.metadata.taken)
        for item in index.find(condition)
        for source, entry in item.listings
        if source == found.source
    }
    dated = []
    for task in tasks:
        if task.entry.identity in waiting:
            item_id, taken = waiting[task.entry.identity]
            dated.append((taken or _changed_on(task), task._replace(id=item_id)))
        # Any other key has been written or deleted since its item was added.
        elif task.id or not task.entry.key or task.entry.key in taken_keys:
            dated.append((_changed_on(task), task))
    dated.sort(key=lambda date_and_task: date_and_task[0], reverse=True)
    return [task for _, task in dated]


def _add_waiting_items(index: IndexWriter, found: Inventory, entries: Sequence[Entry]) -> set[str]:
    """Returns the keys that have an item already, which stays until their files have been read."""
    taken_keys: set[str] = set()
    threads = ThreadPoolExecutor(min(environment.cores(), _MOST_READING_THREADS))
    with track("step.names_and_metadata", len(entries)) as advance, threads:
        for batch in batches(entries, _FILES_AT_ONCE):
            items = list(threads.map(partial(_waiting_item, found), batch))
            keys = [entry.key for entry in batch if entry.key]
            with index.transaction_if(bool(keys)):
                taken_keys.update(index.by_key(keys))
                index.apply(Put(item) for item in items if item.key not in taken_keys)
            advance(len(batch))
    return taken_keys


def _waiting_item(found: Inventory, entry: Entry) -> Item:
    file = found.source.file(entry.path)
    sidecars = found.sidecars.get(entry.path, ())
    try:
        if entry.kind in TIMED:
            metadata = timed_metadata(file, sidecars, with_cues=False)
        else:
            metadata = read_metadata(ImageFile.read_metadata(file), sidecars)
    except UnreadableImageError:  # It is named when it comes to be encoded.
        metadata = Metadata()
    return Item(entry.kind, "", (Listing(found.source, entry),), metadata=metadata)


def _changed_on(task: ReadTask) -> str:
    """When its file was last changed, in ISO 8601."""
    size_and_time = task.signature.partition(" ")[0]
    nanoseconds = size_and_time.partition(":")[2]
    try:
        return datetime.fromtimestamp(int(nanoseconds) / 1e9).isoformat()
    except (ValueError, OverflowError, OSError):
        return ""


class Pace:
    """Notes how quickly a job encodes, so that other processes can tell how long it will take."""

    def __init__(self, index: IndexWriter) -> None:
        self._store = index.store
        self._done = 0
        self._started_at = time.monotonic()
        self._noted_at = self._started_at

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if now - self._noted_at >= _SECONDS_BETWEEN_NOTES:
            items_a_second = self._done / (now - self._started_at)
            self._store.note({PACE: sealed([items_a_second, time.time()])})
            self._noted_at = now

    def close(self) -> None:
        if self._noted_at != self._started_at:
            self._store.note({PACE: None})
