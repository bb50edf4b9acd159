"""What must change for a collection to mirror one source. No image is opened to find out."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import KINDS, Entry, Item, Kind, Layers, Listing, Skip, folder_of
from hxman.index.reader import IndexReader, deletion_note
from hxman.ingest import layers
from hxman.ingest.sync.cut_tables import why_incomplete
from hxman.ingest.sync.deletion_guard import Losses, Stored, judged
from hxman.media.image.files import READER_VERSION
from hxman.messages.notices import log
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import of_any_state, of_file, of_source
from hxman.sources.arrivals import is_being_written
from hxman.sources.inventory import MISSING, Exclusion, Inventory, signature_of
from hxman.sources.pairs import is_web_address
from hxman.util.arrays import batches
from hxman.util.text import digest

_MOST_FOLDERS_NAMED = 10_000


class ReadTask(NamedTuple):
    """An entry whose content has to be read."""

    entry: Entry
    """With what was written by key."""
    row: Entry
    """As its source gives it."""
    signature: str
    id: int
    """Of the item that it is already, or 0."""
    is_new: bool = True
    """It has no rows yet, though it may be an item that waits for them."""


@dataclass
class Plan:
    deleted: list[Item] = field(default_factory=list)
    """Items whose file is gone."""
    unlisted: list[Stored] = field(default_factory=list)
    """Items that this source no longer names, though another may."""
    relisted: list[tuple[Entry, Item]] = field(default_factory=list)
    """The content is stored already; what is said of it, or the source that says it, is new."""
    to_read: list[ReadTask] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    """Images that do not exist, or that failed before and have not changed."""
    emptied: dict[Path, list[Stored]] = field(default_factory=dict)
    unsettled: set[str] = field(default_factory=set)
    """Folders whose items are kept on trust."""
    postponed: list[Path] = field(default_factory=list)
    outdated_notes: list[str] = field(default_factory=list)
    is_refused: bool = False
    """A table looks cut off or is still growing, so its items stay as they are."""


class _Listed(NamedTuple):
    """One of the source's entries, beside what the collection has of it."""

    row: Entry
    entry: Entry
    """With what was written by key."""
    layers: Layers | None
    namesake: Item | None
    """An item with its key that the source does not list yet."""


