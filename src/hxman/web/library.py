"""The served collections, answering in the API's terms. Every call here may take a while."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from fastapi import HTTPException

from hxman.collection.explaining import Explanation, explain, term_of
from hxman.collection.judging import Truth, strong_count
from hxman.collection.reader import Reader, View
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
            name = os.fsencode(reader.folder.name).decode(errors="replace")
            self._readers[f"{name}-{len(self.names) + 1}" if name in self.names else name] = reader

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def info(self, collection: str | None) -> dict[str, Any]:
        with self._view(collection) as view:
            return {"name": collection or self.names[0], **view.info()}

    def summary(self, collection: str) -> schemas.Summary:
        with self._view(collection) as view:
            skipped = view.snapshot.skipped_count()
            return schemas.Summary(name=collection, skipped_count=skipped, **view.summary())

    def hits(self, asked: schemas.Parameters, image: bytes | None = None) -> list[Hit]:
        parts = [schemas.Part(text=asked.q)] if asked.q else []
        parts += [] if asked.like is None else [schemas.Part(item=asked.like)]
        terms = [] if image is None else [Term(checked_upload(image))]
        terms += self._terms(parts, asked.collection)
        for sign, texts in (1, asked.add), (-1, asked.subtract):
            terms += [Term.text(text, sign * weight) for weight, text in map(weighted, texts)]
        with self._view(asked.collection) as view, collected_warnings():  # Not for the terminal.
            return view.search(_request(terms, asked)).hits[asked.offset :]

    def page(self, query: schemas.Query) -> schemas.Page:
        started, terms = time.perf_counter(), self._terms(query.parts, query.collection)
        with self._view(query.collection) as view, collected_warnings() as notes:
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

    def newest(self, asked: schemas.Selection) -> list[schemas.Item]:
        with self._view(asked.collection) as view:
            ids = view.snapshot.newest(
                "text" if asked.find == "texts" else "image", asked.offset + asked.k, _filter(asked)
            )
            listed = map(view.snapshot.item, ids[asked.offset :])
            return [_described(view, asked.collection, listings) for listings in listed]

    def item(self, collection: str | None, item_id: int) -> schemas.Item:
        with self._view(collection) as view:
            return _described(view, collection, _listings(view, item_id))

    def thumbnail(self, collection: str | None, item_id: int, size: Size) -> bytes:
        with self._view(collection) as view:
            item = _listings(view, item_id)[0]
        if item.entry.modality != "image":
            raise HTTPException(404, f"Item {item_id} is a text, and has no thumbnail.")
        return self.thumbnails.of(item, size)

    def explain(self, question: schemas.Question) -> Explanation:
        terms = self._terms(question.parts, question.collection)
        with self._view(question.collection) as view:
            return explain(view, terms, _listings(view, question.item)[0])

    def _terms(self, parts: list[schemas.Part], collection: str | None) -> list[Term]:
        def term(part: schemas.Part) -> Term:
            if part.item is not None:
                with self._view(part.collection or collection) as view:
                    return term_of(_listings(view, part.item)[0], part.weight)
            if part.upload is not None:
                return Term(self.uploads[part.upload], part.weight)
            return Term.text(part.text or "", part.weight)

        return [term(part) for part in parts]

    @contextmanager
    def _view(self, collection: str | None) -> Iterator[View]:
        if (reader := self._readers.get(collection or self.names[0])) is None:
            raise HTTPException(404, f"The collections here are: {', '.join(self.names)}.")
        with reader.view() as view:
            yield view


def _filter(asked: schemas.Selection) -> Filter | None:
    return filter_of(asked.folder, asked.since, asked.until, asked.label, key_values(asked.field))


def _request(terms: list[Term], asked: schemas.Options) -> Request:
    k = asked.offset + asked.k
    return Request.of(terms, asked.find, k, asked.mode, _filter(asked), asked.min_score)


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
