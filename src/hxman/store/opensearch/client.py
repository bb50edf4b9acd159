"""Requests that end whole or not at all. Each may be sent twice, so each is idempotent."""

import copy
import json
import random
import re
import string
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import opensearchpy

from hxman.messages.errors import ChangedError, StoreError
from hxman.messages.notices import Notice, notice, warn
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.nodes import NodeLostError, Nodes

Json: TypeAlias = dict[str, Any]
Result = TypeVar("Result")

PAGE = 2000
"""How many hits are fetched at once. It is well inside the result window of 10,000."""
CONFLICT = "version_conflict_engine_exception"
INDEX_NOT_FOUND = "index_not_found_exception"

_BULK_BYTES = 5_000_000  # The size at which a bulk request is sent.
_MAX_BUCKETS = 40_000  # Inside the engine's default limit of 65,535 for one aggregation.
_MAX_REASON_LENGTH = 300  # In characters. The engine may quote a whole request.
_FIRST_VERSION = 2**56  # Above the version of any document that was ever written.
_WRITES_PER_EPOCH = 2**24
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 4
_ZONES = re.compile(r"multiple of total awareness attributes \[(\d+)\]")


class _TransientError(Exception):
    """The cluster is busy, or is moving shards after a failure."""

    def __init__(self, reason: Notice | str) -> None:
        super().__init__(reason)
        self.reason = reason


