"""Scores that the engine computes, in its own language, Painless. None is below zero.

An item scores as its best part. The query comes as a string, because a list would box each number.
"""

import numpy as np

from hxman.store.opensearch.client import Json
from hxman.store.opensearch.documents import row_fields
from hxman.store.protocol import VectorField
from hxman.util.arrays import Codes, Floats, Ints, pack_signs, spread

_LARGEST_WEIGHT = 15  # So the four bits of half a byte earn at most 60, and stay in ASCII.
_LARGEST_COMPONENT = 2**13 - 1  # Shifted to be positive, it stays below UTF-16's surrogates.
_PRINTABLE = ord("0")  # Added to a table's entries, so that JSON need not escape them.
_TINY = 1e-30  # It keeps a query of zeros from being divided by zero.

_EACH_PART = """
BytesRef stored = (BytesRef) doc[params.field].value;
byte[] bytes = stored.bytes;
String query = params.query;
int width = params.width, end = stored.offset + stored.length;
double best = 0;
for (int start = stored.offset; start < end; start += width) {{ {} }}
return best;
"""
_AGREEMENT = _EACH_PART.format(
    """
    int sum = 0;
    for (int i = 0; i < width; ++i) {
        int value = bytes[start + i];
        sum += query.charAt(32 * i + (value & 15)) + query.charAt(32 * i + 16 + (value >> 4 & 15));
    }
    best = Math.max(best, sum);
    """
)
_COSINE = _EACH_PART.format(
    f"""
    long product = 0;
    int square = 0;
    for (int i = 0; i < width; ++i) {{
        int value = bytes[start + i];
        product += value * ((int) query.charAt(i) - {_LARGEST_COMPONENT});
        square += value * value;
    }}
    best = Math.max(best, 1 + product / Math.sqrt(Math.max(1, square)) / (double) params.length);
    """
)


def by_hamming_distance(candidates: Json, vector_field: VectorField, code: Codes) -> Json:
    """Score a code by the number of bits on which it agrees with the query's."""
    return _by_agreement(candidates, vector_field, code, np.ones(8 * len(code), int))


def by_weighted_bits(candidates: Json, vector_field: VectorField, weights: Floats) -> Json:
    """Score a code by the weights of the bits on which it agrees with the query's signs."""
    scaled = np.abs(weights) * _LARGEST_WEIGHT / max(np.abs(weights).max(), _TINY)
    rounded = np.pad(scaled.round().astype(int), (0, -len(weights) % 8))
    return _by_agreement(candidates, vector_field, pack_signs(weights), rounded)


def by_cosine(candidates: Json, vector_field: VectorField, vector: Floats) -> Json:
    """Score a vector by one plus its cosine with the query's."""
    even = spread(vector)
    rounded = np.round(even * _LARGEST_COMPONENT / max(np.abs(even).max(), _TINY)).astype(int)
    _, vectors_field = row_fields(vector_field)
    parameters = {
        "field": vectors_field,
        "width": len(rounded),
        "length": max(1.0, float(np.linalg.norm(rounded))),
    }
    return _scored(candidates, _COSINE, rounded + _LARGEST_COMPONENT, parameters)


def _by_agreement(candidates: Json, vector_field: VectorField, code: Codes, weights: Ints) -> Json:
    """The query is a table of what each half byte earns, for each of its 16 values."""
    query_bits = np.unpackbits(code, bitorder="little").reshape(-1, 1, 4)
    bits_of_values = np.arange(16)[:, None] >> np.arange(4) & 1
    agrees = query_bits == bits_of_values
    table = (agrees * weights.reshape(-1, 1, 4)).sum(axis=2).ravel()
    codes_field, _ = row_fields(vector_field)
    parameters = {"field": codes_field, "width": len(code)}
    return _scored(candidates, _AGREEMENT, table + _PRINTABLE, parameters)


def _scored(candidates: Json, source: str, query: Ints, parameters: Json) -> Json:
    query_as_text = "".join(map(chr, query.tolist()))
    script = {"source": source, "params": parameters | {"query": query_as_text}}
    return {"script_score": {"query": candidates, "script": script}}
