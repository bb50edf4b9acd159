"""The served collections, answering in the API's terms. Every call here may take a while."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlencode

from fastapi import HTTPException

from hxman.collection.explaining import Explanation, explain, term_of
from hxman.collection.judging import Truth, strong_count
from hxman.collection.reader import Reader, Result, View
from hxman.collection.request import Request, filter_of
from hxman.items import Filter, Hit, Item, fields_of, labels_of
from hxman.model.queries import Term
from hxman.progress import collected_warnings
from hxman.typed import key_values, weighted
from hxman.web import schemas
from hxman.web.pictures import Size, Thumbnails, Uploads, checked_upload


class Library:
    def __init__(self, collections: Sequence[str | os.PathLike[str] | None]) -> None:
        self.uploads, self.thumbnails = Uploads(), Thumbnails()
        self._readers: dict[str, Reader] = {}
        for reader in map(Reader, collections):
            name = os.fsencode(reader.store.name).decode(errors="replace")
            self._readers[f"{name}-{len(self.names) + 1}" if name in self.names else name] = reader

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def info(self, collection: str | None) -> dict[str, Any]:
        return {"name": collection or self.names[0], **self._ask(collection, View.info)}

    def summary(self, collection: str) -> schemas.Summary:
        facts, skipped = self._ask(collection, lambda v: (v.summary(), v.snapshot.skipped_count()))
        return schemas.Summary(name=collection, skipped_count=skipped, **facts)

    def hits(self, asked: schemas.Parameters, image: bytes | None = None) -> list[Hit]:
        parts = [schemas.Part(text=asked.q)] if asked.q else []
        parts += [] if asked.like is None else [schemas.Part(item=asked.like)]
        terms = [] if image is None else [Term(checked_upload(image))]
        terms += self._terms(parts, asked.collection)
        for sign, texts in (1, asked.add), (-1, asked.subtract):
            terms += [Term.text(text, sign * weight) for weight, text in map(weighted, texts)]
        request = _request(terms, asked)
        with collected_warnings():  # Not for the terminal.
            return self._ask(asked.collection, lambda v: v.search(request)).hits[asked.offset :]

    def page(self, query: schemas.Query) -> schemas.Page:
        started, terms = time.perf_counter(), self._terms(query.parts, query.collection)
        return self._ask(query.collection, lambda view: _page(view, query, terms, started))

    def newest(self, asked: schemas.Selection) -> list[schemas.Item]:
        def listed(view: View) -> list[schemas.Item]:
            ids = view.snapshot.newest(
                "text" if asked.find == "texts" else "image", asked.offset + asked.k, _filter(asked)
            )
            items = map(view.snapshot.item, ids[asked.offset :])
            return [_described(view, asked.collection, listings) for listings in items]

        return self._ask(asked.collection, listed)

    def item(self, collection: str | None, item_id: int) -> schemas.Item:
        return self._ask(collection, lambda v: _described(v, collection, _listings(v, item_id)))

    def thumbnail(self, collection: str | None, item_id: int, size: Size) -> bytes:
        item = self._stored(collection, item_id)
        if item.entry.modality != "image":
            raise HTTPException(404, f"Item {item_id} is a text, and has no thumbnail.")
        return self.thumbnails.of(item, size)

    def explain(self, question: schemas.Question) -> Explanation:
        terms = self._terms(question.parts, question.collection)
        return self._ask(
            question.collection, lambda v: explain(v, terms, _listings(v, question.item)[0])
        )

    def _terms(self, parts: list[schemas.Part], collection: str | None) -> list[Term]:
        def term(part: schemas.Part) -> Term:
            if part.item is not None:
                return term_of(self._stored(part.collection or collection, part.item), part.weight)
            if part.upload is not None:
                return Term(self.uploads[part.upload], part.weight)
            return Term.text(part.text or "", part.weight)

        return [term(part) for part in parts]

    def _stored(self, collection: str | None, item_id: int) -> Item:
        return self._ask(collection, lambda view: _listings(view, item_id)[0])

    def _ask(self, collection: str | None, question: Callable[[View], Result]) -> Result:
        if (reader := self._readers.get(collection or self.names[0])) is None:
            raise HTTPException(404, f"The collections here are: {', '.join(self.names)}.")
        return reader.ask(question)


def _page(view: View, query: schemas.Query, terms: list[Term], started: float) -> schemas.Page:
    with collected_warnings() as notes:
        answer = view.search(_request(terms, query))
        milliseconds, truth = 1000 * (time.perf_counter() - started), Truth.of(view, terms)
        results = []
        for hit in answer.hits[query.offset :]:
            listings = view.snapshot.item(hit.id)
            results.append(
                schemas.Result.model_construct(
                    **dict(_described(view, query.collection, listings)),
                    score=hit.score,
                    distance=hit.distance,
                    right=truth.is_right(listings),
                )
            )
        return schemas.Page(
            results=results,
            searched=answer.searched,
            milliseconds=milliseconds,
            strong=strong_count(view, terms, answer),
            notes=notes,
        )


def _filter(asked: schemas.Selection) -> Filter | None:
    return filter_of(asked.folder, asked.since, asked.until, asked.label, key_values(asked.field))


def _request(terms: list[Term], asked: schemas.Options) -> Request:
    k = asked.offset + asked.k
    return Request.of(
        terms, asked.find, k, asked.mode, _filter(asked), asked.min_score, asked.exact
    )


def _listings(view: View, item_id: int) -> list[Item]:
    if not (listings := view.snapshot.item(item_id)):
        raise HTTPException(404, f"There is no item {item_id}; it may have been removed.")
    return listings


def _described(view: View, collection: str | None, listings: list[Item]) -> schemas.Item:
    own, others = listings[0], view.snapshot.partners(listings[0].id)
    is_image, thumbnail = own.entry.modality == "image", None
    if image := own if is_image else next(iter(others), None):
        # The digest makes it another URL when the file changes, so a browser may keep it.
        where = {"v": image.content.digest[:12]} | (
            {"collection": collection} if collection else {}
        )
        thumbnail = f"api/items/{image.id}/thumbnail?{urlencode(where)}"
    return schemas.Item.model_construct(
        id=own.id,
        path=str(own.file) if is_image else None,
        text=None if is_image else own.entry.text,
        fields=fields_of(listings),
        labels=sorted(labels_of(listings)),
        captions=list(dict.fromkeys(other.entry.text for other in others)) if is_image else [],
        taken=own.content.taken or None,
        thumbnail=thumbnail,
    )
