"""Bringing a collection in step with its sources, and committing as it goes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import KINDS, MEDIA, Kind, Listing, Partition, Skip, folder_of
from hxman.index.reader import ListedItem
from hxman.ingest import changes, layers
from hxman.ingest.changes import Update
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.sync import bookkeeping, held_rows
from hxman.ingest.sync.cut_tables import note_table_ends
from hxman.ingest.sync.ingestor import Ingestor
from hxman.ingest.sync.partitions import ownership
from hxman.ingest.sync.plan import Plan, Planner, ReadTask
from hxman.ingest.sync.waiting import announce
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import of_key_digest, of_kind, of_source
from hxman.sources.inventory import Inventory, Scope
from hxman.sources.listing import list_source

FEW_TO_WAIT_FOR = 100
"""A source with no more new photos than this has them encoded straight away."""
_PHOTOS_A_VIDEO = 20
"""A video takes about as long to encode as this many photos."""


@dataclass
class IndexReport:
    """What one call of `Collection.add` did."""

    added: int = 0
    """How many items are new."""
    updated: int = 0
    """How many items have changed."""
    removed: int = 0
    """How many items have left the results."""
    skipped: set[str] = field(default_factory=set)
    """The files that could not be read."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many files of each other kind the folders hold."""
    failed: list[str] = field(default_factory=list)
    """The tables that were given, and none of whose images could be read."""
    stale: list[str] = field(default_factory=list)
    """The tables that have a fault or look cut off, so that none of their changes was taken."""
    postponed: set[Path] = field(default_factory=set, repr=False)
    """The files that a watch has left for later, as they are still being written."""


class SyncOptions(NamedTuple):
    """How a job mirrors its sources."""

    prune: bool = False
    """Whether to delete even what looks only out of reach."""
    partition: Partition | None = None
    is_patient: bool = False
    """Whether files that are being written are left for another job."""


@dataclass
class _Work:
    """What is left to do for one source."""

    found: Inventory
    plan: Plan
    skips: list[Skip] = field(default_factory=list)
    """The files that failed when they were read."""


