"""Reading. The generation is fixed, and a document once seen stays as it was seen."""

from collections.abc import Iterable
from functools import cache
from itertools import chain

import numpy as np

from hxman.arrays import Codes, Floats, Ints, restore
from hxman.errors import ChangedError
from hxman.features import Coded, Modality, Mode
from hxman.index.search import cosines
from hxman.items import Filter, Hit, Item, Skip, Source, hit_of, one_each
from hxman.store.opensearch import terms
from hxman.store.opensearch.catalogue import Catalogue
from hxman.store.opensearch.documents import Document, codes_of, vectors_of
from hxman.store.opensearch.generation import Generation
from hxman.store.opensearch.ranking import Ranking


class ClusterSnapshot:
    """See `hxman.store.protocol.Snapshot`."""

    def __init__(self, catalogue: Catalogue, generation: Generation) -> None:
        self._catalogue, self._generation, self._facts = catalogue, generation, generation.facts
        self._seen: dict[int, Document] = {}
        self._fetched: dict[int, Document] = {}
        self._count = cache(lambda *which: generation.count_of(terms.passing(*which)))

    @property
    def generation(self) -> str:
        return self._facts.name

    def model(self) -> bytes:
        return self._generation.model().content

    def count(self, modality: Modality, only: Filter | None = None) -> int:
        return self._count(modality, only)

    def sources(self) -> list[Source]:
        return list(self._catalogue.sources())

    def skipped_count(self) -> int:
        return self._catalogue.skipped_count()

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
        if not (count := self.count(modality, only)):
            return []
        among = terms.passing(modality, only)
        ranking = Ranking(self._generation, query, min(k, count), among, count)
        if mode == "hamming":
            found = self._noted(ranking.by_hamming_distance())
        else:
            found = self._noted(ranking.best(None if exact else self._generation.cells(modality)))
        # Worked out again here, so that they are the embedded store's to the last digit.
        scores = cosines(vectors_of(found, self._facts.vector_width), np.arange(len(found)), query)
        distances = np.bitwise_count(codes_of(found, self._facts.code_bytes) ^ query.codes).sum(1)
        orders = np.array([document.order for document in found])
        ranks = np.lexsort((orders, -scores if mode == "best" else distances))
        return [hit_of(found[n].items(), float(scores[n]), int(distances[n])) for n in ranks[:k]]

    def item(self, item_id: int) -> list[Item]:
        if item_id not in self._seen:
            self._seen |= self._generation.by_id([item_id])
        return self._seen[item_id].items() if item_id in self._seen else []

    def listings(self, modality: Modality) -> list[Item]:
        # An item that is edited meanwhile comes twice.
        found = {d.id: d.items() for d in self._generation.find(terms.passing(modality))}
        return list(chain.from_iterable(found.values()))

    def newest(self, modality: Modality, count: int, only: Filter | None = None) -> list[int]:
        pages = self._generation.pages(
            terms.passing(modality, only), rows=True, sort=[{"order": "desc"}], most=count
        )
        return [document.id for document in self._noted(chain.from_iterable(pages))]

    def with_digest(self, modality: Modality, digest: str) -> list[Item]:
        found = self._generation.find(terms.any_of([terms.term("digest", modality, digest)]))
        return [item for document in found for item in document.items()]

    def partners(self, item_id: int) -> list[Item]:
        if not self.item(item_id):
            return []
        own = self._seen[item_id]
        other: Modality = "text" if own.modality == "image" else "image"
        if not ((places := own.places()) and self.count(other)):
            return []
        found = self._generation.find(terms.all_of(terms.passing(other), terms.any_of(places)))
        items = (item for document in found for item in document.items())
        return one_each([i for i in items if terms.place(i.source, i.entry) in places])

    def codes(self, modality: Modality, ids: Ints | list[int]) -> Codes:
        return codes_of(self._documents(ids), self._facts.code_bytes)

    def vectors(self, modality: Modality, ids: Ints | list[int]) -> Floats:
        return restore(vectors_of(self._documents(ids), self._facts.vector_width))

    def are_intact(self, modality: Modality, ids: list[int]) -> bool:
        return all(document.row.is_intact for document in self._documents(ids))

    def _noted(self, documents: Iterable[Document]) -> list[Document]:
        found = list(documents)
        self._seen.update((document.id, document) for document in found)
        return found

    def _documents(self, ids: Ints | list[int]) -> list[Document]:
        """Only the latest that were fetched are kept, or a copy would hold the whole collection."""
        wanted = np.asarray(ids).tolist()
        if not all(item_id in self._seen or item_id in self._fetched for item_id in wanted):
            self._fetched = self._generation.by_id(wanted)
        try:
            return [self._seen.get(item_id) or self._fetched[item_id] for item_id in wanted]
        except KeyError:
            raise ChangedError(self._catalogue.client.address) from None
