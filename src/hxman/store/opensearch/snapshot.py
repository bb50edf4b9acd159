"""Reading. The generation is fixed, and a document that a search found stays as it was seen."""

from collections.abc import Mapping, Sequence

from hxman.core.features import Coded, Mode
from hxman.core.records import Record
from hxman.schema.conditions import Condition, all_of
from hxman.store.opensearch.cells import is_outgrown
from hxman.store.opensearch.control_index import ControlIndex
from hxman.store.opensearch.documents import name_of
from hxman.store.opensearch.generation import Generation
from hxman.store.opensearch.queries import query_of
from hxman.store.opensearch.ranking import Ranking
from hxman.store.protocol import Change, Rows, Space, VectorField, in_vector_field


class ClusterSnapshot:
    """See `hxman.store.protocol.Snapshot`."""

    def __init__(self, catalogue: ControlIndex, generation: Generation) -> None:
        self._catalogue, self._generation = catalogue, generation
        self._found: dict[int, Change] = {}

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self._generation.spaces

    def model(self, space: Space) -> bytes:
        return self._generation.model(space)

    def notes(self, prefix: str) -> dict[str, str]:
        return self._catalogue.values("note", prefix)

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        return self._catalogue.client.counts(self._generation.index, [*map(query_of, conditions)])

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        index = self._generation.index
        return self._catalogue.client.tally(index, query_of(only), "facets", prefix)

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        return self._catalogue.blobs(names)

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        if not self.spaces:  # A new collection has no index yet.
            return []
        order = {"order": "desc" if newest else "asc"}
        body = {"query": query_of(only), "sort": [order], "_source": False}
        pages = self._catalogue.client.pages(self._generation.index, body, most)
        # An item that is edited meanwhile comes twice.
        return list(dict.fromkeys(int(hit["_id"]) for page in pages for hit in page))

    def records(self, ids: Sequence[int]) -> list[Record]:
        return [document.record for document in self._documents(ids, rows=False)]

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        found = self._documents(ids, rows=True)
        return {record.id: rows[vector_field] for record, _, rows in found if vector_field in rows}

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
        among = query_of(all_of(only, in_vector_field(vector_field)))
        if not (count := self._generation.count_of(among)):
            return []
        ranking = Ranking(self._generation, vector_field, query, min(k, count), among, count)
        if mode == "hamming":
            found = ranking.by_hamming_distance()
        else:
            found = ranking.best(None if exact else self._generation.cells(vector_field))
        self._found.update((document.record.id, document) for document in found)
        return [document.record.id for document in found]

    def has_outgrown_its_cells(self) -> bool:
        fitted, vector_fields = self._generation.outline.cells, self._generation.vector_fields
        fitted_on = [fitted.get(name_of(vector_field), (0, 0))[0] for vector_field in vector_fields]
        return any(map(is_outgrown, fitted_on, self.count([*map(in_vector_field, vector_fields)])))

    def _documents(self, ids: Sequence[int], *, rows: bool) -> list[Change]:
        fetched = self._generation.by_id((i for i in ids if i not in self._found), rows=rows)
        return [*filter(None, (self._found.get(item) or fetched.get(item) for item in ids))]
