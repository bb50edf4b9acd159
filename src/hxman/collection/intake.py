"""Reading new and changed entries into items. Content that is known is not encoded again."""

import threading
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice

from hxman.collection import spaces
from hxman.collection.catalogue import Editor
from hxman.collection.plan import Task
from hxman.collection.waiting import WAITING, Pace
from hxman.data.inventory import Inventory
from hxman.facts import Facts
from hxman.items import KINDS, Item, Kind, Listing, Skip, Source
from hxman.model.coding import BulkCoder, Result
from hxman.progress import log
from hxman.store.protocol import MAIN, Rows, Shelf
from hxman.terms.conditions import has
from hxman.terms.describing import of_kind


class Intake:
    def __init__(self, editor: Editor, coder: BulkCoder, may_refit: bool) -> None:
        self._editor, self.coder = editor, coder
        self.may_refit = may_refit
        """Not while other parts write: they would go on with the old codes."""
        self.added = self.updated = self.removed = 0
        self.returned: set[str] = set()
        """The digests of new items whose content was known."""
        self._lent: dict[str, tuple[int, Rows]] = {}
        self._lock = threading.Lock()  # The threads that read ahead ask the store too.

    def read(self, found: Inventory, tasks: list[Task], done: int) -> list[Skip]:
        """Tasks of one kind. `done` is how many of the source's need no reading."""
        source, kind, skips = found.source, tasks[0].entry.kind, []
        if done:
            log.info(
                "%s: %d %ss are done already, and %d are left.", source.path, done, kind, len(tasks)
            )
        if kind == "image":
            files = [source.file(task.entry.path) for task in tasks]
            beside = {source.file(path): own for path, own in found.sidecars.items()}
            batches = self.coder.images(files, partial(self._knows, kind), beside, done)
        else:
            texts = [task.entry.text for task in tasks]
            batches = self.coder.texts(texts, partial(self._knows, kind), done)
        left, pace = iter(tasks), Pace(self._editor)
        with closing(pace):
            for results in batches:
                batch = list(zip(islice(left, len(results)), results, strict=True))
                with self._lock:
                    skips += self._skip(source, [one for one in batch if one[1].failure])
                    self._commit(source, [one for one in batch if not one[1].failure])
                    self.refit_if_due()
                    pace.advance(len(batch))
        self._lent.clear()
        return skips

    def refit_if_due(self) -> None:
        if self.may_refit:
            store, model = self._editor.store, self.coder.model
            images, texts, waiting = store.count([*(has(of_kind(kind)) for kind in KINDS), WAITING])
            if model.is_outgrown(images, texts, for_now=bool(waiting)):
                self.coder.model = spaces.recode(store, model, for_now=bool(waiting))

    def _knows(self, kind: Kind, digest: str) -> bool:
        with self._lock:
            if found := self._editor.with_content(kind, digest, self._shelf(kind)):
                self._lent[digest] = found
        return found is not None

    def _skip(self, source: Source, failed: list[tuple[Task, Result]]) -> list[Skip]:
        """A file that cannot be read just now keeps its item, and one that is no image loses it.

        Neither goes on waiting: it counts as skipped.
        """
        is_passing = {task.id: result.is_passing for task, result in failed if task.id}
        items = list(self._editor.get(is_passing))
        # First, or after a crash the skip would hide the stale item.
        if waiting := [item.id for item in items if item.is_waiting]:
            self._editor.store.delete(waiting)
        ruined = [item for item in items if not (item.is_waiting or is_passing[item.id])]
        self.removed += self._editor.retire(ruined)
        skips = [Skip(t.entry.path, r.failure, "" if r.is_passing else t.stamp) for t, r in failed]
        self._editor.change_skips(source, skips)
        return skips

    def _commit(self, source: Source, batch: list[tuple[Task, Result]]) -> None:
        editor, saved = self._editor, dict[object, tuple[Item, Mapping[Shelf, Rows]]]()
        stored = {item.id: item for item in editor.get(task.id for task, _ in batch if task.id)}
        replaced, lenders = [], []
        for task, result in batch:
            kind, digest = task.entry.kind, result.digest or ""
            old, rows = saved.get(task.id) or (stored.get(task.id, Item(kind, "")), {})
            new = replace(old, digest=digest, stamp=task.stamp, facts=result.facts)
            new = new.listed(Listing(source, task.entry))
            if old.digest != digest:
                rows = {self._shelf(kind): self._rows(kind, result)}
                if not old.is_waiting:
                    new = replace(new, order=0)
                    replaced.append(old)
                if not result.coded:
                    lenders.append(self._lent[digest][0])
                    self.returned.add(digest)
            saved[task.id or object()] = new, rows
            self.added += old.is_waiting
            self.updated += not old.is_waiting and _differs(old, new)
        self._keep_rows_of(replaced)
        editor.save(self._dated(list(saved.values()), stored))
        if spent := [item.id for item in editor.get(set(lenders)) if not item.listings]:
            editor.store.delete(spent)

    def _rows(self, kind: Kind, result: Result) -> Rows:
        if result.coded:
            return Rows.of(result.coded)
        # Untrained codes may have been refitted since the rows were looked up.
        return spaces.recoded(self.coder.model, kind, self._lent[result.digest or ""][1])

    def _keep_rows_of(self, replaced: list[Item]) -> None:
        """What a file held before may turn up under another name."""
        if replaced:
            shelf = self._shelf(replaced[0].kind)
            rows = self._editor.store.rows(shelf, [item.id for item in replaced])
            sound = [item for item in replaced if item.id in rows and not rows[item.id].damage]
            self._editor.save(
                (replace(i.retired(), id=0, order=0), {shelf: rows[i.id]}) for i in sound
            )

    def _dated(
        self, saved: list[tuple[Item, Mapping[Shelf, Rows]]], stored: Mapping[int, Item]
    ) -> list[tuple[Item, Mapping[Shelf, Rows]]]:
        """Captions take their images' dates first: a saved image is not looked at again."""
        items = [item for item, _ in saved]
        if items and items[0].kind == "text":
            dates = [
                images[0].facts.taken if images else "" for images in self._editor.partners(items)
            ]
            return [
                (replace(i, facts=Facts(d)), rows)
                for (i, rows), d in zip(saved, dates, strict=True)
            ]
        told = {item.id: item.facts.taken for item in stored.values() if not item.is_waiting}
        redated = [item for item in items if item.facts.taken != told.get(item.id, "")]
        self._editor.save(
            (replace(caption, facts=Facts(image.facts.taken)), {})
            for image, captions in zip(redated, self._editor.partners(redated), strict=True)
            for caption in captions
        )
        return saved

    def _shelf(self, kind: Kind) -> Shelf:
        return self._editor.store.spaces[MAIN], kind


def _differs(old: Item, new: Item) -> bool:
    """A file that is only read by a newer release is not thereby updated."""
    is_touched = old.stamp.partition(" ")[0] != new.stamp.partition(" ")[0]
    return is_touched or replace(old, stamp="") != replace(new, stamp="")
