"""Reading new and changed entries into items. Content that is known is not encoded again."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice

from hxman.core.features import Modality
from hxman.core.items import Item, Kind, Listing, Skip, Source, modality_of
from hxman.core.metadata import Metadata
from hxman.index.reader import THUMBNAIL
from hxman.ingest import layers, spaces
from hxman.ingest.sync.plan import ReadTask
from hxman.ingest.waiting import Pace
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import log
from hxman.models.coding import BulkCoder, CodedInput
from hxman.sources.inventory import Inventory
from hxman.store.protocol import MAIN, Rows, VectorField
from hxman.util.progress import track

Content = tuple[Item, Mapping[Modality, Rows]]
"""An item that says what was found in it, and its rows."""


class Ingestor:
    def __init__(
        self, editor: IndexWriter, coder: BulkCoder, may_refit: bool, thumbnails: bool
    ) -> None:
        self._editor, self.coder, self._thumbnails = editor, coder, thumbnails
        self.may_refit = may_refit
        """Not while other parts write: they would go on with the old codes."""
        self.added = self.updated = self.removed = 0
        self.returned: set[str] = set()
        """The digests of new items whose content was known."""
        self._lent: dict[str, Content] = {}
        self._lock = threading.Lock()  # The threads that read ahead ask the store too.

    def read(self, found: Inventory, tasks: list[ReadTask], done: int) -> list[Skip]:
        """Tasks of one kind. `done` is how many of the source's need no reading."""
        source, kind, skips = found.source, tasks[0].entry.kind, []
        if done and found.focus is None:
            log.info(
                "%s: %d %ss are done already, and %d are left.", source.path, done, kind, len(tasks)
            )
        left, pace = iter(tasks), Pace(self._editor)
        with closing(pace):
            for results in self._results(found, tasks, done):
                batch = list(zip(islice(left, len(results)), results, strict=True))
                with self._lock:
                    with self._editor.turn_if(any(task.entry.key for task, _ in batch)):
                        batch = self._still_wanted(batch)
                        if kind != "text":  # A text that fails is saved as one that waits.
                            skips += self._skip(source, [one for one in batch if one[1].failure])
                            batch = [one for one in batch if not one[1].failure]
                        self._commit(source, batch)
                    self.refit_if_due()
                    pace.advance(len(results))
        self._lent.clear()
        return skips

    def refit_if_due(self) -> None:
        if self.may_refit:
            self.coder.model = spaces.refitted_if_due(self._editor.store, self.coder.model)

    def _results(
        self, found: Inventory, tasks: list[ReadTask], done: int
    ) -> Iterator[list[CodedInput]]:
        kind, knows = tasks[0].entry.kind, partial(self._knows, tasks[0].entry.kind)
        if kind == "text":
            yield from self.coder.texts([task.entry.text for task in tasks], knows, done)
            return
        files = [found.source.file(task.entry.path) for task in tasks]
        beside = {found.source.file(path): own for path, own in found.sidecars.items()}
        if kind == "image":
            yield from self.coder.images(files, knows, beside, done, thumbnails=self._thumbnails)
            return
        with track(f"{kind.title()}s", len(files), done) as advance:
            for file in files:
                yield [self.coder.timed(kind, file, knows, beside.get(file, ()))]
                advance(1)

    def _knows(self, kind: Kind, digest: str) -> bool:
        with self._lock:
            if found := self._editor.with_content(
                kind, digest, self._vector_field(modality_of(kind))
            ):
                for item in self._editor.get([found[0]]):
                    self._lent[digest] = item, self._rows_of(item, found[1])
        return bool(found) and digest in self._lent

    def _rows_of(self, item: Item, first: Rows) -> dict[Modality, Rows]:
        others = item.modalities - {item.modality}
        found = {m: self._editor.store.rows(self._vector_field(m), [item.id]) for m in others}
        return {item.modality: first} | {m: own[item.id] for m, own in found.items() if own}

    def _still_wanted(
        self, batch: list[tuple[ReadTask, CodedInput]]
    ) -> list[tuple[ReadTask, CodedInput]]:
        """Since the plan was made, an item may have been written or deleted by its key."""
        current = self._editor.by_key(task.entry.key for task, _ in batch if task.entry.key)
        wanted = []
        for task, result in batch:
            item = current.get(task.entry.key)
            if task.entry.key and task.id and not item:
                continue
            entry, _ = layers.with_row(item, task.row)
            if (entry.path, entry.text) == (task.entry.path, task.entry.text):
                wanted.append((task._replace(id=item.id) if item else task, result))
        return wanted

    def _skip(self, source: Source, failed: list[tuple[ReadTask, CodedInput]]) -> list[Skip]:
        """A file that cannot be read just now keeps its item, and one that is no image loses it.

        A key keeps its item either way. None goes on waiting: it counts as skipped.
        """
        is_transient = {task.id: result.is_transient for task, result in failed if task.id}
        items = [item for item in self._editor.get(is_transient) if item.listings]
        # First, or after a crash the skip would hide the stale item.
        waiting = [item for item in items if item.is_waiting and item.kind != "text"]
        self._editor.delete([item for item in waiting if not item.layers])
        self._editor.retire([item for item in waiting if item.layers])
        ruined = [
            item for item in items if not (item.is_waiting or item.key or is_transient[item.id])
        ]
        self.removed += self._editor.retire(ruined)
        skips = [
            Skip(t.entry.path, r.failure, "" if r.is_transient else t.signature) for t, r in failed
        ]
        self._editor.change_skips(source, skips)
        return skips

    def _commit(self, source: Source, batch: list[tuple[ReadTask, CodedInput]]) -> None:
        editor, saved = self._editor, dict[object, tuple[Item, Mapping[VectorField, Rows]]]()
        stored = {item.id: item for item in editor.get(task.id for task, _ in batch if task.id)}
        replaced, lenders = [], []
        for task, result in batch:
            kind, digest = task.entry.kind, result.digest or ""
            old, rows = saved.get(task.id) or (stored.get(task.id, Item(kind, "")), {})
            new = layers.listed(old, Listing(source, task.row))
            new = replace(new, kind=kind, signature=task.signature, metadata=result.metadata)
            if old.digest != digest:
                like, made = self._content(kind, result)
                new, rows = (
                    new.holding(digest, like),
                    {self._vector_field(m): r for m, r in made.items()},
                )
                replaced += [old] * (not old.is_waiting)
                if like.id:
                    lenders.append(like.id)
                    self.returned.add(digest)
            saved[task.id or object()] = new, rows
            is_new = old.is_waiting or not old.listings
            self.added += is_new
            self.updated += not is_new and _differs(old, new)
        thumbnails = {f"{THUMBNAIL}{r.digest}": r.thumbnail for _, r in batch if r.thumbnail}
        if self._thumbnails:
            editor.put_pictures(thumbnails)
        self._keep_rows_of(replaced)
        # Two tables with one key would otherwise take it from each other in every run.
        editor.hold_back_rows(
            i for i in stored.values() if i.key and i.listings[0].source != source
        )
        editor.save(self._dated(list(saved.values()), stored))
        spent = [
            item for item in editor.get(set(lenders)) if not (item.listings or item.absent_key)
        ]
        editor.delete(spent)

    def _content(self, kind: Kind, result: CodedInput) -> Content:
        if result.coded or (result.digest or "") not in self._lent:
            rows = {modality_of(kind): Rows.of(result.coded)} if result.coded else {}
            return Item(kind, "", parts=result.parts), rows
        # Untrained codes may have been refitted since the rows were looked up.
        item, lent = self._lent[result.digest or ""]
        return item, {m: spaces.recoded(self.coder.model, m, own) for m, own in lent.items()}

    def _keep_rows_of(self, replaced: list[Item]) -> None:
        """What a file held before may turn up under another name."""
        kept = []
        for item in replaced:
            vector_fields = [self._vector_field(modality) for modality in item.modalities]
            rows = {
                s: r for s in vector_fields for r in self._editor.store.rows(s, [item.id]).values()
            }
            if len(rows) == len(vector_fields) and not any(own.damage for own in rows.values()):
                kept.append((Item(item.kind, "").holding(item.digest, item), rows))
        self._editor.save(kept)

    def _dated(
        self, saved: list[tuple[Item, Mapping[VectorField, Rows]]], stored: Mapping[int, Item]
    ) -> list[tuple[Item, Mapping[VectorField, Rows]]]:
        """Captions take their images' dates first: a saved image is not looked at again."""
        items = [item for item, _ in saved]
        if items and items[0].kind == "text":
            dates = [
                images[0].metadata.taken if images else ""
                for images in self._editor.partners(items)
            ]
            return [
                (replace(i, metadata=Metadata(d)), rows)
                for (i, rows), d in zip(saved, dates, strict=True)
            ]
        told = {item.id: item.metadata.taken for item in stored.values() if not item.is_waiting}
        redated = [item for item in items if item.metadata.taken != told.get(item.id, "")]
        self._editor.save(
            (replace(caption, metadata=Metadata(image.metadata.taken)), {})
            for image, captions in zip(redated, self._editor.partners(redated), strict=True)
            for caption in captions
        )
        return saved

    def _vector_field(self, modality: Modality) -> VectorField:
        return self._editor.store.spaces[MAIN], modality


def _differs(old: Item, new: Item) -> bool:
    """A file that is only read by a newer release is not thereby updated."""
    is_touched = old.signature.partition(" ")[0] != new.signature.partition(" ")[0]
    return is_touched or replace(old, signature="") != replace(new, signature="")
