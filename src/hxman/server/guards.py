"""Who may ask, and how much they may send. Every request passes through here."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from fastapi import HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman.server import limits
from hxman.server.access import CHALLENGE, Access, address_of, is_loopback, rights_of

STATIC = Path(__file__).with_name("static")
_PROBES = "/api/health", "/api/ready"
_FOR_SIGNING_IN = "base.css", "dom.js", "icon.svg", "sign-in.js", "strings.js", "theme.js"
_OPEN_TO_ALL = {*_PROBES, *(f"/{name}" for name in _FOR_SIGNING_IN)}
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
            answer: ASGIApp = self._app
            may_write = False
            if not _is_open_to_all(request):
                request.state.rights = await self._access.rights(request)
                answer = await self._sign_in_or_refuse(request) or self._app
                may_write = rights_of(request).writes
            receive = _limited(request, receive, may_write)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        return await answer(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> None:
        """A page elsewhere could point a name of its own at this machine, or just send requests."""
        name = host_name(request.headers.get("host", ""))
        is_allowed_address = self._access.has_chosen_token and address_of(name)
        if not (name in self._hosts or is_loopback(name) or is_allowed_address):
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

    async def _sign_in_or_refuse(self, request: Request) -> Response | None:
        """None lets the request through. A token in the page's address moves into a cookie."""
        path = request.scope["path"]
        reads = rights_of(request).reads
        if path == "/" and "token" in request.query_params:
            # As typed, a + in it is itself; as a form writes it, a space.
            token = request.query_params["token"].replace(" ", "+")
            rest = request.url.remove_query_params("token").query
            # Whoever embeds the app may keep an access log that has the query.
            request.scope["query_string"] = rest.encode()
            redirect = RedirectResponse(f"./?{rest}" if rest else "./", 303)
            if self._access.knows(token):
                await self._access.sign_in(request, redirect, token)
                return redirect
            if reads:  # The owner has followed a link from before a restart.
                return redirect
        if reads:
            return None
        if path in ("/", "/docs") or path.endswith(".html"):
            return HTMLResponse((STATIC / "sign-in.html").read_bytes(), 401, CHALLENGE)
        raise self._access.refusal()


def _is_open_to_all(request: Request) -> bool:
    path = request.scope["path"]
    return path in _OPEN_TO_ALL or (request.method, path) == ("POST", "/api/session")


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
