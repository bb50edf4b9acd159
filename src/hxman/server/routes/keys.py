"""Items by their keys. A body is read only once the write token has been shown."""

import base64
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile

from hxman.ingest.upsert import Outcome, Upserter
from hxman.messages.errors import HxmanError
from hxman.server import limits, schemas
from hxman.server.access import Access
from hxman.server.answers import Json
from hxman.server.library import Library
from hxman.server.operations import Metrics
from hxman.server.pictures import checked_upload
from hxman.sources.pairs import checked_key

Schema = TypeVar("Schema", bound=BaseModel)
Outcomes = list[dict[str, Any]]

_NO_PICTURE = "The image must be in base64, or name an uploaded part; no path or URL is fetched."


def routes(library: Library, access: Access, metrics: Metrics) -> APIRouter:
    api, queue = APIRouter(prefix="/api"), limits.Queue()

    async def write(collection: str | None, work: Callable[[Upserter], Outcomes]) -> Outcomes:
        served = library[collection]
        outcomes = await queue.run(lambda: served.write(work))
        for outcome in outcomes:
            metrics.writes.labels(outcome["status"]).inc()
        served.jobs.tidy_up_soon()
        return outcomes

    @api.get("/keys/{key:path}", response_model=schemas.Stored)
    async def get(key: str, collection: str | None = None) -> Json:
        """The item with this key. Its picture is at `/api/items/ID/thumbnail`."""
        found = await queue.run(lambda: library[collection].get(key))
        if found is None:
            raise HTTPException(404, f"There is no item with the key {key!r}.")
        return Json({name: value for name, value in found.items() if name != "image"})

    @api.put("/keys/{key:path}", response_model=schemas.Outcome, openapi_extra=_takes("Record"))
    async def put(key: str, request: Request, collection: str | None = None) -> Json:
        """Add or change one item: as JSON, or as a form with the file `image` and JSON `fields`."""
        access.check_writes(request)
        given, files = await _body(request, "fields")
        if not isinstance(given, dict) or str(given.get("key", key)) != key:
            raise HTTPException(
                422, "The body must be an object, with no other key than the URL's."
            )
        given |= {"key": key} | ({"image": "image"} if "image" in files else {})
        [outcome] = await write(collection, lambda keys: _upsert(keys, [given], files))
        return Json(_unless_failed(outcome))

    @api.delete("/keys/{key:path}", response_model=schemas.Outcome)
    async def delete(key: str, request: Request, collection: str | None = None) -> Json:
        """Delete one item. It may be `absent` already."""
        access.check_writes(request)
        return Json(_unless_failed(*await write(collection, lambda keys: _delete(keys, [key]))))

    @api.post("/upsert", response_model=list[schemas.Outcome], openapi_extra=_takes("Records"))
    async def upsert(request: Request, collection: str | None = None) -> Json:
        """Add or change many, each of which fails alone: as JSON, or as files beside `items`."""
        access.check_writes(request)
        given, files = await _body(request, "items")
        items = _checked(schemas.Records, given).items
        return Json(await write(collection, lambda keys: _upsert(keys, items, files)))

    @api.post("/delete", response_model=list[schemas.Outcome], openapi_extra=_takes("KeyList"))
    async def delete_many(request: Request, collection: str | None = None) -> Json:
        """Delete many."""
        access.check_writes(request)
        listed = _checked(schemas.KeyList, (await _body(request, "keys"))[0]).keys
        return Json(await write(collection, lambda keys: _delete(keys, listed)))

    return api


def _takes(schema: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    return {"requestBody": {"required": True, "content": content}}


async def _body(request: Request, json_field: str) -> tuple[Any, dict[str, bytes]]:
    """And the files that it holds, by their fields' names."""
    try:
        if not request.headers.get("content-type", "").startswith("multipart/"):
            return json.loads(await request.body()), {}
        async with request.form(max_files=limits.WRITES, max_part_size=limits.UPLOAD_BYTES) as form:
            files = {n: await one.read() for n, one in form.items() if isinstance(one, UploadFile)}
            given: dict[str, Any] = {n: one for n, one in form.items() if isinstance(one, str)}
            if (labels := form.getlist("labels"))[1:]:
                given["labels"] = labels
        if text := files.pop(json_field, None) or given.pop(json_field, None):
            given[json_field] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HTTPException(
            422, f"Send JSON, or a form whose {json_field} is JSON; this is neither ({error})."
        ) from None
    return given, files


def _checked(schema: type[Schema], given: object) -> Schema:
    if not isinstance(given, dict):
        raise HTTPException(
            422, f'The body must be {{"{next(iter(schema.model_fields))}": [...]}}.'
        )
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise HTTPException(422, schemas.first_fault(error.errors())) from None


def _upsert(keys: Upserter, items: Iterable[object], files: Mapping[str, bytes]) -> Outcomes:
    return [_told(*outcome) for outcome in keys.upsert(_with_picture(one, files) for one in items)]


def _with_picture(given: object, files: Mapping[str, bytes]) -> object:
    """A string would be taken for a path on this machine, so none gets past here."""
    if not isinstance(given, dict) or (image := given.get("image")) is None:
        return given
    try:
        encoded = "".join(image.split()).rpartition("base64,")[2] if isinstance(image, str) else "?"
        content = (
            files[image]
            if encoded != "?" and image in files
            else base64.b64decode(encoded, validate=True)
        )
        return given | {"image": checked_upload(content)}
    except ValueError:
        return Outcome.refusing(given, _NO_PICTURE)
    except (HxmanError, HTTPException) as error:
        return Outcome.refusing(given, getattr(error, "detail", str(error)))


def _delete(keys: Upserter, listed: Iterable[object]) -> Outcomes:
    outcomes = []
    for key in listed:
        try:
            outcomes.append(_told(checked_key(key), "absent"))
        except HxmanError as error:
            outcomes.append(_told(*Outcome.refusing({"key": key}, str(error))))
    gone = set(keys.delete(one["key"] for one in outcomes if one["status"] == "absent"))
    for one in outcomes:
        if one["status"] == "absent" and one["key"] in gone:
            one["status"] = "deleted"
            gone.remove(one["key"])
    return outcomes


def _told(key: str | None, status: str, reason: str | None = None) -> dict[str, Any]:
    return {"key": key, "status": status} | ({"reason": reason} if reason else {})


def _unless_failed(outcome: dict[str, Any]) -> dict[str, Any]:
    if "reason" in outcome:
        raise HTTPException(400, outcome["reason"])
    return outcome
