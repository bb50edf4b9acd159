"""Reading a source's new and changed entries, and turning their content into changes."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hxman.core.items import Item, Listing, Skip, Source
from hxman.core.metadata import Metadata
from hxman.index.reader import THUMBNAIL
from hxman.ingest import layers
from hxman.ingest.changes import Delete, Put
from hxman.ingest.content import Content, ContentReader
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.rehoming import redate_captions
from hxman.ingest.sync import bookkeeping, held_rows
from hxman.ingest.sync.plan import ReadTask
from hxman.ingest.sync.waiting import Pace
from hxman.messages.notices import inform
from hxman.sources.inventory import Inventory
from hxman.store.protocol import MAIN


class _Read(NamedTuple):
    """A task, with what came of it."""

    task: ReadTask
    content: Content


class Ingestor:
    """Commits each batch as soon as it is encoded, and counts what it has done."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._index = pipeline.index
        self.added = 0
        self.updated = 0
        self.removed = 0
        self.reused: set[str] = set()
        """The digests of the content that was known already, as that of a moved file is."""

    def read(self, found: Inventory, tasks: list[ReadTask], done: int) -> list[Skip]:
        """Carry out tasks of one kind. `done` is how many of that kind need no reading."""
        kind = tasks[0].entry.kind
        if done and found.focus is None:
            inform("sync.resuming", source=found.source.path, done=done, kind=kind, left=len(tasks))
        reader = ContentReader(self._index, self._pipeline.coder)
        has_keys = any(task.entry.key for task in tasks)
        remaining = iter(tasks)
        skips = []
        with closing(Pace(self._index)) as pace:
            for contents in self._contents(reader, found, tasks, done):
                batch = list(map(_Read, islice(remaining, len(contents)), contents))
                with reader.store_lock:
                    with self._index.transaction_if(has_keys):
                        skips += self._commit(found.source, self._still_wanted(batch))
                    self._pipeline.refit_if_due()
                    pace.advance(len(batch))
        return skips

    def _contents(
        self, reader: ContentReader, found: Inventory, tasks: list[ReadTask], done: int
    ) -> Iterator[list[Content]]:
        kind = tasks[0].entry.kind
        if kind == "text":
            return reader.texts([task.entry.text for task in tasks], done)
        files = [found.source.file(task.entry.path) for task in tasks]
        sidecars = {found.source.file(path): found.sidecars[path] for path in found.sidecars}
        if kind == "image":
            thumbnails = "thumbnails" in self._pipeline.flags
            return reader.images(files, sidecars, done, thumbnails=thumbnails)
        return reader.timed(kind, files, sidecars, done)

    def _still_wanted(self, batch: list[_Read]) -> list[_Read]:
        """Since the plan was made, an item may have been written or deleted by its key."""
        current = self._index.by_key(task.entry.key for task, _ in batch if task.entry.key)
        wanted = []
        for task, content in batch:
            item = current.get(task.entry.key)
            was_deleted = task.entry.key and task.id and not item
            entry, _ = layers.with_row(item, task.row, self._index.settings)
            if not was_deleted and (entry.path, entry.text) == (task.entry.path, task.entry.text):
                wanted.append(_Read(task._replace(id=item.id) if item else task, content))
        return wanted

    def _commit(self, source: Source, batch: list[_Read]) -> list[Skip]:
        """A file that fails is skipped. A text that fails is saved as one that waits."""
        failed, sound = [], []
        for read in batch:
            if read.content.failure and read.task.entry.kind != "text":
                failed.append(read)
            else:
                sound.append(read)
        skips = self._skip(source, failed) if failed else []
        self._save(source, sound)
        return skips

    def _skip(self, source: Source, failed: list[_Read]) -> list[Skip]:
        """A file that cannot be read just now keeps its item, and one that is no image loses it.

        A key keeps its item either way. No file goes on waiting: it counts as skipped.
        """
        is_transient = {task.id: content.is_transient for task, content in failed if task.id}
        items = [item for item in self._index.get(is_transient) if item.listings]
        waiting = [item for item in items if item.is_waiting and item.kind != "text"]
        ruined = [i for i in items if not (i.is_waiting or i.key or is_transient[i.id])]
        # The items go first, or after a crash their skips would hide them for good.
        self._index.apply(Delete(item) for item in waiting if not item.layers)
        bookkeeping.retire(self._index, [item for item in waiting if item.layers])
        self.removed += bookkeeping.retire(self._index, ruined)
        skips = [
            Skip(task.entry.path, content.failure, "" if content.is_transient else task.signature)
            for task, content in failed
        ]
        bookkeeping.replace_skips(self._index, source, skips)
        return skips

    def _save(self, source: Source, batch: list[_Read]) -> None:
        index = self._index
        stored = {item.id: item for item in index.get(task.id for task, _ in batch if task.id)}
        puts: dict[int | object, Put] = {}
        for task, content in batch:
            old = stored.get(task.id)
            same_item = task.id or object()  # Two entries may name one stored item.
            so_far = puts.get(same_item) or Put(old or Item(task.entry.kind, ""), replaces=old)
            puts[same_item] = self._with_content(so_far, source, task, content)

        self._keep_replaced_vectors(list(puts.values()))
        held_rows.note_superseded(index, stored.values(), source)
        index.apply(self._with_dated_captions(list(puts.values()), stored))
        lenders = index.get({content.like.id for _, content in batch if content.like.id})
        index.apply([Delete(item) for item in lenders if not (item.listings or item.absent_key)])

    def _with_content(self, so_far: Put, source: Source, task: ReadTask, content: Content) -> Put:
        old = so_far.item
        new = layers.listed(old, Listing(source, task.row), self._index.settings)
        new = replace(
            new, kind=task.entry.kind, signature=task.signature, metadata=content.metadata
        )
        rows = so_far.rows
        if old.digest != content.digest:
            new = new.with_new_content(content.digest, content.like)
            rows = content.rows
            if content.like.id:
                self.reused.add(content.digest)
        if old.is_waiting or not old.listings:
            self.added += 1
        elif _differs(old, new):
            self.updated += 1
        pictures = {}
        if content.thumbnail and "thumbnails" in self._pipeline.flags:
            pictures[THUMBNAIL + content.digest] = content.thumbnail
        return replace(so_far, item=new, rows=rows, pictures=pictures)

    def _keep_replaced_vectors(self, puts: list[Put]) -> None:
        """What a file held before may turn up under another name, so it becomes a retired item."""
        store = self._index.store
        retired = []
        for put in puts:
            old = put.replaces
            if old is None or old.is_waiting or old.digest == put.item.digest:
                continue
            fields = [(store.spaces[MAIN], modality) for modality in old.modalities]
            rows = {f: found for f in fields for found in store.rows(f, [old.id]).values()}
            if len(rows) == len(fields) and not any(found.damage for found in rows.values()):
                retired.append(Put(Item(old.kind, "").with_new_content(old.digest, old), rows))
        self._index.apply(retired)

    def _with_dated_captions(self, puts: list[Put], stored: Mapping[int, Item]) -> list[Put]:
        """A caption has its image's date, whichever of the two is saved later."""
        items = [put.item for put in puts]
        if items and items[0].kind == "text":
            dated = []
            for put, images in zip(puts, self._index.partners(items), strict=True):
                metadata = images[0].metadata_for_captions if images else Metadata()
                dated.append(replace(put, item=replace(put.item, metadata=metadata)))
            return dated
        earlier = {i.id: i.metadata_for_captions for i in stored.values() if not i.is_waiting}
        changed = [i for i in items if i.metadata_for_captions != earlier.get(i.id, Metadata())]
        # The captions go first: once an image is saved, no job looks at it again.
        redate_captions(self._index, changed)
        return puts


def _differs(old: Item, new: Item) -> bool:
    """A file that is only read again by a newer release does not count as updated."""
    old_size_and_time = old.signature.partition(" ")[0]
    new_size_and_time = new.signature.partition(" ")[0]
    if old_size_and_time != new_size_and_time:
        return True
    return replace(old, signature="") != replace(new, signature="")
