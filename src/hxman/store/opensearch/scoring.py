"""Scores that the engine computes, in its own language, Painless. None is below zero.

An item scores as its best part. The query comes as a string, because a list would box each number.
"""

import numpy as np

from hxman.store.opensearch.client import Json
from hxman.store.opensearch.documents import row_fields
from hxman.store.protocol import VectorField
from hxman.util.arrays import Codes, Floats, Ints, pack_signs, spread

_LARGEST_WEIGHT = 15
_LARGEST_COMPONENT = 2**13 - 1
_PRINTABLE = ord("0")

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


def by_hamming_distance(among: Json, vector_field: VectorField, code: Codes) -> Json:
    return _by_agreement(among, vector_field, code, np.ones(8 * len(code), int))


def by_weighted_bits(among: Json, vector_field: VectorField, weights: Floats) -> Json:
    """A code earns the weight of each bit on which it agrees with the query's sign."""
    steps = np.abs(weights) * _LARGEST_WEIGHT / max(np.abs(weights).max(), 1e-30)
    whole = np.pad(steps.round().astype(int), (0, -len(weights) % 8))
    return _by_agreement(among, vector_field, pack_signs(weights), whole)


def by_cosine(among: Json, vector_field: VectorField, vector: Floats) -> Json:
    even = spread(vector)
    whole = np.round(even * _LARGEST_COMPONENT / max(np.abs(even).max(), 1e-30)).astype(int)
    given = {"field": row_fields(vector_field)[1], "width": len(whole)}
    given["length"] = max(1.0, float(np.linalg.norm(whole)))
    return _scored(among, _COSINE, whole + _LARGEST_COMPONENT, given)


def _by_agreement(among: Json, vector_field: VectorField, code: Codes, weights: Ints) -> Json:
    """The query is a table of what each half byte earns, for each of its 16 values."""
    own = np.unpackbits(code, bitorder="little").reshape(-1, 1, 4)
    agrees = own == (np.arange(16)[:, None] >> np.arange(4) & 1)
    table = (agrees * weights.reshape(-1, 1, 4)).sum(axis=2).ravel()
    given = {"field": row_fields(vector_field)[0], "width": len(code)}
    return _scored(among, _AGREEMENT, table + _PRINTABLE, given)


def _scored(among: Json, script: str, query: Ints, given: Json) -> Json:
    parameters = given | {"query": "".join(map(chr, query.tolist()))}
    return {"script_score": {"query": among, "script": {"source": script, "params": parameters}}}
