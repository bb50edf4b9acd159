"""A generation: an index of documents, with its models and cells in the catalogue."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from hxman.core.features import MODALITIES
from hxman.store.opensearch import cells, documents
from hxman.store.opensearch.cells import Cells
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.control_index import DURABLE, ControlIndex
from hxman.store.opensearch.documents import name_of
from hxman.store.protocol import (
    Change,
    Snapshot,
    Space,
    StoredModel,
    VectorField,
    in_vector_field,
    sample,
)
from hxman.util.arrays import spans

OWN_INDEX = r"{name}\.([0-9a-f]{{16}})"


@dataclass(frozen=True)
class IndexManifest:
    """What the head says of a generation."""

    name: str
    layout: dict[str, int]
    """Its `shards`; and its `replicas`, if they were chosen."""
    spaces: dict[str, tuple[str, int, int, int]]
    """By role: a `Space`, and the size of its model."""
    cells: dict[str, tuple[int, int]]
    """By shelf: how many items they were fitted on, and the size of their centres."""

    def with_model(self, catalogue: ControlIndex, role: str, model: StoredModel) -> "IndexManifest":
        catalogue.write_file(model.space.name, "model", model.content)
        return replace(self, spaces=self.spaces | {role: (*model.space, len(model.content))})


class Generation:
    """Nothing about it changes but its documents. Safe to share between threads."""

    def __init__(self, catalogue: ControlIndex, outline: IndexManifest) -> None:
        self.outline, self._catalogue, self.client = outline, catalogue, catalogue.client
        self.index = f"{self.client.address.name}.{outline.name}"
        self.spaces = {role: Space(*space[:3]) for role, space in outline.spaces.items()}
        self.vector_fields = [(space, m) for space in self.spaces.values() for m in MODALITIES]
        self._cells: dict[VectorField, Cells] = {}

    @staticmethod
    def create(
        catalogue: ControlIndex,
        like: IndexManifest,
        rows: Snapshot | None,
        roles: Mapping[str, str],
    ) -> "Generation":
        """Empty. Each role gets cells that suit the `rows` of the one that `roles` names for it."""
        new = Generation(catalogue, replace(like, name=secrets.token_hex(8), cells={}))
        for role, modality in product(roles, MODALITIES):
            if rows:
                new._fit_cells((new.spaces[role], modality), rows, rows.spaces[roles[role]])
        # Sorted, so that the codes of one cell lie together.
        settings = {"number_of_shards": like.layout["shards"], "sort.field": "cell", **DURABLE}
        body = {"settings": settings, "mappings": documents.mapping(new.vector_fields)}
        new.client.create_index(new.index, body, like.layout.get("replicas"), 1)
        return new

    def through(self, catalogue: ControlIndex) -> "Generation":
        """For another client, without reading the cells again."""
        same = Generation(catalogue, self.outline)
        same._cells = self._cells
        return same

    def model(self, space: Space) -> bytes:
        size = next(own[3] for own in self.outline.spaces.values() if own[0] == space.name)
        return self._catalogue.read_file(space.name, "model", size)

    def cells(self, vector_field: VectorField) -> Cells | None:
        if (
            known := self.outline.cells.get(name_of(vector_field))
        ) and vector_field not in self._cells:
            packed = self._catalogue.read_file(self.outline.name, name_of(vector_field), known[1])
            centres = np.frombuffer(packed, np.int8).reshape(-1, vector_field[0].vector_width)
            self._cells[vector_field] = Cells(centres)
        return self._cells.get(vector_field)

    def count_of(self, query: Json) -> int:
        return self.client.count(self.index, query)

    def pages(
        self, body: Json, most: int | None = None, *, rows: bool = True
    ) -> Iterator[list[Change]]:
        body = {"sort": ["order"]} | self._fetching(rows) | body
        return map(self._documents, self.client.pages(self.index, body, most))

    def top(self, body: Json) -> tuple[list[Change], list[float], int]:
        """One page with its rows; its scores; and how many matched, as far as the body counts."""
        found = self.client.search(self.index, body | self._fetching(True))
        scores = [hit["_score"] for hit in found["hits"]]
        return self._documents(found["hits"]), scores, found["total"]["value"]

    def by_id(self, ids: Iterable[int], *, rows: bool = True) -> dict[int, Change]:
        keys = sorted(set(map(str, ids)))
        queries = ({"ids": {"values": keys[span]}} for span in spans(len(keys), PAGE - 1))
        pages = (page for query in queries for page in self.pages({"query": query}, rows=rows))
        return {document.record.id: document for document in chain.from_iterable(pages)}

    def put(self, changes: Sequence[Change], *, refresh: bool = True) -> None:
        """Whole documents, with their ids and all their rows."""
        cells_of: dict[int, list[str]] = defaultdict(list)
        for vector_field in self.vector_fields:
            own = [
                (c.record.id, c.rows[vector_field].vectors)
                for c in changes
                if vector_field in c.rows
            ]
            if own and (routes := self.cells(vector_field)):
                found = iter(routes.of(np.vstack([vectors for _, vectors in own])).tolist())
                for item, vectors in own:
                    cells_of[item] += {cell_term(vector_field, next(found)) for _ in vectors}
        encoded = {str(c.record.id): documents.to_json(c, cells_of[c.record.id]) for c in changes}
        self.client.write(self.index, encoded, refresh=refresh)

    def refresh(self) -> None:
        self.client.refresh(self.index)

    def _fit_cells(self, vector_field: VectorField, rows: Snapshot, space: Space) -> None:
        count = rows.count([in_vector_field(like := (space, vector_field[1]))])[0]
        if cells.is_outgrown(0, count):
            centres = Cells.fit(sample(rows, like, cells.sample_of(count))).centres.tobytes()
            self._catalogue.write_file(self.outline.name, name_of(vector_field), centres)
            self.outline.cells[name_of(vector_field)] = count, len(centres)

    def _fetching(self, rows: bool) -> Json:
        fields = [
            name
            for vector_field in self.vector_fields
            for name in documents.row_fields(vector_field)
        ]
        return {"_source": documents.SOURCE} | ({"docvalue_fields": fields} if rows else {})

    def _documents(self, hits: list[Json]) -> list[Change]:
        return [documents.from_json(hit, self.vector_fields) for hit in hits]


def cell_term(vector_field: VectorField, cell: int) -> str:
    return f"{vector_field[0].name[:4]}{vector_field[1][0]}{cell}"
