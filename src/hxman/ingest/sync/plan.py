"""What must change for a collection to mirror one source. No image is opened to find out."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import KINDS, Entry, Item, Kind, Layers, Listing, Skip, folder_of
from hxman.index.reader import IndexReader, ListedItem
from hxman.ingest import layers
from hxman.ingest.sidecars import sidecars_of
from hxman.ingest.sync.cut_tables import why_incomplete
from hxman.ingest.sync.deletion_guard import Losses, judge
from hxman.ingest.sync.held_rows import HeldRows
from hxman.ingest.sync.partitions import Ownership
from hxman.media.image.files import READER_VERSION
from hxman.messages.notices import pass_on, warn
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import of_any_state, of_file, of_source
from hxman.sources.arrivals import is_being_written
from hxman.sources.inventory import MISSING, Exclusion, Inventory, signature_of
from hxman.sources.pairs import is_web_address
from hxman.util.arrays import batches
from hxman.util.text import digest

_MOST_FOLDERS_NAMED = 10_000
"""With more changed folders than this, it is quicker to read all the source's items."""


class ReadTask(NamedTuple):
    """An entry whose content has to be read."""

    entry: Entry
    """With what was written by key."""
    row: Entry
    """As its source gives it."""
    signature: str
    id: int
    """The id of its item, or 0 if it has none yet."""
    is_new: bool = True
    """Whether it has no vectors yet. It may be an item that waits for them."""


@dataclass
class Plan:
    """The difference between a source and the collection."""

    deleted: list[Item] = field(default_factory=list)
    """Items whose file is gone."""
    unlisted: list[ListedItem] = field(default_factory=list)
    """Items that this source no longer names, though another may."""
    relisted: list[tuple[Entry, Item]] = field(default_factory=list)
    """The content is stored already; what is said of it, or the source that says it, is new."""
    to_read: list[ReadTask] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    """Images that do not exist, or that failed before and have not changed."""
    emptied: dict[Path, list[ListedItem]] = field(default_factory=dict)
    """The items under each folder that has turned up empty."""
    unsettled: set[str] = field(default_factory=set)
    """Folders whose items are kept on trust, and which the next listing must go through."""
    postponed: list[Path] = field(default_factory=list)
    """Files that are still being written."""
    outdated_notes: list[str] = field(default_factory=list)
    is_refused: bool = False
    """A table looks cut off or is still growing, so the source's items stay as they are."""


class _Wanted(NamedTuple):
    """What one of the source's entries should become."""

    row: Entry
    entry: Entry
    """The row, with what was written by key."""
    layers: Layers | None = None
    namesake: Item | None = None
    """An item with its key that the source does not list yet."""


def file_signature(found: Inventory, entry: Entry) -> str:
    """The size and time of an entry's file and sidecars. While it holds, nothing is read again."""
    if entry.kind == "text" or not entry.path:
        return ""
    signature = signature_of(os.path.join(found.source.root, entry.path))
    if signature == MISSING:
        return MISSING
    signature += f" {READER_VERSION}"
    if entry.kind != "image":
        signature += f" {entry.kind}"
    if sidecars := found.sidecars.get(entry.path):
        of_sidecars = [(file.name, signature_of(file)) for file in sidecars]
        signature += f" {digest(repr(of_sidecars))[:12]}"
    return signature


