"""One run of indexing: bring a collection in step with its sources, committing as it goes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import KINDS, MEDIA, Kind, Listing, Partition, Skip, folder_of
from hxman.index.feature_flags import FeatureFlags
from hxman.ingest import layers, pending, spaces
from hxman.ingest.enrichment import examine
from hxman.ingest.ingestor import Ingestor
from hxman.ingest.sync.cut_tables import note_endings
from hxman.ingest.sync.deletion_guard import Stored
from hxman.ingest.sync.partitions import owned_by, warn_of_unseen
from hxman.ingest.sync.plan import Plan, Planner
from hxman.ingest.sync.sources import follow_move
from hxman.ingest.waiting import FEW_TO_WAIT_FOR, announce
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import log
from hxman.models.coding import Coders
from hxman.models.model import Model
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import of_kind, of_source
from hxman.sources.inventory import FolderFingerprint, Inventory
from hxman.util.arrays import Floats

_PHOTOS_A_VIDEO = 20


@dataclass
class IndexReport:
    """How many items a run dealt with."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: set[str] = field(default_factory=set)
    """The files that could not be read."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many files of each other kind its folders hold."""
    failed: list[str] = field(default_factory=list)
    """The tables given, none of whose images could be read."""
    stale: list[str] = field(default_factory=list)
    """The tables that have a fault or look cut off, so that none of their changes was taken."""
    postponed: set[Path] = field(default_factory=set, repr=False)
    """What a watch has left for later, as it is still being written."""


@dataclass
class _Work:
    """What is left to do for one source."""

    found: Inventory
    plan: Plan
    skips: list[Skip] = field(default_factory=list)
    """Of the files that were read."""


class SyncOptions(NamedTuple):
    prune: bool = False
    share: Partition | None = None
    is_patient: bool = False
    """Files that are being written are left for another run."""


