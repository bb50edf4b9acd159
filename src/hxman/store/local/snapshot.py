"""Reading a folder: one state of the catalogue, with the files that belong to it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import reduce
from itertools import islice
from typing import TypeAlias

import numpy as np

from hxman.core.features import Coded, Mode
from hxman.core.records import Record
from hxman.hamming.search import Searchable
from hxman.schema.conditions import (
    AFTER_ALL,
    AllOf,
    AnyOf,
    Condition,
    Covers,
    Has,
    InSpace,
    Not,
    beginning,
    has,
)
from hxman.store.local.database import Database
from hxman.store.local.loaded import LoadedRevision
from hxman.store.local.postings import OF_EVERY_RECORD, PACKED, terms_in, terms_in_order
from hxman.store.protocol import Rows, Space, VectorField
from hxman.util.arrays import Bools, Floats, Ints

_MASKS_KEPT = 32  # Each takes a byte for every slot.
_MAX_MATCHES_SORTED = 20_000  # With more, it is quicker to walk through all records in order.
_MAX_TERMS_A_STEP = 4096
_WIDENING = 4  # How much deeper each further scan looks.

_Weights: TypeAlias = tuple[tuple[Condition, float], ...]


class LocalSnapshot:
    """A folder's `Snapshot`. It answers a condition with a mask, a boolean for each slot."""

    def __init__(self, db: Database, loaded: LoadedRevision | None = None) -> None:
        self._db = db
        self._loaded_revision = loaded
        self._last_coverage: tuple[_Weights, Floats] | None = None

    @property
    def spaces(self) -> Mapping[str, Space]:
        with self._consistent():
            return {role: files.space for role, files in self._loaded.files_by_role.items()}

    def model(self, space: Space) -> bytes:
        return bytes(self._db.value("SELECT content FROM model_files WHERE space = ?", space.name))

    def notes(self, prefix: str) -> dict[str, str]:
        query = "SELECT name, value FROM notes WHERE name >= ? AND name < ?"
        return dict(self._db.run(query, prefix, prefix + AFTER_ALL))

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        return dict(self._db.look_up(names, "name, CAST(content AS BLOB)", "pictures", "name"))

    def blob_names(self, prefix: str) -> list[str]:
        query = "SELECT name FROM pictures WHERE name >= ? AND name < ?"
        return [name for (name,) in self._db.run(query, prefix, prefix + AFTER_ALL)]

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        with self._consistent():
            return [self._count(condition) for condition in conditions]

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        with self._consistent():
            return self._tally(terms_in(self._db, beginning(prefix)), self._mask(only))

    def tally_in_order(
        self, prefix: str, only: Condition, most: int, *, descending: bool = False
    ) -> dict[str, int]:
        counts: dict[str, int] = {}
        with self._consistent(), closing(terms_in_order(self._db, prefix, descending)) as terms:
            mask = self._mask(only)
            step = most
            while len(counts) < most and (batch := list(islice(terms, step))):
                counts |= self._tally(batch, mask)
                step = min(2 * step, _MAX_TERMS_A_STEP)
        return dict(islice(counts.items(), most))

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        with self._consistent():
            mask = self._mask(only)
            slots = np.flatnonzero(mask)
            if len(slots) <= _MAX_MATCHES_SORTED:
                found = self._db.look_up(slots.tolist(), "sequence, found.id", "records", "slot")
                return [item_id for _, item_id in sorted(found, reverse=newest)[:most]]
            direction = "DESC" if newest else "ASC"
            query = f"SELECT slot, id FROM records ORDER BY sequence {direction}"
            with closing(self._db.run(query)) as in_order:
                matches = (item_id for slot, item_id in in_order if mask[slot])
                return list(islice(matches, most))

    def records(self, ids: Sequence[int]) -> list[Record]:
        # As bytes: a damaged body may not be UTF-8, and it is for its checksum to say so.
        found = self._db.look_up(ids, "found.id, sequence, CAST(body AS BLOB)", "records", "id")
        return [Record(item_id, order, body.decode("latin-1")) for item_id, order, body in found]

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        with self._consistent():
            slot_of = dict(self._db.look_up(ids, "found.id, slot", "records", "id"))
            placements = self._loaded.placements(self._db, vector_field)
        # Each item has a range of the placements. All of them are read from the files at once.
        slots = np.array(list(slot_of.values()), placements.slots.dtype)
        starts = np.searchsorted(placements.slots, slots)
        sizes = np.searchsorted(placements.slots, slots, "right") - starts
        row_numbers = placements.rows[_joined_ranges(starts, sizes)]
        code_map, vector_map = self._loaded.maps[vector_field]
        codes = code_map.rows[row_numbers]
        vectors = vector_map.rows[row_numbers]
        codes_agree = code_map.are_sound(row_numbers).tolist()
        vectors_agree = vector_map.are_sound(row_numbers).tolist()
        found = {}
        start = 0
        for item_id, size in zip(slot_of, sizes.tolist(), strict=True):
            span = slice(start, start + size)
            start += size
            if size:
                found[item_id] = Rows.checked(
                    codes[span], vectors[span], all(codes_agree[span]), all(vectors_agree[span])
                )
        return found

    def nearest(
        self,
        vector_field: VectorField,
        query: Coded,
        k: int,
        mode: Mode,
        only: Condition,
        *,
        exact: bool,
    ) -> list[int]:
        mask = self._mask(only)
        placements = self._loaded.placements(self._db, vector_field)
        slot_of_row = placements.slot_of_row
        if placements.is_identity:
            allowed = mask[: len(slot_of_row)]
        else:
            allowed = np.append(mask, False).take(slot_of_row)  # Slot -1 takes the False.
        if not allowed.any():
            return []
        code_map, vector_map = self._loaded.maps[vector_field]
        blocks = self._loaded.blocks(vector_field)
        searchable = Searchable(blocks, code_map.rows, vector_map.rows, allowed)
        cost_of = _best_slots(searchable, slot_of_row, query, k, mode)
        found = self._db.look_up(cost_of, "slot, sequence, found.id", "records", "slot")
        ranked = sorted((cost_of[slot], order, item_id) for slot, order, item_id in found)
        return [item_id for _, _, item_id in ranked[:k]]

    def _consistent(self) -> AbstractContextManager[None]:
        """Meanwhile `_loaded` agrees with the catalogue. For a reader it always does."""
        return nullcontext()

    @property
    def _loaded(self) -> LoadedRevision:
        if self._loaded_revision is None:
            self._loaded_revision = LoadedRevision(self._db)
        return self._loaded_revision

    def _tally(self, terms: Sequence[str], mask: Bools) -> dict[str, int]:
        counts = {}
        for term, slots in self._loaded.postings.lists(self._db, terms).items():
            if count := np.count_nonzero(mask.take(np.frombuffer(slots, PACKED))):
                counts[term] = int(count)
        return counts

    def _count(self, condition: Condition) -> int:
        if isinstance(condition, Has) and len(condition.terms) == 1:
            return self._loaded.postings.count(self._db, *condition.terms)
        return int(np.count_nonzero(self._mask(condition)))

    def _mask(self, condition: Condition) -> Bools:
        """Return which slots meet a condition. Others may hold the same array."""
        masks = self._loaded.masks
        mask = masks.pop(condition, None)
        if mask is None:
            mask = self._new_mask(condition)
        masks[condition] = mask
        for oldest in list(masks)[:-_MASKS_KEPT]:
            masks.pop(oldest, None)
        return mask

    def _new_mask(self, condition: Condition) -> Bools:
        match condition:
            case AllOf(()):
                return self._mask(has(OF_EVERY_RECORD))
            case AllOf(conditions):
                return reduce(np.logical_and, map(self._mask, conditions))
            case Not(opposite):
                return self._mask(has(OF_EVERY_RECORD)) & ~self._mask(opposite)
            case Covers(weights, least):
                return self._coverage(weights) >= least
        mask = np.zeros(self._loaded.slot_count, bool)
        self._mark(condition, mask)
        return mask

    def _mark(self, condition: Condition, mask: Bools) -> None:
        """Set the slots that meet a condition. A range's many alternatives thus share one mask."""
        match condition:
            case AllOf() | Not() | Covers():
                mask |= self._new_mask(condition)
            case AnyOf(conditions):
                for alternative in conditions:
                    self._mark(alternative, mask)
            case InSpace(name):
                for space, modality in self._loaded.maps:
                    if space.name == name:
                        mask[self._loaded.placements(self._db, (space, modality)).slots] = True
            case _:
                mask[self._loaded.postings.slots(self._db, condition)] = True

    def _coverage(self, weights: _Weights) -> Floats:
        """Sum the weights that each slot earns. A search asks again with other thresholds."""
        if self._last_coverage is None or self._last_coverage[0] != weights:
            sums = np.zeros(self._loaded.slot_count, np.float32)
            for condition, weight in weights:
                sums[np.flatnonzero(self._mask(condition))] += np.float32(weight)
            self._last_coverage = weights, sums
        return self._last_coverage[1]


