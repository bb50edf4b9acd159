"""A generation: an index of documents, with its model and cells in the catalogue."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hxman.arrays import Floats, restore, spans
from hxman.features import MODALITIES, Modality
from hxman.items import Entry, Source
from hxman.store.opensearch import cells, documents, terms
from hxman.store.opensearch.catalogue import DURABLE, Catalogue
from hxman.store.opensearch.cells import Cells
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.documents import Document, code_fields, vectors_of
from hxman.store.protocol import Population, StoredModel

OWN_INDEX = r"{name}\.([0-9a-f]{{16}})"
EVERYTHING: Json = {"match_all": {}}


@dataclass(frozen=True)
class Facts:
    """What the head says of a generation."""

    name: str
    code_bytes: int
    vector_width: int
    layout: dict[str, int]
    """Its `shards`; and its `replicas`, if they were chosen."""
    file_sizes: dict[str, int]
    """Of the `model`, and of the centres of each modality that has cells."""
    cells_fitted_on: dict[str, int]


class Generation:
    """Nothing about it changes but its documents. Safe to share between threads."""

    def __init__(self, catalogue: Catalogue, facts: Facts) -> None:
        self.facts, self._catalogue, self._client = facts, catalogue, catalogue.client
        self.index = f"{self._client.address.name}.{facts.name}"
        self._cells: dict[Modality, Cells] = {}

    @staticmethod
    def create(
        catalogue: Catalogue, model: StoredModel, layout: dict[str, int], like: Population | None
    ) -> "Generation":
        """Empty, with cells that suit the items of `like`."""
        files, fitted_on = {"model": model.content}, dict[str, int]()
        for modality in MODALITIES:
            if like and cells.is_outgrown(0, count := like.count(modality)):
                sample = like.vectors(modality, cells.sample_of(count))
                files[modality], fitted_on[modality] = Cells.fit(sample).centres.tobytes(), count
        sizes = {name: len(content) for name, content in files.items()}
        facts = Facts(secrets.token_hex(8), *model[1:], layout, sizes, fitted_on)
        for name, content in files.items():
            catalogue.write_file(facts.name, name, content)
        generation = Generation(catalogue, facts)
        generation._create_index()
        return generation

    def model(self) -> StoredModel:
        return StoredModel(self._file("model"), self.facts.code_bytes, self.facts.vector_width)

    def cells(self, modality: Modality) -> Cells | None:
        if modality in self.facts.cells_fitted_on and modality not in self._cells:
            centres = np.frombuffer(self._file(modality), np.int8)
            self._cells[modality] = Cells(centres.reshape(-1, self.facts.vector_width))
        return self._cells.get(modality)

    def count(self, modality: Modality) -> int:
        return self.count_of(terms.passing(modality))

    def count_of(self, query: Json) -> int:
        return self._client.count(self.index, query)

    def pages(
        self,
        query: Json,
        *,
        rows: bool = False,
        sort: Sequence[str | Json] = ("order",),
        most: int | None = None,
    ) -> Iterator[list[Document]]:
        body = {"query": query, "sort": sort} | (self._with_rows() if rows else {})
        return map(self._documents, self._client.pages(self.index, body, most))

    def find(self, query: Json, *, rows: bool = False) -> Iterator[Document]:
        return chain.from_iterable(self.pages(query, rows=rows))

    def top(self, body: Json) -> tuple[list[Document], list[float], int]:
        """One page with its rows; its scores; and how many matched, as far as the body counts."""
        found = self._client.search(self.index, body | self._with_rows())
        scores = [hit["_score"] for hit in found["hits"]]
        return self._documents(found["hits"]), scores, found["total"]["value"]

    def by_id(self, ids: Iterable[int]) -> dict[int, Document]:
        """With their rows."""
        keys = sorted(set(map(str, ids)))
        queries = ({"ids": {"values": keys[span]}} for span in spans(len(keys), PAGE - 1))
        return {found.id: found for query in queries for found in self.find(query, rows=True)}

    def vectors(self, modality: Modality, which: slice) -> Floats:
        body = {"query": terms.passing(modality), "sort": ["order"], "stored_fields": "_none_"}
        pages = self._client.pages(self.index, body, which.stop)
        orders = [hit["sort"][0] for page in pages for hit in page][which]
        queries = ({"terms": {"order": orders[span]}} for span in spans(len(orders), PAGE - 1))
        found = [document for query in queries for document in self.find(query, rows=True)]
        return restore(vectors_of(found, self.facts.vector_width))

    def put(self, changed: Sequence[Document], *, refresh: bool = True) -> None:
        cell_of, folders = dict[int, int](), dict[tuple[Source, str], str]()
        for modality in MODALITIES:
            own = [document for document in changed if document.modality == modality]
            if own and (routes := self.cells(modality)):
                found = routes.of(vectors_of(own, self.facts.vector_width)).tolist()
                cell_of.update(zip((document.id for document in own), found, strict=True))

        def folder_of(source: Source, entry: Entry) -> str:
            if (key := (source, entry.path.rpartition("/")[0])) not in folders:
                folders[key] = terms.real_folder(source, entry)
            return folders[key]

        encoded = {str(d.id): documents.to_json(d, cell_of.get(d.id), folder_of) for d in changed}
        self._client.write(self.index, encoded, refresh=refresh)

    def refresh(self) -> None:
        self._client.refresh(self.index)

    def _create_index(self) -> None:
        layout = self.facts.layout
        # Sorted, so that the codes of one cell lie together.
        settings: Json = {"number_of_shards": layout["shards"], "sort.field": "cell", **DURABLE}
        body = {"settings": settings, "mappings": documents.mapping(self.facts.code_bytes)}
        self._client.create_index(self.index, body, layout.get("replicas"), most_replicas=1)

    def _with_rows(self) -> Json:
        return {"docvalue_fields": ["vector", *code_fields(self.facts.code_bytes)]}

    def _documents(self, hits: list[Json]) -> list[Document]:
        return [documents.from_json(hit, self.facts.code_bytes) for hit in hits]

    def _file(self, name: str) -> bytes:
        return self._catalogue.read_file(self.facts.name, name, self.facts.file_sizes[name])
