"""The index that bears the collection's name: its head, models, cells, notes and pictures."""

import json
import random
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from hxman.messages.errors import ChangedError, StoreError
from hxman.store.opensearch.client import CONFLICT, Client, Json
from hxman.store.opensearch.queries import all_of
from hxman.util.arrays import spans

FORMAT_VERSION = 4
OLDEST_READ_AS_IT_IS = 3
DURABLE = {"translog.durability": "request", "replication.type": "DOCUMENT"}
"""Whatever the cluster's defaults: a write is on every copy's disk when it returns."""

_HEAD, _PICTURE = "hxman", "picture/"
_PIECE_BYTES = 3_000_000
_COPIED_AT_ONCE = 50
_INDEX = {
    "settings": {"number_of_shards": 1, **DURABLE},
    "mappings": {
        "_meta": {"hxman": "catalogue"},
        "dynamic": False,
        "properties": {name: {"type": "keyword"} for name in ("key", "kind", "owner")},
    },
}


class ClusterState(TypedDict):
    """The one document that says what counts. It changes only by compare-and-set."""

    format: int
    current: Json | None
    next_number: int
    epoch: int
    """Counts the times that a lease was taken."""
    writers: dict[str, Json]
    """The runs that hold a lease."""
    turn: NotRequired[dict[str, Json]]
    """Whoever holds the lease to write by key."""
    earlier_copies: NotRequired[list[str]]
    """The names of the collections that upgrades have set aside."""
    rewriting: NotRequired[bool]
    """A successor is being filled, so whoever writes by key notes which items."""


class ControlDocument(NamedTuple):
    kind: str
    owner: str
    """The space or the generation that a file goes with."""
    value: Any


class ControlIndex:
    def __init__(self, client: Client) -> None:
        self.client, self._index = client, client.address.name

    def head(self) -> ClusterState | None:
        found = self.client.get(self._index, _HEAD)
        return self._checked(found["_source"]) if found else None

    def create(self) -> None:
        self.client.create_index(self._index, _INDEX, None, most_replicas=2)
        indices = self.client.call("GET", f"/{self._index}/_mapping") or {}
        if "hxman" not in indices.get(self._index, {}).get("mappings", {}).get("_meta", {}):
            raise StoreError(f"{self.client.address} is another program's index; change the name.")
        empty = ClusterState(
            format=FORMAT_VERSION, current=None, next_number=1, epoch=0, writers={}
        )
        self._put_head(empty, op_type="create")

    def change_head(self, change: Callable[[ClusterState], object]) -> ClusterState:
        """`change` edits it in place. It may be called again, even after it has taken effect."""
        while found := self.client.get(self._index, _HEAD):
            before = json.dumps(head := self._checked(found["_source"]))
            change(head)
            if json.dumps(head) == before:  # Those who wait must not hinder those who work.
                return head
            as_read = {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
            if self._put_head(head, **as_read):
                return head
            time.sleep(random.uniform(0, 0.05))
        raise ChangedError(self.client.address)

    def read_file(self, owner: str, name: str, size: int) -> bytes:
        keys = [f"{owner}-{name}-{span.start}" for span in spans(size, _PIECE_BYTES)]
        pieces = [self.client.get(self._index, key) for key in keys]
        if not all(pieces):
            raise ChangedError(self.client.address)
        return b"".join(b64decode(piece["_source"]["value"]) for piece in pieces if piece)

    def write_file(self, owner: str, name: str, content: bytes) -> None:
        for span in spans(len(content), _PIECE_BYTES):
            piece = ControlDocument("file", owner, b64encode(content[span]).decode())
            self._write({f"{owner}-{name}-{span.start}": piece})

    def owners(self) -> dict[str, str]:
        """What each piece of a file goes with, by its key; and each leftover of format 1."""
        return self._find("owner", {"terms": {"kind": ["file", "source", "skip"]}})

    def values(self, kind: str, prefix: str, *conditions: Json) -> dict[str, str]:
        return self._find(
            "value", {"term": {"kind": kind}}, {"prefix": {"key": prefix}}, *conditions
        )

    def put_notes(self, notes: Mapping[str, str | None]) -> None:
        self._write(
            {
                key: ControlDocument("note", "", note) if note else None
                for key, note in notes.items()
            }
        )

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        found = self.client.get_all(self._index, [_PICTURE + name for name in names])
        return {key.removeprefix(_PICTURE): b64decode(one["value"]) for key, one in found.items()}

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        records = {
            _PICTURE + name: ControlDocument("picture", "", b64encode(own).decode())
            if own
            else None
            for name, own in blobs.items()
        }
        self._write(records, refresh=False)

    def blob_names(self, prefix: str) -> list[str]:
        self.client.refresh(self._index)
        keys = self._find(
            "owner", {"term": {"kind": "picture"}}, {"prefix": {"key": _PICTURE + prefix}}
        )
        return [key.removeprefix(_PICTURE) for key in keys]

    def copy_to(self, other: "ControlIndex", head: ClusterState) -> None:
        """With the head last, so that it is no collection until it is whole."""
        other.client.create_index(other._index, _INDEX, None, most_replicas=2)
        self.client.refresh(self._index)
        body = {"query": {"exists": {"field": "key"}}, "sort": ["key"]}
        for page in self.client.pages(self._index, body | {"_source": False}):
            for span in spans(len(page), _COPIED_AT_ONCE):
                documents = self.client.get_all(self._index, [hit["_id"] for hit in page[span]])
                other.client.write(other._index, documents, refresh=False)
        other.client.refresh(other._index)
        other._put_head(head)

    def note_touched(self, ids: Sequence[int]) -> None:
        self._write(
            {f"touched/{secrets.token_hex(8)}": ControlDocument("touched", "", json.dumps(ids))}
        )

    def touched(self) -> dict[str, list[int]]:
        """By the keys of their notes."""
        return {key: json.loads(ids) for key, ids in self.values("touched", "").items()}

    def drop(self, keys: Iterable[str]) -> None:
        self._write(dict.fromkeys(keys))

    def _find(self, field: str, *conditions: Json) -> dict[str, str]:
        body = {"query": all_of(*conditions), "sort": ["key"], "_source": [field]}
        hits = chain.from_iterable(self.client.pages(self._index, body))
        return {hit["_id"]: hit["_source"][field] for hit in hits}

    def _write(self, records: dict[str, ControlDocument | None], *, refresh: bool = True) -> None:
        documents = {key: r and r._asdict() | {"key": key} for key, r in records.items()}
        self.client.write(self._index, documents, refresh=refresh)

    def _put_head(self, head: ClusterState, **condition: object) -> bool:
        path, lost = f"/{self._index}/_doc/{_HEAD}", [CONFLICT]
        reply = self.client.call("PUT", path, dict(head), expected=lost, timeout="10s", **condition)
        return reply is not None

    def _checked(self, head: Json) -> ClusterState:
        if head.get("format") not in range(1, FORMAT_VERSION + 1):
            raise StoreError(
                f"{self.client.address} has cluster format {head.get('format')}, and this hxman "
                f"reads up to {FORMAT_VERSION}; upgrade hxman."
            )
        return cast(ClusterState, head)
