"""Writing. The engine has no transactions, so steps come in an order that a rerun can finish."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from hxman.arrays import Floats, spans
from hxman.errors import ChangedError
from hxman.features import MODALITIES, Coded, Modality
from hxman.items import Item, Skip, Source
from hxman.store.opensearch import terms
from hxman.store.opensearch.catalogue import Catalogue, Head
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.documents import Document, Row
from hxman.store.opensearch.generation import Generation
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.succession import Succession
from hxman.store.protocol import Change, Damage, Population, Recoder, StoredModel

_NUMBERS_AT_ONCE = 4096


class ClusterWriter:
    """See `hxman.store.protocol.Writer`."""

    def __init__(self, catalogue: Catalogue, lease: Lease, generations: Succession) -> None:
        self._catalogue, self._lease, self._generations = catalogue, lease, generations
        self._reserved = range(0)
        self._is_last: bool | None = None

    def finish_share(self) -> bool:
        if self._is_last is None:
            self._is_last = self._lease.take_all_or_leave()
        return self._is_last

    def model(self) -> bytes | None:
        return self._current.model().content if self._generations.current else None

    def count(self, modality: Modality) -> int:
        return self._current.count(modality)

    def sources(self) -> list[Source]:
        return list(self._catalogue.sources())

    def items(self, source: Source) -> list[Item]:
        found = self._current.find(_listed_by(source))
        return [item for d in found for item in d.items() if item.source.path == source.path]

    def images_named(self, name: str) -> list[Item]:
        found = self._current.find(terms.any_of([terms.term("name", name)]))
        return [item for document in found for item in document.items() if item.entry.name == name]

    def skips(self, source: Source) -> list[Skip]:
        return self._catalogue.skips(source)

    def knows(self, modality: Modality, digest: str) -> bool:
        try:
            return self._known_row(modality, digest) is not None
        except ChangedError:  # The run's own thread has just refitted.
            return self._known_row(modality, digest) is not None

    def vectors(self, modality: Modality, which: slice) -> Floats:
        return self._current.vectors(modality, which)

    def start(self, model: StoredModel, coming: Population | None = None) -> None:
        self._generations.start(model, coming)

    def begin(self, source: Source, skips: Sequence[Skip], outdated: Sequence[Skip] = ()) -> None:
        number = self._catalogue.sources().get(source) or self._numbers(1)[0]
        self._catalogue.put_source(source, number)
        self._catalogue.change_skips(source, skips, outdated)

    def save(self, source: Source, changes: Sequence[Change], skips: Sequence[Skip] = ()) -> None:
        for modality in MODALITIES:
            own = [change for change in changes if change.entry.modality == modality]
            for span in spans(len(own), PAGE):
                self._save(source, own[span])
        self._catalogue.change_skips(source, skips)

    def unlist(self, items: Sequence[Item]) -> int:
        return self._take_out(items, Document.unlisted)

    def delete(self, items: Sequence[Item]) -> int:
        return self._take_out(items, lambda document, _item: replace(document, listings=()))

    def forget(self, source: Source) -> int:
        gone = self.unlist(self.items(source))
        self._catalogue.drop_source(source)
        return gone

    def relocate(self, moves: Sequence[tuple[Source, Source]]) -> None:
        places, numbers = dict(moves), self._catalogue.sources()
        skips = {old: self.skips(old) for old in places}
        for old, new in moves:  # First, so that no item is ever listed by an unknown source.
            self._catalogue.put_source(new, numbers[old])
            self._catalogue.change_skips(new, skips[old], self.skips(new))
        for page in self._current.pages(_listed_by(*places), rows=True):
            moved = [tuple((places.get(s, s), entry) for s, entry in d.listings) for d in page]
            self._put([replace(d, listings=own) for d, own in zip(page, moved, strict=True)])
        for old in places.keys() - places.values():
            self._catalogue.drop_source(old)

    def recode(self, model: StoredModel, code: Recoder) -> None:
        self._generations.recode(model, code)

    def stage(self, model: StoredModel) -> list[Item]:
        staged, lacking = self._generations.stage(model), list[Item]()
        for modality in MODALITIES:
            done = {(d.id, d.content.digest) for d in staged.find(terms.passing(modality))}
            found = self._current.find(terms.passing(modality))
            lacking += [d.items()[0] for d in found if (d.id, d.content.digest) not in done]
        return lacking

    def fill(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        assert self._generations.staged
        self._lease.check()
        self._generations.staged.put(self._with_new_rows(items, coded))

    def switch(self) -> None:
        self._generations.switch()

    def check(self, code: Recoder | None) -> Damage:
        """A row has one checksum, so a damaged code is encoded again with its vector."""
        found = (d for m in MODALITIES for d in self._current.find(terms.passing(m), rows=True))
        return Damage(0, [document.items()[0] for document in found if not document.row.is_intact])

    def mend(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        self._put(self._with_new_rows(items, coded))

    @property
    def _current(self) -> Generation:
        assert self._generations.current, "there is no current generation"
        return self._generations.current

    def _save(self, source: Source, changes: list[Change]) -> None:
        ids = [change.id for change in changes if change.id]
        before, after = self._current.by_id(ids), dict[int, Document]()
        numbers = iter(self._numbers(2 * len(changes), above=max(ids, default=0)))
        new_rows = iter(Row.of(change.coded for change in changes if change.coded))
        retired, source_numbers = [], cache(self._catalogue.sources)
        for entry, content, item_id, coded in changes:
            row = next(new_rows) if coded else None
            old = after.get(item_id or 0) or before.get(item_id or 0)
            if old and old.content.digest == content.digest:
                new = replace(old, content=content)
            else:
                if old:
                    retired.append(replace(old, id=next(numbers), listings=()))
                row = row or self._promised_row(entry.modality, content.digest)
                order, listings = next(numbers), old.listings if old else ()
                new = Document(item_id or order, order, entry.modality, content, listings, row)
            after[new.id] = new.listed(source, entry, source_numbers)
        # They need orders of their own: for a moment they stand beside what they were.
        self._put([replace(document, order=document.id) for document in retired])
        self._commit(before, list(after.values()))

    def _take_out(self, items: Sequence[Item], edit: Callable[[Document, Item], Document]) -> int:
        gone = 0
        for span in spans(len(items), PAGE):
            before = self._current.by_id(item.id for item in items[span])
            after = {item_id: document for item_id, document in before.items() if document.listings}
            for item in items[span]:
                if item.id in after:
                    after[item.id] = edit(after[item.id], item)
            self._commit(before, list(after.values()))
            gone += sum(not document.listings for document in after.values())
        return gone

    def _commit(self, before: dict[int, Document], after: list[Document]) -> None:
        """Captions take their images' dates first: a saved image is not looked at again."""
        images = [replace(d, taken=d.content.taken or "") for d in after if d.modality == "image"]
        earlier = _dates([before[image.id] for image in images if image.id in before])
        dates = dict.fromkeys(earlier, "") | _dates(images)
        changed = {place: day for place, day in dates.items() if earlier.get(place) != day}
        self._put([_dated(caption, changed) for caption in self._at("text", set(changed), True)])

        texts = [document for document in after if document.modality == "text"]
        known = _dates([*self._at("image", {p for text in texts for p in text.places()}, False)])
        self._put([*images, *(_dated(text, known | changed) for text in texts)])

    def _at(self, modality: Modality, places: set[str], rows: bool) -> Iterator[Document]:
        query = terms.all_of(terms.passing(modality), terms.any_of(places))
        return self._current.find(query, rows=rows) if places else iter([])

    def _put(self, documents: list[Document]) -> None:
        if documents:
            self._lease.check()
            self._current.put(documents)
            self._lease.check()  # Only now is it sure that no other run has replaced the index.

    def _known_row(self, modality: Modality, digest: str) -> Row | None:
        query = terms.any_of([terms.term("digest", modality, digest)])
        found = next(self._current.pages(query, rows=True, most=1), None)
        return found[0].row if found and found[0].row.is_intact else None

    def _promised_row(self, modality: Modality, digest: str) -> Row:
        """`knows` may have seen another part's write, on a copy that was refreshed sooner."""
        for _ in range(3):
            if row := self._known_row(modality, digest):
                return row
            self._current.refresh()
        raise ChangedError(self._catalogue.client.address)

    def _with_new_rows(self, items: Sequence[Item], coded: Sequence[Coded]) -> list[Document]:
        stored = self._current.by_id(item.id for item in items)
        return [replace(stored[i.id], row=row) for i, row in zip(items, Row.of(coded), strict=True)]

    def _numbers(self, count: int, above: int = 0) -> range:
        """For ids and orders. Reserved many at a time, so that parts seldom meet in the head."""
        if len(self._reserved) < count or self._reserved.start <= above:
            size = max(count, _NUMBERS_AT_ONCE)

            def reserve(head: Head) -> None:
                head["next_number"] = max(head["next_number"], above + 1) + size

            end = self._lease.change_head(reserve)["next_number"]
            self._reserved = range(end - size, end)
        taken, self._reserved = self._reserved[:count], self._reserved[count:]
        return taken


def _listed_by(*sources: Source) -> Json:
    return terms.any_of(terms.term("source", source.path) for source in sources)


def _dates(images: list[Document]) -> dict[str, str]:
    return {place: image.taken for image in images if image.taken for place in image.places()}


def _dated(caption: Document, dates: dict[str, str]) -> Document:
    return replace(caption, taken=next((dates.get(p, "") for p in caption.places()), ""))
