"""An item as the engine keeps it: one document, so that it changes in one step."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable

import numpy as np

from hxman.core.records import Record
from hxman.schema.terms import TALLIED
from hxman.store.opensearch.client import Json
from hxman.store.protocol import Change, Rows, VectorField

SOURCE = ["record", "order", "checksums"]
"""All of a document's source but the terms, which only a rewrite needs."""


def name_of(vector_field: VectorField) -> str:
    """Return the name of a vector field in the cluster's state and in documents."""
    space, modality = vector_field
    return f"{space.name}-{modality}"


def row_fields(vector_field: VectorField) -> tuple[str, str]:
    """Return the fields for codes and for vectors. Each holds all an item's rows, end to end."""
    return f"codes-{name_of(vector_field)}", f"vectors-{name_of(vector_field)}"


def mapping(vector_fields: Iterable[VectorField]) -> Json:
    """Describe the documents of an index with these vector fields."""
    binary = {"type": "binary", "doc_values": True}
    return {
        "dynamic": "strict",
        "_source": {"includes": [*SOURCE, "terms"]},  # The vectors would be stored twice.
        "properties": {
            "order": {"type": "long"},
            "cell": {"type": "keyword"},
            "facets": {"type": "keyword", "index": False},
            "terms": {"type": "keyword", "doc_values": False},
            "spaces": {"type": "keyword", "doc_values": False},
            "record": {"type": "object", "enabled": False},
            "checksums": {"type": "object", "enabled": False},
            **{name: binary for vector_field in vector_fields for name in row_fields(vector_field)},
        },
    }


def to_json(change: Change, cells: list[str]) -> Json:
    """Turn an item into its document. `cells` are the terms of the cells that its rows lie in."""
    checksums: dict[str, int] = {}
    document = {
        "record": change.record.body,
        "order": change.record.order,
        "terms": list(change.terms),
        "cell": cells,
        "facets": [term for term in change.terms if term.startswith(TALLIED)],
        "checksums": checksums,
        "spaces": list({space.name for space, _ in change.rows}),
    }
    for vector_field, rows in change.rows.items():
        codes_field, vectors_field = row_fields(vector_field)
        for field, packed, is_damaged in (
            (codes_field, rows.codes.tobytes(), rows.damage == "codes"),
            (vectors_field, rows.vectors.tobytes(), rows.damage == "vectors"),
        ):
            document[field] = b64encode(packed).decode()
            checksums[field] = zlib.crc32(packed)
            if is_damaged:  # A wrong checksum keeps the damage known.
                checksums[field] ^= 1
    return document


def from_json(hit: Json, vector_fields: Iterable[VectorField]) -> Change:
    """Turn a hit into its item, with the terms and rows if they were asked for."""
    source = hit["_source"]
    values = hit.get("fields", {})
    rows = {}
    for vector_field in vector_fields:
        codes_field, vectors_field = row_fields(vector_field)
        if codes_field not in values:
            continue
        space, _ = vector_field
        codes = binary_value(hit, codes_field)
        vectors = binary_value(hit, vectors_field)
        rows[vector_field] = Rows.checked(
            np.frombuffer(codes, np.uint8).reshape(-1, space.code_bytes),
            np.frombuffer(vectors, np.int8).reshape(-1, space.vector_width),
            codes_agree=zlib.crc32(codes) == source["checksums"][codes_field],
            vectors_agree=zlib.crc32(vectors) == source["checksums"][vectors_field],
        )
    record = Record(int(hit["_id"]), source["order"], source["record"])
    return Change(record, source.get("terms", ()), rows)


def binary_value(hit: Json, field: str) -> bytes:
    """Decode a hit's binary doc value, which the engine sends as Base64 with no padding."""
    return b64decode(hit["fields"][field][0] + "==")
