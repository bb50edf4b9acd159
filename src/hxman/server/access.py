"""What a request may do, by the secret that it shows or the account that it comes from."""

import hmac
import ipaddress
import secrets
from typing import NamedTuple

import anyio
from fastapi import HTTPException, Request, Response

from hxman.messages.errors import HxmanError
from hxman.server.peers import OWNER, Endpoint, account_of
from hxman.util.text import digest

CHALLENGE = {"WWW-Authenticate": "Bearer"}

_PROXY_HEADERS = "forwarded", "via", "x-real-ip"
_PROXY_HEADER_PREFIX = "x-forwarded-"
# How Starlette's TestClient and httpx's ASGITransport name themselves.
_TEST_CLIENTS = ("testclient", 50000), ("127.0.0.1", 123)


class Rights(NamedTuple):
    reads: bool
    writes: bool
    adds_folders: bool
    downloads: bool


class Access:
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
                raise HxmanError("The token must fit in an HTTP header; use ASCII, without spaces.")
        if token and token == write_token:
            raise HxmanError("Whoever may search could also write; choose another write token.")
        self.has_chosen_token = bool(token)
        self.token = token or secrets.token_hex(24)
        """The one that was chosen, or else one made for this run of the server."""
        self._write_token = write_token
        self._expects_proxy = has_other_names
        # A chosen token says that others are expected, perhaps through a proxy on this machine.
        self._is_private = on_loopback and not has_other_names and not token
        self._originals = originals

    async def rights(self, request: Request) -> Rights:
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        cookie = request.cookies.get(self._cookie_name(request), "")
        account_matters = cookie or not (self.has_chosen_token or _is(bearer, self.token))
        account = await self._account(request) if account_matters else None

        def shows(token: str | None) -> bool:
            if not token:
                return False
            cookies = _cookie_for(token, account), _cookie_for(token, None)
            return _is(bearer, token) or any(_is(cookie, valid) for valid in cookies)

        writes = shows(self._write_token)
        is_owner = account == OWNER and not self._may_be_forwarded(request)
        is_admitted = shows(self.token) or (is_owner and not self.has_chosen_token)
        is_local = is_admitted and self._is_private and not _has_proxy_header(request)
        reads = is_admitted or writes
        downloads = is_local if self._originals is None else self._originals and reads
        return Rights(reads, writes, adds_folders=writes or is_local, downloads=downloads)

    def knows(self, token: str) -> bool:
        return _is(token, self.token) or _is(token, self._write_token)

    async def sign_in(self, request: Request, response: Response, token: str) -> None:
        response.set_cookie(
            self._cookie_name(request),
            _cookie_for(token, await self._account(request)),
            httponly=True,
            samesite="lax",
            secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
        )

    def refusal(self) -> HTTPException:
        """For a request that may not read."""
        if self.has_chosen_token:
            reason = "This server needs its token; send it as a Bearer token."
        else:
            reason = (
                "This server cannot tell that you are its owner; open the link that hxman serve "
                "printed, or send the token in that link as a Bearer token."
            )
        return HTTPException(401, reason, CHALLENGE)

    def check_writes(self, request: Request) -> None:
        if not self._write_token:
            raise HTTPException(403, "This server takes no writes; start it with --writable.")
        if not rights_of(request).writes:
            status = 403 if "authorization" in request.headers or request.cookies else 401
            reason = "Writing needs the write token; send it as a Bearer token."
            raise HTTPException(status, reason, CHALLENGE)

    async def _account(self, request: Request) -> str | None:
        """The one that holds the other end of the connection, if that is known."""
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
        """By a proxy that adds no header. If the owner runs it, its connections are the owner's."""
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
    """As the guard found them."""
    rights: Rights = request.state.rights
    return rights


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address("127.0.0.1" if name == "localhost" else name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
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
    """None for what is no end of a TCP connection."""
    if pair is None or pair[1] is None:
        return None
    try:
        return Endpoint.of(pair[0], pair[1])
    except ValueError:
        return None


def _is(shown: str, secret: str | None) -> bool:
    if not secret:
        return False
    return secrets.compare_digest(shown.encode(errors="replace"), secret.encode())
