"""A job holds the collection for as long as it takes. This is the order of its steps."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hxman.core.items import Partition
from hxman.core.records import sealed
from hxman.index.feature_flags import FeatureFlags, FlagChanges
from hxman.index.notes import LINEAGE, UNFINISHED_JOBS
from hxman.index.stored_models import model_in, stored_form
from hxman.ingest import features, pending, retention, spaces, unpacked
from hxman.ingest.albums import join_album_copies
from hxman.ingest.configuration import index_stale_words
from hxman.ingest.model_choice import ModelChoice
from hxman.ingest.moves import move_to
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.rehoming import rehome_annotations
from hxman.ingest.stages import run_stages
from hxman.ingest.sync import partitions
from hxman.ingest.sync.lister import Lister, RuleChanges
from hxman.ingest.sync.sources import follow_move
from hxman.ingest.sync.synchronizer import (
    IndexReport,
    Synchronizer,
    SyncOptions,
    bring_back_superseded_rows,
)
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import BusyError, HxmanError
from hxman.messages.notices import inform
from hxman.models import recognition
from hxman.models.coding import Coders
from hxman.models.model import Model
from hxman.sources.inventory import Inventory
from hxman.store.protocol import BACKBONE, MAIN, JobLock, Store
from hxman.util.arrays import Floats


@dataclass(frozen=True)
class IndexJob:
    """What one `hxman index` is asked to do. By default, it refreshes every source."""

    given: Sequence[Path] = ()
    choice: ModelChoice = field(default_factory=ModelChoice)
    rule_changes: RuleChanges = field(default_factory=RuleChanges)
    flag_changes: FlagChanges = field(default_factory=FlagChanges)
    embeddings: Mapping[Path, Floats] = field(default_factory=dict)
    """Those of images that were encoded elsewhere."""
    options: SyncOptions = field(default_factory=SyncOptions)
    files: Collection[Path] = ()
    """New or changed files. If any are named, the job may look at no others."""
    resume_after_restart: bool = False
    """Whether the next server goes on with it, if it is interrupted."""

    def on(self, store: Store, coders: Coders) -> IndexReport:
        """Carry it out, once no other job holds the store."""
        with _holding(store, self.options.partition) as (index, lock):
            return _RunningJob(self, index, lock, store.location).run(coders)


class _RunningJob:
    def __init__(self, job: IndexJob, index: IndexWriter, lock: JobLock, location: str) -> None:
        self._job = job
        self._index = index
        self._lock = lock
        self._location = location
        self._partition = job.options.partition
        self._earlier_flags = FeatureFlags.of(index.store)
        self._flags = job.flag_changes.applied(self._earlier_flags)
        self._has_new_flags = self._flags != self._earlier_flags
        in_full = bool(job.options.prune or self._partition or self._has_new_flags)
        self._lister = Lister(index, job.given, self._flags.timed, in_full=in_full)

    def run(self, coders: Coders) -> IndexReport:
        job, index = self._job, self._index
        # All that may be refused comes before the work.
        self._check_speech_model()
        # Only now, under the lock: a listing from before a long wait could undo newer work.
        inventories = self._lister.around(job.files) or self._lister.given(job.rule_changes)
        current, wanted = self._models()
        inventories += self._other_sources(inventories, changes_model=wanted is not current)
        self._lister.warn_of_idle(job.rule_changes)

        features.set_flags(index, self._earlier_flags, self._flags)
        removed = features.take_back(index, self._flags) if job.flag_changes.off else 0
        self._begin_partition(inventories)
        self._note_unfinished(inventories)
        pipeline = Pipeline(index, coders, current)
        pipeline.may_refit = self._partition is None
        synchronizer = Synchronizer(pipeline, job.options)
        for found in self._lister.behind_links():
            synchronizer.update(found)
        self._switch_model(pipeline, synchronizer, wanted, inventories)
        synchronizer.sync(inventories)
        returned = 0 if self._partition else bring_back_superseded_rows(pipeline)
        self._end_partition(inventories)

        if self._lock.finish():
            given = [source for source in index.sources if source.path in job.given]
            removed += sum(follow_move(index, source) for source in given)
            rehome_and_join_albums(index)  # The stages may take hours.
            pipeline.may_refit = True
            features.add_or_drop_meaning_space(index.store, FeatureFlags.of(index.store))
            index_stale_words(index.store)
            run_stages(pipeline)
        self._note_finished(inventories)
        unpacked.hold_listed(index, self._location, inventories)

        report = synchronizer.report
        report.added += returned
        report.removed += removed
        report.skipped.update(item.name for item in pipeline.unreadable)
        report.failed = [path for path in report.failed if Path(path) in job.given]
        report.stale += self._lister.stale
        return report

    def _note_unfinished(self, inventories: Sequence[Inventory]) -> None:
        """Partitions have notes of their own."""
        changed = [found for found in inventories if found.entries and found.focus is None]
        if changed and not self._partition:
            names = [UNFINISHED_JOBS + self._index.enrol(found.source).key for found in changed]
            self._index.store.note(dict.fromkeys(names, sealed(self._job.resume_after_restart)))

    def _note_finished(self, inventories: Sequence[Inventory]) -> None:
        names = {UNFINISHED_JOBS + found.source.key for found in inventories if found.focus is None}
        noted = names & self._index.store.notes(UNFINISHED_JOBS).keys()
        if noted and not self._partition:
            self._index.store.note(dict.fromkeys(noted))

    def _check_speech_model(self) -> None:
        is_new = self._job.flag_changes.speech_model or "speech" not in self._earlier_flags
        if "speech" in self._flags and is_new:
            recognition.converted(self._flags.speech_model)

    def _models(self) -> tuple[Model, Model]:
        """The model that the collection has, and the one that it should have."""
        store, choice = self._index.store, self._job.choice
        if MAIN not in store.spaces:
            store.add_space(MAIN, stored_form(choice.applied(None)))
            store.note({LINEAGE: sealed(secrets.token_hex())})
        current = model_in(store)
        wanted = choice.applied(current)
        if self._partition and wanted is not current:
            raise HxmanError("partition.other_model")
        return current, wanted

    def _other_sources(self, listed: list[Inventory], *, changes_model: bool) -> list[Inventory]:
        """A job that names no source, or that changes the whole collection, covers them all."""
        job = self._job
        changes_flags = self._has_new_flags and not self._partition
        if listed and not (changes_model or changes_flags):
            return []
        rule_changes = RuleChanges() if job.given else job.rule_changes
        return self._lister.others(rule_changes, is_patient=job.options.is_patient)

    def _switch_model(
        self,
        pipeline: Pipeline,
        synchronizer: Synchronizer,
        wanted: Model,
        inventories: Sequence[Inventory],
    ) -> None:
        current = pipeline.model
        coder = pipeline.coders(wanted)
        if self._job.embeddings:
            coder.adopt(self._job.embeddings)
        if wanted is not current and wanted.can_recode(current):
            coder.model = spaces.recode(self._index.store, wanted)
            inform("move.recoded", bits=wanted.bits)
        elif wanted is not current:
            # No deleted file must be sought, and new files would be encoded twice.
            for found in inventories:
                synchronizer.update(found)
            move_to(pipeline, coder)
        pipeline.use(coder)
        pipeline.refit_if_due()

    def _begin_partition(self, inventories: Sequence[Inventory]) -> None:
        if self._partition:
            index = self._index
            partitions.warn_of_new_rules(index.sources, [found.source for found in inventories])
            sources = [index.enrol(found.source) for found in inventories]
            partitions.note_progress(index, self._partition, sources, is_done=False)

    def _end_partition(self, inventories: Sequence[Inventory]) -> None:
        mirrored = [found.source for found in inventories if found.focus is None]
        if self._partition is None:
            partitions.end_split(self._index, mirrored)
            return
        partitions.note_progress(self._index, self._partition, mirrored, is_done=True)
        partitions.warn_of_unseen(self._index.sources)
        inform("partition.done", number=self._partition.number, among=self._partition.among)


@contextmanager
def editing(store: Store) -> Iterator[IndexWriter]:
    """Hold the collection for a job that indexes nothing, such as the removal of a source."""
    with _holding(store, None) as (index, _):
        yield index


@contextmanager
def _holding(store: Store, partition: Partition | None) -> Iterator[tuple[IndexWriter, JobLock]]:
    with store.lock(partition) as lock:
        index = IndexWriter(lock.writer)
        retired_earlier = retention.purgeable(index)
        yield index, lock
        if index.store.spaces and lock.finish():
            rehome_and_join_albums(index)
            retention.purge(index, retired_earlier)


def rehome_and_join_albums(index: IndexWriter) -> None:
    """Do what depends on which items have come and gone in the whole collection."""
    rehome_annotations(index)
    join_album_copies(index)


def tidy_up(store: Store) -> None:
    """Do what writes by key have made due. A job that is at work will do it anyway."""
    with suppress(BusyError), store.write(wait=False) as writer:
        pending.encode_in_every_space(IndexWriter(writer))
        for role in {MAIN, BACKBONE} & writer.spaces.keys():
            spaces.refitted_if_due(writer, model_in(writer, role), role)
