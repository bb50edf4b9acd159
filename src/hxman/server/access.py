"""What a request may do, by the secret that it shows or the account that it comes from."""

import hmac
import ipaddress
import secrets
from typing import NamedTuple

import anyio
from fastapi import Request, Response

from hxman.messages.errors import HxmanError
from hxman.server.peers import OWNER, Endpoint, account_of
from hxman.server.refusals import RefusalError
from hxman.util.text import digest

CHALLENGE = {"WWW-Authenticate": "Bearer"}

_PROXY_HEADERS = "forwarded", "via", "x-real-ip"
_PROXY_HEADER_PREFIX = "x-forwarded-"
# How Starlette's TestClient and httpx's ASGITransport name themselves.
_TEST_CLIENTS = ("testclient", 50000), ("127.0.0.1", 123)


class Rights(NamedTuple):
    """What one request may do."""

    reads: bool
    writes: bool
    manages: bool
    """Whether it may add folders, annotate, share and make tokens."""
    downloads: bool
    can_sign_out: bool = False
    """Whether it is let in by its cookie, so that signing out would change something."""


NO_RIGHTS = Rights(reads=False, writes=False, manages=False, downloads=False)


class Access:
    """One server's tokens, and its rules of who may do what."""

    def __init__(
        self,
        token: str | None,
        write_token: str | None,
        *,
        on_loopback: bool,
        has_other_names: bool,
        originals: bool | None,
    ) -> None:
        for given in filter(None, (token, write_token)):
            if not (given.isascii() and given.isprintable() and " " not in given):
                raise HxmanError("serving.token_not_ascii")
        if token and token == write_token:
            raise HxmanError("serving.same_tokens")
        self.has_chosen_token = bool(token)
        self.token = token or secrets.token_hex(24)
        """The one that was chosen, or else one made for this run of the server."""
        self._write_token = write_token
        self._expects_proxy = has_other_names
        # A chosen token says that others are expected, perhaps through a proxy on this machine.
        self._is_private = on_loopback and not has_other_names and not token
        self._originals = originals

    def rights_from_elsewhere(self, request: Request) -> Rights:
        """Work out what another site's page may do: only what a token that it sends allows.

        The cookie and the account are those of whoever happens to open that page.
        """
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        writes = _matches(bearer, self._write_token)
        reads = writes or _matches(bearer, self.token)
        return Rights(reads, writes, manages=writes, downloads=reads and bool(self._originals))

    async def rights(self, request: Request) -> Rights:
        """Work out what any other request may do."""
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        cookie = request.cookies.get(self._cookie_name(request), "")
        account_matters = cookie or not (self.has_chosen_token or _matches(bearer, self.token))
        account = await self._account(request) if account_matters else None

        def shows(token: str | None) -> bool:
            if not token:
                return False
            cookies = _cookie_for(token, account), _cookie_for(token, None)
            return _matches(bearer, token) or any(_matches(cookie, valid) for valid in cookies)

        writes = shows(self._write_token)
        is_owner = account == OWNER and not self._may_be_forwarded(request)
        is_admitted = shows(self.token) or (is_owner and not self.has_chosen_token)
        is_local = is_admitted and self._is_private and not _has_proxy_header(request)
        reads = is_admitted or writes
        downloads = is_local if self._originals is None else (self._originals and reads)
        can_sign_out = bool(cookie) and (self.has_chosen_token or writes or not is_owner)
        return Rights(reads, writes, writes or is_local, downloads, can_sign_out)

    def knows(self, token: str) -> bool:
        """Say whether this is the server's token or its write token."""
        return _matches(token, self.token) or _matches(token, self._write_token)

    async def sign_in(self, request: Request, response: Response, token: str) -> None:
        """Give the response the cookie that stands for a token."""
        response.set_cookie(
            self._cookie_name(request),
            _cookie_for(token, await self._account(request)),
            httponly=True,
            samesite="lax",
            secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
        )

    def sign_out(self, request: Request, response: Response) -> None:
        """Make the response take the cookie away."""
        response.delete_cookie(self._cookie_name(request), httponly=True)

    def refusal(self) -> RefusalError:
        """Return the error for a request that may not read."""
        if self.has_chosen_token:
            return RefusalError("access.needs_token", 401, CHALLENGE)
        return RefusalError("access.needs_link", 401, CHALLENGE)

    def check_writes(self, request: Request) -> None:
        """Refuse a request that may not write."""
        if not self._write_token:
            raise RefusalError("access.no_writes", 403)
        if not rights_of(request).writes:
            has_shown_something = "authorization" in request.headers or bool(request.cookies)
            status = 403 if has_shown_something else 401
            raise RefusalError("access.needs_write_token", status, CHALLENGE)

    async def _account(self, request: Request) -> str | None:
        """Return the account that holds the other end of the connection, if that is known."""
        if _has_proxy_header(request):
            return None
        client = _endpoint(request.scope.get("client"))
        server = _endpoint(request.scope.get("server"))
        if not (client and server):
            # With no socket, only code inside this process can be a test client.
            return OWNER if request.client in _TEST_CLIENTS else None
        if not client.address.is_loopback:
            return None
        return await anyio.to_thread.run_sync(account_of, client, server)

    def _may_be_forwarded(self, request: Request) -> bool:
        """Say whether a proxy that adds no header may have sent the request on.

        If the owner runs such a proxy, all its connections look like the owner's.
        """
        server = _endpoint(request.scope.get("server"))
        if not (server and _endpoint(request.scope.get("client"))):
            return False
        asked_port = request.headers.get("host", "").rpartition("]")[2].partition(":")[2]
        is_tunnelled = asked_port not in ("", str(server.port))
        speaks_like_nginx = request.scope["http_version"] == "1.0"
        return self._expects_proxy or is_tunnelled or speaks_like_nginx

    def _cookie_name(self, request: Request) -> str:
        """Browsers share cookies between a host's ports, so each server needs a name of its own."""
        if self.has_chosen_token:
            return f"hxman-{digest(f'cookie {self.token}')[:6]}"
        # By its port, so that a restart replaces the cookie and does not add one.
        server = _endpoint(request.scope.get("server"))
        return f"hxman-{server.port}" if server else "hxman"


