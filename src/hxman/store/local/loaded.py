"""What is kept in memory between searches. Safe to share between threads."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hxman.core.features import MODALITIES
from hxman.hamming.blocks import CodeBlocks
from hxman.schema.conditions import Condition, Has
from hxman.store.local.database import Database, mark_of
from hxman.store.local.postings import Lists
from hxman.store.local.rows import Mapped
from hxman.store.local.spaces import SpaceFiles, placements_name, spaces_in
from hxman.store.protocol import Shelf
from hxman.util.arrays import Bools, Ints

_layout_lock = threading.Lock()


class Places(NamedTuple):
    slots: Ints
    """Sorted, and each as often as it has rows."""
    rows: Ints
    owners: Ints
    """Each row's slot; -1 for a row that no longer counts."""
    are_the_slots: bool
    """Whether row n is that of slot n, as it is where items were only added."""


class Loaded:
    """One revision. It takes over from an `earlier` one whatever has not changed since."""

    def __init__(self, db: Database, earlier: "Loaded | None" = None) -> None:
        self.revision = db.value("SELECT revision FROM counters")
        self.slots: int = db.value("SELECT coalesce(max(slot), -1) + 1 FROM records")
        self.by_role = spaces_in(db)
        self.files = {files.space: files for files in self.by_role.values()}
        self.maps: dict[Shelf, list[Mapped]] = {}
        self.masks: dict[Condition, Bools] = {}
        self.lists = Lists()
        self._places: dict[Shelf, Places] = {}
        names = [files.codes_name for files in self.files.values()]
        kept = earlier._layouts if earlier else {}
        self._layouts: dict[str, dict[str, CodeBlocks]] = {n: kept.get(n, {}) for n in names}
        if earlier and (changed := db.changed_since(earlier.revision)) is not None:
            self._take_over(earlier, changed)
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        for shelf in {(s, modality) for s in self.files for modality in MODALITIES} - {*self.maps}:
            self.maps[shelf] = [file.map() for file in self.files[shelf[0]].of(shelf[1])]

    def places(self, db: Database, shelf: Shelf) -> Places:
        if shelf not in self._places:
            slots, rows = np.ascontiguousarray(
                self.files[shelf[0]].placements(db, shelf[1]).T, "i4"
            )
            owners = np.full(len(self.maps[shelf][0].rows), -1, np.intp)
            owners[rows] = slots
            is_plain = len(owners) == len(slots) and np.array_equal(owners, np.arange(len(owners)))
            self._places[shelf] = Places(slots, rows, owners, is_plain)
        return self._places[shelf]

    def blocks(self, shelf: Shelf) -> CodeBlocks:
        """The codes as the scan wants them. Only rows added since the last search are read."""
        codes, layouts = self.maps[shelf][0].rows, self._layouts[self.files[shelf[0]].codes_name]
        with _layout_lock:
            blocks = layouts.get(shelf[1]) or CodeBlocks.of(codes)
            blocks = layouts[shelf[1]] = blocks.extended(codes[blocks.count :])
        return replace(blocks, count=len(codes))  # A newer revision may have loaded more.

    def _take_over(self, earlier: "Loaded", changed: set[int]) -> None:
        """A new map of a file would fault in every page of a shortlist again."""
        self.lists = earlier.lists.without(changed)
        for condition, mask in earlier.masks.copy().items() if earlier.slots == self.slots else ():
            if isinstance(condition, Has) and changed.isdisjoint(map(mark_of, condition.terms)):
                self.masks[condition] = mask
        for shelf, maps in earlier.maps.items():
            files: SpaceFiles | None = self.files.get(space := shelf[0])
            if files and files.of(shelf[1]) == earlier.files[space].of(shelf[1]):
                self.maps[shelf] = maps
                if shelf in earlier._places and mark_of(placements_name(shelf[1])) not in changed:
                    self._places[shelf] = earlier._places[shelf]
