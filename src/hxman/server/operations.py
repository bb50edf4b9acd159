"""What whoever runs the server sees of it: a line for each request, and metrics."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hxman.core.items import KINDS
from hxman.messages.errors import HxmanError
from hxman.server.answers import Json
from hxman.server.library import Library

request_log = logging.getLogger("hxman.requests")

_METHODS = "GET", "HEAD", "POST", "PUT", "DELETE"
_STOPPING = "The server is stopping, and may have done only a part of this; send it again."


class Metrics(Collector):
    def __init__(self, library: Library) -> None:
        self._library, self.registry = library, CollectorRegistry()
        labels, own = ["method", "route"], self.registry
        self.requests = Counter(
            "hxman_requests", "Requests answered", [*labels, "status"], registry=own
        )
        self.seconds = Histogram("hxman_request_seconds", "Time to answer", labels, registry=own)
        self.writes = Counter(
            "hxman_written_items", "Items written by key", ["status"], registry=own
        )
        ProcessCollector(registry=own)
        own.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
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
                waiting.add_metric([name], summary.waiting)
                for kind in KINDS:
                    items.add_metric([name, kind], getattr(summary, f"{kind}s"))
                is_up = summary.exists or self._library.awaits_first_write(name)
            readable.add_metric([name], is_up)
        yield from (items, waiting, readable)


class Observer:
    """The log has no query and no header, so no token and nothing that was searched for."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, path = (
            time.perf_counter(),
            0,
            quote(scope["path"][:200], errors="replace"),
        )

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except asyncio.CancelledError:  # The server stops, and has waited long enough.
            if not status:
                await Json({"detail": _STOPPING}, 503)(scope, receive, noting)
        finally:
            status = status or 500
            seconds, client = time.perf_counter() - started, (scope.get("client") or ["-"])[0]
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", None) or "other"
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(method, route).observe(seconds)
            moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            request_log.info(
                "%s %s %s %s %d %.0f ms", moment, client, method, path, status, 1000 * seconds
            )
