"""Making generations, and putting each in the place of the one before."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from hxman.arrays import restore
from hxman.errors import ChangedError
from hxman.features import MODALITIES
from hxman.progress import log, track
from hxman.store.opensearch import cells
from hxman.store.opensearch.catalogue import Catalogue, Head
from hxman.store.opensearch.client import Json
from hxman.store.opensearch.documents import Document, vectors_of
from hxman.store.opensearch.generation import EVERYTHING, OWN_INDEX, Facts, Generation
from hxman.store.opensearch.lease import Lease
from hxman.store.protocol import Population, Recoder, StoredModel


class Succession:
    """All but `start` need the whole lease."""

    def __init__(self, catalogue: Catalogue, lease: Lease, head: Head) -> None:
        self._catalogue, self._client, self._lease = catalogue, catalogue.client, lease
        self.current, self.staged = self._open(head["current"]), self._open(head["staged"])

    def start(self, model: StoredModel, coming: Population | None) -> None:
        """Of parts that start together, the first wins, and the last sweeps up."""
        facts = asdict(Generation.create(self._catalogue, model, self._layout(), coming).facts)
        head = self._lease.change_head(
            lambda head: head.update({"current": head["current"] or facts})
        )
        self.current = self._open(head["current"])

    def stage(self, model: StoredModel) -> Generation:
        """It only gathers rows. The items themselves may change before the switch."""
        if self.staged is None or self.staged.model() != model:
            self.staged = Generation.create(self._catalogue, model, self._layout(), None)
            self._publish()
        self.staged.refresh()
        return self.staged

    def switch(self) -> None:
        staged = self.staged
        assert staged

        def with_staged_rows(page: list[Document]) -> list[Document]:
            rows = staged.by_id(document.id for document in page)
            return [replace(d, row=rows[d.id].row) for d in page if d.listings]

        self.staged = None
        self._rewrite(staged.model(), staged, with_staged_rows)

    def recode(self, model: StoredModel, code: Recoder) -> None:
        def recoded(page: list[Document]) -> list[Document]:
            done = []
            for modality in MODALITIES:
                if own := [document for document in page if document.modality == modality]:
                    codes = code(modality, restore(vectors_of(own, model.vector_width)))
                    rows = (d.row.recoded(c.tobytes()) for d, c in zip(own, codes, strict=True))
                    done += [replace(d, row=row) for d, row in zip(own, rows, strict=True)]
            return sorted(done, key=lambda document: document.order)

        self._rewrite(model, self.current, recoded)

    def settle(self) -> None:
        """Fit the cells again if they are outgrown, and follow a layout that the URL asks for."""
        if (current := self.current) is None:
            return
        fitted_on = current.facts.cells_fitted_on
        if self._layout() != current.facts.layout or any(
            cells.is_outgrown(fitted_on.get(m, 0), current.count(m)) for m in MODALITIES
        ):
            log.info("Rewriting the collection for new cells, shards or replicas.")
            self._rewrite(current.model(), current, lambda page: page)
        else:
            self._sweep()

    def _rewrite(
        self,
        model: StoredModel,
        like: Population | None,
        change: Callable[[list[Document]], list[Document]],
    ) -> None:
        old = self.current
        assert old
        self._sweep()  # What stopped runs have left could fill the disks.
        new = Generation.create(self._catalogue, model, self._layout(), like)
        with track("Rewriting the index", old.count_of(EVERYTHING)) as advance:
            for page in old.pages(EVERYTHING, rows=True):
                new.put(change(page), refresh=False)
                self._lease.check()
                advance(len(page))
        new.refresh()
        if any(new.count(modality) != old.count(modality) for modality in MODALITIES):
            raise ChangedError(self._client.address)
        self.current = new
        self._publish()

    def _publish(self) -> None:
        current, staged = (asdict(g.facts) if g else None for g in (self.current, self.staged))
        self._lease.change_head(lambda head: head.update({"current": current, "staged": staged}))
        self._sweep()

    def _sweep(self) -> None:
        name = self._client.address.name
        indices = self._client.call("GET", f"/{name}.*/_alias") or {}
        pieces = self._catalogue.file_pieces()
        head = self._lease.check()  # After the listings, so that they hold nothing of a successor.
        kept = [facts["name"] for facts in (head["current"], head["staged"]) if facts]
        for index in indices:
            if (own := re.fullmatch(OWN_INDEX.format(name=name), index)) and own[1] not in kept:
                with suppress(ChangedError):
                    self._client.call("DELETE", f"/{index}")
        self._catalogue.drop(key for key, owner in pieces.items() if owner not in kept)

    def _layout(self) -> dict[str, int]:
        asked = self._client.address.layout
        if self.current:
            return self.current.facts.layout | asked
        if "shards" in asked:
            return asked
        health = self._client.call("GET", "/_cluster/health") or {}
        return {"shards": health["number_of_data_nodes"]} | asked

    def _open(self, facts: Json | None) -> Generation | None:
        return Generation(self._catalogue, Facts(**facts)) if facts else None
