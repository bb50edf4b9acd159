"""An item as the engine keeps it: one document, so that it changes in one step."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable

import numpy as np

from hxman.core.records import Record
from hxman.schema.conditions import FACET
from hxman.store.opensearch.client import Json
from hxman.store.protocol import Change, Rows, Shelf

SOURCE = ["record", "order", "checksums"]
"""All of its source but the terms, which only a rewrite needs."""


def name_of(shelf: Shelf) -> str:
    return f"{shelf[0].name}-{shelf[1]}"


def row_fields(shelf: Shelf) -> tuple[str, str]:
    """Of the codes and of the vectors. Each holds all of an item's parts, end to end."""
    return f"codes-{name_of(shelf)}", f"vectors-{name_of(shelf)}"


def mapping(shelves: Iterable[Shelf]) -> Json:
    binary = {"type": "binary", "doc_values": True}
    return {
        "dynamic": "strict",
        "_source": {"includes": [*SOURCE, "terms"]},  # The vectors would be stored twice.
        "properties": {
            "order": {"type": "long"},
            "cell": {"type": "keyword"},
            "facets": {"type": "keyword", "index": False},
            **{name: {"type": "keyword", "doc_values": False} for name in ("terms", "spaces")},
            **{name: {"type": "object", "enabled": False} for name in ("record", "checksums")},
            **{name: binary for shelf in shelves for name in row_fields(shelf)},
        },
    }


def to_json(change: Change, cells: list[str]) -> Json:
    record, terms, rows = change
    document = {"record": record.body, "order": record.order, "terms": list(terms), "cell": cells}
    document["facets"], checksums = [term for term in terms if term.startswith(FACET)], {}
    for shelf, own in rows.items():
        for name, what, content in zip(row_fields(shelf), Rows._fields, own[:2], strict=False):
            document[name] = b64encode(packed := content.tobytes()).decode()
            checksums[name] = zlib.crc32(packed) ^ (own.damage == what)  # Damage stays known.
    return document | {"checksums": checksums, "spaces": list({space.name for space, _ in rows})}


def from_json(hit: Json, shelves: Iterable[Shelf]) -> Change:
    """With as much as was asked for."""
    source, values, rows = hit["_source"], hit.get("fields", {}), {}
    for shelf in shelves:
        if (names := row_fields(shelf))[0] in values:
            codes, vectors = packed = [b64decode(values[name][0] + "==") for name in names]
            rows[shelf] = Rows.checked(
                np.frombuffer(codes, np.uint8).reshape(-1, shelf[0].code_bytes),
                np.frombuffer(vectors, np.int8).reshape(-1, shelf[0].vector_width),
                *(
                    zlib.crc32(p) == source["checksums"][n]
                    for p, n in zip(packed, names, strict=True)
                ),
            )
    record = Record(int(hit["_id"]), source["order"], source["record"])
    return Change(record, source.get("terms", ()), rows)