def rights_of(request: Request) -> Rights:
    """Return a request's rights, as the guard found them."""
    rights: Rights = request.state.rights
    return rights


async def check_manages(request: Request) -> None:
    """Refuse a request that may only search."""
    if not rights_of(request).manages:
        raise RefusalError("access.may_not_manage", 403)


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the address that a host's name spells, or None if it is a name and no address."""
    try:
        return ipaddress.ip_address("127.0.0.1" if name == "localhost" else name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    """Say whether a host's name reaches only this machine."""
    address = address_of(name)
    return address is not None and address.is_loopback


def _cookie_for(token: str, account: str | None) -> str:
    """A browser also sends a cookie to other accounts' servers on the same host.

    So it does not give the token away, and it is good only for the account that signed in.
    """
    return hmac.new(token.encode(), f"cookie of {account}".encode(), "sha256").hexdigest()


def _has_proxy_header(request: Request) -> bool:
    """Uvicorn believes X-Forwarded-For, so with one the client's address may be made up too."""
    return any(
        name in _PROXY_HEADERS or name.startswith(_PROXY_HEADER_PREFIX) for name in request.headers
    )


def _endpoint(pair: tuple[str, int | None] | None) -> Endpoint | None:
    """Return None for what is no end of a TCP connection."""
    if pair is None or pair[1] is None:
        return None
    try:
        return Endpoint.of(pair[0], pair[1])
    except ValueError:
        return None


def _matches(shown: str, secret: str | None) -> bool:
    if not secret:
        return False
    return secrets.compare_digest(shown.encode(errors="replace"), secret.encode())
