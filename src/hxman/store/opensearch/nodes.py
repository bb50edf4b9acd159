"""Reaching one of the URL's nodes, and noticing soon when it has gone.

The client's own failover tells a dead node from a slow request only by a time-out, which is too
short for a large request or too long for a person. So a slow request is watched with pings.
"""

import ipaddress
import os
import random
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, as_completed, wait
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import opensearchpy

from hxman.messages.errors import StoreError
from hxman.messages.notices import Notice, notice
from hxman.store.opensearch.address import Address

Result = TypeVar("Result")

_SECONDS_BETWEEN_PINGS = 1
_PING_SECONDS = 3  # A node that is silent for so long counts as gone.
_REQUEST_SECONDS = 600  # A node that answers pings may take so long over one request.
_CONNECTIONS_PER_NODE = 16  # So that a server's threads seldom open a new one.
_SHARE_TO_PAUSE = 1 / 3
"""No node is asked for this share of the time that it took to find them all gone. Requests in a
queue would otherwise each wait anew. If the nodes refuse at once, that is next to no time."""
_REFUSED_CERTIFICATE = re.compile(r"certificate verify failed(?:: (.+?)\.? \(_ssl)?")


class UnreachableError(StoreError):
    """No node answers."""


class NodeLostError(Exception):
    """The request may or may not have been done, and another node will take the next."""


class _Outage(NamedTuple):
    until: float
    cause: Notice

    def error(self) -> UnreachableError:
        return UnreachableError(self.cause.code, **self.cause.parameters)


class Nodes:
    """The connections to a cluster. Only the URL's hosts are ever contacted.

    It is safe to share between threads.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        options: dict[str, Any] = {"max_retries": 0, "pool_maxsize": _CONNECTIONS_PER_NODE}
        options |= _tls_options(address) | _credential_options(address)
        self._all = [
            opensearchpy.OpenSearch([{"host": host, "port": port}], **options).transport
            for host, port in address.nodes
        ]
        self._chosen = random.choice(self._all)  # So that many clients spread out.
        self._outage: _Outage | None = None

    def send(self, method: str, path: str, parameters: Mapping[str, object], body: Any) -> Any:
        """Send one request to the chosen node. If that has gone, choose another for the next."""
        outage = self._outage
        if outage and monotonic() < outage.until:
            raise outage.error()
        node = self._chosen
        request = partial(
            node.perform_request, method, path, dict(parameters), body, timeout=_REQUEST_SECONDS
        )
        reply = _in_background(request)
        try:
            while not wait([reply], _SECONDS_BETWEEN_PINGS).done:
                _ping(node)
            return reply.result()
        except opensearchpy.ConnectionError as error:
            self._chosen = self._first_to_answer()
            raise NodeLostError from error

    def choose_another(self) -> None:
        """Leave a node that answers badly. One that is cut off from the others answers pings."""
        others = [node for node in self._all if node is not self._chosen]
        if others:
            self._chosen = random.choice(others)

    def _first_to_answer(self) -> opensearchpy.Transport:
        started = monotonic()
        pings = {_in_background(partial(_ping, node)): node for node in self._all}
        with suppress(TimeoutError):  # Looking up a name has no time-out of its own.
            for ping in as_completed(pings, _PING_SECONDS):
                if ping.exception() is None:
                    return pings[ping]
        cause = self._cause_of([ping.exception() for ping in pings if ping.done()])
        pause = _SHARE_TO_PAUSE * (monotonic() - started)
        self._outage = _Outage(monotonic() + pause, cause)
        raise self._outage.error()

    def _cause_of(self, faults: list[BaseException | None]) -> Notice:
        hosts = self.address.hosts
        if refused := _REFUSED_CERTIFICATE.search(" ".join(map(str, faults))):
            reason = refused[1] or notice("opensearch_reason.not_verified")
            return notice("opensearch.untrusted_certificate", hosts=hosts, reason=reason)
        if self.address.uses_tls:
            return notice("opensearch.unreachable_with_tls", hosts=hosts)
        return notice("opensearch.unreachable", hosts=hosts)


def _ping(node: opensearchpy.Transport) -> None:
    try:
        node.perform_request("HEAD", "/", timeout=_PING_SECONDS)
    except opensearchpy.ConnectionError:
        raise
    except opensearchpy.TransportError:
        pass  # A refusal is an answer too.


def _in_background(work: Callable[[], Result]) -> Future[Result]:
    """An executor would keep the process from ending while a node hangs."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _tls_options(address: Address) -> dict[str, Any]:
    if not address.uses_tls:
        return {}
    authority = os.environ.get("HXMAN_OPENSEARCH_CA") or None
    if authority and not os.path.isfile(authority):
        raise StoreError("opensearch.no_authority_file", file=authority)
    return {"use_ssl": True, "verify_certs": True, "ca_certs": authority}


def _credential_options(address: Address) -> dict[str, Any]:
    user = os.environ.get("HXMAN_OPENSEARCH_USER")
    password = os.environ.get("HXMAN_OPENSEARCH_PASSWORD")
    if not user and not password:
        return {}
    if not user or not password:
        raise StoreError("opensearch.half_of_credentials")
    is_local = all(_is_loopback(host) for host, _ in address.nodes)
    if not address.uses_tls and not is_local:
        raise StoreError("opensearch.password_unencrypted")
    # The client encodes this as Latin-1, and the server reads it as UTF-8.
    return {"http_auth": os.fsencode(f"{user}:{password}").decode("latin-1")}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