class Planner:
    """Makes one plan.

    The plan touches only the entries that fall to this partition. But whether the source is
    unmounted or cut off is judged by all of it, or a small partition would doubt every deletion.
    """

    def __init__(
        self,
        index: IndexReader,
        found: Inventory,
        ownership: Ownership,
        *,
        prune: bool = False,
        is_patient: bool = False,
    ) -> None:
        """A planner that `is_patient` leaves files that are being written for another time."""
        self._index = index
        self._found = found
        self._source = found.source
        self._ownership = ownership
        self._prune = prune
        self._is_patient = is_patient
        self._unreadable = set(found.unreadable)
        self._plan = Plan()
        self._stored = self._read_stored()
        self._unseen = {listed.listing.entry.identity: listed for listed in self._stored}
        """The stored items that the source has not shown so far."""
        self._present_kinds = self._kinds_in_unchanged_folders()
        self._gained = 0

    def plan(self, earlier_skips: list[Skip]) -> Plan:
        found, plan = self._found, self._plan
        all_folders = set(found.fingerprints)
        if cause := why_incomplete(self._index, found, self._stored, prune=self._prune):
            pass_on(cause)
            return Plan(skips=earlier_skips, unsettled=all_folders, is_refused=True)

        # A job that stalled may have added an item once more, after its successor did.
        doubles = [s for s in self._stored if self._unseen[s.listing.entry.identity] is not s]
        self._go_through_entries(earlier_skips)
        if found.focus is None:
            excluded, lost = self._excluded_and_lost()
            plan.unlisted = self._own([*doubles, *excluded])
            losses = judge(lost, found, self._present_kinds, self._gained, prune=self._prune)
            if losses is None:
                return Plan(
                    unlisted=plan.unlisted,
                    skips=earlier_skips,
                    unsettled=all_folders,
                    is_refused=True,
                )
            has_lost_all_rows = lost and not (found.is_folder or found.entries or found.unchanged)
            plan.is_refused = bool(has_lost_all_rows and not losses.gone)
            self._plan_losses(lost, losses)
        self._join_other_sources()
        return plan

    def _go_through_entries(self, earlier_skips: list[Skip]) -> None:
        found, plan = self._found, self._plan
        skipped = {skip.path: skip for skip in earlier_skips}
        plan.skips = [skip for skip in earlier_skips if folder_of(skip.path) in found.unchanged]
        missing = []
        for wanted in self._wanted():
            entry = wanted.entry
            signature = file_signature(found, entry)
            if signature != MISSING:
                self._plan_entry(wanted, signature, skipped.get(entry.path) if signature else None)
                continue
            if entry.key and not self._prune:  # Its row is still there, with a slip in its path.
                self._unseen.pop(entry.identity, None)
            if self._is_own(entry):
                missing.append(Skip(entry.path, self._why_missing(entry)))
        has_turned_up_empty = self._stored and not (found.entries or found.unchanged or self._prune)
        plan.skips += earlier_skips if has_turned_up_empty else missing
        self._warn_of_missing([skip for skip in missing if skipped.get(skip.path) != skip])

    def _wanted(self) -> list[_Wanted]:
        """The source's entries, as writing and deleting by key have left them."""
        rows = self._found.entries
        if not any(row.key for row in rows):
            return [_Wanted(row, row) for row in rows]
        held_rows = HeldRows(self._index, self._source)
        new_keys = [row.key for row in rows if row.key and row.identity not in self._unseen]
        namesakes = self._index.by_key(new_keys)
        wanted = []
        for row in rows:
            stored = self._unseen.get(row.identity)
            namesake = namesakes.get(row.key)
            if not stored and held_rows.holds_back(row, namesake):
                continue
            self._plan.outdated_notes += held_rows.notes_outdated_by(row)
            item = stored.item if stored else namesake
            entry, its_layers = layers.with_row(item, row, self._index.settings)
            wanted.append(_Wanted(row, entry, its_layers, namesake))
        own_files = {Path(w.entry.path) for w in wanted if w.entry.path not in ("", w.row.path)}
        for file, sidecars in sidecars_of(own_files).items():
            self._found.sidecars[file.as_posix()] = sidecars
        return wanted

    def _plan_entry(self, wanted: _Wanted, signature: str, earlier_skip: Skip | None) -> None:
        """For an entry whose file, if it has one, exists."""
        entry, plan = wanted.entry, self._plan
        stored = self._unseen.pop(entry.identity, None)
        self._present_kinds.add(entry.kind)
        if entry.key:  # It holds its own text.
            self._present_kinds.add("text")
        if stored is None:
            self._gained += 1
        if not self._is_own(entry):
            return
        if earlier_skip and earlier_skip.signature == signature:
            plan.skips.append(earlier_skip)
        elif self._must_wait(entry, signature, stored):
            plan.unsettled.add(entry.folder)
            plan.postponed.append(self._source.file(entry.path))
        elif stored:
            self._plan_known_entry(wanted, signature, stored)
        elif wanted.namesake and _is_uploaded(entry):
            plan.relisted.append((wanted.row, wanted.namesake))
        else:
            item_id = wanted.namesake.id if wanted.namesake else 0
            plan.to_read.append(ReadTask(entry, wanted.row, signature, item_id))

    def _plan_known_entry(self, wanted: _Wanted, signature: str, stored: ListedItem) -> None:
        row, entry = wanted.row, wanted.entry
        item, old_entry = stored.item, stored.listing.entry
        # Its caption or its table could not be read, so what is said of it now is not all.
        is_partial = entry.path in self._unreadable
        # The identity goes by the text's normal spelling, and an early release stored others.
        has_new_content = _has_changed(entry, signature, stored) or old_entry.text != entry.text
        if has_new_content and not _is_uploaded(entry):
            if is_partial:
                row = entry = old_entry
            self._plan.to_read.append(ReadTask(entry, row, signature, item.id, item.is_waiting))
        elif (old_entry, item.layers) != (entry, wanted.layers) and not is_partial:
            self._plan.relisted.append((row, item))

    def _must_wait(self, entry: Entry, signature: str, stored: ListedItem | None) -> bool:
        if not (self._is_patient and entry.path):
            return False
        is_changed = stored is None or _has_changed(entry, signature, stored)
        return is_changed and is_being_written(self._source.file(entry.path))

    def _excluded_and_lost(self) -> tuple[list[ListedItem], list[ListedItem]]:
        is_excluded = Exclusion(self._source.rules.exclude)
        excluded, lost = [], []
        for listed in self._unseen.values():
            if is_excluded(listed.listing.entry.path):
                excluded.append(listed)
            else:
                lost.append(listed)
        return excluded, lost

    def _plan_losses(self, lost: list[ListedItem], losses: Losses) -> None:
        plan = self._plan
        plan.emptied = {folder: self._own(held) for folder, held in losses.emptied.items()}
        if len(losses.gone) < len(lost):
            plan.unsettled |= {listing.entry.folder for _, listing in lost}
        for listed in self._own(losses.gone):
            item = listed.item
            files = (source.file(entry.path) for source, entry in item.listings)
            if item.kind != "text" and all(signature_of(file) == MISSING for file in files):
                plan.deleted.append(item)
            else:
                plan.unlisted.append(listed)

    def _join_other_sources(self) -> None:
        """A file that is new to this source may be an item already, through another."""
        if len(self._index.sources) < 2:
            return
        plan = self._plan
        tasks, plan.to_read = plan.to_read, []
        for batch in batches(tasks):
            known = self._items_of_new_files(batch)
            for task in batch:
                item = known.get(task.entry.path) if task.signature and not task.entry.key else None
                if item is None:
                    plan.to_read.append(task)
                    continue
                if item.signature == task.signature or item.is_waiting:
                    plan.relisted.append((task.entry, item))
                if item.signature != task.signature:
                    plan.to_read.append(task._replace(id=item.id, is_new=item.is_waiting))

    def _items_of_new_files(self, tasks: list[ReadTask]) -> dict[str, Item]:
        """By the files' paths within this source."""
        terms = {
            task.entry.path: of_file("image", Listing(self._source, task.entry))
            for task in tasks
            if task.entry.kind != "text" and not (task.id or task.entry.key)
        }
        items = {
            of_file("image", listing): item
            for item in self._index.with_terms(terms.values())
            for listing in item.listings
        }
        return {path: items[term] for path, term in terms.items() if term in items}

    def _read_stored(self) -> list[ListedItem]:
        """The source's items, apart from those in unchanged folders."""
        source, found = self._source, self._found
        if found.focus is not None:
            files = (of_file(entry.kind, Listing(source, entry)) for entry in found.entries)
            return self._index.listed_by(source, has(*files))
        changed = {*found.fingerprints, *self._index.notes.fingerprints(source)} - found.unchanged
        condition = None
        if found.unchanged and len(changed) <= _MOST_FOLDERS_NAMED:
            condition = has(*(of_source(source, folder) for folder in changed))
        stored = self._index.listed_by(source, condition)
        return [listed for listed in stored if listed.listing.entry.folder not in found.unchanged]

    def _kinds_in_unchanged_folders(self) -> set[Kind]:
        if not self._found.unchanged:
            return set()
        in_source = has(of_source(self._source))
        totals = self._index.store.count([all_of(in_source, of_any_state(kind)) for kind in KINDS])
        in_changed = Counter(item.kind for item, _ in self._stored)
        return {kind for kind, total in zip(KINDS, totals, strict=True) if total > in_changed[kind]}

    def _is_own(self, entry: Entry) -> bool:
        return self._ownership(entry.path, entry.text)

    def _own(self, stored: list[ListedItem]) -> list[ListedItem]:
        return [listed for listed in stored if self._is_own(listed.listing.entry)]

    def _why_missing(self, entry: Entry) -> str:
        """The reason is stored, so it is in English."""
        if is_web_address(entry.path):
            return "a web address, and hxman downloads no images"
        return "a broken link" if os.path.islink(self._source.file(entry.path)) else "no such file"

    def _warn_of_missing(self, skips: list[Skip]) -> None:
        if not skips:
            return
        first = self._source.shown(skips[0].path)
        reason = skips[0].reason
        if len(skips) == 1:
            warn("sync.skipped_one", file=first, reason=reason)
        elif self._present_kinds <= {"text"} and not is_web_address(first):
            warn("sync.no_image_exists", table=self._source.path, file=first)
        else:
            warn("sync.skipped_several", file=first, reason=reason, others=len(skips) - 1)


def _has_changed(entry: Entry, signature: str, stored: ListedItem) -> bool:
    return stored.item.signature != signature or stored.listing.entry.path != entry.path


def _is_uploaded(entry: Entry) -> bool:
    """Whether it shows a picture of which the collection keeps the only copy."""
    return entry.kind == "image" and not entry.path
