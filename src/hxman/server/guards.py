"""Who may ask, and how much they may send. Every request passes through here."""

import asyncio
import time
from collections.abc import Collection, Iterable
from pathlib import Path

import anyio
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman.messages.errors import HxmanError
from hxman.messages.visitors import for_a_visitor
from hxman.server import limits
from hxman.server.access import CHALLENGE, NO_RIGHTS, Access, address_of, is_loopback, rights_of
from hxman.server.answers import notice_json, refusal, use_language_of
from hxman.server.library import Library
from hxman.server.refusals import RefusalError
from hxman.server.visitors import ANY_ORIGIN, is_open_to_visitors, visitors_token

STATIC = Path(__file__).with_name("static")
_PROBES = "/api/health", "/api/ready"
_FOR_SIGNING_IN = "base.css", "dom.js", "icon.svg", "sign-in.js", "strings.js", "theme.js"
_FOR_SHARED_LINKS = "shared.html", "shared.js", "shared.css", "player.js", "zoom.js", "viewer.css"
_OPEN_TO_ALL = {*_PROBES, *(f"/{name}" for name in (*_FOR_SIGNING_IN, *_FOR_SHARED_LINKS))}
_PAGES = {"/": "./", "/index.html": "./", "/docs": "docs", "/api.html": "api.html"}
"""Each page that takes a token in its address, with where it then leads."""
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
    """Return a host's name without its port, or an IPv6 address's brackets."""
    name = authority.strip().lower()
    if name.startswith("["):
        return name[1:].partition("]")[0]
    return name if name.count(":") > 1 else name.partition(":")[0]


class Guard:
    """Middleware that checks a request's origin, its rights and its size, and adds headers."""

    def __init__(
        self,
        app: ASGIApp,
        library: Library,
        access: Access,
        hosts: Iterable[str],
        own_host: str,
        origins: Collection[str],
    ) -> None:
        self._app = app
        self._library = library
        self._origins = origins
        self._access = access
        self._allowed = {host_name(host) for host in hosts}
        self._hosts = self._allowed | {host_name(own_host)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        request = Request(scope)
        request.state.library = self._library
        token = visitors_token(request)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
                if token:  # The shop's page shows the thumbnails.
                    headers["Cross-Origin-Resource-Policy"] = "cross-origin"
            await send(message)

        use_language_of(request.headers)
        answer: ASGIApp = self._app
        try:
            self._check_host(request)
            is_from_elsewhere = self._is_from_elsewhere(request, has_token=token is not None)
            request.state.rights = NO_RIGHTS
            if not _is_open_to_all(request):
                answer = await self._admit(request, token, is_from_elsewhere) or answer
            receive = _limited(request, receive, rights_of(request).writes)
        except HxmanError as error:
            answer = refusal(error, notice_json(for_a_visitor(error.notice)) if token else None)
        return await answer(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """A page elsewhere could point a name of its own at this machine."""
        name = host_name(request.headers.get("host", ""))
        is_allowed_address = self._access.has_chosen_token and address_of(name)
        if not (name in self._hosts or is_loopback(name) or is_allowed_address):
            raise RefusalError("access.host_not_allowed", 400)

    def _is_from_elsewhere(self, request: Request, has_token: bool) -> bool:
        """Tell whether an allowed site's page has sent a request. Any other site's is refused."""
        is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        if is_link or not self._is_foreign(request):
            return False
        origin = request.headers.get("origin")
        is_a_picture = origin is None and has_token  # Its tag does not name the page.
        is_allowed = origin is not None and (origin in self._origins or ANY_ORIGIN in self._origins)
        if not (is_a_picture or is_allowed):
            raise RefusalError("access.foreign_site", 403)
        return True

    async def _admit(
        self, request: Request, token: str | None, is_from_elsewhere: bool
    ) -> Response | None:
        """Settle what a request may do. An answer takes the place of its route's."""
        if token:
            await self._admit_visitor(request, token)
            return None
        if is_from_elsewhere:
            self._admit_from_elsewhere(request)
            return None
        request.state.rights = await self._access.rights(request)
        return await self._sign_in_or_refuse(request)

    async def _admit_visitor(self, request: Request, token: str) -> None:
        """Whatever else the request shows, it gets only what the token grants."""
        request.state.library = await anyio.to_thread.run_sync(self._library.for_visitor, token)
        if not is_open_to_visitors(request):
            raise RefusalError("access.not_for_visitors", 403)
        # A route refuses any parameter that it does not know.
        request.scope["query_string"] = request.url.remove_query_params("token").query.encode()

    def _admit_from_elsewhere(self, request: Request) -> None:
        request.state.rights = self._access.rights_from_elsewhere(request)
        if not rights_of(request).reads:
            raise RefusalError("access.needs_visitors_token", 401, CHALLENGE)

    def _is_foreign(self, request: Request) -> bool:
        """Over plain HTTP, and in older browsers, only the origin tells."""
        if site := request.headers.get("sec-fetch-site"):
            return site in ("cross-site", "same-site")
        origin = request.headers.get("origin")
        if origin is None:
            return False
        authority = origin.partition("://")[2].lower()
        is_own = authority == request.headers.get("host", "").lower()
        return not (authority and (is_own or host_name(authority) in self._allowed))

    async def _sign_in_or_refuse(self, request: Request) -> Response | None:
        """None lets the request through. A token in the page's address moves into a cookie."""
        path = request.scope["path"]
        reads = rights_of(request).reads
        if path in _PAGES and "token" in request.query_params:
            # As typed, a + in it is itself; as a form writes it, a space.
            token = request.query_params["token"].replace(" ", "+")
            rest = request.url.remove_query_params("token").query
            # Whoever embeds the app may keep an access log that has the query.
            request.scope["query_string"] = rest.encode()
            redirect = RedirectResponse(f"{_PAGES[path]}?{rest}" if rest else _PAGES[path], 303)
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
    """Return a `receive` that refuses a body which is too large, or comes too slowly."""
    is_upload = may_write or request.headers.get("content-type", "").startswith("multipart/")
    most_bytes = limits.UPLOAD_BYTES if is_upload else limits.JSON_BYTES

    def check_size(size: int) -> None:
        if size > most_bytes:
            raise RefusalError("http.too_large", 413, megabytes=most_bytes // 10**6)

    check_size(int(request.headers.get("content-length", 0)))
    deadline = time.monotonic() + limits.SENDING_SECONDS
    received_bytes = 0
    is_whole = False

    async def receive_within_limits() -> Message:
        nonlocal received_bytes, is_whole
        # After the body there is only a disconnection to wait for, which may take any time.
        message = await (receive() if is_whole else _in_time(receive, deadline))
        received_bytes += len(message.get("body", b""))
        check_size(received_bytes)
        is_whole = not message.get("more_body")
        return message

    return receive_within_limits


async def _in_time(receive: Receive, deadline: float) -> Message:
    try:
        async with asyncio.timeout(min(limits.SILENT_SECONDS, deadline - time.monotonic())):
            return await receive()
    except TimeoutError:
        raise RefusalError("http.too_slow", 408, {"Connection": "close"}) from None
    except asyncio.CancelledError:
        raise RefusalError("http.stopping", 503) from None
