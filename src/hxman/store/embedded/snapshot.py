"""Reading: one state of the catalogue, with the files that belong to it."""

import numpy as np

from hxman.arrays import Bools, Codes, Floats, Ints, restore
from hxman.features import Coded, Modality, Mode
from hxman.index.search import Searchable
from hxman.items import Filter, Hit, Item, Skip, Source, hit_of
from hxman.store.embedded.catalogue import Catalogue
from hxman.store.embedded.filters import passing_rows
from hxman.store.embedded.loaded import Loaded

_FILTERS_KEPT = 8


class EmbeddedSnapshot:
    """See `hxman.store.protocol.Snapshot`."""

    def __init__(self, catalogue: Catalogue, loaded: Loaded) -> None:
        self._catalogue, self._loaded = catalogue, loaded

    @property
    def generation(self) -> str:
        return self._loaded.generation.name

    def model(self) -> bytes:
        return self._catalogue.model(self._loaded.generation)

    def count(self, modality: Modality, only: Filter | None = None) -> int:
        return int(np.count_nonzero(self._allowed(modality, only)))

    def sources(self) -> list[Source]:
        return list(self._catalogue.sources().values())

    def skipped_count(self) -> int:
        return int(self._catalogue.value("SELECT count(*) FROM skips"))

    def skips(self, source: Source) -> list[Skip]:
        return self._catalogue.skips(source)

    def search(
        self,
        modality: Modality,
        query: Coded,
        k: int,
        mode: Mode,
        only: Filter | None = None,
        *,
        exact: bool = False,
    ) -> list[Hit]:
        loaded, allowed = self._loaded, self._allowed(modality, only)
        rows = Searchable(
            loaded.blocks(modality), loaded.codes[modality], loaded.vectors[modality], allowed
        )
        ranked = rows.search(query, k, mode)
        listed = self._at(modality, ranked.rows)
        found = zip(listed.values(), ranked.scores.tolist(), ranked.distances.tolist(), strict=True)
        return [hit_of(*result) for result in found]

    def item(self, item_id: int) -> list[Item]:
        return self._catalogue.items("WHERE item = ? ORDER BY source", item_id)

    def listings(self, modality: Modality) -> list[Item]:
        return self._catalogue.items("WHERE modality = ? ORDER BY row, source", modality)

    def newest(self, modality: Modality, count: int, only: Filter | None = None) -> list[int]:
        rows = np.flatnonzero(self._allowed(modality, only))[::-1][:count]
        return list(self._at(modality, rows))

    def with_digest(self, modality: Modality, digest: str) -> list[Item]:
        return self._catalogue.items("WHERE digest = ? AND +modality = ?", digest, modality)

    def partners(self, item_id: int) -> list[Item]:
        clause = """
        WHERE (name, source, path) IN (
            SELECT name, source, path FROM entries WHERE item = ?1 AND length(path)
        ) AND +modality != (SELECT modality FROM items WHERE id = ?1) GROUP BY +item
        """
        return self._catalogue.items(clause, item_id)

    def codes(self, modality: Modality, ids: Ints | list[int]) -> Codes:
        return self._loaded.codes[modality][self._catalogue.rows(ids)]

    def vectors(self, modality: Modality, ids: Ints | list[int]) -> Floats:
        return restore(self._loaded.vectors[modality][self._catalogue.rows(ids)])

    def are_intact(self, modality: Modality, ids: list[int]) -> bool:
        loaded, rows = self._loaded, self._catalogue.rows(ids)
        codes, vectors = loaded.generation.files(modality)
        return codes.vouches_for(loaded.codes[modality][rows], rows) and vectors.vouches_for(
            loaded.vectors[modality][rows], rows
        )

    def _at(self, modality: Modality, rows: Ints) -> dict[int, list[Item]]:
        """For each of these rows in turn, its item's id and listings."""
        query = (
            "SELECT items.id FROM json_each(?) AS wanted "
            "CROSS JOIN items ON modality = ? AND row = wanted.value"
        )
        ids = self._catalogue.numbers(query, str(rows.tolist()), modality).tolist()
        listed: dict[int, list[Item]] = {item_id: [] for item_id in ids}
        clause = "WHERE item IN (SELECT value FROM json_each(?)) ORDER BY source"
        for item in self._catalogue.items(clause, str(ids)):
            listed[item.id].append(item)
        return listed

    def _allowed(self, modality: Modality, only: Filter | None) -> Bools:
        live, kept = self._loaded.live[modality], self._loaded.passing
        if only is None:
            return live
        if (passing := kept.get((modality, only))) is None:
            if len(kept) >= _FILTERS_KEPT:
                kept.clear()
            passing = kept[modality, only] = passing_rows(self._catalogue, modality, live, only)
        return passing
