"""The served collections, answering in the API's terms. Every call here may take a while."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from fastapi import HTTPException

from hxman.arguments import field_values, weighted
from hxman.collection.explaining import Explanation
from hxman.collection.pages import Shown
from hxman.collection.reader import Reader
from hxman.collection.request import Request
from hxman.items import Hit
from hxman.model.queries import Term
from hxman.progress import collected_warnings
from hxman.terms.filters import Filter
from hxman.web import schemas
from hxman.web.pictures import Size, Thumbnails, Uploads, checked_upload


class Library:
    def __init__(self, collections: Sequence[str | os.PathLike[str] | None]) -> None:
        self.uploads, self.thumbnails = Uploads(), Thumbnails()
        self._readers: dict[str, Reader] = {}
        for reader in map(Reader, collections):
            name = os.fsencode(reader.name).decode(errors="replace")
            self._readers[f"{name}-{len(self.names) + 1}" if name in self.names else name] = reader

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def info(self, collection: str | None) -> dict[str, Any]:
        return {"name": collection or self.names[0], **self._reader(collection).info()}

    def summary(self, collection: str) -> schemas.Summary:
        return schemas.Summary(name=collection, **self._reader(collection).summary())

    def hits(self, asked: schemas.Parameters, image: bytes | None = None) -> list[Hit]:
        parts = [schemas.Part(text=asked.q)] if asked.q else []
        parts += [] if asked.like is None else [schemas.Part(item=asked.like)]
        terms = [] if image is None else [Term(checked_upload(image))]
        terms += self._terms(parts, asked.collection)
        for sign, texts in (1, asked.add), (-1, asked.subtract):
            terms += [Term.text(text, sign * weight) for weight, text in map(weighted, texts)]
        with collected_warnings():  # Not for the terminal.
            return self._reader(asked.collection).search(_request(terms, asked))[asked.offset :]

    def page(self, query: schemas.Query) -> schemas.Page:
        request = _request(self._terms(query.parts, query.collection), query)
        with collected_warnings() as notes:
            page = self._reader(query.collection).page(request, query.offset)
        return schemas.Page(
            results=[_result(*result, query.collection) for result in page.results],
            searched=page.searched,
            milliseconds=page.milliseconds,
            strong=page.strong,
            notes=notes,
        )

    def newest(self, asked: schemas.Selection) -> list[schemas.Item]:
        reader, only = self._reader(asked.collection), _filter(asked)
        found = reader.newest(
            "text" if asked.find == "texts" else "image", only, asked.k, asked.offset
        )
        return [_described(shown, asked.collection) for shown in found]

    def item(self, collection: str | None, item_id: int) -> schemas.Item:
        reader = self._reader(collection)
        return _described(reader.shown(reader.item(item_id)), collection)

    def thumbnail(self, collection: str | None, item_id: int, size: Size) -> bytes:
        item = self._reader(collection).item(item_id)
        if item.kind != "image" or not item.file:
            raise HTTPException(404, f"Item {item_id} is a text, and has no thumbnail.")
        return self.thumbnails.of(item.file, item.digest, size)

    def explain(self, question: schemas.Question) -> Explanation:
        reader = self._reader(question.collection)
        terms = self._terms(question.parts, question.collection)
        return reader.explain(terms, reader.item(question.item))

    def _terms(self, parts: list[schemas.Part], collection: str | None) -> list[Term]:
        def term(part: schemas.Part) -> Term:
            if part.item is not None:
                return Term(
                    self._reader(part.collection or collection).item(part.item), part.weight
                )
            if part.upload is not None:
                return Term(self.uploads[part.upload], part.weight)
            return Term.text(part.text or "", part.weight)

        return [term(part) for part in parts]

    def _reader(self, collection: str | None) -> Reader:
        if (reader := self._readers.get(collection or self.names[0])) is None:
            raise HTTPException(404, f"The collections here are: {', '.join(self.names)}.")
        return reader


def _filter(asked: schemas.Selection) -> Filter:
    fields = field_values(asked.field)
    return Filter.of(asked.folder, asked.since, asked.until, asked.label, fields, asked.where)


def _request(terms: list[Term], asked: schemas.Options) -> Request:
    options = asked.model_dump(include={"find", "mode", "min_score", "exact", "words", "group_by"})
    return Request.of(terms, _filter(asked), k=asked.offset + asked.k, **options)


def _result(hit: Hit, shown: Shown, right: bool | None, collection: str | None) -> schemas.Result:
    known: dict[str, Any] = dict(_described(shown, collection)) | {"fields": hit.fields}
    return schemas.Result.model_construct(
        **known, score=hit.score, distance=hit.distance, matched=hit.matched, right=right
    )


def _described(shown: Shown, collection: str | None) -> schemas.Item:
    item, others = shown
    is_image, thumbnail = item.kind == "image", None
    if image := item if is_image else next(iter(others), None):
        # The digest makes it another URL when the file changes, so a browser may keep it.
        given = {"v": image.digest[:12], "collection": collection}
        where = {name: value for name, value in given.items() if value}
        thumbnail = f"api/items/{image.id}/thumbnail?{urlencode(where)}"
    return schemas.Item.model_construct(
        id=item.id,
        path=str(item.file) if is_image else None,
        text=None if is_image else item.text,
        fields=item.fields,
        labels=sorted(item.labels),
        captions=list(dict.fromkeys(other.text for other in others)) if is_image else [],
        taken=item.facts.taken or None,
        thumbnail=thumbnail,
        waiting=item.is_waiting,
    )
