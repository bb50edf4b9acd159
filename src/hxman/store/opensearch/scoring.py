"""Scores that the engine computes, in its own language, Painless. None is below zero."""

import numpy as np

from hxman.arrays import Codes, Floats, Ints, pack_signs, spread
from hxman.store.opensearch.client import Json
from hxman.store.opensearch.documents import as_longs, code_fields

_WEIGHT_BITS = 4
_LARGEST_COMPONENT = 2**13 - 1

# The query comes as the characters of a string, because a list would box each number.
_COSINE = f"""
BytesRef stored = (BytesRef) doc['vector'].value;
byte[] bytes = stored.bytes;
int start = stored.offset, length = stored.length, square = 0;
String query = params.query;
long product = 0;
for (int i = 0; i < length; ++i) {{
    int value = bytes[start + i];
    product += value * ((int) query.charAt(i) - {_LARGEST_COMPONENT});
    square += value * value;
}}
return Math.max(0, 1 + product / Math.sqrt(Math.max(1, square)) / (double) params.length);
"""


def by_hamming_distance(among: Json, code: Codes) -> Json:
    return _by_agreement(among, code, np.ones(8 * len(code), np.uint8), 1)


def by_weighted_bits(among: Json, weights: Floats) -> Json:
    """A code earns the weight of each bit on which it agrees with the query's sign."""
    steps = np.abs(weights) * (2**_WEIGHT_BITS - 1) / max(np.abs(weights).max(), 1e-30)
    return _by_agreement(among, pack_signs(weights), steps.round().astype(np.uint8), _WEIGHT_BITS)


def by_cosine(among: Json, vector: Floats) -> Json:
    even = spread(vector)
    whole = np.round(even * _LARGEST_COMPONENT / max(np.abs(even).max(), 1e-30)).astype(int)
    query = "".join(map(chr, whole + _LARGEST_COMPONENT))
    return _scored(among, _COSINE, {"query": query, "length": max(1, np.linalg.norm(whole))})


def _by_agreement(among: Json, code: Codes, weights: Ints, weight_bits: int) -> Json:
    """Each binary digit of the weights is a mask, so a few bit counts weigh a whole word."""
    masks = [np.packbits(weights >> digit & 1, bitorder="little") for digit in range(weight_bits)]
    # The script depends on the code's length alone, so that the engine compiles it once.
    lines = ["List words = params.words; long same; int score = 0;"]
    for word, field in enumerate(code_fields(len(code))):
        first = word * (1 + weight_bits)
        lines.append(f"same = ~((long) doc['{field}'].value ^ (long) words[{first}]);")
        lines += [
            f"score += Long.bitCount(same & (long) words[{first + 1 + digit}]) << {digit};"
            for digit in range(weight_bits)
        ]
    by_word = zip(*(as_longs(bits.tobytes()) for bits in (code, *masks)), strict=True)
    words = [value for values in by_word for value in values]
    return _scored(among, "\n".join([*lines, "return score;"]), {"words": words})


def _scored(among: Json, script: str, parameters: Json) -> Json:
    return {"script_score": {"query": among, "script": {"source": script, "params": parameters}}}