class Synchronizer:
    def __init__(
        self,
        editor: IndexWriter,
        model: Model,
        extras: FeatureFlags,
        coders: Coders,
        options: SyncOptions,
    ) -> None:
        self._editor, self._extras, self._coders = editor, extras, coders
        self._prune, self._share, self._is_patient = options
        self._ingestor = Ingestor(editor, coders(model), not self._share, "thumbnails" in extras)
        self._report = IndexReport()

    def use(
        self, model: Model, found: Sequence[Inventory], embeddings: Mapping[Path, Floats]
    ) -> None:
        """For another model, `found` should cover every source, so no deleted file is sought."""
        earlier, coder = self._ingestor.coder.model, self._coders(model)
        if embeddings:
            coder.adopt(embeddings)
        if model is not earlier and model.can_recode(earlier):
            coder.model = spaces.recode(self._editor.store, model)
            log.info("Searches now use the new %d-bit codes.", model.bits)
        elif model is not earlier:
            for inventory in found:
                self.update(inventory)  # New files would be encoded twice.
            spaces.move(self._editor, coder)
        self._ingestor.coder = coder
        self._ingestor.refit_if_due()

    def update(self, found: Inventory) -> None:
        """Bring the items that it has in step, and add none."""
        work = self._planned(found)
        work.plan.to_read = [task for task in work.plan.to_read if not task.is_new]
        self._read(work, *KINDS)

    def sync(self, found: Sequence[Inventory]) -> None:
        """All sources' photos can be found by their words before the long work begins."""
        works = []
        for work in map(self._planned, found):
            files = [task for task in work.plan.to_read if task.entry.kind != "text"]
            effort = sum(
                _PHOTOS_A_VIDEO if t.entry.kind == "video" else 1 for t in files if t.is_new
            )
            if effort > FEW_TO_WAIT_FOR:
                texts = [task for task in work.plan.to_read if task.entry.kind == "text"]
                work.plan.to_read = announce(self._editor, work.found, files) + texts
            else:
                self._read(work, *MEDIA)  # The next source's plan must know of them.
            works.append(work)
        for work in works:
            self._read(work, "image")
        for work in works:
            self._read(work, *KINDS)
            self._sum_up(work)
        for folder, held in (one for work in works for one in work.plan.emptied.items()):
            self._settle_emptied(folder, held)

    def finish(self, given: Sequence[Path]) -> IndexReport:
        editor, report = self._editor, self._report
        if self._share:
            warn_of_unseen(editor.sources)
            log.info(
                "Part %d/%d is done. The collection is whole once every part has run.", *self._share
            )
        if editor.store.finish_partition():
            report.removed += sum(follow_move(editor, s) for s in editor.sources if s.path in given)
            unread = pending.encode(editor, self._ingestor.coder)
            report.skipped.update(item.name for item in unread)
            self._ingestor.may_refit = True
            self._ingestor.refit_if_due()
            spaces.keep_backbone_space(editor, self._ingestor.coder.model)
            examine(editor, self._extras, self._coders)
            self._ingestor.refit_if_due()
        ingestor = self._ingestor
        return replace(
            report,
            added=report.added + ingestor.added,
            updated=report.updated + ingestor.updated,
            removed=report.removed + ingestor.removed,
            failed=[path for path in report.failed if Path(path) in given],
        )

    def _planned(self, found: Inventory) -> _Work:
        """It also does all that needs no file read."""
        editor, report = self._editor, self._report
        source = found.source = editor.enrol(found.source)
        is_own = owned_by(self._share, source)
        old_skips = [skip for skip in editor.skips(source) if is_own(skip.path, "")]
        old_skips = [skip for skip in old_skips if found.focus is None or skip.path in found.focus]
        planner = Planner(editor, found, is_own, is_patient=self._is_patient)
        plan = planner.plan(old_skips, prune=self._prune)
        # Until the end, so that a stopped run leaves no folder looking as if it were done.
        self._note_fingerprints(
            found, {*found.fingerprints, *editor.fingerprints(source)} - found.unchanged
        )
        editor.change_skips(source, plan.skips, old_skips)
        if plan.outdated_notes:
            with editor.store.transaction():
                editor.store.note(dict.fromkeys(plan.outdated_notes))
        editor.edit(
            (item.id, partial(layers.listed, listing=Listing(source, row)))
            for row, item in plan.relisted
        )
        report.removed += editor.retire(plan.deleted) + editor.unlist(plan.unlisted)
        report.postponed.update(plan.postponed)
        report.updated += sum(source in dict(item.listings) for _, item in plan.relisted)
        report.added += sum(not item.listings for _, item in plan.relisted)
        if plan.is_refused and str(source.path) not in report.stale:
            report.stale.append(str(source.path))
        if not plan.is_refused:
            note_endings(editor, found)
        return _Work(found, plan)

    def _read(self, work: _Work, *kinds: Kind) -> None:
        for kind in kinds:
            if tasks := [task for task in work.plan.to_read if task.entry.kind == kind]:
                done = self._count(work.found, kind) - sum(not task.is_new for task in tasks)
                work.skips += self._ingestor.read(
                    work.found, tasks, 0 if self._share else max(done, 0)
                )
        work.plan.to_read = [task for task in work.plan.to_read if task.entry.kind not in kinds]

    def _note_fingerprints(self, found: Inventory, unsettled: set[str]) -> None:
        if found.focus is not None:
            self._editor.unsettle(found.source, {entry.folder for entry in found.entries})
            return
        fingerprints = found.fingerprints | {folder: FolderFingerprint("") for folder in unsettled}
        if self._share or fingerprints != self._editor.fingerprints(found.source):
            self._editor.put_fingerprints(
                found.source, None if self._share else fingerprints, found.passed_over
            )

    def _sum_up(self, work: _Work) -> None:
        found, skips = work.found, work.plan.skips + work.skips
        may_pass = {folder_of(skip.path) for skip in work.skips if not skip.signature}
        self._note_fingerprints(found, work.plan.unsettled | may_pass)
        self._report.skipped.update(found.source.shown(skip.path) for skip in skips)
        self._report.passed_over += found.passed_over
        if skips and not (found.is_folder or self._share or self._count(found, *MEDIA)):
            self._report.failed.append(str(found.source.path))

    def _settle_emptied(self, folder: Path, held: list[Stored]) -> None:
        """What has turned up elsewhere was moved, and not unmounted."""
        moved = {one.entry.path for item, one in held if item.digest in self._ingestor.returned}
        gone = [item for item, listing in held if listing.entry.path in moved]
        self._report.removed += self._editor.retire(gone)
        if kept := len(held) - len(gone):
            log.warning(
                "%s is empty, as an unmounted drive's folder is, so its %d items are kept; "
                "if they are gone for good, add --prune or delete that folder.",
                folder,
                kept,
            )

    def _count(self, found: Inventory, *kinds: Kind) -> int:
        listed = all_of(has(of_source(found.source)), has(*map(of_kind, kinds)))
        return self._editor.store.count([listed])[0]
