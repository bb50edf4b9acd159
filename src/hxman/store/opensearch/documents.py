"""An item as the engine keeps it: one document, so that it changes in one step."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.arrays import Codes, Vectors, quantise
from hxman.features import Coded, Modality
from hxman.items import Content, Entry, Item, Source
from hxman.store.opensearch import terms
from hxman.store.opensearch.client import Json


class Row(NamedTuple):
    """An item's code and finer vector."""

    code: bytes
    vector: bytes
    checksum: int

    @staticmethod
    def of(coded: Iterable[Coded]) -> list["Row"]:
        if not (coded := list(coded)):
            return []
        vectors = map(bytes, quantise(np.vstack([one.vectors for one in coded])))
        pairs = zip((one.codes.tobytes() for one in coded), vectors, strict=True)
        return [Row(code, vector, zlib.crc32(code) ^ zlib.crc32(vector)) for code, vector in pairs]

    @property
    def is_intact(self) -> bool:
        return self.checksum == zlib.crc32(self.code) ^ zlib.crc32(self.vector)

    def recoded(self, code: bytes) -> "Row":
        """A row that was damaged stays so."""
        return Row(code, self.vector, self.checksum ^ zlib.crc32(self.code) ^ zlib.crc32(code))


UNREAD = Row(b"", b"", 0)


@dataclass(frozen=True)
class Document:
    id: int
    order: int
    """When it got its content. It settles ties, and no two documents share it."""
    modality: Modality
    content: Content
    listings: tuple[tuple[Source, Entry], ...]
    """With none it is retired, and only lends its row to content that returns."""
    row: Row
    taken: str = ""
    """For filters. A caption has its image's."""

    def items(self) -> list[Item]:
        return [Item(self.id, source, entry, self.content) for source, entry in self.listings]

    def places(self) -> set[str]:
        return {terms.place(source, entry) for source, entry in self.listings if entry.path}

    def listed(
        self, source: Source, entry: Entry, numbers: Callable[[], dict[Source, int]]
    ) -> "Document":
        """The oldest source comes first. Their `numbers` are asked only if there are several."""
        listings = [x for x in self.listings if _where(*x) != _where(source, entry)]
        listings.append((source, entry))
        if listings[1:]:
            listings.sort(key=lambda x: (numbers().get(x[0], 0), x[1].path))
        return replace(self, listings=tuple(listings))

    def unlisted(self, item: Item) -> "Document":
        gone = item.source.path, item.entry.path
        return replace(self, listings=tuple(x for x in self.listings if _where(*x) != gone))


def _where(source: Source, entry: Entry) -> tuple[Path, str]:
    return source.path, entry.path


def codes_of(documents: list[Document], width: int) -> Codes:
    return np.frombuffer(b"".join(d.row.code for d in documents), np.uint8).reshape(-1, width)


def vectors_of(documents: list[Document], width: int) -> Vectors:
    return np.frombuffer(b"".join(d.row.vector for d in documents), np.int8).reshape(-1, width)


def code_fields(code_bytes: int) -> list[str]:
    return [f"code{word}" for word in range(-(-code_bytes // 8))]


def as_longs(code: bytes) -> list[int]:
    words = (code[start : start + 8].ljust(8, b"\0") for start in range(0, len(code), 8))
    return [int.from_bytes(word, "little", signed=True) for word in words]


def mapping(code_bytes: int) -> Json:
    searched = {"type": "keyword", "doc_values": False}
    return {
        "dynamic": "strict",
        "_source": {"includes": ["record"]},  # The vector would be stored twice.
        "properties": {
            "record": {"type": "keyword", "index": False, "doc_values": False},
            "order": {"type": "long"},
            "vector": {"type": "binary", "doc_values": True},
            **{name: {"type": "long", "index": False} for name in code_fields(code_bytes)},
            "cell": {"type": "keyword"},
            **dict.fromkeys(["modality", "terms", "taken", "folder", "folded_folder"], searched),
        },
    }


def to_json(
    document: Document, cell: int | None, folder_of: Callable[[Source, Entry], str]
) -> Json:
    content, (code, vector, checksum) = document.content, document.row
    listings = [
        [str(source.path), str(source.root), e.path, e.text, e.repeat, e.labels, e.fields]
        for source, e in document.listings
    ]
    facts = document.order, document.modality, document.taken, checksum
    found_by = [terms.term("digest", document.modality, content.digest)]
    found_by += [term for listing in document.listings for term in terms.of_listing(*listing)]
    fields = {
        # Escaped JSON in a string, so that the engine never interprets users' names or bytes.
        "record": json.dumps([*facts, content.digest, content.stamp, content.taken, listings]),
        "order": document.order,
        "vector": b64encode(vector).decode(),
        **dict(zip(code_fields(len(code)), as_longs(code), strict=True)),
        "terms": found_by,
    }
    if not document.listings:
        return fields
    folders = {folder_of(*listing) for listing in document.listings}
    return fields | {
        "modality": document.modality,
        "cell": cell,
        "taken": document.taken or None,
        "folder": [terms.folder_term(folder) for folder in folders],
        "folded_folder": [terms.folder_term(folder.casefold()) for folder in folders],
    }


def from_json(hit: Json, code_bytes: int) -> Document:
    order, modality, taken, checksum, *content, listed = json.loads(hit["_source"]["record"])
    row = UNREAD
    if values := hit.get("fields"):
        words = [values[name][0] for name in code_fields(code_bytes)]
        code = b"".join(word.to_bytes(8, "little", signed=True) for word in words)[:code_bytes]
        row = Row(code, b64decode(values["vector"][0] + "=="), checksum)  # It comes unpadded.
    listings = tuple((_source(*one[:2]), _entry(modality, *one[2:])) for one in listed)
    return Document(int(hit["_id"]), order, modality, Content(*content), listings, row, taken)


@lru_cache(maxsize=1024)
def _source(path: str, root: str) -> Source:
    return Source(Path(path), Path(root))


def _entry(
    modality: Modality, path: str, text: str, repeat: int, labels: list[str], fields: dict[str, Any]
) -> Entry:
    return Entry(modality, path, text, repeat, tuple(labels), fields)
