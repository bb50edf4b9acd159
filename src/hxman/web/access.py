"""What a request may do, by the token that it shows."""

import ipaddress
import secrets
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from fastapi import HTTPException, Request, Response

from hxman.errors import HxmanError
from hxman.text import digest

_FIRST_COOKIE = "hxman-token"
_OF_A_PROXY = "forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"


class Rights(NamedTuple):
    reads: bool
    writes: bool
    adds_folders: bool
    downloads: bool


@dataclass(frozen=True)
class Access:
    token: str | None = None
    write_token: str | None = None
    is_private: bool = True
    """It listens on loopback, and has no other name."""
    originals: bool | None = None

    def __post_init__(self) -> None:
        for token in filter(None, (self.token, self.write_token)):
            if not (token.isascii() and token.isprintable() and " " not in token):
                raise HxmanError("The token must fit in an HTTP header; use ASCII, without spaces.")
        if self.token and self.token == self.write_token:
            raise HxmanError("Whoever may search could also write; choose another write token.")

    def rights(self, request: Request) -> Rights:
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        shown = (
            bearer,
            *(unquote(request.cookies.get(n, "")) for n in (self._cookie, _FIRST_COOKIE)),
        )
        writes = any(_is(one, self.write_token) for one in shown)
        reads = not self.token or writes or any(_is(one, self.token) for one in shown)
        # A token says that others are expected, perhaps through a proxy on this machine.
        is_local = (
            self.is_private and not self.token and not any(map(request.headers.get, _OF_A_PROXY))
        )
        downloads = is_local if self.originals is None else self.originals
        return Rights(reads, writes, writes or is_local, reads and downloads)

    def knows(self, token: str) -> bool:
        return _is(token, self.token) or _is(token, self.write_token)

    def sign_in(self, request: Request, response: Response, token: str) -> None:
        is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        value = quote(token, safe="")
        response.set_cookie(self._cookie, value, httponly=True, samesite="lax", secure=is_secure)

    def check_writes(self, request: Request) -> None:
        if not self.write_token:
            raise HTTPException(403, "This server takes no writes; start it with --writable.")
        if not self.rights(request).writes:
            status = 403 if "authorization" in request.headers or request.cookies else 401
            reason = "Writing needs the write token; send it as a Bearer token."
            raise HTTPException(status, reason, {"WWW-Authenticate": "Bearer"})

    @property
    def _cookie(self) -> str:
        """Browsers share cookies between a host's ports, so each token has a name of its own."""
        return f"hxman-{digest(f'cookie {self.token or self.write_token}')[:6]}"


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address("127.0.0.1" if name == "localhost" else name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    return bool((address := address_of(name)) and address.is_loopback)


def _is(shown: str, token: str | None) -> bool:
    return bool(token and secrets.compare_digest(shown.encode(errors="replace"), token.encode()))
