"""One run of indexing: bring a store in step with its sources, committing as it goes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from hxman.arrays import Floats
from hxman.collection import generations
from hxman.collection.plan import Task, make_plan
from hxman.collection.shares import owned_by, warn_of_unseen
from hxman.collection.sources import follow_move
from hxman.data.sources import Listing
from hxman.features import MODALITIES, Modality
from hxman.files import located
from hxman.items import Content, Entry, Item, Share, Skip, Source
from hxman.model.coding import BulkCoder, Result
from hxman.model.model import Model
from hxman.progress import log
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
    def __init__(
        self, writer: Writer, model: Model, *, prune: bool = False, share: Share | None = None
    ) -> None:
        self._writer, self._coder, self._prune = writer, BulkCoder(model), prune
        self._share, self._report = share, IndexReport()

    def use(
        self, model: Model, listings: Sequence[Listing], embeddings: Mapping[Path, Floats]
    ) -> None:
        """For another model, `listings` should cover every source, so no deleted file is sought."""
        earlier, coder = self._coder.model, BulkCoder(model)
        if embeddings:
            coder.adopt(embeddings)
        if model is not earlier and model.can_recode(earlier):
            coder.model = generations.recode(self._writer, model)
            log.info("Searches now use the new %d-bit codes.", model.bits)
        elif model is not earlier:
            for listing in listings:
                self.sync(listing, add_new=False)  # New items wait, or they would be encoded twice.
            generations.encode_again(self._writer, coder)
        self._coder = coder
        self._refit_if_due()

    def sync(self, listing: Listing, *, add_new: bool = True) -> None:
        source, writer = listing.source, self._writer
        stored, is_own = writer.items(source), owned_by(self._share, source)
        skips = [skip for skip in writer.skips(source) if is_own(skip.entry)]
        plan = make_plan(listing, stored, skips, self._elsewhere(source), is_own, prune=self._prune)
        writer.begin(source, plan.skips, outdated=skips)
        self._remove(plan.deleted, plan.unlisted)
        if plan.relisted:
            writer.save(source, [Change(e, item.content, item.id) for e, item in plan.relisted])
        self._report.updated += sum(item.source == source for _, item in plan.relisted)
        self._report.skipped.update(str(source.file(skip.entry)) for skip in plan.skips)
        tasks = [task for task in plan.to_read if add_new or task.stored]
        for modality in MODALITIES:
            self._read(source, modality, [t for t in tasks if t.entry.modality == modality])
        self._refit_if_due()

    def finish(self, given: Sequence[Path]) -> IndexReport:
        if self._share:
            warn_of_unseen(self._writer.sources())
            log.info(
                "Part %d/%d is done. The collection is whole once every part has run.", *self._share
            )
        if self._writer.finish_share():
            self._share = None
            for source in self._writer.sources():
                if source.path in given:
                    self._report.removed += follow_move(self._writer, source)
            self._refit_if_due()
        return self._report

    def _read(self, source: Source, modality: Modality, tasks: list[Task]) -> None:
        known = partial(self._writer.knows, modality)
        if modality == "image":
            batches = self._coder.images([source.file(task.entry) for task in tasks], known, {})
        else:
            batches = self._coder.texts([task.entry.text for task in tasks], known)
        waiting = iter(tasks)
        for results in batches:
            self._commit(source, list(zip(islice(waiting, len(results)), results, strict=True)))
            self._refit_if_due()

    def _commit(self, source: Source, batch: list[tuple[Task, Result]]) -> None:
        changes, skips, ruined = [], [], []
        for task, result in batch:
            item = task.stored
            if result.digest and not result.failure:
                content = Content(result.digest, task.stamp, result.taken)
                changes.append(Change(task.entry, content, item.id if item else None, result.coded))
                self._report.added += item is None
                self._report.updated += item is not None and item.content.stamp != task.stamp
                continue
            # A file that cannot be opened may come back; one that is no longer an image is gone.
            skips.append(Skip(task.entry, result.failure, task.stamp if result.digest else ""))
            if item and result.digest:
                ruined.append(item)
        self._remove(ruined, [])  # First, or after a crash the skip would hide the stale item.
        self._writer.save(source, changes, skips)
        self._report.skipped.update(str(source.file(skip.entry)) for skip in skips)

    def _remove(self, deleted: list[Item], unlisted: list[Item]) -> None:
        if deleted or unlisted:
            self._report.removed += self._writer.delete(deleted) + self._writer.unlist(unlisted)

    def _refit_if_due(self) -> None:
        if self._share:  # The other parts would go on with the old codes.
            return
        if self._coder.model.is_outgrown(*map(self._writer.count, MODALITIES)):
            self._coder.model = generations.recode(self._writer, self._coder.model)

    def _elsewhere(self, source: Source) -> Callable[[Entry], Item | None]:
        """Finds the item that an entry's file already is, through another source."""
        if all(other.path == source.path for other in self._writer.sources()):
            return lambda _entry: None

        @lru_cache(maxsize=1024)
        def by_place(name: str) -> dict[Path, Item]:
            return {
                located(item.file): item
                for item in self._writer.images_named(name)
                if item.source.path != source.path
            }

        def find(entry: Entry) -> Item | None:
            namesakes = by_place(entry.name)
            return namesakes.get(located(source.file(entry))) if namesakes else None

        return find
