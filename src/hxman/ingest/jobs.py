"""A run of indexing: what is asked of it, and the order of its steps."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Rules, Share
from hxman.index.feature_flags import Extras, Switches
from hxman.index.reader import Editor
from hxman.ingest import pending, spaces, unpacked
from hxman.ingest.enrichment import switch
from hxman.ingest.sync.partitions import note_part, warn_of_new_rules
from hxman.ingest.sync.sources import Amendment, Lister
from hxman.ingest.sync.synchronizer import Indexer, IndexReport, Manner
from hxman.messages.errors import BusyError, HxmanError
from hxman.models import recognition
from hxman.models.coding import Coders
from hxman.store.protocol import BACKBONE, MAIN, Store
from hxman.util.arrays import Floats


class Choice(NamedTuple):
    """Of a model. What is None stays as it is."""

    file: str | os.PathLike[str] | None = None
    bits: int | None = None
    backbone: str | None = None
    fast: bool | None = None


@dataclass(frozen=True)
class Run:
    """By default, it refreshes every source."""

    given: Sequence[Path] = ()
    choice: Choice = field(default_factory=Choice)
    amendment: Amendment = field(default_factory=lambda: Amendment(Rules(), False))
    switches: Switches = field(default_factory=Switches)
    embeddings: Mapping[Path, Floats] = field(default_factory=dict)
    manner: Manner = field(default_factory=Manner)
    files: Collection[Path] = ()
    """New or changed ones. If any are named, it may look at no others."""

    def on(self, store: Store, coders: Coders) -> IndexReport:
        share = self.manner.share
        with editing(store, share) as editor:
            earlier = Extras.of(editor.store)
            extras = self.switches.applied(earlier)
            if "speech" in extras and (self.switches.speech_model or "speech" not in earlier):
                recognition.converted(extras.speech_model)  # A wrong name is told before the work.
            # Listed under the lock: a listing from before a long wait could undo newer work.
            lister = Lister(
                editor,
                self.given,
                extras.timed,
                in_full=bool(self.manner.prune or share or extras != earlier),
            )
            found = (self.files and lister.around(self.files)) or lister.given(self.amendment)
            if MAIN not in editor.store.spaces:
                first = spaces.wanted_model(None, *self.choice)
                editor.store.add_space(MAIN, spaces.stored_form(first))
            current = spaces.model_in(editor.store)
            wanted = spaces.wanted_model(current, *self.choice)
            if share and wanted is not current:
                raise HxmanError(
                    "This part's --model, --bits, --backbone or --fast is not the collection's; "
                    "give all parts the same flags, or change the model in a run without --part."
                )
            if not found or wanted is not current or (extras != earlier and not share):
                amendment = None if self.given else self.amendment
                found += lister.others(amendment, is_patient=self.manner.is_patient)
            lister.warn_of_idle(self.amendment)
            if share:
                warn_of_new_rules(editor.sources, [inventory.source for inventory in found])
            gone = switch(editor, earlier, extras, any_is_off=bool(self.switches.off))
            covered = [editor.enrol(one.source) for one in found if share]
            note_part(editor.store, share, covered, is_done=False)
            indexer = Indexer(editor, current, extras, coders, self.manner)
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
def editing(store: Store, share: Share | None = None) -> Iterator[Editor]:
    with store.write(share=share) as writer, (editor := Editor(writer)).purging():
        yield editor


def tidy_up(store: Store) -> None:
    """Do what writes by key have made due. A run that is at work will do it anyway."""
    with suppress(BusyError), store.write(wait=False) as writer:
        pending.encode_in_every_space(Editor(writer))
        for role in {MAIN, BACKBONE} & writer.spaces.keys():
            spaces.refitted_if_due(writer, spaces.model_in(writer, role), role)
