"""Reading: one state of the catalogue, with the files that belong to it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import reduce
from itertools import islice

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
from hxman.store.local.loaded import Loaded
from hxman.store.local.postings import OF_EVERY_RECORD, count_with, terms_in
from hxman.store.protocol import Rows, Space, VectorField
from hxman.util.arrays import Bools, Floats

_MASKS_KEPT = 32
_FEW_TO_SORT = 20_000


class LocalSnapshot:
    """See `hxman.store.protocol.Snapshot`."""

    def __init__(self, db: Database, loaded: Loaded | None = None) -> None:
        self._db, self._kept = db, loaded
        self._coverage: tuple[object, Floats] = None, np.zeros(0)

    @property
    def spaces(self) -> Mapping[str, Space]:
        with self._steady():
            return {role: files.space for role, files in self._loaded.by_role.items()}

    def model(self, space: Space) -> bytes:
        return bytes(self._db.value("SELECT content FROM model_files WHERE space = ?", space.name))

    def notes(self, prefix: str) -> dict[str, str]:
        query = "SELECT * FROM notes WHERE name >= ? AND name < ?"
        return dict(self._db.run(query, prefix, prefix + AFTER_ALL))

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        with self._steady():
            return [
                count_with(self._db, *one.terms)
                if isinstance(one, Has) and len(one.terms) == 1
                else int(np.count_nonzero(self._mask(one)))
                for one in conditions
            ]

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        with self._steady():
            mask = self._mask(only)
            lists = self._loaded.lists.of(self._db, terms_in(self._db, beginning(prefix)))
        counts = {t: np.count_nonzero(mask[np.frombuffer(own, "<u4")]) for t, own in lists.items()}
        return {term: int(count) for term, count in counts.items() if count}

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        return dict(self._db.each(names, "name, CAST(content AS BLOB)", "pictures", "name"))

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        with self._steady():
            if len(slots := np.flatnonzero(mask := self._mask(only))) <= _FEW_TO_SORT:
                found = self._db.each(slots.tolist(), "sequence, found.id", "records", "slot")
                return [item for _, item in sorted(found, reverse=newest)[:most]]
            query = f"SELECT slot, id FROM records ORDER BY sequence {'DESC' * newest}"
            with closing(self._db.run(query)) as in_order:
                return list(islice((item for slot, item in in_order if mask[slot]), most))

    def records(self, ids: Sequence[int]) -> list[Record]:
        found = self._db.each(ids, "found.id, sequence, CAST(body AS BLOB)", "records", "id")
        return [Record(item, order, body.decode("latin-1")) for item, order, body in found]

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        with self._steady():
            slot_of = dict(self._db.each(ids, "found.id, slot", "records", "id"))
            slots, rows, *_ = self._loaded.places(self._db, vector_field)
        asked = np.array(list(slot_of.values()), slots.dtype)
        starts, sizes = np.searchsorted(slots, asked), np.searchsorted(slots, asked, "right")
        sizes -= starts
        ends = np.cumsum(sizes)
        chosen = rows[np.repeat(starts - ends + sizes, sizes) + np.arange(sizes.sum())]
        codes, vectors = (mapped.rows[chosen] for mapped in self._loaded.maps[vector_field])
        sound = [mapped.are_sound(chosen).tolist() for mapped in self._loaded.maps[vector_field]]
        found = {}
        for item, size, end in zip(slot_of, sizes.tolist(), ends.tolist(), strict=True):
            if size:
                own = slice(end - size, end)
                found[item] = Rows.checked(codes[own], vectors[own], *(all(s[own]) for s in sound))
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
        loaded, mask = self._loaded, self._mask(only)
        *_, owners, are_the_slots = loaded.places(self._db, vector_field)
        allowed = mask[: len(owners)] if are_the_slots else np.append(mask, False).take(owners)
        if not allowed.any():
            return []
        codes, vectors = (mapped.rows for mapped in loaded.maps[vector_field])
        searchable = Searchable(loaded.blocks(vector_field), codes, vectors, allowed)
        parts = 2 * k if mode == "hamming" else k + 1  # Enough to see who ties for the last place.
        while True:
            ranked = searchable.search(query, parts, mode)
            costs = (ranked.distances if mode == "hamming" else -ranked.scores).tolist()
            cost_of: dict[int, float] = {}
            for slot, cost in zip(owners[ranked.rows].tolist(), costs, strict=True):
                cost_of.setdefault(slot, cost)
            last_cost = max(list(cost_of.values())[:k])
            if len(costs) < parts or (costs[-1] > last_cost and len(cost_of) >= k):
                break
            parts *= 4
        slots = [slot for slot, cost in cost_of.items() if cost <= last_cost]
        found = self._db.each(slots, "slot, sequence, found.id", "records", "slot")
        return [item for _, _, item in sorted((cost_of[s], order, i) for s, order, i in found)[:k]]

    def _steady(self) -> AbstractContextManager[None]:
        """While it holds, `_loaded` agrees with the catalogue. For a reader it always does."""
        return nullcontext()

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
                for vector_field in [
                    vector_field
                    for vector_field in self._loaded.maps
                    if vector_field[0].name == name
                ]:
                    mask[self._loaded.places(self._db, vector_field).slots] = True
            case _:
                mask[self._loaded.lists.slots(self._db, condition)] = True
        return mask

    def _covered(self, weights: tuple[tuple[str, float], ...]) -> Floats:
        if self._coverage[0] != weights:
            sums = np.zeros(self._loaded.slots, np.float32)
            for term, weight in weights:
                np.add.at(sums, self._loaded.lists.slots(self._db, has(term)), np.float32(weight))
            self._coverage = weights, sums
        return self._coverage[1]
