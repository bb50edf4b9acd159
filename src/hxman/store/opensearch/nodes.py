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
from typing import Any, TypeVar

import opensearchpy

from hxman.messages.errors import StoreError
from hxman.store.opensearch.address import Address

Result = TypeVar("Result")

_SECONDS_BETWEEN_PINGS, _PING_SECONDS, _REQUEST_SECONDS = 1, 3, 600
_SHARE_TO_PAUSE = 1 / 3
"""Of the time that it took to find all nodes gone, which is next to none if they refuse."""
_REFUSED_CERTIFICATE = re.compile(r"certificate verify failed(?:: (.+?)\.? \(_ssl)?")


class UnreachableError(StoreError):
    """No node answers."""


class NodeLostError(Exception):
    """The request may or may not have been done, and another node will take the next."""


class Nodes:
    """Safe to share between threads. Only the URL's hosts are ever contacted."""

    def __init__(self, address: Address) -> None:
        self.address = address
        options: dict[str, Any] = (
            _tls(address) | _credentials(address) | {"max_retries": 0, "pool_maxsize": 16}
        )
        self._all = [
            opensearchpy.OpenSearch([{"host": host, "port": port}], **options).transport
            for host, port in address.nodes
        ]
        self._chosen = random.choice(self._all)  # So that many clients spread out.
        self._given_up = 0.0, ""
        """Until when no node is asked, and why. Requests in a queue would each wait anew."""

    def send(self, method: str, path: str, parameters: Mapping[str, object], body: Any) -> Any:
        node, (until, why) = self._chosen, self._given_up
        if monotonic() < until:
            raise UnreachableError(why)
        send = partial(node.perform_request, method, path, dict(parameters), body)
        reply = _in_background(partial(send, timeout=_REQUEST_SECONDS))
        try:
            while not wait([reply], _SECONDS_BETWEEN_PINGS).done:
                _ping(node)
            return reply.result()
        except opensearchpy.ConnectionError as error:
            self._chosen = self._first_to_answer()
            raise NodeLostError from error

    def choose_another(self) -> None:
        """A node that is cut off from the others still answers pings."""
        self._chosen = random.choice([n for n in self._all if n is not self._chosen] or self._all)

    def _first_to_answer(self) -> opensearchpy.Transport:
        started = monotonic()
        pings = {_in_background(partial(_ping, node)): node for node in self._all}
        with suppress(TimeoutError):  # Looking up a name has no time-out of its own.
            for ping in as_completed(pings, _PING_SECONDS):
                if ping.exception() is None:
                    return pings[ping]
        why = self._explained([ping.exception() for ping in pings if ping.done()])
        self._given_up = monotonic() + _SHARE_TO_PAUSE * (monotonic() - started), why
        raise UnreachableError(why)

    def _explained(self, faults: list[BaseException | None]) -> str:
        if refused := _REFUSED_CERTIFICATE.search(" ".join(map(str, faults))):
            return (
                f"The certificate of {self.address.hosts} is not trusted "
                f"({refused[1] or 'it could not be verified'}); it must be in date, made out to "
                "that host, and from an authority whose PEM file HXMAN_OPENSEARCH_CA names."
            )
        tls = "uses TLS" if self.address.uses_tls else "does not need opensearch+https://"
        return (
            f"No OpenSearch node answers at {self.address.hosts}; "
            f"check that it runs and {tls}, then run this again."
        )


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


def _tls(address: Address) -> dict[str, Any]:
    if not address.uses_tls:
        return {}
    authority = os.environ.get("HXMAN_OPENSEARCH_CA") or None
    if authority and not os.path.isfile(authority):
        raise StoreError(f"There is no file {authority}; check HXMAN_OPENSEARCH_CA.")
    return {"use_ssl": True, "verify_certs": True, "ca_certs": authority}


def _credentials(address: Address) -> dict[str, Any]:
    user, password = (os.environ.get(f"HXMAN_OPENSEARCH_{name}") for name in ("USER", "PASSWORD"))
    if not (user or password):
        return {}
    if not (user and password):
        raise StoreError(
            "Set both HXMAN_OPENSEARCH_USER and HXMAN_OPENSEARCH_PASSWORD, or neither."
        )
    if not (address.uses_tls or all(_is_loopback(host) for host, _ in address.nodes)):
        raise StoreError(
            "The password would cross the network unencrypted; use opensearch+https://."
        )
    # The client encodes this as Latin-1, and the server reads it as UTF-8.
    return {"http_auth": os.fsencode(f"{user}:{password}").decode("latin-1")}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
