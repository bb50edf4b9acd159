"""How the API's answers and refusals are written, and in which language."""

import json
import math
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import JSONResponse

from hxman import Activity, Hit, HitDetails, ItemDetails, Reading, ValueCount
from hxman.messages.errors import HxmanError
from hxman.messages.notices import ENGLISH, LANGUAGES, Notice
from hxman.server.refusals import RefusalError, status_of

JsonObject = dict[str, Any]
UrlParameters = Mapping[str, str | None]
"""What a thumbnail's URL needs to reach its collection: perhaps a name, and a visitor's token."""

# Not Accept-Language: clients send that unasked, and their programs may expect English.
_LANGUAGE_HEADER = "hxman-language"
_language: ContextVar[str] = ContextVar("language", default=ENGLISH)


class JsonAnswer(JSONResponse):
    """JSON in ASCII, which can also spell a file name that is in no valid encoding."""

    def render(self, content: Any) -> bytes:
        """Return the body."""
        return json.dumps(content).encode()


class JpegAnswer(Response):
    """A picture."""

    media_type = "image/jpeg"


def use_language_of(headers: Mapping[str, str]) -> None:
    """Write the sentences of this request's answer in the language that it asks for."""
    asked = headers.get(_LANGUAGE_HEADER, ENGLISH).lower().partition("-")[0]  # As in zh-CN.
    _language.set(asked if asked in LANGUAGES else ENGLISH)


def sentence(notice: Notice, collection_flag: str = "") -> str:
    """Return a notice's sentence in the language of the request."""
    return notice.sentence(_language.get(), collection_flag)


def notice_json(notice: Notice, collection_flag: str = "") -> JsonObject:
    """Return a warning, or the body of a refusal."""
    return {"detail": sentence(notice, collection_flag), **_json_value(notice)}


def refusal(error: HxmanError, told: JsonObject | None = None) -> JsonAnswer:
    """Return the answer to a request that has raised this error. `told` replaces its own words."""
    headers = error.headers if isinstance(error, RefusalError) else None
    return JsonAnswer(told or notice_json(error.notice), status_of(error), headers)


def item_json(item: ItemDetails, in_url: UrlParameters, second: float | None = None) -> JsonObject:
    """Describe an item. A video's thumbnail shows it at `second`."""
    members = vars(item).copy()
    del members["preview"]
    members["thumbnail"] = _thumbnail_url(item, in_url, second)
    return members


def result_json(hit: Hit, details: HitDetails, in_url: UrlParameters) -> JsonObject:
    """Describe an item as the result of a search."""
    return {
        **item_json(details.item, in_url, hit.start),
        "fields": hit.fields,  # Of an item with several rows, the hit has the one that matched.
        "start": hit.start,
        "score": hit.score,
        "distance": hit.distance,
        "matched": hit.matched,
        "near": hit.near,
        "right": details.right,
    }


def reading_json(reading: Reading) -> JsonObject:
    """Describe one thing that a search understood in its text."""
    return {**vars(reading), "description": sentence(reading.description)}


def counts_json(counts: list[ValueCount]) -> list[JsonObject]:
    """List months, or the values of a facet."""
    return [{"value": value, "count": items} for value, items in counts]


def activity_json(activity: Activity, collection_flag: str) -> JsonObject:
    """Describe a collection's work in the background."""
    members: JsonObject = {"adding": activity.adding, "step": None, "failure": None}
    if step := activity.step:
        members["step"] = {
            "what": sentence(step.notice),
            "done": step.done,
            "total": step.total,
            "seconds_left": step.seconds_left,
        }
    if activity.failure:
        members["failure"] = sentence(activity.failure, collection_flag)
    return members


def _thumbnail_url(item: ItemDetails, in_url: UrlParameters, second: float | None) -> str | None:
    if item.preview is None:
        return None
    # The version makes it another URL when the file changes, so a browser may keep it.
    parameters = {"v": item.preview.version, **in_url, "at": second}
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"api/items/{item.preview.id}/thumbnail?{query}"


def _json_value(value: object) -> Any:
    """A notice's parameter may be anything, and what JSON cannot hold becomes its text."""
    if isinstance(value, Notice):
        parameters = {name: _json_value(inner) for name, inner in value.parameters.items()}
        return {"code": value.code, "parameters": parameters}
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, str | int | None):
        return value
    return str(value)
