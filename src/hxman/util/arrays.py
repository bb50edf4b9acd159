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
"""Finer vectors as they are stored: `spread`, and with no scale, since only direction counts."""
Pixels: TypeAlias = NDArray[np.uint8]
Value = TypeVar("Value")


def unit(vectors: Floats) -> Floats:
    """Scale each row to length one. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def sigmoid(x: Floats) -> Floats:
    return np.asarray((1 + np.tanh(x / 2)) / 2)


def gelu(x: Floats) -> Floats:
    return np.asarray(x * sigmoid(1.5957691 * x * (1 + 0.044715 * x * x)))


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def normalised(rows: Floats, epsilon: float = 1e-5) -> Floats:
    """A layer norm without weights."""
    x = rows.astype(np.float32)
    centred = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.sqrt(x.var(axis=-1, keepdims=True) + epsilon))


def pack_signs(values: Floats) -> Codes:
    """Turn each row into a code, whose bits are 1 where the value is not negative."""
    return np.packbits(values >= 0, axis=-1, bitorder="little")


def spread(vectors: Floats) -> Floats:
    """A rotation that shares each dimension among all, and is its own inverse (Hartley's).

    A backbone's embedding has one huge dimension, which would leave int8 few steps for the rest.
    """
    spectrum = np.fft.fft(vectors, norm="ortho")
    return np.asarray(spectrum.real - spectrum.imag)


def quantise(vectors: Floats) -> Vectors:
    even = spread(vectors)
    largest = np.maximum(np.abs(even).max(axis=1, keepdims=True), 1e-12)
    stored: Vectors = np.round(even * (127 / largest)).astype(np.int8)
    return stored


def restore(vectors: Vectors) -> Floats:
    return unit(spread(vectors.astype(np.float32)))


def multi_hot(labels: ArrayLike) -> Bools:
    """Labels that are multi-hot already, or one class a row."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1:
        return np.asarray(array > 0)
    return np.asarray(array.reshape(-1, 1) == np.unique(array))


def spans(count: int, size: int) -> list[slice]:
    """Cut `count` rows into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches(values: Iterable[Value], size: int = 5000) -> Iterator[list[Value]]:
    values = iter(values)
    return iter(lambda: list(islice(values, size)), [])
