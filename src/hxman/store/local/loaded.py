"""What is kept in memory between searches. Safe to share between threads."""

import threading
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from hxman.core.features import MODALITIES
from hxman.hamming.blocks import CodeBlocks
from hxman.schema.conditions import Condition, Has
from hxman.store.local.database import Database, mark_of
from hxman.store.local.postings import PostingsCache
from hxman.store.local.rows import MappedRows
from hxman.store.local.spaces import placements_name, spaces_in
from hxman.store.protocol import VectorField
from hxman.util.arrays import Bools, Ints

_blocks_lock = threading.Lock()


class Placements(NamedTuple):
    """Which rows of one vector field belong to which slots."""

    slots: Ints
    """Sorted, and each as often as it has rows."""
    rows: Ints
    """The row that goes with each of `slots`."""
    slot_of_row: Ints
    """-1 for a row that no longer counts."""
    is_identity: bool
    """Whether row n is that of slot n, as it is where items were only added."""


class LoadedRevision:
    """One revision of a folder. It takes over from an earlier one whatever has not changed."""

    def __init__(self, db: Database, earlier: "LoadedRevision | None" = None) -> None:
        self.revision = db.revision()
        self.slot_count = db.slot_count()
        self.files_by_role = spaces_in(db)
        self.maps: dict[VectorField, tuple[MappedRows, MappedRows]] = {}
        """The codes and the vectors."""
        self.masks: dict[Condition, Bools] = {}
        """The slots that meet the latest conditions, with the most recently used last."""
        self.postings = PostingsCache()
        self._files = {files.space: files for files in self.files_by_role.values()}
        self._placements: dict[VectorField, Placements] = {}
        # A file of codes only grows, so its blocks hold good in any revision that has the file.
        earlier_blocks = earlier._blocks if earlier else {}
        self._blocks: dict[str, dict[str, CodeBlocks]] = {
            files.codes_name: earlier_blocks.get(files.codes_name, {})
            for files in self._files.values()
        }
        if earlier:
            self._take_over(db, earlier)
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        for space, modality in product(self._files, MODALITIES):
            if (space, modality) not in self.maps:
                code_file, vector_file = self._files[space].of(modality)
                self.maps[space, modality] = code_file.map(), vector_file.map()

    def placements(self, db: Database, vector_field: VectorField) -> Placements:
        """Return the placements of a vector field, which are read on first use."""
        if vector_field not in self._placements:
            space, modality = vector_field
            files = self._files[space]
            slots, rows = np.ascontiguousarray(files.placements(db, modality).T, np.int32)
            row_count = files.counts[modality]
            slot_of_row = np.full(row_count, -1, np.intp)
            slot_of_row[rows] = slots
            all_count = row_count == len(slots)
            is_identity = all_count and np.array_equal(slot_of_row, np.arange(row_count))
            self._placements[vector_field] = Placements(slots, rows, slot_of_row, is_identity)
        return self._placements[vector_field]

    def blocks(self, vector_field: VectorField) -> CodeBlocks:
        """Return the codes as the scan wants them. Only rows that are new since then are read."""
        space, modality = vector_field
        codes = self.maps[vector_field][0].rows
        by_modality = self._blocks[self._files[space].codes_name]
        with _blocks_lock:
            known = by_modality.get(modality) or CodeBlocks.of(codes)
            blocks = known.extended(codes[known.count :])
            by_modality[modality] = blocks
        return replace(blocks, count=len(codes))  # A newer revision may have loaded more.

    def _take_over(self, db: Database, earlier: "LoadedRevision") -> None:
        changed = db.changed_since(earlier.revision)
        if changed is None:
            return
        self.postings = earlier.postings.without(changed)
        if earlier.slot_count == self.slot_count:
            for condition, mask in earlier.masks.copy().items():
                if isinstance(condition, Has) and changed.isdisjoint(map(mark_of, condition.terms)):
                    self.masks[condition] = mask
        # A new map of a file would fault in every page of a shortlist again.
        for vector_field, maps in earlier.maps.items():
            space, modality = vector_field
            files = self._files.get(space)
            if files is None or files.of(modality) != earlier._files[space].of(modality):
                continue
            self.maps[vector_field] = maps
            placements = earlier._placements.get(vector_field)
            if placements is not None and mark_of(placements_name(modality)) not in changed:
                self._placements[vector_field] = placements
