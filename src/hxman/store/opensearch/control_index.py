"""The index that bears the collection's name: its state, models, cells, notes and blobs."""

import json
import random
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, NotRequired, TypedDict, cast

from hxman.messages.errors import ChangedError, StoreError
from hxman.store.opensearch.client import CONFLICT, Client, Json
from hxman.store.opensearch.queries import all_of
from hxman.util.arrays import batches, spans

FORMAT_VERSION = 5
DURABLE = {"translog.durability": "request", "replication.type": "DOCUMENT"}
"""Whatever the cluster's defaults: a write is on every copy's disk when it returns."""

_STATE_KEY = "hxman"
_BLOB_PREFIX = "picture/"
_PIECE_BYTES = 3_000_000  # A file is cut into pieces that each fit one bulk request.
_DOCUMENTS_COPIED_AT_ONCE = 50  # Each may be such a piece.
_MAX_REPLICAS = 2  # The index is small, and nothing works without it.
_MAX_SECONDS_AFTER_CONFLICT = 0.05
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
    """The `IndexManifest` of the generation that holds the items."""
    next_number: int
    """The first number that is not reserved for ids and orders."""
    epoch: int
    """Counts the times that a lease was taken."""
    writers: dict[str, Json]
    """The jobs that hold a lease."""
    turn: NotRequired[dict[str, Json]]
    """Whoever holds the lease to write by key."""
    rewriting: NotRequired[bool]
    """A new generation is being filled, so whoever writes by key notes which items."""
    earlier_copies: NotRequired[list[str]]
    """The names of the collections that upgrades have set aside."""
    upgrading: NotRequired[bool]
    """An upgrade has begun and not ended, whatever `format` says."""


class _ControlDocument(NamedTuple):
    kind: str
    value: str
    owner: str = ""
    """The space or the generation that a file goes with."""


