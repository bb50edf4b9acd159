"""What whoever runs the server sees of it: a line for each request, and metrics."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman import __version__
from hxman.core.items import KINDS
from hxman.messages.errors import HxmanError
from hxman.server.answers import refusal
from hxman.server.library import Library
from hxman.server.refusals import RefusalError

request_log = logging.getLogger("hxman.requests")

# Any other counts as "other", so that a client cannot make up labels without end.
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_LONGEST_LOGGED_PATH = 200


class ServerMetrics(Collector):
    """The server's counters, and gauges that ask the collections whenever they are read."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.registry = CollectorRegistry()
        self.requests = Counter(
            "hxman_requests",
            "Requests answered",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self.seconds = Histogram(
            "hxman_request_seconds", "Time to answer", ["method", "route"], registry=self.registry
        )
        self._writes = Counter(
            "hxman_written_items", "Items written by key", ["status"], registry=self.registry
        )
        Info("hxman_build", "The release", registry=self.registry).info({"version": __version__})
        for name, found in product(library.names, ("something", "nothing")):
            library.searches.labels(name, found)  # So that each is 0 before its first search.
        self.registry.register(library.searches)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count_writes(self, statuses: Iterable[str]) -> None:
        """Count the items of a write by what became of them."""
        for status in statuses:
            self._writes.labels(status).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the gauges of the collections."""
        items = GaugeMetricFamily("hxman_items", "Items by kind", labels=["collection", "kind"])
        waiting = GaugeMetricFamily(
            "hxman_waiting", "Files yet to be encoded", labels=["collection"]
        )
        readable = GaugeMetricFamily(
            "hxman_collection_up", "Whether it answers", labels=["collection"]
        )
        for name in self._library.names:
            is_up = False
            with suppress(HxmanError, OSError):
                summary = self._library.summary(name)
                waiting.add_metric([name], summary["waiting"])
                for kind in KINDS:
                    items.add_metric([name, kind], summary[f"{kind}s"])
                is_up = summary["exists"] or self._library.awaits_first_write(name)
            readable.add_metric([name], is_up)
        yield from (items, waiting, readable)


class RequestRecorder:
    """Middleware that logs and counts each request.

    The log has no query and no header, so no token and nothing that was searched for.
    """

    def __init__(self, app: ASGIApp, metrics: ServerMetrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        path = quote(scope["path"][:_LONGEST_LOGGED_PATH], errors="replace")
        status: int | None = None

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note_status)
        except asyncio.CancelledError:  # The server stops, and has waited long enough.
            if status is None:
                answer = refusal(RefusalError("http.cut_off_by_stop", 503))
                await answer(scope, receive, send_and_note_status)
        finally:
            self._record(scope, path, status or 500, time.perf_counter() - started)

    def _record(self, scope: Scope, path: str, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", None) or "other"
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)

        client = scope["client"][0] if scope.get("client") else "-"
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        request_log.info(
            "%s %s %s %s %d %.0f ms", moment, client, method, path, status, 1000 * seconds
        )