class Client:
    """Sends the requests for one collection, and tries again those that fail for a while."""

    def __init__(self, nodes: Nodes, patience: float) -> None:
        """`patience` is for how many seconds a request is tried again after its first failure."""
        self.address = nodes.address
        self._nodes = nodes
        self._patience = patience
        self._version = 0

    def for_collection(self, address: Address) -> "Client":
        """Make a client for another collection on the same cluster."""
        other = copy.copy(self)
        other.address = address
        return other

    def begin_epoch(self, epoch: int) -> None:
        """Number the writes from here on above those of all earlier epochs.

        So a write that was given up on cannot land over a later one.
        """
        self._version = _FIRST_VERSION + epoch * _WRITES_PER_EPOCH

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        expected: Collection[str] = (),
        **parameters: object,
    ) -> Json | None:
        """Send any request. Return None if the answer is an error of an `expected` type."""
        reply: Json | None = self._with_retries(
            lambda: self._send(method, path, body, parameters, expected)
        )
        return reply

    def get(self, index: str, key: str) -> Json | None:
        """Read a document as it was last written, refreshed or not."""
        found = self.call("GET", f"/{index}/_doc/{key}", expected=[INDEX_NOT_FOUND])
        if found is not None and "_source" not in found:
            raise self._not_a_cluster()
        return found

    def get_all(self, index: str, keys: Collection[str]) -> dict[str, Json]:
        """Read the sources of the documents that exist, as they were last written."""
        if not keys:
            return {}

        def attempt() -> dict[str, Json]:
            sources = {}
            for found in self._send("POST", f"/{index}/_mget", {"ids": list(keys)}, {})["docs"]:
                if "error" in found:  # It has no status, and means that a shard is away.
                    raise self._error(503, found["error"])
                if found["found"]:
                    sources[found["_id"]] = found["_source"]
            return sources

        return self._with_retries(attempt)

    def tally(
        self, index: str, query: Json, prefix: str, order: Json, most: int = _MAX_BUCKETS
    ) -> dict[str, int]:
        """Count the matches with each of the first terms, in an order, that begin with `prefix`."""
        # Lucene also gives a meaning to characters such as " and @, which Python would not escape.
        pattern = "".join(f"\\{sign}" if sign in string.punctuation else sign for sign in prefix)
        size = min(most, _MAX_BUCKETS)
        values = {"field": "facets", "include": f"{pattern}.*", "order": order, "size": size}
        body = {"query": query, "size": 0, "aggs": {"values": {"terms": values}}}

        def attempt() -> dict[str, int]:
            reply = self._complete(self._send("POST", f"/{index}/_search", body, {}))
            buckets = reply["aggregations"]["values"]["buckets"]
            return {bucket["key"]: bucket["doc_count"] for bucket in buckets}

        return self._with_retries(attempt)

    def search(self, index: str, body: Json) -> Json:
        """Search every shard, and return the reply's `hits`."""
        body = {"track_total_hits": False} | body
        parameters = {"allow_partial_search_results": "false"}

        def attempt() -> Json:
            reply = self._complete(self._send("POST", f"/{index}/_search", body, parameters))
            hits: Json = reply["hits"]
            return hits

        return self._with_retries(attempt)

    def counts(self, index: str, queries: list[Json]) -> list[int]:
        """Count the matches of each query, in one request."""
        if not queries:
            return []
        bodies = ({"query": query, "size": 0, "track_total_hits": True} for query in queries)
        lines = "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies)

        def attempt() -> list[int]:
            replies = self._send("POST", f"/{index}/_msearch", lines, {})["responses"]
            return [self._complete(reply)["hits"]["total"]["value"] for reply in replies]

        return self._with_retries(attempt)

    def count(self, index: str, query: Json) -> int:
        """Count the matches of one query."""
        return self.counts(index, [query])[0]

    def pages(self, index: str, body: Json, most: int | None = None) -> Iterator[list[Json]]:
        """Yield hits a page at a time, also past the result window. The `sort` must leave no ties.

        Unlike a scroll or a point in time, this holds nothing on a node that may fail.
        """
        # Unless it must count, OpenSearch 3 looks at one page's worth of documents, deleted ones
        # included, and so passes over others.
        body = body | {"track_total_hits": True}
        fetched = 0
        while most is None or fetched < most:
            size = PAGE if most is None else min(PAGE, most - fetched)
            hits = self.search(index, body | {"size": size})["hits"]
            if hits:
                yield hits
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]
            fetched += size

    def create_index(self, name: str, body: Json, replicas: int | None, most_replicas: int) -> None:
        """Create an index, unless it exists.

        Where `replicas` is None, it gets as many as the nodes allow, up to `most_replicas`. A
        cluster that balances its zones wants as many copies in each, so that limit is rounded up.
        """
        try:
            self._create_index(name, body, replicas, most_replicas)
        except StoreError as refusal:
            found = _ZONES.search(str(refusal))
            if not found:
                raise
            zones = int(found[1])
            if replicas is not None:
                raise StoreError(
                    "opensearch.unbalanced_zones",
                    location=self.address,
                    zones=zones,
                    replicas=_balanced(replicas, zones),
                ) from None
            self._create_index(name, body, None, _balanced(most_replicas, zones))

    def delete_index(self, name: str) -> None:
        """Delete an index, if it exists."""
        self.call("DELETE", f"/{name}", expected=[INDEX_NOT_FOUND])

    def indices_under(self, name: str) -> list[str]:
        """List the indices whose names are this one, a dot, and something more."""
        return list(self.call("GET", f"/{name}.*/_alias") or {})

    def write(self, index: str, documents: Mapping[str, Json | None], *, refresh: bool) -> None:
        """Write documents, or delete them with None. With `refresh`, searches see it on return."""
        self._version += 1
        actions: list[str] = []
        size = 0
        for key, document in documents.items():
            actions.append(self._bulk_action(key, document))
            size += len(actions[-1])
            if size >= _BULK_BYTES:
                self._bulk(index, actions, refresh)
                actions = []
                size = 0
        if actions:
            self._bulk(index, actions, refresh)

    def refresh(self, index: str) -> None:
        """Let searches see all that was written to an index."""

        def attempt() -> None:
            reply = self._send("POST", f"/{index}/_refresh", None, {})
            if reply["_shards"]["failed"]:  # Its total counts unplaced replicas too.
                raise _TransientError(notice("opensearch_reason.shard_failed"))

        self._with_retries(attempt)

    def _create_index(self, name: str, body: Json, replicas: int | None, most: int) -> None:
        copies: Json = {"number_of_replicas": replicas}
        if replicas is None:
            copies = {"auto_expand_replicas": f"0-{most}"}
        reply = self.call(
            "PUT",
            f"/{name}",
            body | {"settings": body.get("settings", {}) | copies},
            expected=["resource_already_exists_exception"],
            wait_for_active_shards="all",
            timeout="10s",
        )
        if reply and not reply["shards_acknowledged"]:
            warn("opensearch.unplaced_replicas", index=name)

    def _complete(self, reply: Json) -> Json:
        """Return a search's reply if every shard has answered."""
        if "error" in reply:
            raise self._error(reply["status"], reply["error"])
        shards = reply["_shards"]
        if reply["timed_out"] or shards["failed"] or shards["successful"] < shards["total"]:
            self._nodes.choose_another()
            raise _TransientError(notice("opensearch_reason.partial_answer"))
        return reply

    def _bulk_action(self, key: str, document: Json | None) -> str:
        target = {"_id": key, "version": self._version, "version_type": "external_gte"}
        lines = [{"index": target}, document] if document else [{"delete": target}]
        return "".join(json.dumps(line) + "\n" for line in lines)

    def _bulk(self, index: str, actions: list[str], refresh: bool) -> None:
        """Only the actions that have failed are sent again."""
        parameters = {"refresh": str(refresh).lower(), "timeout": "10s"}
        pending = actions

        def attempt() -> None:
            nonlocal pending
            reply = self._send("POST", f"/{index}/_bulk", "".join(pending), parameters)
            outcomes = [outcome for item in reply["items"] for outcome in item.values()]
            failed = []
            errors = []
            for action, outcome in zip(pending, outcomes, strict=True):
                if _has_failed(outcome):
                    failed.append(action)
                    errors.append(self._error(outcome["status"], outcome["error"]))
            pending = failed
            if lasting := [error for error in errors if isinstance(error, StoreError)]:
                raise lasting[0]
            if errors:
                raise errors[0]

        self._with_retries(attempt)

    def _send(
        self, method: str, path: str, body: Any, parameters: Json, expected: Collection[str] = ()
    ) -> Any:
        try:
            reply = self._nodes.send(method, path, parameters, body)
        except NodeLostError:
            raise _TransientError(notice("opensearch_reason.connection_dropped")) from None
        except opensearchpy.SerializationError:
            raise self._not_a_cluster() from None
        except opensearchpy.TransportError as refusal:
            info = refusal.info if isinstance(refusal.info, dict) else {}
            error = info["error"] if isinstance(info.get("error"), dict) else {}
            if info.get("found") is False or error.get("type") in expected:
                return None
            status = int(refusal.status_code)
            if status >= 500:
                self._nodes.choose_another()
            raise self._error(status, error) from None
        if not isinstance(reply, dict):
            raise self._not_a_cluster()
        return reply

    def _not_a_cluster(self) -> StoreError:
        return StoreError("opensearch.not_a_cluster", hosts=self.address.hosts)

    def _error(self, status: int, error: Json) -> Exception:
        """Choose the exception for an error that the engine has answered with."""
        if error.get("type") == INDEX_NOT_FOUND:
            return ChangedError(self.address)
        reason = _reason_of(status, error)
        # A search gets a 404 when a shard has moved between its two phases.
        if status == 429 or status >= 500 or (status == 404 and error):
            return _TransientError(reason)
        if "Determinizing" in str(reason) or "too complex" in str(reason).lower():
            return StoreError("opensearch.pattern_too_complex")
        if status == 401:
            return StoreError("opensearch.wrong_credentials", hosts=self.address.hosts)
        return StoreError("opensearch.refused", location=self.address, reason=reason)

    def _with_retries(self, attempt: Callable[[], Result]) -> Result:
        """Try again with growing pauses.

        The time counts from the first failure, so a request that was slow gets its retries too.
        """
        pause = _FIRST_PAUSE_SECONDS
        deadline = None
        while True:
            try:
                return attempt()
            except _TransientError as error:
                if deadline is None:
                    deadline = time.monotonic() + self._patience
                seconds_left = deadline - time.monotonic()
                if seconds_left <= 0:
                    raise StoreError(
                        "opensearch.unavailable", location=self.address, reason=error.reason
                    ) from None
            jitter = random.uniform(0.5, 1)  # Or all clients would return together.
            time.sleep(min(seconds_left, jitter * pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _reason_of(status: int, error: Json) -> Notice | str:
    cause = error["root_cause"][0] if error.get("root_cause") else error
    if reason := cause.get("reason") or cause.get("type"):
        return str(reason)[:_MAX_REASON_LENGTH]
    return notice("opensearch_reason.http_status", status=status)


def _balanced(replicas: int, zones: int) -> int:
    """Return the fewest replicas from these on that, with their primary, divide among the zones."""
    return replicas + -(replicas + 1) % zones


def _has_failed(outcome: Json) -> bool:
    """A conflict only says that a later write has come first."""
    return "error" in outcome and outcome["error"]["type"] != CONFLICT
