"""Who may ask, and how much they may send. Every request passes through here."""

import ipaddress
import secrets
from collections.abc import Iterable
from urllib.parse import quote, unquote

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman.web import limits

_COOKIE = "hxman-token"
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


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address("127.0.0.1" if name == "localhost" else name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    return bool((address := _address(name)) and address.is_loopback)


class Guard:
    def __init__(self, app: ASGIApp, hosts: Iterable[str], token: str | None) -> None:
        self._app, self._hosts, self._token = app, {*map(host_name, hosts)}, token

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
            receive = _limited(request, receive)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        return await answer(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> None:
        """A page elsewhere could point a name of its own at this machine, or just send requests."""
        name = host_name(request.headers.get("host", ""))
        if not (name in self._hosts or is_loopback(name) or (self._token and _address(name))):
            raise HTTPException(400, "This host name is not allowed; add it with --allow-host.")
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        if is_foreign and not is_link:
            raise HTTPException(403, "Other sites' pages may not use this server.")

    def _check_token(self, request: Request) -> Response | None:
        """A token in the page's address moves into a cookie."""
        if not self._token or request.scope["path"] == "/api/health":
            return None
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token", "")):
            moved = RedirectResponse(f"./?{request.url.remove_query_params('token').query}", 303)
            moved.set_cookie(_COOKIE, quote(self._token), httponly=True, samesite="lax")
            return moved
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if self._is_token(bearer) or self._is_token(unquote(request.cookies.get(_COOKIE, ""))):
            return None
        reason = "This server needs its token; open /?token=..., or send it as a Bearer token."
        raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, shown: str) -> bool:
        return secrets.compare_digest(shown.encode(), (self._token or "").encode())


def _limited(request: Request, receive: Receive) -> Receive:
    is_upload = request.headers.get("content-type", "").startswith("multipart/")
    most, received = limits.UPLOAD_BYTES if is_upload else limits.JSON_BYTES, 0
    too_large = HTTPException(413, f"The request is over {most // 10**6} MB; send less.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > most:
            raise too_large
        return message

    return counting
