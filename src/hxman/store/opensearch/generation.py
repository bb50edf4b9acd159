"""A generation: an index of items, with its models and cells in the control index."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from hxman.core.features import MODALITIES
from hxman.store.opensearch import documents
from hxman.store.opensearch.cells import Cells, is_outgrown, training_sample
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.control_index import DURABLE, ControlIndex
from hxman.store.opensearch.documents import name_of
from hxman.store.protocol import (
    PAIR,
    Change,
    Snapshot,
    Space,
    StoredModel,
    VectorField,
    in_vector_field,
    sample,
)
from hxman.util.arrays import batches

GENERATION_NAME = r"[0-9a-f]{16}"
"""A pattern for the names that generations get. An index is named COLLECTION.GENERATION."""

_MAX_REPLICAS = 1  # Unless the URL asks for a number.


@dataclass(frozen=True)
class IndexManifest:
    """What the cluster's state says of a generation."""

    name: str
    layout: dict[str, int]
    """Its `shards`; and its `replicas`, if they were chosen."""
    spaces: dict[str, tuple[str, int, int, int]]
    """By role: the members of a `Space`, and the size of its model in bytes."""
    cells: dict[str, tuple[int, int]]
    """By vector field: how many items they were fitted on, and the size of their centres."""

    def with_model(self, control: ControlIndex, role: str, model: StoredModel) -> "IndexManifest":
        """Store a model, and return the manifest in which its space has this role."""
        control.write_file(model.space.name, "model", model.content)
        return replace(self, spaces=self.spaces | {role: (*model.space, len(model.content))})


