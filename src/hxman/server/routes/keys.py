"""The routes for items by their keys. A body is read only once the write token has been shown."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from fastapi import APIRouter, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, UploadFile

from hxman import Collection, Deletion, Outcome
from hxman.messages.errors import HxmanError
from hxman.messages.notices import collected_warnings, pass_on
from hxman.server import limits
from hxman.server.access import Access
from hxman.server.answers import JsonAnswer, JsonObject
from hxman.server.library import Library
from hxman.server.operations import ServerMetrics
from hxman.server.refusals import RefusalError
from hxman.server.request_schemas import DeleteBody, ItemBody, UpsertBody, first_fault
from hxman.server.response_schemas import KeyedItemJson, OutcomeJson
from hxman.server.uploads import checked_upload
from hxman.server.visitors import Visible

Body = TypeVar("Body", bound=BaseModel)
Write = Callable[[Collection], Sequence[Outcome | Deletion]]


def routes(library: Library, access: Access, metrics: ServerMetrics) -> APIRouter:
    """Make the routes for keys, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = limits.WorkQueue()

    async def write(name: str | None, work: Write) -> list[JsonObject]:
        served = library[name]
        outcomes = await queue.run(lambda: served.write(work))
        metrics.count_writes(outcome.status for outcome in outcomes)
        return [_outcome_json(outcome) for outcome in outcomes]

    @api.get("/keys/{key:path}", response_model=KeyedItemJson)
    async def get(visible: Visible, key: str, collection: str | None = None) -> JsonAnswer:
        """Give the item with this key. Its picture is at `/api/items/ID/thumbnail`."""
        item = await queue.run(lambda: visible.get(collection, key))
        if item is None:
            raise RefusalError("http.no_such_key", 404, key=key)
        return JsonAnswer({name: value for name, value in item.items() if name != "image"})

    @api.put("/keys/{key:path}", response_model=OutcomeJson, openapi_extra=_takes(ItemBody))
    async def put(key: str, request: Request, collection: str | None = None) -> JsonAnswer:
        """Add or change one item. It can be found as soon as this answers.

        The body is JSON, or a form with the file `image` and with `fields` in JSON. What is left
        out stays as it is. This needs the write token.
        """
        access.check_writes(request)
        item, files = await _read_body(request, "fields")
        if not isinstance(item, dict) or str(item.get("key", key)) != key:
            raise RefusalError("write_body.not_one_item", 422)
        item["key"] = key
        if "image" in files:
            item["image"] = "image"
        [outcome] = await write(collection, lambda target: _upsert(target, [item], files))
        return _unless_failed(outcome)

    @api.delete("/keys/{key:path}", response_model=OutcomeJson)
    async def delete(key: str, request: Request, collection: str | None = None) -> JsonAnswer:
        """Delete one item. It is no error if it is `absent` already. This needs the write token."""
        access.check_writes(request)
        [outcome] = await write(collection, lambda target: target.delete_each([key], tidy_up=False))
        return _unless_failed(outcome)

    @api.post("/upsert", response_model=list[OutcomeJson], openapi_extra=_takes(UpsertBody))
    async def upsert(request: Request, collection: str | None = None) -> JsonAnswer:
        """Add or change many items, and give an outcome for each. A bad item fails alone.

        The body is JSON, or a form with `items` in JSON and a part for each picture. This needs
        the write token.
        """
        access.check_writes(request)
        body, files = await _read_body(request, "items")
        items = _checked(UpsertBody, body).items
        return JsonAnswer(await write(collection, lambda target: _upsert(target, items, files)))

    @api.post("/delete", response_model=list[OutcomeJson], openapi_extra=_takes(DeleteBody))
    async def delete_many(request: Request, collection: str | None = None) -> JsonAnswer:
        """Delete items by keys or by a filter, and give each one's outcome.

        This needs the write token.
        """
        access.check_writes(request)
        body, _ = await _read_body(request, "keys")
        return JsonAnswer(await write(collection, _deletion(_checked(DeleteBody, body))))

    return api