class ControlIndex:
    """Reads and writes all of a collection but its items."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._index = client.address.name

    def state(self) -> ClusterState | None:
        """Read the state, or return None if there is no collection."""
        found = self.client.get(self._index, _STATE_KEY)
        return self._checked(found["_source"]) if found else None

    def create(self) -> None:
        """Create the index and its state, unless they exist."""
        self.client.create_index(self._index, _INDEX, None, _MAX_REPLICAS)
        indices = self.client.call("GET", f"/{self._index}/_mapping") or {}
        mappings = indices.get(self._index, {}).get("mappings", {})
        if "hxman" not in mappings.get("_meta", {}):
            raise StoreError("opensearch.foreign", location=self.client.address)
        empty = ClusterState(
            format=FORMAT_VERSION, current=None, next_number=1, epoch=0, writers={}
        )
        self._put_state(empty, op_type="create")

    def update_state(self, change: Callable[[ClusterState], object]) -> ClusterState:
        """Change the state in one step, and return it.

        `change` edits it in place. It may be called again, even after it has taken effect.
        """
        while found := self.client.get(self._index, _STATE_KEY):
            state = self._checked(found["_source"])
            before = json.dumps(state)
            change(state)
            if json.dumps(state) == before:  # Those who wait must not hinder those who work.
                return state
            as_read = {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
            if self._put_state(state, **as_read):
                return state
            time.sleep(random.uniform(0, _MAX_SECONDS_AFTER_CONFLICT))
        raise ChangedError(self.client.address)

    def read_file(self, owner: str, name: str, size: int) -> bytes:
        """Read what `write_file` wrote."""
        pieces = []
        for span in spans(size, _PIECE_BYTES):
            found = self.client.get(self._index, f"{owner}-{name}-{span.start}")
            if found is None:
                raise ChangedError(self.client.address)
            pieces.append(b64decode(found["_source"]["value"]))
        return b"".join(pieces)

    def write_file(self, owner: str, name: str, content: bytes) -> None:
        """Keep a model or cells, for as long as the space or generation named `owner` is used."""
        for span in spans(len(content), _PIECE_BYTES):
            piece = _ControlDocument("file", b64encode(content[span]).decode(), owner)
            self._write({f"{owner}-{name}-{span.start}": piece})

    def owners(self, kind: str) -> dict[str, str]:
        """Return the owner of each document of a kind, by its key."""
        return self._find("owner", {"term": {"kind": kind}})

    def values(self, kind: str, prefix: str, *conditions: Json) -> dict[str, str]:
        """Return the value of each document of a kind whose key begins with `prefix`."""
        of_kind = {"term": {"kind": kind}}
        return self._find("value", of_kind, {"prefix": {"key": prefix}}, *conditions)

    def put_notes(self, notes: Mapping[str, str | None]) -> None:
        """Set notes by name. None deletes one."""
        documents: dict[str, _ControlDocument | None] = {}
        for name, note in notes.items():
            documents[name] = _ControlDocument("note", note) if note else None
        self._write(documents)

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        """Read the blobs that exist."""
        found = self.client.get_all(self._index, [_BLOB_PREFIX + name for name in names])
        return {
            key.removeprefix(_BLOB_PREFIX): b64decode(source["value"])
            for key, source in found.items()
        }

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        """Set blobs by name. None deletes one."""
        documents: dict[str, _ControlDocument | None] = {}
        for name, blob in blobs.items():
            document = _ControlDocument("picture", b64encode(blob).decode()) if blob else None
            documents[_BLOB_PREFIX + name] = document
        self._write(documents, refresh=False)  # They are read by key, which needs no refresh.

    def blob_names(self, prefix: str) -> list[str]:
        """List the names of the blobs that begin with `prefix`."""
        self.client.refresh(self._index)
        of_kind = {"term": {"kind": "picture"}}
        keys = self._find("owner", of_kind, {"prefix": {"key": _BLOB_PREFIX + prefix}})
        return [key.removeprefix(_BLOB_PREFIX) for key in keys]

    def copy_to(self, other: "ControlIndex", state: ClusterState) -> None:
        """Copy every document. The state comes last, so the copy is no collection until whole."""
        other.client.create_index(other._index, _INDEX, None, _MAX_REPLICAS)
        self.client.refresh(self._index)
        body = {"query": {"exists": {"field": "key"}}, "sort": ["key"], "_source": False}
        hits = chain.from_iterable(self.client.pages(self._index, body))
        for batch in batches(hits, _DOCUMENTS_COPIED_AT_ONCE):
            documents = self.client.get_all(self._index, [hit["_id"] for hit in batch])
            other.client.write(other._index, documents, refresh=False)
        other.client.refresh(other._index)
        other._put_state(state)

    def note_touched(self, ids: Sequence[int]) -> None:
        """Note items that are written while a new generation is being filled."""
        key = f"touched/{secrets.token_hex(8)}"
        self._write({key: _ControlDocument("touched", json.dumps(ids))})

    def touched(self) -> dict[str, list[int]]:
        """Return what `note_touched` has noted, by the keys of its documents."""
        return {key: json.loads(ids) for key, ids in self.values("touched", "").items()}

    def drop(self, keys: Iterable[str]) -> None:
        """Delete documents by key."""
        self._write(dict.fromkeys(keys))

    def _find(self, field: str, *conditions: Json) -> dict[str, str]:
        body = {"query": all_of(*conditions), "sort": ["key"], "_source": [field]}
        hits = chain.from_iterable(self.client.pages(self._index, body))
        return {hit["_id"]: hit["_source"][field] for hit in hits}

    def _write(
        self, documents: dict[str, _ControlDocument | None], *, refresh: bool = True
    ) -> None:
        sources: dict[str, Json | None] = {}
        for key, document in documents.items():
            sources[key] = {**document._asdict(), "key": key} if document else None
        self.client.write(self._index, sources, refresh=refresh)

    def _put_state(self, state: ClusterState, **condition: object) -> bool:
        """Return whether the condition held."""
        path = f"/{self._index}/_doc/{_STATE_KEY}"
        reply = self.client.call(
            "PUT", path, dict(state), expected=[CONFLICT], timeout="10s", **condition
        )
        return reply is not None

    def _checked(self, state: Json) -> ClusterState:
        if state.get("format") not in range(1, FORMAT_VERSION + 1):
            raise StoreError(
                "opensearch.newer_format",
                location=self.client.address,
                found=state.get("format"),
                known=FORMAT_VERSION,
            )
        return cast(ClusterState, state)
