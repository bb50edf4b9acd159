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
from hxman.store.protocol import VectorField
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
        self.maps: dict[VectorField, list[Mapped]] = {}
        self.masks: dict[Condition, Bools] = {}
        self.lists = Lists()
        self._places: dict[VectorField, Places] = {}
        names = [files.codes_name for files in self.files.values()]
        kept = earlier._layouts if earlier else {}
        self._layouts: dict[str, dict[str, CodeBlocks]] = {n: kept.get(n, {}) for n in names}
        if earlier and (changed := db.changed_since(earlier.revision)) is not None:
            self._take_over(earlier, changed)
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        for vector_field in {(s, modality) for s in self.files for modality in MODALITIES} - {
            *self.maps
        }:
            self.maps[vector_field] = [
                file.map() for file in self.files[vector_field[0]].of(vector_field[1])
            ]

    def places(self, db: Database, vector_field: VectorField) -> Places:
        if vector_field not in self._places:
            slots, rows = np.ascontiguousarray(
                self.files[vector_field[0]].placements(db, vector_field[1]).T, "i4"
            )
            owners = np.full(len(self.maps[vector_field][0].rows), -1, np.intp)
            owners[rows] = slots
            is_plain = len(owners) == len(slots) and np.array_equal(owners, np.arange(len(owners)))
            self._places[vector_field] = Places(slots, rows, owners, is_plain)
        return self._places[vector_field]

    def blocks(self, vector_field: VectorField) -> CodeBlocks:
        """The codes as the scan wants them. Only rows added since the last search are read."""
        codes, layouts = (
            self.maps[vector_field][0].rows,
            self._layouts[self.files[vector_field[0]].codes_name],
        )
        with _layout_lock:
            blocks = layouts.get(vector_field[1]) or CodeBlocks.of(codes)
            blocks = layouts[vector_field[1]] = blocks.extended(codes[blocks.count :])
        return replace(blocks, count=len(codes))  # A newer revision may have loaded more.

    def _take_over(self, earlier: "Loaded", changed: set[int]) -> None:
        """A new map of a file would fault in every page of a shortlist again."""
        self.lists = earlier.lists.without(changed)
        for condition, mask in earlier.masks.copy().items() if earlier.slots == self.slots else ():
            if isinstance(condition, Has) and changed.isdisjoint(map(mark_of, condition.terms)):
                self.masks[condition] = mask
        for vector_field, maps in earlier.maps.items():
            files: SpaceFiles | None = self.files.get(space := vector_field[0])
            if files and files.of(vector_field[1]) == earlier.files[space].of(vector_field[1]):
                self.maps[vector_field] = maps
                if (
                    vector_field in earlier._places
                    and mark_of(placements_name(vector_field[1])) not in changed
                ):
                    self._places[vector_field] = earlier._places[vector_field]
