"""The index that bears the collection's name: its head, models, sources and skipped files."""

import json
import random
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

from hxman.arrays import spans
from hxman.errors import ChangedError, StoreError
from hxman.items import Entry, Rules, Skip, Source
from hxman.store.opensearch.client import CONFLICT, Client, Json
from hxman.store.opensearch.terms import all_of, term

FORMAT_VERSION = 1
DURABLE = {"translog.durability": "request", "replication.type": "DOCUMENT"}
"""Whatever the cluster's defaults: a write is on every copy's disk when it returns."""

_HEAD = "hxman"
_PIECE_BYTES = 3_000_000
_INDEX = {
    "settings": {"number_of_shards": 1, **DURABLE},
    "mappings": {
        "_meta": {"hxman": "catalogue"},
        "dynamic": False,
        "properties": {name: {"type": "keyword"} for name in ("key", "kind", "owner")},
    },
}


class Head(TypedDict):
    """The one document that says what counts. It changes only by compare-and-set."""

    format: int
    current: Json | None
    staged: Json | None
    next_number: int
    epoch: int
    """Counts the times that a lease was taken."""
    writers: dict[str, Json]


class Record(NamedTuple):
    kind: str
    owner: str
    """The source or the generation that it goes with."""
    value: Any


class Catalogue:
    def __init__(self, client: Client) -> None:
        self.client, self._index = client, client.address.name

    def head(self) -> Head | None:
        found = self.client.get(self._index, _HEAD)
        return self._checked(found["_source"]) if found else None

    def create(self) -> None:
        self.client.create_index(self._index, _INDEX, None, most_replicas=2)
        indices = self.client.call("GET", f"/{self._index}/_mapping") or {}
        if "hxman" not in indices.get(self._index, {}).get("mappings", {}).get("_meta", {}):
            raise StoreError(f"{self.client.address} is another program's index; change the name.")
        empty = Head(
            format=FORMAT_VERSION, current=None, staged=None, next_number=1, epoch=0, writers={}
        )
        self._put_head(empty, op_type="create")

    def change_head(self, change: Callable[[Head], object]) -> Head:
        """`change` edits it in place. It may be called again, even after it has taken effect."""
        while found := self.client.get(self._index, _HEAD):
            change(head := self._checked(found["_source"]))
            as_read = {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
            if self._put_head(head, **as_read):
                return head
            time.sleep(random.uniform(0, 0.05))
        raise ChangedError(self.client.address)

    def read_file(self, generation: str, name: str, size: int) -> bytes:
        keys = [f"{generation}-{name}-{span.start}" for span in spans(size, _PIECE_BYTES)]
        pieces = [self.client.get(self._index, key) for key in keys]
        if not all(pieces):
            raise ChangedError(self.client.address)
        return b"".join(b64decode(piece["_source"]["value"]) for piece in pieces if piece)

    def write_file(self, generation: str, name: str, content: bytes) -> None:
        for span in spans(len(content), _PIECE_BYTES):
            piece = Record("file", generation, b64encode(content[span]).decode())
            self._write({f"{generation}-{name}-{span.start}": piece})

    def file_pieces(self) -> dict[str, str]:
        """Each one's generation, by its key."""
        return {hit["_id"]: hit["_source"]["owner"] for hit in self._find("file", field="owner")}

    def drop(self, keys: Iterable[str]) -> None:
        self._write(dict.fromkeys(keys))

    def sources(self) -> dict[Source, int]:
        """With the numbers that keep them in the order added."""
        found = sorted(json.loads(hit["_source"]["value"]) for hit in self._find("source"))
        return {
            Source(Path(path), Path(root), Rules(tuple(rules["exclude"]), rules["columns"])): number
            for number, path, root, rules in found
        }

    def put_source(self, source: Source, number: int) -> None:
        value = json.dumps([number, str(source.path), str(source.root), asdict(source.rules)])
        self._write({_key(source): Record("source", _key(source), value)})

    def drop_source(self, source: Source) -> None:
        self.change_skips(source, [], self.skips(source))
        self.drop([_key(source)])

    def skips(self, source: Source) -> list[Skip]:
        hits = self._find("skip", {"term": {"owner": _key(source)}})
        found = sorted(json.loads(hit["_source"]["value"]) for hit in hits)
        return [Skip(Entry("image", path), reason, stamp) for path, reason, stamp in found]

    def skipped_count(self) -> int:
        return self.client.count(self._index, {"term": {"kind": "skip"}})

    def change_skips(self, source: Source, new: Sequence[Skip], old: Sequence[Skip] = ()) -> None:
        records: dict[str, Record | None] = {
            term("skip", source.path, skip.entry.path): None for skip in old
        }
        for entry, reason, stamp in new:
            record = Record("skip", _key(source), json.dumps([entry.path, reason, stamp]))
            records[term("skip", source.path, entry.path)] = record
        self._write(records)

    def _find(self, kind: str, *conditions: Json, field: str = "value") -> list[Json]:
        query = all_of({"term": {"kind": kind}}, *conditions)
        body = {"query": query, "sort": ["key"], "_source": [field]}
        return list(chain.from_iterable(self.client.pages(self._index, body)))

    def _write(self, records: dict[str, Record | None]) -> None:
        documents = {key: r and r._asdict() | {"key": key} for key, r in records.items()}
        self.client.write(self._index, documents, refresh=True)

    def _put_head(self, head: Head, **condition: object) -> bool:
        path, lost = f"/{self._index}/_doc/{_HEAD}", [CONFLICT]
        reply = self.client.call("PUT", path, dict(head), expected=lost, timeout="10s", **condition)
        return reply is not None

    def _checked(self, head: Json) -> Head:
        if head.get("format") != FORMAT_VERSION:
            raise StoreError(
                f"{self.client.address} has cluster format {head.get('format')}, and this hxman "
                f"reads up to {FORMAT_VERSION}; upgrade hxman."
            )
        return cast(Head, head)


def _key(source: Source) -> str:
    return term("source", source.path)