def _deletion(asked: DeleteBody) -> Write:
    if (asked.keys is None) != bool(asked.where):
        raise RefusalError("deletion.keys_or_filter", 422)
    return lambda target: target.delete_each(asked.keys, where=asked.where, tidy_up=False)


def _takes(schema: type[BaseModel]) -> dict[str, Any]:
    """FastAPI would read a declared body before the route could check the token."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema.__name__}"}}}
    return {"requestBody": {"required": True, "content": content}}


async def _read_body(request: Request, json_field: str) -> tuple[Any, dict[str, bytes]]:
    """Return a body's values, and its files by their fields' names."""
    try:
        if not request.headers.get("content-type", "").startswith("multipart/"):
            return json.loads(await request.body()), {}
        async with request.form(max_files=limits.WRITES, max_part_size=limits.UPLOAD_BYTES) as form:
            values, files = await _read_form(form)
        text = files.pop(json_field, None) or values.pop(json_field, None)
        if text:
            values[json_field] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RefusalError("write_body.not_json", 422, field=json_field, cause=str(error)) from None
    return values, files


async def _read_form(form: FormData) -> tuple[dict[str, Any], dict[str, bytes]]:
    values: dict[str, Any] = {}
    files = {}
    for name, value in form.items():
        if isinstance(value, UploadFile):
            files[name] = await value.read()
        else:
            values[name] = value
    labels = form.getlist("labels")
    if len(labels) > 1:
        values["labels"] = labels
    return values, files


def _checked(schema: type[Body], body: object) -> Body:
    if not isinstance(body, dict):
        member, *_ = schema.model_fields
        raise RefusalError("write_body.not_a_batch", 422, member=member)
    try:
        return schema.model_validate(body)
    except ValidationError as error:
        raise RefusalError.of(first_fault(error.errors()), 422) from None


def _upsert(
    collection: Collection, items: Iterable[object], files: Mapping[str, bytes]
) -> list[Outcome]:
    refused: dict[int, Outcome] = {}

    def accepted() -> Iterator[Any]:
        for position, item in enumerate(items):
            try:
                yield _with_picture(item, files)
            except HxmanError as error:
                refused[position] = Outcome.refusing(item, str(error))

    with collected_warnings() as warnings:
        outcomes = collection.upsert(accepted(), tidy_up=False)
    for warning in warnings:
        if warning.code != "facade.items_not_written":  # The answer tells the client of those.
            pass_on(warning)
    for position, outcome in refused.items():
        outcomes.insert(position, outcome)
    return outcomes


def _with_picture(item: object, files: Mapping[str, bytes]) -> object:
    """A string would be taken for a path on this machine, so no image gets past here as one."""
    if not isinstance(item, dict) or item.get("image") is None:
        return item
    return item | {"image": checked_upload(_picture_bytes(item["image"], files))}


def _picture_bytes(image: object, files: Mapping[str, bytes]) -> bytes:
    if not isinstance(image, str):
        raise HxmanError("write_body.no_picture")
    if image in files:
        return files[image]
    # It may be wrapped into lines, or be a data: URL.
    encoded = "".join(image.split()).rpartition("base64,")[2]
    try:
        return base64.b64decode(encoded, validate=True)
    except ValueError:
        raise HxmanError("write_body.no_picture") from None


def _outcome_json(outcome: Outcome | Deletion) -> JsonObject:
    members = {"key": outcome.key, "status": outcome.status}
    if outcome.reason:
        members["reason"] = str(outcome.reason)
    return members


def _unless_failed(outcome: JsonObject) -> JsonAnswer:
    if "reason" in outcome:
        raise RefusalError("write_body.item_failed", 400, reason=outcome["reason"])
    return JsonAnswer(outcome)
