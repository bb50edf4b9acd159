"""Requests that end whole or not at all. Each may be sent twice, so each is idempotent."""

import copy
import json
import random
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import opensearchpy

from hxman.messages.errors import ChangedError, StoreError
from hxman.messages.notices import log
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.nodes import NodeLostError, Nodes

Json: TypeAlias = dict[str, Any]
Result = TypeVar("Result")

PAGE = 2000
"""Well inside the result window of 10,000."""
_BULK_BYTES, _MOST_BUCKETS = 5_000_000, 40_000
CONFLICT = "version_conflict_engine_exception"
_ABOVE_FORMAT_2 = 2**56  # Its epochs lay 2**32 apart.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 4
_ZONES = re.compile(r"multiple of total awareness attributes \[(\d+)\]")


class _NotNowError(Exception):
    """The cluster is busy, or is moving shards after a failure."""


class Client:
    def __init__(self, nodes: Nodes, patience: float) -> None:
        """`patience` is for how many seconds a request that fails is tried again."""
        self._nodes, self._patience, self.address = nodes, patience, nodes.address
        self._version = 0

    def for_collection(self, address: Address) -> "Client":
        """Of the same cluster."""
        other = copy.copy(self)
        other.address = address
        return other

    def begin_epoch(self, epoch: int) -> None:
        """Writes are numbered, so that one which was given up on cannot land over a later one."""
        self._version = _ABOVE_FORMAT_2 + (epoch << 24)

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        expected: Collection[str] = (),
        **parameters: object,
    ) -> Json | None:
        """None, where the answer is an error of an `expected` type."""
        reply: Json | None = self._patiently(
            lambda: self._send(method, path, body, parameters, expected)
        )
        return reply

    def get(self, index: str, key: str) -> Json | None:
        """The document as last written, refreshed or not."""
        found = self.call("GET", f"/{index}/_doc/{key}", expected=["index_not_found_exception"])
        if found is not None and "_source" not in found:
            raise self._is_no_cluster()
        return found

    def get_all(self, index: str, keys: Collection[str]) -> dict[str, Json]:
        """The sources of those that exist, as last written."""

        def attempt() -> dict[str, Json]:
            found = self._send("POST", f"/{index}/_mget", {"ids": list(keys)}, {})["docs"]
            for failed in (one for one in found if "error" in one):
                raise self._error(503, failed["error"])
            return {one["_id"]: one["_source"] for one in found if one["found"]}

        return self._patiently(attempt) if keys else {}

    def tally(self, index: str, query: Json, field: str, prefix: str) -> dict[str, int]:
        """How many of the matches have each value that begins so; of the commonest values."""
        values = {"field": field, "include": re.escape(prefix) + ".*", "size": _MOST_BUCKETS}
        body = {"query": query, "size": 0, "aggs": {"own": {"terms": values}}}

        def attempt() -> dict[str, int]:
            self._hits(reply := self._send("POST", f"/{index}/_search", body, {}))
            return {b["key"]: b["doc_count"] for b in reply["aggregations"]["own"]["buckets"]}

        return self._patiently(attempt)

    def search(self, index: str, body: Json) -> Json:
        """Its `hits`, from every shard."""
        path, whole = f"/{index}/_search", {"allow_partial_search_results": "false"}
        body = {"track_total_hits": False} | body
        return self._patiently(lambda: self._hits(self._send("POST", path, body, whole)))

    def counts(self, index: str, queries: list[Json]) -> list[int]:
        bodies = ({"query": query, "size": 0, "track_total_hits": True} for query in queries)
        lines = "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies)

        def attempt() -> list[int]:
            replies = self._send("POST", f"/{index}/_msearch", lines, {})["responses"]
            return [self._hits(reply)["total"]["value"] for reply in replies]

        return self._patiently(attempt) if queries else []

    def count(self, index: str, query: Json) -> int:
        return self.counts(index, [query])[0]

    def pages(self, index: str, body: Json, most: int | None = None) -> Iterator[list[Json]]:
        """Hits past the result window. The body's `sort` must leave no ties.

        Unlike a scroll or a point in time, this holds nothing on a node that may fail.
        """
        # Unless it must count, OpenSearch 3 looks at one page's worth of documents, deleted ones
        # included, and so passes over others.
        body = body | {"track_total_hits": True}
        while size := PAGE if most is None else min(PAGE, most):
            if hits := self.search(index, body | {"size": size})["hits"]:
                yield hits
            if len(hits) < size:
                return
            body, most = body | {"search_after": hits[-1]["sort"]}, most and most - size

    def create_index(self, name: str, body: Json, replicas: int | None, most_replicas: int) -> None:
        """Unless it exists. Where `replicas` is None, it has up to `most_replicas`, as nodes allow.

        A cluster that balances its zones wants as many copies in each, so the most is rounded up.
        """
        try:
            self._create_index(name, body, replicas, most_replicas)
        except StoreError as refusal:
            if not (found := _ZONES.search(str(refusal))):
                raise
            zones = int(found[1])
            if replicas is not None:
                raise StoreError(
                    f"{self.address} needs as many copies in each of its {zones} zones; "
                    f"ask for replicas={_balanced(replicas, zones)}, or leave that out."
                ) from None
            self._create_index(name, body, None, _balanced(most_replicas, zones))

    def write(self, index: str, documents: Mapping[str, Json | None], *, refresh: bool) -> None:
        """None deletes. With `refresh`, searches see it all when this returns."""
        self._version += 1
        batch, size = list[str](), 0
        for number, (key, document) in enumerate(documents.items(), 1):
            action = {"_id": key, "version": self._version, "version_type": "external_gte"}
            lines = [{"index": action}, document] if document else [{"delete": action}]
            batch.append("".join(json.dumps(line) + "\n" for line in lines))
            if (size := size + len(batch[-1])) >= _BULK_BYTES or number == len(documents):
                self._bulk(index, batch, refresh)
                batch, size = [], 0

    def refresh(self, index: str) -> None:
        def attempt() -> None:
            reply = self._send("POST", f"/{index}/_refresh", None, {})
            if reply["_shards"]["failed"]:  # Its total counts unplaced replicas too.
                raise _NotNowError("a shard failed")

        self._patiently(attempt)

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
            log.warning(
                "Some replicas of %s have no node yet; each copy of a shard needs one of its own.",
                name,
            )

    def _hits(self, reply: Json) -> Json:
        if "error" in reply:
            raise self._error(reply["status"], reply["error"])
        shards = reply["_shards"]
        if reply["timed_out"] or shards["failed"] or shards["successful"] < shards["total"]:
            self._nodes.choose_another()
            raise _NotNowError("only some of its shards answered in time")
        hits: Json = reply["hits"]
        return hits

    def _bulk(self, index: str, actions: list[str], refresh: bool) -> None:
        parameters = {"refresh": str(refresh).lower(), "timeout": "10s"}

        def attempt() -> None:
            reply = self._send("POST", f"/{index}/_bulk", "".join(actions), parameters)
            outcomes = [outcome for item in reply["items"] for outcome in item.values()]
            failed = [(a, o) for a, o in zip(actions, outcomes, strict=True) if _has_failed(o)]
            actions[:] = [action for action, _ in failed]
            if errors := [self._error(o["status"], o["error"]) for _, o in failed]:
                raise next((e for e in errors if isinstance(e, StoreError)), errors[0])

        self._patiently(attempt)

    def _send(
        self, method: str, path: str, body: Any, parameters: Json, expected: Collection[str] = ()
    ) -> Any:
        try:
            reply = self._nodes.send(method, path, parameters, body)
        except NodeLostError:
            raise _NotNowError("its nodes drop the connection") from None
        except opensearchpy.SerializationError:
            reply = None
        except opensearchpy.TransportError as refusal:
            info = refusal.info if isinstance(refusal.info, dict) else {}
            error = info["error"] if isinstance(info.get("error"), dict) else {}
            if info.get("found") is False or error.get("type") in expected:
                return None
            if (status := int(refusal.status_code)) >= 500:
                self._nodes.choose_another()
            raise self._error(status, error) from None
        if not isinstance(reply, dict):
            raise self._is_no_cluster()
        return reply

    def _is_no_cluster(self) -> StoreError:
        return StoreError(f"What answers at {self.address.hosts} is no OpenSearch; check the URL.")

    def _error(self, status: int, error: Json) -> Exception:
        cause = (error.get("root_cause") or [error])[0]
        reason = str(cause.get("reason") or cause.get("type") or f"HTTP status {status}")[:300]
        if error.get("type") == "index_not_found_exception":
            return ChangedError(self.address)
        # A search gets a 404 when a shard has moved between its two phases.
        if status == 429 or status >= 500 or (status == 404 and error):
            return _NotNowError(reason)
        if "Determinizing" in reason or "too complex" in reason.lower():
            return StoreError("That folder pattern is too complex for a cluster; use fewer ?.")
        if status == 401:
            return StoreError(
                f"{self.address.hosts} wants other credentials; "
                "check HXMAN_OPENSEARCH_USER and HXMAN_OPENSEARCH_PASSWORD."
            )
        return StoreError(
            f"{self.address} refused a request ({reason}); "
            "check the URL, the user's permissions and the cluster's settings."
        )

    def _patiently(self, attempt: Callable[[], Result]) -> Result:
        pause, deadline = _FIRST_PAUSE, None
        while True:
            try:
                return attempt()
            except _NotNowError as cause:
                deadline = deadline or time.monotonic() + self._patience
                if (left := deadline - time.monotonic()) <= 0:
                    raise StoreError(
                        f"{self.address} cannot do this now ({cause}); "
                        "check the cluster's health, then run this again."
                    ) from None
            time.sleep(min(left, pause * random.uniform(0.5, 1)))  # Or all would return together.
            pause = min(2 * pause, _LONGEST_PAUSE)


def _balanced(replicas: int, zones: int) -> int:
    """The fewest from `replicas` on that, with their primary, divide among the zones."""
    return replicas + -(replicas + 1) % zones


def _has_failed(outcome: Json) -> bool:
    """A conflict only says that a later write has come first."""
    return "error" in outcome and outcome["error"]["type"] != CONFLICT