class Synchronizer:
    """Plans each source, applies what needs no reading, and has the rest read."""

    def __init__(self, pipeline: Pipeline, options: SyncOptions) -> None:
        self._index = pipeline.index
        self._options = options
        self._ingestor = Ingestor(pipeline)
        self._report = IndexReport()

    @property
    def report(self) -> IndexReport:
        """What it has done so far."""
        return replace(
            self._report,
            added=self._report.added + self._ingestor.added,
            updated=self._report.updated + self._ingestor.updated,
            removed=self._report.removed + self._ingestor.removed,
        )

    def update(self, found: Inventory) -> None:
        """Bring the items that the source has already in step, and add none."""
        work = self._begin(found)
        work.plan.to_read = [task for task in work.plan.to_read if not task.is_new]
        self._read(work, *KINDS)

    def sync(self, inventories: Sequence[Inventory]) -> None:
        """Mirror sources. All their photos can be found by words before the long work begins."""
        works = []
        for found in inventories:
            work = self._begin(found)
            files = [task for task in work.plan.to_read if task.entry.kind != "text"]
            texts = [task for task in work.plan.to_read if task.entry.kind == "text"]
            if _effort(files) > FEW_TO_WAIT_FOR:
                work.plan.to_read = announce(self._index, found, files) + texts
            else:
                self._read(work, *MEDIA)  # Now, since the next source's plan must know of them.
            works.append(work)
        for work in works:
            self._read(work, "image")
        for work in works:
            self._read(work, *KINDS)
            self._end(work)
        for work in works:
            for folder, held in work.plan.emptied.items():
                self._settle_emptied(folder, held)

    def _begin(self, found: Inventory) -> _Work:
        """Make a source's plan, and carry out all of it that needs no file read."""
        index, options = self._index, self._options
        found.source = index.enrol(found.source)
        source = found.source
        is_own = ownership(options.partition, source)
        earlier_skips = [
            skip
            for skip in index.notes.skips(source)
            if is_own(skip.path, "") and (found.focus is None or skip.path in found.focus)
        ]
        planner = Planner(index, found, is_own, prune=options.prune, is_patient=options.is_patient)
        plan = planner.plan(earlier_skips)

        # Until the end, so that a stopped job leaves no folder looking as if it were done.
        folders = {*found.fingerprints, *index.notes.fingerprints(source)}
        self._note_fingerprints(found, unsettled=folders - found.unchanged)
        bookkeeping.replace_skips(index, source, plan.skips, earlier_skips)
        if plan.outdated_notes:
            with index.store.transaction():
                index.store.note(dict.fromkeys(plan.outdated_notes))
        self._apply(found, plan)
        return _Work(found, plan)

    def _apply(self, found: Inventory, plan: Plan) -> None:
        index, report, source = self._index, self._report, found.source
        held_rows.note_superseded(index, [item for _, item in plan.relisted], source)
        listed = partial(layers.listed, settings=index.settings)
        index.apply(
            Update(item.id, partial(listed, listing=Listing(source, row)))
            for row, item in plan.relisted
        )
        report.added += sum(not item.listings for _, item in plan.relisted)
        report.updated += sum(source in dict(item.listings) for _, item in plan.relisted)
        report.removed += bookkeeping.retire(index, plan.deleted)
        report.removed += index.apply(map(changes.unlisting, plan.unlisted))
        report.postponed.update(plan.postponed)
        if not plan.is_refused:
            note_table_ends(index, found)
        elif str(source.path) not in report.stale:
            report.stale.append(str(source.path))

    def _read(self, work: _Work, *kinds: Kind) -> None:
        for kind in kinds:
            if tasks := [task for task in work.plan.to_read if task.entry.kind == kind]:
                done = self._done_already(work.found, tasks)
                work.skips += self._ingestor.read(work.found, tasks, done)
        work.plan.to_read = [task for task in work.plan.to_read if task.entry.kind not in kinds]

    def _done_already(self, found: Inventory, tasks: Sequence[ReadTask]) -> int:
        """For the progress bar. A partition cannot tell how many of the items are its own."""
        if self._options.partition:
            return 0
        to_read_again = sum(not task.is_new for task in tasks)
        return max(self._count(found, tasks[0].entry.kind) - to_read_again, 0)

    def _end(self, work: _Work) -> None:
        found, report = work.found, self._report
        worth_another_try = {folder_of(skip.path) for skip in work.skips if not skip.signature}
        self._note_fingerprints(found, unsettled=work.plan.unsettled | worth_another_try)
        skips = work.plan.skips + work.skips
        report.skipped.update(found.source.shown(skip.path) for skip in skips)
        report.passed_over += found.passed_over
        is_a_whole_table = not (found.is_folder or self._options.partition)
        if skips and is_a_whole_table and not self._count(found, *MEDIA):
            report.failed.append(str(found.source.path))

    def _note_fingerprints(self, found: Inventory, unsettled: set[str]) -> None:
        index, source = self._index, found.source
        if found.focus is not None:
            bookkeeping.unsettle(index, source, {entry.folder for entry in found.entries})
            return
        if self._options.partition:  # It has gone through only its own part of each folder.
            bookkeeping.put_fingerprints(index, source, None, found.passed_over)
            return
        fingerprints = found.fingerprints | dict.fromkeys(unsettled, bookkeeping.UNSETTLED)
        if fingerprints != index.notes.fingerprints(source):
            bookkeeping.put_fingerprints(index, source, fingerprints, found.passed_over)

    def _settle_emptied(self, folder: Path, held: list[ListedItem]) -> None:
        """What has turned up elsewhere was moved, and not unmounted."""
        reused = self._ingestor.reused
        moved = {listing.entry.path for item, listing in held if item.digest in reused}
        gone = [item for item, listing in held if listing.entry.path in moved]
        self._report.removed += bookkeeping.retire(self._index, gone)
        if len(gone) < len(held):
            warn("sync.folder_is_empty", folder=folder, count=len(held) - len(gone))

    def _count(self, found: Inventory, *kinds: Kind) -> int:
        condition = all_of(has(of_source(found.source)), has(*map(of_kind, kinds)))
        return self._index.count_matching(condition)


def _effort(tasks: Sequence[ReadTask]) -> int:
    """How many photos would take as long to encode as the new files among these."""
    new = [task for task in tasks if task.is_new]
    return sum(_PHOTOS_A_VIDEO if task.entry.kind == "video" else 1 for task in new)


def bring_back_superseded_rows(pipeline: Pipeline) -> int:
    """Mirror the tables that list a key which another table has let go of.

    Returns how many items came back thereby. The user has not named these tables, so none of
    the job's options holds for them.
    """
    index = pipeline.index
    due = held_rows.due_back(index)
    if not due:
        return 0
    keys = has(*(of_key_digest(held.key_digest) for held in due))
    before = index.count_matching(keys)
    scope = Scope(pipeline.flags.timed, other_sources={source.path for source in index.sources})
    for source in index.sources:
        notes = [held.note_name for held in due if held.source_key == source.key]
        if not notes:
            continue
        try:
            found = list_source(source.path, source.rules, scope)
        except (HxmanError, OSError):
            continue  # A job that covers that table names the fault.
        synchronizer = Synchronizer(pipeline, SyncOptions())
        synchronizer.sync([found])
        if not synchronizer.report.stale:
            index.store.note(dict.fromkeys(notes))
    return index.count_matching(keys) - before
