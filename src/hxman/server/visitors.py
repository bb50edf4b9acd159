"""Requests from other sites' pages, and those that hold a visitor's token."""

import re
from collections.abc import Iterable
from typing import Annotated

from fastapi import Depends, Request

from hxman.core.settings import TOKEN_PREFIX
from hxman.messages.errors import HxmanError
from hxman.server.library import Library

ANY_ORIGIN = "*"

_ORIGIN = re.compile(r"(https?)://([^/\s@?#*]+?)(?::(\d+))?/?")
_USUAL_PORTS = {"http": "80", "https": "443"}
_OPEN_ROUTES = re.compile(
    r"GET /api/(search|suggestions|shared|keys/.+|months(/[^/]+)?)"
    r"|GET /api/items/\d+(/(thumbnail|play|playback|transcript))?"
    r"|POST /api/(search|searches)"
)
"""All that a visitor may ask for. A new route is closed to visitors until it is named here."""


def checked_origins(origins: Iterable[str]) -> list[str]:
    """Return origins as a browser writes them: in lower case, with no slash and no usual port."""
    checked = []
    for origin in origins:
        found = _ORIGIN.fullmatch(origin.strip().lower())
        if found:
            scheme, host, port = found.groups()
            has_own_port = port not in (None, _USUAL_PORTS[scheme])
            checked.append(f"{scheme}://{host}:{port}" if has_own_port else f"{scheme}://{host}")
        elif origin == ANY_ORIGIN:
            checked.append(origin)
        else:
            raise HxmanError("serving.bad_origin", origin=origin)
    return checked


def visitors_token(request: Request) -> str | None:
    """Return the visitor's token in a request. A picture's tag can send one only in its URL."""
    bearer = request.headers.get("authorization", "").partition(" ")[2]
    shown = bearer, request.query_params.get("token", "")
    return next((token for token in shown if token.startswith(TOKEN_PREFIX)), None)


def is_open_to_visitors(request: Request) -> bool:
    """Tell whether a visitor may use the request's route."""
    return _OPEN_ROUTES.fullmatch(f"{request.method} {request.scope['path']}") is not None


def library_of(request: Request) -> Library:
    """Return the collections as this request may see them, which the guard has settled."""
    library: Library = request.state.library
    return library


async def _library_of(request: Request) -> Library:
    """FastAPI would run a plain function in a thread."""
    return library_of(request)


Visible = Annotated[Library, Depends(_library_of)]
"""A route that is open to visitors takes its collections as a parameter of this type."""
