"""What is kept in memory between searches. Safe to share between threads."""

import threading
from dataclasses import replace

import numpy as np

from hxman.arrays import Bools, Ints
from hxman.features import MODALITIES
from hxman.index.blocks import CodeBlocks
from hxman.store.embedded.database import Database
from hxman.store.embedded.spaces import spaces_in
from hxman.store.protocol import Shelf
from hxman.terms.conditions import Condition

_layout_lock = threading.Lock()


class Loaded:
    """One revision. A new map of a file would fault in every page of a shortlist again."""

    def __init__(self, db: Database, earlier: "Loaded | None" = None) -> None:
        self.revision = db.value("SELECT revision FROM counters")
        self.slots: int = db.value("SELECT coalesce(max(slot), -1) + 1 FROM records")
        self.by_role = spaces_in(db)
        self.files = {files.space: files for files in self.by_role.values()}
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        self.maps = {
            (space, modality): [file.map() for file in files.of(modality)]
            for space, files in self.files.items()
            for modality in MODALITIES
        }
        self.masks: dict[Condition, Bools] = {}
        self._placements: dict[Shelf, Ints] = {}
        self._owners: dict[Shelf, Ints] = {}
        names = [files.codes_name for files in self.files.values()]
        kept = earlier._layouts if earlier else {}
        self._layouts: dict[str, dict[str, CodeBlocks]] = {n: kept.get(n, {}) for n in names}

    def placements(self, db: Database, shelf: Shelf) -> Ints:
        """The sorted slots, and below each of them one of its rows."""
        if shelf not in self._placements:
            pairs = self.files[shelf[0]].placements(db, shelf[1])
            self._placements[shelf] = np.ascontiguousarray(pairs.T, np.intp)
        return self._placements[shelf]

    def owners(self, db: Database, shelf: Shelf) -> Ints:
        """Each row's slot; -1 for a row that no longer counts."""
        if shelf not in self._owners:
            slots, rows = self.placements(db, shelf)
            owners = np.full(len(self.maps[shelf][0].rows), -1, np.intp)
            owners[rows] = slots
            self._owners[shelf] = owners
        return self._owners[shelf]

    def blocks(self, shelf: Shelf) -> CodeBlocks:
        """The codes as the scan wants them. Only rows added since the last search are read."""
        codes, layouts = self.maps[shelf][0].rows, self._layouts[self.files[shelf[0]].codes_name]
        with _layout_lock:
            blocks = layouts.get(shelf[1]) or CodeBlocks.of(codes)
            blocks = layouts[shelf[1]] = blocks.extended(codes[blocks.count :])
        return replace(blocks, count=len(codes))  # A newer revision may have loaded more.
