"""An item as the engine keeps it: one document, so that it changes in one step."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable

import numpy as np

from hxman.core.records import Record
from hxman.schema.conditions import FACET
from hxman.store.opensearch.client import Json
from hxman.store.protocol import Change, Rows, VectorField

SOURCE = ["record", "order", "checksums"]
"""All of its source but the terms, which only a rewrite needs."""


def name_of(vector_field: VectorField) -> str:
    return f"{vector_field[0].name}-{vector_field[1]}"


def row_fields(vector_field: VectorField) -> tuple[str, str]:
    """Of the codes and of the vectors. Each holds all of an item's parts, end to end."""
    return f"codes-{name_of(vector_field)}", f"vectors-{name_of(vector_field)}"


def mapping(vector_fields: Iterable[VectorField]) -> Json:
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
            **{name: binary for vector_field in vector_fields for name in row_fields(vector_field)},
        },
    }


def to_json(change: Change, cells: list[str]) -> Json:
    record, terms, rows = change
    document = {"record": record.body, "order": record.order, "terms": list(terms), "cell": cells}
    document["facets"], checksums = [term for term in terms if term.startswith(FACET)], {}
    for vector_field, own in rows.items():
        for name, what, content in zip(
            row_fields(vector_field), Rows._fields, own[:2], strict=False
        ):
            document[name] = b64encode(packed := content.tobytes()).decode()
            checksums[name] = zlib.crc32(packed) ^ (own.damage == what)  # Damage stays known.
    return document | {"checksums": checksums, "spaces": list({space.name for space, _ in rows})}


def from_json(hit: Json, vector_fields: Iterable[VectorField]) -> Change:
    """With as much as was asked for."""
    source, values, rows = hit["_source"], hit.get("fields", {}), {}
    for vector_field in vector_fields:
        if (names := row_fields(vector_field))[0] in values:
            codes, vectors = packed = [b64decode(values[name][0] + "==") for name in names]
            rows[vector_field] = Rows.checked(
                np.frombuffer(codes, np.uint8).reshape(-1, vector_field[0].code_bytes),
                np.frombuffer(vectors, np.int8).reshape(-1, vector_field[0].vector_width),
                *(
                    zlib.crc32(p) == source["checksums"][n]
                    for p, n in zip(packed, names, strict=True)
                ),
            )
    record = Record(int(hit["_id"]), source["order"], source["record"])
    return Change(record, source.get("terms", ()), rows)
