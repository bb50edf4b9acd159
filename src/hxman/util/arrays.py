"""Array types and the few operations that every layer needs."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.uint8]
"""Packed bits, one code a row, lowest bit first: the layout that faiss uses."""
Vectors: TypeAlias = NDArray[np.int8]
"""Re-ranking vectors as stored: rotated by `spread`, and unscaled, since only direction counts."""
Pixels: TypeAlias = NDArray[np.uint8]
Value = TypeVar("Value")

# Divisors are raised to this, so that a row of zeros stays zeros.
_TINY = 1e-12
_INT8_MAX = 127


def unit(vectors: Floats) -> Floats:
    """Scale each row to length one. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), _TINY)
    return scaled


def sigmoid(x: Floats) -> Floats:
    """Apply the logistic function, in a form that cannot overflow."""
    return np.asarray((1 + np.tanh(x / 2)) / 2)


def gelu(x: Floats) -> Floats:
    """Apply the GELU activation, in its tanh approximation."""
    return np.asarray(x * sigmoid(1.5957691 * x * (1 + 0.044715 * x * x)))


def softmax(scores: Floats) -> Floats:
    """Turn the scores along the last axis into shares that sum to one."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def normalised(rows: Floats, epsilon: float = 1e-5) -> Floats:
    """Apply a layer norm without weights."""
    x = rows.astype(np.float32)
    x -= x.mean(axis=-1, keepdims=True)
    variances = np.vecdot(x, x)[..., None] / x.shape[-1]
    x /= np.sqrt(variances + epsilon)
    return x


def pack_signs(values: Floats) -> Codes:
    """Turn each row into a code, whose bits are 1 where the value is not negative."""
    return np.packbits(values >= 0, axis=-1, bitorder="little")


def unpack_signs(codes: Codes, bits: int) -> Floats:
    """Turn each code into a row of 1 and -1."""
    ones = np.unpackbits(codes, axis=-1, count=bits, bitorder="little")
    return np.asarray(2 * ones.astype(np.float32) - 1)


def spread(vectors: Floats) -> Floats:
    """Rotate so that each dimension is shared among all. It is its own inverse (Hartley's).

    A backbone's embedding has one huge dimension, which would leave int8 few steps for the rest.
    """
    half = np.fft.rfft(vectors, norm="ortho")
    # The spectrum's other half mirrors this one.
    mirrored = half[..., (vectors.shape[-1] - 1) // 2 : 0 : -1]
    return np.concatenate([half.real - half.imag, mirrored.real + mirrored.imag], axis=-1)


def quantise(vectors: Floats) -> Vectors:
    """Turn vectors into the int8 form in which they are stored."""
    even = spread(vectors)
    largest = np.maximum(np.abs(even).max(axis=1, keepdims=True), _TINY)
    stored: Vectors = np.round(even * (_INT8_MAX / largest)).astype(np.int8)
    return stored


def restore(vectors: Vectors) -> Floats:
    """Turn stored int8 vectors back into unit vectors."""
    return unit(spread(vectors.astype(np.float32)))


def multi_hot(labels: ArrayLike) -> Bools:
    """Return a column for each label, from labels that are multi-hot or one class a row."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1:
        return np.asarray(array > 0)
    return np.asarray(array.reshape(-1, 1) == np.unique(array))


def spans(count: int, size: int) -> list[slice]:
    """Cut `count` rows into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches(values: Iterable[Value], size: int = 5000) -> Iterator[list[Value]]:
    """Yield the values in lists of `size`; the last may be shorter."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
