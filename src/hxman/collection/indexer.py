"""One run of indexing: bring a store in step with its sources, committing as it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path

from hxman.collection import generations
from hxman.collection.plan import Task, make_plan
from hxman.data.sources import Listing
from hxman.features import MODALITIES, Modality
from hxman.files import located
from hxman.items import Content, Item, Source
from hxman.model.coding import BulkCoder, Result
from hxman.model.model import Model
from hxman.store.protocol import Change, Writer


@dataclass
class IndexReport:
    """How many images and texts a run dealt with."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: set[str] = field(default_factory=set)
    """The images that could not be read."""


class Indexer:
    def __init__(self, writer: Writer, model: Model) -> None:
        self._writer, self._coder = writer, BulkCoder(model)
        self.report = IndexReport()

    def change_model(self, model: Model, listings: Sequence[Listing]) -> None:
        """`listings` should cover every source, so that no deleted file is looked for."""
        if model.can_recode(self._coder.model):
            self._coder.model = generations.recode(self._writer, model)
            return
        for listing in listings:
            self.sync(listing, add_new=False)  # New items wait, or they would be encoded twice.
        self._coder = BulkCoder(model)
        generations.encode_again(self._writer, self._coder)
        self._refit_if_due()

    def sync(self, listing: Listing, *, add_new: bool = True) -> None:
        source = listing.source
        elsewhere = cache(partial(self._images_outside, source))
        plan = make_plan(listing, self._writer.items(source), elsewhere)
        self._remove(plan.deleted, plan.unlisted)
        self._writer.save(source, [Change(e, item.content, item.id) for e, item in plan.relisted])
        self.report.updated += sum(item.source == source for _, item in plan.relisted)
        self.report.skipped.update(map(str, plan.missing))
        tasks = [task for task in plan.to_read if add_new or task.stored]
        for modality in MODALITIES:
            self._read(source, modality, [t for t in tasks if t.entry.modality == modality])
        self._refit_if_due()

    def _read(self, source: Source, modality: Modality, tasks: list[Task]) -> None:
        known = partial(self._writer.knows, modality)
        if modality == "image":
            batches = self._coder.images([source.file(task.entry) for task in tasks], known)
        else:
            batches = self._coder.texts([task.entry.text for task in tasks], known)
        waiting = iter(tasks)
        for results in batches:
            self._commit(source, list(zip(islice(waiting, len(results)), results, strict=True)))
            self._refit_if_due()

    def _commit(self, source: Source, batch: list[tuple[Task, Result]]) -> None:
        changes, ruined = [], []
        for task, result in batch:
            if result.digest and not result.failed:
                content, item = Content(result.digest, task.stamp), task.stored
                changes.append(Change(task.entry, content, item.id if item else None, result.coded))
                continue
            self.report.skipped.add(str(source.file(task.entry)))
            # A file that cannot be opened may come back; one that is no longer an image is gone.
            if task.stored and result.digest:
                ruined.append(task.stored)
        self._writer.save(source, changes)
        self._remove(ruined, [])
        added = sum(change.id is None for change in changes)
        self.report.added += added
        self.report.updated += len(changes) - added

    def _remove(self, deleted: list[Item], unlisted: list[Item]) -> None:
        if not (deleted or unlisted):
            return
        before = self._size()
        self._writer.delete(deleted)
        self._writer.unlist(unlisted)
        self.report.removed += sum(before) - sum(self._size())

    def _refit_if_due(self) -> None:
        if self._coder.model.is_outgrown(*self._size()):
            self._coder.model = generations.recode(self._writer, self._coder.model)

    def _size(self) -> tuple[int, int]:
        return self._writer.count("image"), self._writer.count("text")

    def _images_outside(self, source: Source) -> dict[Path, Item]:
        return {
            located(item.file): item
            for other in self._writer.sources()
            if other.path != source.path
            for item in self._writer.items(other)
            if item.entry.modality == "image"
        }
