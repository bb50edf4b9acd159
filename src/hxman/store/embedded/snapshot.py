"""Reading: one state of the catalogue, with the files that belong to it."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import islice

import numpy as np

from hxman.arrays import Bools, Floats
from hxman.features import Coded, Mode
from hxman.index.search import Searchable
from hxman.records import Record
from hxman.store.embedded.database import Database
from hxman.store.embedded.loaded import Loaded
from hxman.store.embedded.postings import OF_EVERY_RECORD, count_with, slots_with
from hxman.store.protocol import Rows, Shelf, Space
from hxman.terms.conditions import (
    AFTER_ALL,
    AllOf,
    AnyOf,
    Condition,
    Covers,
    Has,
    InSpace,
    Not,
    has,
)

_MASKS_KEPT = 32
_FEW_TO_SORT = 20_000


class EmbeddedSnapshot:
    """See `hxman.store.protocol.Snapshot`."""

    def __init__(self, db: Database, loaded: Loaded | None = None) -> None:
        self._db, self._kept = db, loaded
        self._coverage: tuple[object, Floats] = None, np.zeros(0)

    @property
    def spaces(self) -> Mapping[str, Space]:
        return {role: files.space for role, files in self._loaded.by_role.items()}

    def model(self, space: Space) -> bytes:
        return bytes(self._db.value("SELECT content FROM model_files WHERE space = ?", space.name))

    def notes(self, prefix: str) -> dict[str, str]:
        query = "SELECT * FROM notes WHERE name >= ? AND name < ?"
        return dict(self._db.run(query, prefix, prefix + AFTER_ALL))

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        return [
            count_with(self._db, *one.terms)
            if isinstance(one, Has) and len(one.terms) == 1
            else int(np.count_nonzero(self._mask(one)))
            for one in conditions
        ]

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        mask = self._mask(only)
        if len(slots := np.flatnonzero(mask)) <= _FEW_TO_SORT:
            found = self._db.each(slots.tolist(), "sequence, found.id", "records", "slot")
            return [item for _, item in sorted(found, reverse=newest)[:most]]
        in_order = f"SELECT slot, id FROM records ORDER BY sequence {'DESC' * newest}"
        return list(islice((item for slot, item in self._db.run(in_order) if mask[slot]), most))

    def records(self, ids: Sequence[int]) -> list[Record]:
        found = self._db.each(ids, "found.id, sequence, CAST(body AS BLOB)", "records", "id")
        return [Record(item, order, body.decode("latin-1")) for item, order, body in found]

    def rows(self, shelf: Shelf, ids: Sequence[int]) -> dict[int, Rows]:
        slot_of = dict(self._db.each(ids, "found.id, slot", "records", "id"))
        slots, rows = self._loaded.placements(self._db, shelf)
        asked = np.array(list(slot_of.values()), np.intp)
        starts, sizes = np.searchsorted(slots, asked), np.searchsorted(slots, asked, "right")
        sizes -= starts
        ends = np.cumsum(sizes)
        chosen = rows[np.repeat(starts - ends + sizes, sizes) + np.arange(sizes.sum())]
        codes, vectors = (mapped.rows[chosen] for mapped in self._loaded.maps[shelf])
        sound = [mapped.are_sound(chosen).tolist() for mapped in self._loaded.maps[shelf]]
        found = {}
        for item, size, end in zip(slot_of, sizes.tolist(), ends.tolist(), strict=True):
            if size:
                own = slice(end - size, end)
                found[item] = Rows.checked(codes[own], vectors[own], *(all(s[own]) for s in sound))
        return found

    def nearest(
        self, shelf: Shelf, query: Coded, k: int, mode: Mode, only: Condition, *, exact: bool
    ) -> list[int]:
        loaded, owners = self._loaded, self._loaded.owners(self._db, shelf)
        allowed = np.append(self._mask(only), False).take(owners)
        if not allowed.any():
            return []
        codes, vectors = (mapped.rows for mapped in loaded.maps[shelf])
        searchable, parts = Searchable(loaded.blocks(shelf), codes, vectors, allowed), k
        while True:
            best = searchable.search(query, parts, mode).rows
            if len(slots := list(dict.fromkeys(owners[best].tolist()))) >= k or len(best) < parts:
                return [row[0] for row in self._db.each(slots[:k], "found.id", "records", "slot")]
            parts *= 4

    @property
    def _loaded(self) -> Loaded:
        self._kept = self._kept or Loaded(self._db)
        return self._kept

    def _mask(self, condition: Condition) -> Bools:
        """Which slots meet it. Others may hold the same array."""
        masks = self._loaded.masks
        if (mask := masks.pop(condition, None)) is None:
            mask = self._new_mask(condition)
        masks[condition] = mask
        for oldest in list(masks)[:-_MASKS_KEPT]:
            masks.pop(oldest, None)
        return mask

    def _new_mask(self, condition: Condition) -> Bools:
        mask = np.zeros(self._loaded.slots, bool)
        match condition:
            case AllOf(each):
                return reduce(np.logical_and, map(self._mask, each or [has(OF_EVERY_RECORD)]))
            case AnyOf(each):
                for one in each:
                    mask |= self._new_mask(one)
            case Not(opposite):
                return self._mask(has(OF_EVERY_RECORD)) & ~self._mask(opposite)
            case Covers(weights, least):
                return self._covered(weights) >= least
            case InSpace(name):
                for shelf in [shelf for shelf in self._loaded.maps if shelf[0].name == name]:
                    mask[self._loaded.placements(self._db, shelf)[0]] = True
            case _:
                mask[slots_with(self._db, condition)] = True
        return mask

    def _covered(self, weights: tuple[tuple[str, float], ...]) -> Floats:
        if self._coverage[0] != weights:
            sums = np.zeros(self._loaded.slots, np.float32)
            for term, weight in weights:
                np.add.at(sums, slots_with(self._db, has(term)), np.float32(weight))
            self._coverage = weights, sums
        return self._coverage[1]
