"""Who may ask, and how much they may send. Every request passes through here."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from fastapi import HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman.web import limits
from hxman.web.access import Access, address_of, is_loopback

STATIC = Path(__file__).with_name("static")
_PROBES = "/api/health", "/api/ready"
_FOR_SIGNING_IN = "base.css", "dom.js", "icon.svg", "sign-in.js", "strings.js", "theme.js"
_OPEN_TO_ALL = {*_PROBES, "/api/session", *(f"/{name}" for name in _FOR_SIGNING_IN)}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def host_name(authority: str) -> str:
    """Without its port, or an IPv6 address's brackets."""
    name = authority.strip().lower()
    if name.startswith("["):
        return name[1:].partition("]")[0]
    return name if name.count(":") > 1 else name.partition(":")[0]


class Guard:
    def __init__(self, app: ASGIApp, hosts: Iterable[str], access: Access, own_host: str) -> None:
        self._app, self._access, self._allowed = app, access, {*map(host_name, hosts)}
        self._hosts = self._allowed | {host_name(own_host)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        request = Request(scope)
        try:
            self._check_origin(request)
            answer = self._check_token(request) or self._app
            receive = _limited(request, receive, self._access.rights(request).writes)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        return await answer(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> None:
        """A page elsewhere could point a name of its own at this machine, or just send requests."""
        name = host_name(request.headers.get("host", ""))
        if not (
            name in self._hosts or is_loopback(name) or (self._access.token and address_of(name))
        ):
            raise HTTPException(400, "This host name is not allowed; add it with --allow-host.")
        is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        if self._is_foreign(request) and not is_link:
            raise HTTPException(403, "Other sites' pages may not use this server.")

    def _is_foreign(self, request: Request) -> bool:
        """Over plain HTTP, and in older browsers, only the origin tells."""
        if site := request.headers.get("sec-fetch-site"):
            return site in ("cross-site", "same-site")
        if (origin := request.headers.get("origin")) is None:
            return False
        authority = origin.partition("://")[2].lower()
        is_own = authority == request.headers.get("host", "").lower()
        return not (authority and (is_own or host_name(authority) in self._allowed))

    def _check_token(self, request: Request) -> Response | None:
        """A token in the page's address moves into a cookie."""
        access, path = self._access, request.scope["path"]
        # As typed, a + in it is itself; as a form writes it, a space.
        typed = request.query_params.get("token", "").replace(" ", "+")
        if path == "/" and access.knows(typed):
            moved = RedirectResponse(f"./?{request.url.remove_query_params('token').query}", 303)
            access.sign_in(request, moved, typed)
            return moved
        if path in _OPEN_TO_ALL or access.rights(request).reads:
            return None
        if path in ("/", "/docs") or path.endswith(".html"):
            return HTMLResponse((STATIC / "sign-in.html").read_bytes(), 401, _CHALLENGE)
        raise HTTPException(
            401, "This server needs its token; send it as a Bearer token.", _CHALLENGE
        )


def _limited(request: Request, receive: Receive, may_write: bool) -> Receive:
    is_upload = may_write or request.headers.get("content-type", "").startswith("multipart/")
    most, received = limits.UPLOAD_BYTES if is_upload else limits.JSON_BYTES, 0
    too_large = HTTPException(413, f"The request is over {most // 10**6} MB; send less.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large

    deadline, is_whole = time.monotonic() + limits.SENDING_SECONDS, False

    async def counting() -> Message:
        nonlocal received, is_whole
        message = await (receive() if is_whole else _in_time(receive, deadline))
        if (received := received + len(message.get("body", b""))) > most:
            raise too_large
        is_whole = not message.get("more_body")
        return message

    return counting


async def _in_time(receive: Receive, deadline: float) -> Message:
    try:
        async with asyncio.timeout(min(limits.SILENT_SECONDS, deadline - time.monotonic())):
            return await receive()
    except TimeoutError:
        reason = "The request took too long to arrive; send it again."
        raise HTTPException(408, reason, {"Connection": "close"}) from None
    except asyncio.CancelledError:
        raise HTTPException(503, "The server is stopping; send it again later.") from None
