"""How the API's answers and refusals are written."""

import json
from dataclasses import asdict
from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from hxman.core.items import Hit
from hxman.messages.errors import HxmanError, StoreError
from hxman.search.service import NoSuchItemError
from hxman.server.indexed_files import NotAsIndexedError


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, which can also spell a file name that is in no valid encoding."""
        return json.dumps(content, default=_plain).encode()


class Jpeg(Response):
    media_type = "image/jpeg"


def status_of(error: HxmanError) -> int:
    if isinstance(error, StoreError):
        return 503
    if isinstance(error, NotAsIndexedError):
        return 409
    if isinstance(error, NoSuchItemError):
        return 404
    return 400


def _plain(value: Any) -> dict[str, Any]:
    if isinstance(value, Hit):
        return value.as_json()
    return dict(value) if isinstance(value, BaseModel) else asdict(value)
