"""The served collections, answering in the API's terms. Every call here may take a while."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import HTTPException

from hxman.core.items import MEDIA, Hit, Item, Listing
from hxman.index.view import IndexView
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.messages.notices import collected_warnings
from hxman.models.queries import QueryClause
from hxman.schema.filters import Filter
from hxman.search import page as pages
from hxman.search.browse import Browser
from hxman.search.explain import Explanation
from hxman.search.request import SearchRequest, kind_to_find
from hxman.search.service import NoSuchItemError, SearchService
from hxman.server import schemas
from hxman.server.describing import described, result
from hxman.server.downloads import Original
from hxman.server.indexed_files import ItemTerm
from hxman.server.pictures import Size, Uploads, checked_upload, picture_of
from hxman.server.served import Served
from hxman.util.arguments import field_values, weighted, with_collection

Result = TypeVar("Result")

_TRIAL_QUERY = [schemas.Part(text="photo")]


class Library:
    def __init__(self, collections: Sequence[str | os.PathLike[str] | None]) -> None:
        self.uploads = Uploads()
        self.is_warm = True
        self.takes_writes = False
        self._served: dict[str, Served] = {}
        for reader in map(SearchService, collections):
            name = os.fsencode(reader.name).decode(errors="replace")
            while name in self._served:
                name = f"{name}-{len(self._served) + 1}"
            self._served[name] = Served(reader)

    def __getitem__(self, collection: str | None) -> Served:
        if (served := self._served.get(collection or self.names[0])) is None:
            raise HTTPException(404, f"The collections here are: {', '.join(self.names)}.")
        return served

    @property
    def names(self) -> list[str]:
        return list(self._served)

    def completed(self, message: str, collection: str | None = None) -> str:
        """Any command that it suggests is for the collection that it names, or that was asked."""
        each = self._served.values()
        named = (one for one in each if one.reader.store.location in message)
        served = next(named, self._served.get(collection or self.names[0]))
        return with_collection(message, served.flag if served else None)

    def awaits_first_write(self, collection: str | None) -> bool:
        """Then it answers as an empty one, or a load balancer would never send that write."""
        return self.takes_writes and self[collection].is_new()

    def answers_a_search(self, collection: str) -> bool:
        """Only a real one touches all that may be missing: the store, its files and the model."""
        try:
            self.page(schemas.Query(collection=collection, parts=_TRIAL_QUERY))
        except (HxmanError, OSError):
            return False
        return True

    def info(self, collection: str | None) -> dict[str, Any]:
        return {"name": collection or self.names[0], **self[collection].reader.info()}

    def summary(self, collection: str) -> schemas.Summary:
        served = self[collection]
        command = with_collection("hxman index", served.flag)
        metadata = served.summary()
        return schemas.Summary(
            name=collection, command=command, activity=served.jobs.activity(), **metadata
        )

    def hits(self, asked: schemas.Parameters, image: bytes | None = None) -> list[Hit]:
        parts = [schemas.Part(text=asked.q)] if asked.q else []
        parts += [] if asked.like is None else [schemas.Part(item=asked.like)]
        terms = [] if image is None else [QueryClause(checked_upload(image))]
        terms += self._terms(parts, asked.collection)
        for sign, texts in (1, asked.add), (-1, asked.subtract):
            terms += [
                QueryClause.text(text, sign * weight) for weight, text in map(weighted, texts)
            ]
        request = _request(terms, asked)
        if self.awaits_first_write(asked.collection):
            return []
        with collected_warnings():  # Not for the terminal.
            return self[asked.collection].reader.search(request)[asked.offset :]

    def page(self, query: schemas.Query) -> schemas.Page:
        request = _request(self._terms(query.parts, query.collection), query)
        if self.awaits_first_write(query.collection):
            return schemas.Page(results=[], searched=0, milliseconds=0, strong=None, notes=[])
        with collected_warnings() as notes:
            page = self[query.collection].reader.page(request, query.offset)
        return schemas.Page(
            results=[result(*one, query.collection) for one in page.results],
            searched=page.searched,
            milliseconds=page.milliseconds,
            strong=page.strong,
            notes=[self.completed(str(note), query.collection) for note in notes],
        )

    def newest(self, asked: schemas.Selection) -> list[schemas.Item]:
        return self._items(asked, lambda own: own.newest(asked.offset + asked.k)[asked.offset :])

    def in_month(self, month: str, asked: schemas.Stretch) -> list[schemas.Item]:
        return self._items(asked, lambda own: own.in_month(month, asked.offset, asked.k))

    def months(self, asked: schemas.Filters) -> list[schemas.Count]:
        return self._browse(asked, lambda _, browser: _counts(browser.months()), if_new=[])

    def facets(self, asked: schemas.FacetQuery) -> schemas.Facets:
        def facets(_: IndexView, browser: Browser) -> schemas.Facets:
            names = "folder", "place", "keyword"
            counted = {f"{n}s": _counts(browser.facet(n, asked.q, asked.k)) for n in names}
            return schemas.Facets(kinds=browser.kinds(), unmet=browser.unmet(), **counted)

        empty = schemas.Facets(kinds={}, folders=[], places=[], keywords=[], unmet=[])
        return self._browse(asked, facets, if_new=empty)

    def item(self, collection: str | None, item_id: int) -> schemas.Item:
        item = self._item(collection, item_id)
        return described(self[collection].reader.shown(item), collection)

    def thumbnail(
        self, collection: str | None, item_id: int, size: Size, at: float | None = None
    ) -> bytes:
        item = self._item(collection, item_id)
        return self[collection].reader.ask(lambda view: picture_of(view, item, size, at))

    def original(self, collection: str | None, item_id: int) -> Original:
        item = self._item(collection, item_id)
        return self[collection].reader.ask(lambda view: Original.of(view, item))

    def originals(
        self, collection: str | None, ids: Sequence[int]
    ) -> tuple[list[Original], list[str]]:
        """Those that the collection has, and a reason for each of the others."""
        found = []
        reasons = []
        for item_id in dict.fromkeys(ids):
            try:
                found.append(self.original(collection, item_id))
            except (NoSuchItemError, UnreadableImageError) as error:
                reasons.append(str(error))
            except HTTPException as error:
                reasons.append(error.detail)
        return found, reasons

    def explain(self, question: schemas.Question) -> Explanation:
        reader = self[question.collection].reader
        terms = self._terms(question.parts, question.collection)
        item = self._item(question.collection, question.item)
        if item.modality == "text":
            return reader.explain(terms, item)
        if item.is_waiting:
            raise HTTPException(409, f"Item {item.id} has no code yet; let hxman index finish.")
        # The reader would open a result's file unchecked, to find the attention on it. So it gets
        # no path, and the result's side comes from asking with the result as the query.
        result = _without_file(item)
        query_side = reader.explain(terms, result).query
        result_side = reader.explain([ItemTerm(item)], result).query
        return Explanation(query_side, result_side, reader.ask(lambda view: view.model.id))

    def _item(self, collection: str | None, item_id: int) -> Item:
        if self.awaits_first_write(collection):
            raise NoSuchItemError(f"There is no item {item_id}; nothing has been written yet.")
        return self[collection].reader.item(item_id)

    def _items(
        self, asked: schemas.Filters, pick: Callable[[Browser], list[Item]]
    ) -> list[schemas.Item]:
        def picked(view: IndexView, browser: Browser) -> list[pages.Shown]:
            return pages.shown(view, pick(browser))

        found: list[pages.Shown] = self._browse(asked, picked, if_new=[])
        return [described(shown, asked.collection) for shown in found]

    def _browse(
        self,
        asked: schemas.Filters,
        question: Callable[[IndexView, Browser], Result],
        if_new: Result,
    ) -> Result:
        kinds, only = [kind_to_find(asked.find)] if asked.find else MEDIA, _filter(asked)
        if self.awaits_first_write(asked.collection):
            return if_new
        with collected_warnings():
            return self[asked.collection].reader.ask(lambda v: question(v, Browser(v, kinds, only)))

    def _terms(self, parts: list[schemas.Part], collection: str | None) -> list[QueryClause]:
        def term(part: schemas.Part) -> QueryClause:
            if part.item is not None:
                item = self._item(part.collection or collection, part.item)
                return ItemTerm(item, part.weight, part.second)
            if part.upload is not None:
                return QueryClause(self.uploads[part.upload], part.weight)
            return QueryClause.text(part.text or "", part.weight)

        return [term(part) for part in parts]


def _without_file(item: Item) -> Item:
    source, entry = item.listings[0]
    return replace(item, listings=(Listing(source, replace(entry, path="")),))


def _filter(asked: schemas.Filters) -> Filter:
    named = asked.label, field_values(asked.field), asked.where, asked.place, asked.keyword
    return Filter.of(asked.folder, asked.since, asked.until, *named)


def _request(terms: list[QueryClause], asked: schemas.Options) -> SearchRequest:
    options = asked.model_dump(include={"find", "mode", "min_score", "exact", "words", "group_by"})
    return SearchRequest.of(terms, _filter(asked), k=asked.offset + asked.k, **options)


def _counts(counted: Sequence[tuple[str, int]]) -> list[schemas.Count]:
    return [schemas.Count(value=value, count=count) for value, count in counted]
