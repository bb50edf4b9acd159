"""Reading. The generation is fixed, and a document that a search found stays as it was seen."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from hxman.core.features import Coded, Mode
from hxman.core.records import Record
from hxman.schema.conditions import Condition, all_of
from hxman.store.opensearch.cells import is_outgrown
from hxman.store.opensearch.control_index import ControlIndex
from hxman.store.opensearch.generation import Generation
from hxman.store.opensearch.queries import query_of
from hxman.store.opensearch.ranking import EngineSearch
from hxman.store.protocol import Change, Rows, Space, VectorField, in_vector_field


class ClusterSnapshot:
    """A cluster's `Snapshot`."""

    def __init__(self, control: ControlIndex, generation: Generation) -> None:
        self._control = control
        self._generation = generation
        self._found: dict[int, Change] = {}
        """The documents that `nearest` has returned, by id."""

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self._generation.spaces

    def model(self, space: Space) -> bytes:
        return self._generation.model(space)

    def notes(self, prefix: str) -> dict[str, str]:
        return self._control.values("note", prefix)

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        return self._control.blobs(names)

    def blob_names(self, prefix: str) -> list[str]:
        return self._control.blob_names(prefix)

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        queries = [query_of(condition) for condition in conditions]
        return self._control.client.counts(self._generation.index, queries)

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        order = {"_count": "desc"}
        return self._control.client.tally(self._generation.index, query_of(only), prefix, order)

    def tally_in_order(
        self, prefix: str, only: Condition, most: int, *, descending: bool = False
    ) -> dict[str, int]:
        order = {"_key": "desc" if descending else "asc"}
        index = self._generation.index
        return self._control.client.tally(index, query_of(only), prefix, order, most)

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        if not self.spaces:  # A new collection has no index yet.
            return []
        order = {"order": "desc" if newest else "asc"}
        body = {"query": query_of(only), "sort": [order], "_source": False}
        pages = self._control.client.pages(self._generation.index, body, most)
        # An item that is edited meanwhile comes twice.
        return list(dict.fromkeys(int(hit["_id"]) for page in pages for hit in page))

    def records(self, ids: Sequence[int]) -> list[Record]:
        return [document.record for document in self._documents(ids, with_rows=False)]

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        found = self._documents(ids, with_rows=True)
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
        candidates = query_of(all_of(only, in_vector_field(self, vector_field)))
        count = self._generation.count_of(candidates)
        if not count:
            return []
        search = EngineSearch(
            self._generation, vector_field, query, min(k, count), candidates, count
        )
        if mode == "hamming":
            found = search.by_hamming_distance()
        else:
            found = search.best(None if exact else self._generation.cells(vector_field))
        self._found.update((document.record.id, document) for document in found)
        return [document.record.id for document in found]

    def has_outgrown_its_cells(self) -> bool:
        """Return whether any vector field has far more items than its cells were fitted on."""
        vector_fields = self._generation.fields_with_cells
        counts = self.count([in_vector_field(self, field) for field in vector_fields])
        return any(
            is_outgrown(self._generation.cells_fitted_on(vector_field), count)
            for vector_field, count in zip(vector_fields, counts, strict=True)
        )

    def _documents(self, ids: Sequence[int], *, with_rows: bool) -> list[Change]:
        unseen = [item_id for item_id in ids if item_id not in self._found]
        documents = ChainMap(self._found, self._generation.by_id(unseen, with_rows=with_rows))
        return [documents[item_id] for item_id in ids if item_id in documents]