class Generation:
    """An index of items. Only its documents change. Safe to share between threads."""

    def __init__(self, control: ControlIndex, manifest: IndexManifest) -> None:
        self.manifest = manifest
        self.client = control.client
        self.index = f"{self.client.address.name}.{manifest.name}"
        self.spaces = {role: Space(*space[:3]) for role, space in manifest.spaces.items()}
        self.vector_fields: list[VectorField] = list(product(self.spaces.values(), MODALITIES))
        # Pair codes are only ever scanned whole, by Hamming distance.
        self.fields_with_cells = [
            field for field in self.vector_fields if field[0] != self.spaces.get(PAIR)
        ]
        self._control = control
        self._cells: dict[VectorField, Cells] = {}

    @staticmethod
    def create(
        control: ControlIndex,
        like: IndexManifest,
        source: Snapshot | None,
        roles: Mapping[str, str],
    ) -> "Generation":
        """Create an empty generation, with the layout and the spaces of `like`.

        Each of the `roles` gets cells that suit the rows of the role that it maps to in `source`.
        """
        new = Generation(control, replace(like, name=secrets.token_hex(8), cells={}))
        if source:
            for role, modality in product(roles, MODALITIES):
                source_field = source.spaces[roles[role]], modality
                new._fit_cells((new.spaces[role], modality), source, source_field)
        # Sorted, so that the codes of one cell lie together.
        settings = {"number_of_shards": like.layout["shards"], "sort.field": "cell", **DURABLE}
        body = {"settings": settings, "mappings": documents.mapping(new.vector_fields)}
        new.client.create_index(new.index, body, like.layout.get("replicas"), _MAX_REPLICAS)
        return new

    def through(self, control: ControlIndex) -> "Generation":
        """Return the same generation for another client, without reading the cells again."""
        same = Generation(control, self.manifest)
        same._cells = self._cells
        return same

    def model(self, space: Space) -> bytes:
        """Read the bytes of a space's model."""
        sizes = {name: size for name, _, _, size in self.manifest.spaces.values()}
        return self._control.read_file(space.name, "model", sizes[space.name])

    def cells(self, vector_field: VectorField) -> Cells | None:
        """Return a vector field's cells, which are read on first use. A small one has none."""
        name = name_of(vector_field)
        if name in self.manifest.cells and vector_field not in self._cells:
            space, _ = vector_field
            _, size = self.manifest.cells[name]
            packed = self._control.read_file(self.manifest.name, name, size)
            centres = np.frombuffer(packed, np.int8).reshape(-1, space.vector_width)
            self._cells[vector_field] = Cells(centres)
        return self._cells.get(vector_field)

    def cells_fitted_on(self, vector_field: VectorField) -> int:
        """Return how many items a vector field had when its cells were fitted, or 0."""
        count, _ = self.manifest.cells.get(name_of(vector_field), (0, 0))
        return count

    def count_of(self, query: Json) -> int:
        """Count the documents that match."""
        return self.client.count(self.index, query)

    def pages(
        self, body: Json, most: int | None = None, *, with_rows: bool = True
    ) -> Iterator[list[Change]]:
        """Yield a search's documents a page at a time, by default from the oldest on."""
        body = {"sort": ["order"]} | self._what_to_fetch(with_rows) | body
        return map(self._documents, self.client.pages(self.index, body, most))

    def top(self, body: Json) -> tuple[list[Change], list[float], int]:
        """Return one page with its rows, its scores, and how many matched as far as it counts."""
        found = self.client.search(self.index, body | self._what_to_fetch(with_rows=True))
        scores = [hit["_score"] for hit in found["hits"]]
        return self._documents(found["hits"]), scores, found["total"]["value"]

    def by_id(self, ids: Iterable[int], *, with_rows: bool = True) -> dict[int, Change]:
        """Read the documents that exist."""
        found = {}
        # A page that is not full needs no second request to show that it is the last.
        for keys in batches(sorted(set(map(str, ids))), PAGE - 1):
            for page in self.pages({"query": {"ids": {"values": keys}}}, with_rows=with_rows):
                found.update({document.record.id: document for document in page})
        return found

    def put(self, changes: Sequence[Change], *, refresh: bool = True) -> None:
        """Write whole documents. Each change must have its id and all its rows."""
        cell_terms = self._cell_terms(changes)
        sources = {
            str(change.record.id): documents.to_json(change, cell_terms[change.record.id])
            for change in changes
        }
        self.client.write(self.index, sources, refresh=refresh)

    def refresh(self) -> None:
        """Let searches see all that was written."""
        self.client.refresh(self.index)

    def _cell_terms(self, changes: Sequence[Change]) -> dict[int, list[str]]:
        """By id, the terms of the cells in which each item's rows lie."""
        terms: dict[int, list[str]] = defaultdict(list)
        for vector_field in self.vector_fields:
            vectors_of = {
                change.record.id: change.rows[vector_field].vectors
                for change in changes
                if vector_field in change.rows
            }
            cells = self.cells(vector_field) if vectors_of else None
            if cells is None:
                continue
            cell_of_row = iter(cells.of(np.vstack(list(vectors_of.values()))).tolist())
            for item_id, vectors in vectors_of.items():
                item_cells = set(islice(cell_of_row, len(vectors)))
                terms[item_id] += [cell_term(vector_field, cell) for cell in item_cells]
        return terms

    def _fit_cells(
        self, vector_field: VectorField, source: Snapshot, source_field: VectorField
    ) -> None:
        [count] = source.count([in_vector_field(source, source_field)])
        if vector_field not in self.fields_with_cells or not is_outgrown(0, count):
            return
        centres = Cells.fit(sample(source, source_field, training_sample(count))).centres.tobytes()
        self._control.write_file(self.manifest.name, name_of(vector_field), centres)
        self.manifest.cells[name_of(vector_field)] = count, len(centres)

    def _what_to_fetch(self, with_rows: bool) -> Json:
        body = {"_source": documents.SOURCE}
        if with_rows:
            body["docvalue_fields"] = [
                name for field in self.vector_fields for name in documents.row_fields(field)
            ]
        return body

    def _documents(self, hits: list[Json]) -> list[Change]:
        return [documents.from_json(hit, self.vector_fields) for hit in hits]


def cell_term(vector_field: VectorField, cell: int) -> str:
    """Return the short term under which a cell's items are indexed."""
    space, modality = vector_field
    return f"{space.name[:4]}{modality[0]}{cell}"