def _best_slots(
    searchable: Searchable, slot_of_row: Ints, query: Coded, k: int, mode: Mode
) -> dict[int, float]:
    """Return the `k` slots with the best rows, and all that tie with the last, with their costs.

    An item may have many rows, so the scan goes deeper until it has passed the last such slot.
    """
    depth = 2 * k if mode == "hamming" else k + 1  # Distances tie far more often than cosines.
    while True:
        ranked = searchable.search(query, depth, mode)
        costs = (ranked.distances if mode == "hamming" else -ranked.scores).tolist()
        cost_of: dict[int, float] = {}
        for slot, cost in zip(slot_of_row[ranked.rows].tolist(), costs, strict=True):
            cost_of.setdefault(slot, cost)
        last_cost = max(list(cost_of.values())[:k])
        has_seen_all = len(costs) < depth
        has_passed_last = len(cost_of) >= k and costs[-1] > last_cost
        if has_seen_all or has_passed_last:
            return {slot: cost for slot, cost in cost_of.items() if cost <= last_cost}
        depth *= _WIDENING


def _joined_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Return the numbers of several ranges, end to end."""
    offsets = np.cumsum(sizes) - sizes
    numbers: Ints = np.repeat(starts - offsets, sizes) + np.arange(sizes.sum())
    return numbers
