"""A run of indexing: what is asked of it, and the order of its steps."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Partition, Rules
from hxman.index.feature_flags import FeatureFlags, FlagChanges
from hxman.index.stored_models import model_in, stored_form
from hxman.ingest import pending, spaces, unpacked
from hxman.ingest.enrichment import switch
from hxman.ingest.sync.partitions import note_part, warn_of_new_rules
from hxman.ingest.sync.sources import Lister, RuleChanges
from hxman.ingest.sync.synchronizer import IndexReport, Synchronizer, SyncOptions
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import BusyError, HxmanError
from hxman.models import recognition
from hxman.models.coding import Coders
from hxman.store.protocol import BACKBONE, MAIN, Store
from hxman.util.arrays import Floats


class ModelChoice(NamedTuple):
    """Of a model. What is None stays as it is."""

    file: str | os.PathLike[str] | None = None
    bits: int | None = None
    backbone: str | None = None
    fast: bool | None = None


@dataclass(frozen=True)
class IndexJob:
    """By default, it refreshes every source."""

    given: Sequence[Path] = ()
    choice: ModelChoice = field(default_factory=ModelChoice)
    rule_changes: RuleChanges = field(default_factory=lambda: RuleChanges(Rules(), False))
    flag_changes: FlagChanges = field(default_factory=FlagChanges)
    embeddings: Mapping[Path, Floats] = field(default_factory=dict)
    options: SyncOptions = field(default_factory=SyncOptions)
    files: Collection[Path] = ()
    """New or changed ones. If any are named, it may look at no others."""

    def on(self, store: Store, coders: Coders) -> IndexReport:
        share = self.options.share
        with editing(store, share) as editor:
            earlier = FeatureFlags.of(editor.store)
            extras = self.flag_changes.applied(earlier)
            if "speech" in extras and (self.flag_changes.speech_model or "speech" not in earlier):
                recognition.converted(extras.speech_model)  # A wrong name is told before the work.
            # Listed under the lock: a listing from before a long wait could undo newer work.
            lister = Lister(
                editor,
                self.given,
                extras.timed,
                in_full=bool(self.options.prune or share or extras != earlier),
            )
            found = (self.files and lister.around(self.files)) or lister.given(self.rule_changes)
            if MAIN not in editor.store.spaces:
                first = spaces.wanted_model(None, *self.choice)
                editor.store.add_space(MAIN, stored_form(first))
            current = model_in(editor.store)
            wanted = spaces.wanted_model(current, *self.choice)
            if share and wanted is not current:
                raise HxmanError(
                    "This part's --model, --bits, --backbone or --fast is not the collection's; "
                    "give all parts the same flags, or change the model in a run without --part."
                )
            if not found or wanted is not current or (extras != earlier and not share):
                rule_changes = None if self.given else self.rule_changes
                found += lister.others(rule_changes, is_patient=self.options.is_patient)
            lister.warn_of_idle(self.rule_changes)
            if share:
                warn_of_new_rules(editor.sources, [inventory.source for inventory in found])
            gone = switch(editor, earlier, extras, any_is_off=bool(self.flag_changes.off))
            covered = [editor.enrol(one.source) for one in found if share]
            note_part(editor.store, share, covered, is_done=False)
            indexer = Synchronizer(editor, current, extras, coders, self.options)
            for inventory in lister.behind_links():
                indexer.update(inventory)
            indexer.use(wanted, found, self.embeddings)
            indexer.sync(found)
            note_part(
                editor.store, share, [f.source for f in found if f.focus is None], is_done=True
            )
            report = indexer.finish(self.given)
            if any(map(unpacked.may_have_changed, found)):
                unpacked.hold(editor, store.location)
            return replace(report, removed=report.removed + gone, stale=report.stale + lister.stale)


@contextmanager
def editing(store: Store, share: Partition | None = None) -> Iterator[IndexWriter]:
    with store.write(share=share) as writer, (editor := IndexWriter(writer)).purging():
        yield editor


def tidy_up(store: Store) -> None:
    """Do what writes by key have made due. A run that is at work will do it anyway."""
    with suppress(BusyError), store.write(wait=False) as writer:
        pending.encode_in_every_space(IndexWriter(writer))
        for role in {MAIN, BACKBONE} & writer.spaces.keys():
            spaces.refitted_if_due(writer, model_in(writer, role), role)