class Planner:
    """The plan touches only what `is_own`. Whether the source is unmounted or cut off is judged by
    all of it, or a small part would doubt every deletion.
    """

    def __init__(
        self,
        catalogue: IndexReader,
        found: Inventory,
        is_own: Callable[[str, str], bool],
        *,
        is_patient: bool = False,
    ) -> None:
        """One that `is_patient` leaves files that are being written for another time."""
        self._is_patient = is_patient
        self._catalogue, self._found, self._source = catalogue, found, found.source
        self._is_own: Callable[[Entry], bool] = lambda entry: is_own(entry.path, entry.text)
        self._unreadable = set(found.unreadable)

    def plan(self, skips: list[Skip], *, prune: bool) -> Plan:
        stored, found = self._stored(), self._found
        if cause := why_incomplete(self._catalogue, found, stored, prune=prune):
            log.warning("%s", cause)
            return Plan(skips=skips, unsettled={*found.fingerprints}, is_refused=True)
        plan, unseen = Plan(), {one[1].entry.identity: one for one in stored}
        # A run that stalled may have added an item once more, after its successor did.
        twice = [one for one in stored if unseen[one[1].entry.identity] is not one]
        present = self._kinds_elsewhere(stored)
        failed, missing, gained = {skip.path: skip for skip in skips}, [], 0
        plan.skips = [skip for skip in skips if folder_of(skip.path) in found.unchanged]
        for listed in self._listed(plan, unseen):
            entry = listed.entry
            if (signature := self.signature(entry)) != MISSING:
                present.update([entry.kind, "text"] if entry.key else [entry.kind])
                gained += (own := unseen.pop(entry.identity, None)) is None
                if self._is_own(entry):
                    self._note(
                        plan, listed, signature, own, failed.get(entry.path) if signature else None
                    )
                continue
            if entry.key and not prune:  # Its row is still there, with a slip in its path.
                unseen.pop(entry.identity, None)
            if self._is_own(entry):
                missing.append(Skip(entry.path, self._why_missing(entry)))
        plan.skips += missing if found.entries or found.unchanged or prune or not stored else skips
        newly_missing = [skip for skip in missing if failed.get(skip.path) != skip]
        self._report_missing(newly_missing, all_of_them=present <= {"text"})
        if found.focus is not None:
            self._join_other_sources(plan)
            return plan

        is_excluded = Exclusion(self._source.rules.exclude)
        excluded = [one for one in unseen.values() if is_excluded(one[1].entry.path)]
        plan.unlisted = self._own([*twice, *excluded])
        lost = [one for one in unseen.values() if not is_excluded(one[1].entry.path)]
        if not (losses := judged(lost, found, present, gained, prune=prune)):
            return Plan(unlisted=plan.unlisted, skips=skips, unsettled={*found.fingerprints})
        self._note_losses(plan, lost, losses)
        self._join_other_sources(plan)
        return plan

    def signature(self, entry: Entry) -> str:
        if entry.kind == "text" or not entry.path:
            return ""
        if (own := signature_of(os.path.join(self._source.root, entry.path))) == MISSING:
            return own
        beside = [
            (file.name, signature_of(file)) for file in self._found.sidecars.get(entry.path, [])
        ]
        own += f" {READER_VERSION}" + f" {entry.kind}" * (entry.kind != "image")
        return own + (f" {digest(repr(beside))[:12]}" if beside else "")

    def _listed(self, plan: Plan, stored: Mapping[tuple[str, str, int], Stored]) -> list[_Listed]:
        """As writing and deleting by key have left them."""
        rows = self._found.entries
        if not any(row.key for row in rows):
            return [_Listed(row, row, None, None) for row in rows]
        deleted = self._catalogue.deleted_rows(self._source)
        namesakes = self._catalogue.by_key(
            r.key for r in rows if r.key and r.identity not in stored
        )
        listed = []
        for row in rows:
            own = stored.get(row.identity)
            if deleted and (note := deletion_note(self._source, row.key)) in deleted:
                if not own and deleted[note] == layers.row_digest(row):
                    continue
                plan.outdated_notes.append(note)
            namesake = namesakes.get(row.key)
            listed.append(
                _Listed(row, *layers.with_row(own[0] if own else namesake, row), namesake)
            )
        return listed

    def _own(self, stored: list[Stored]) -> list[Stored]:
        return [one for one in stored if self._is_own(one[1].entry)]

    def _note_losses(self, plan: Plan, lost: list[Stored], losses: Losses) -> None:
        plan.emptied = {folder: self._own(held) for folder, held in losses.emptied.items()}
        if len(losses.gone) < len(lost):
            plan.unsettled |= {listing.entry.folder for _, listing in lost}
        for item, listing in self._own(losses.gone):
            files = (source.file(entry.path) for source, entry in item.listings)
            if item.kind != "text" and all(signature_of(file) == MISSING for file in files):
                plan.deleted.append(item)
            else:
                plan.unlisted.append((item, listing))

    def _stored(self) -> list[Stored]:
        """All but those of unchanged folders."""
        source, found = self._source, self._found
        if found.focus is not None:
            own = [Listing(source, entry) for entry in found.entries]
            return self._catalogue.listed_by(source, has(*(of_file(o.entry.kind, o) for o in own)))
        folders = {*found.fingerprints, *self._catalogue.fingerprints(source)} - found.unchanged
        few = found.unchanged and len(folders) <= _MOST_FOLDERS_NAMED
        only = has(*(of_source(source, folder) for folder in folders)) if few else None
        listed = self._catalogue.listed_by(source, only)
        return [one for one in listed if one[1].entry.folder not in found.unchanged]

    def _kinds_elsewhere(self, stored: list[Stored]) -> set[Kind]:
        """Those that the unchanged folders hold."""
        if not self._found.unchanged:
            return set()
        own, here = has(of_source(self._source)), Counter(item.kind for item, _ in stored)
        counts = self._catalogue.store.count([all_of(own, of_any_state(kind)) for kind in KINDS])
        return {kind for kind, count in zip(KINDS, counts, strict=True) if count > here[kind]}

    def _note(
        self, plan: Plan, listed: _Listed, signature: str, own: Stored | None, skip: Skip | None
    ) -> None:
        row, entry = listed.row, listed.entry
        known = own[0] if own else listed.namesake
        is_relisted = not own or (own[1].entry, own[0].layers) != (entry, listed.layers)
        is_changed = own is None or own[0].signature != signature or own[1].entry.path != entry.path
        if skip and skip.signature == signature:
            plan.skips.append(skip)
        elif (
            is_changed
            and self._is_patient
            and entry.path
            and is_being_written(self._source.file(entry.path))
        ):
            plan.unsettled.add(entry.folder)
            plan.postponed.append(self._source.file(entry.path))
        elif known and entry.kind == "image" and not entry.path:  # The collection keeps its copy.
            if is_relisted:
                plan.relisted.append((row, known))
        elif own is None:
            plan.to_read.append(ReadTask(entry, row, signature, known.id if known else 0))
        elif is_changed or own[1].entry.text != entry.text:  # Stored decomposed.
            if entry.path in self._unreadable:
                row = entry = own[1].entry
            plan.to_read.append(ReadTask(entry, row, signature, own[0].id, own[0].is_waiting))
        elif is_relisted and entry.path not in self._unreadable:
            plan.relisted.append((row, own[0]))

    def _join_other_sources(self, plan: Plan) -> None:
        """A new file may be an item already, through another source."""
        if not self._catalogue.sources[1:]:
            return
        tasks, plan.to_read = plan.to_read, []
        for batch in batches(tasks):
            new = [t.entry for t in batch if t.entry.kind != "text" and not (t.id or t.entry.key)]
            files = {e.path: of_file("image", Listing(self._source, e)) for e in new}
            known = {
                of_file("image", listing): item
                for item in (self._catalogue.find(has(*files.values())) if files else ())
                for listing in item.listings
            }
            for task in batch:
                item = (
                    known.get(files.get(task.entry.path, ""))
                    if task.signature and not task.entry.key
                    else None
                )
                if item and (item.signature == task.signature or item.is_waiting):
                    plan.relisted.append((task.entry, item))
                if not item:
                    plan.to_read.append(task)
                elif item.signature != task.signature:
                    plan.to_read.append(task._replace(id=item.id, is_new=item.is_waiting))

    def _why_missing(self, entry: Entry) -> str:
        if is_web_address(entry.path):
            return "a web address, and hxman downloads no images"
        return "a broken link" if os.path.islink(self._source.file(entry.path)) else "no such file"

    def _report_missing(self, skips: list[Skip], all_of_them: bool) -> None:
        if not skips:
            return
        first, reason = self._source.shown(skips[0].path), skips[0].reason
        if all_of_them and len(skips) > 1 and not is_web_address(first):
            message = (
                "No image named in %s exists, such as %s; paths must be absolute or relative to it."
            )
            log.warning(message, self._source.path, first)
        else:
            more = f"; and {len(skips) - 1:,} more that hxman info lists" if skips[1:] else ""
            log.warning("Skipped %s: %s%s.", first, reason, more)
