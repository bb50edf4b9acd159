"""Two of the kernels again, in NumPy, with the very same results.

Loading Numba takes longer than these need for a million codes. So a process's first search uses
them, and a command that searches once never loads it. Any other process loads it in a thread.
"""

import atexit
import os
import threading
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from hxman.hamming.layout import ID_BITS, LANES, NO_CANDIDATE, Mask, Tables
from hxman.util import environment
from hxman.util.arrays import Codes, Ints, Vectors

CALLS_OF_A_SEARCH = 48
"""How many calls one search may make, with words, their meaning and a trained model."""
BYTES_OF_A_STEP = 10_000
"""NumPy's overhead for each query and each byte of a code, expressed as bytes scanned."""
_BYTES_OF_A_CALL = 5_000_000  # A larger call counts as several.
_MAX_PLAIN_BYTES = 40_000_000  # To read more in NumPy takes longer than to load Numba.
_SECONDS_BEFORE_LOADING = 0.2  # A script that searches once has ended by then.

_calls: Counter[Callable[..., Any]] = Counter()


def quickest(plain: Callable[..., Ints], bytes_read: int) -> Callable[..., Ints]:
    """Return one of the functions below, or its compiled twin once that is worth loading."""
    _calls[plain] += 1 + bytes_read // _BYTES_OF_A_CALL
    if _calls[plain] <= CALLS_OF_A_SEARCH and bytes_read <= _MAX_PLAIN_BYTES:
        if not environment.searches_once():
            _load_kernels_soon()
        return plain
    kernel: Callable[..., Ints] = getattr(import_module("hxman.hamming.kernels"), plain.__name__)
    return kernel


@cache
def _load_kernels_soon() -> None:
    timer = threading.Timer(_SECONDS_BEFORE_LOADING, _load_kernels)
    timer.daemon = True

    def finish() -> None:
        """LLVM must not be at work while the process ends or forks."""
        timer.cancel()
        if timer is not threading.current_thread():
            timer.join()

    timer.start()
    atexit.register(finish)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=finish)


def _load_kernels() -> None:
    import_module("hxman.hamming.kernels").load()
    # That uses up what the plain functions are allowed.
    _calls.update({cheapest: CALLS_OF_A_SEARCH, products: CALLS_OF_A_SEARCH})


def cheapest(
    blocks: Codes,
    start: int,
    stop: int,
    count: int,
    allowed: Mask,
    tables: Tables,
    run: int,
    k: int,
) -> Ints:
    """Do what `kernels.cheapest` does."""
    ids = np.arange(start * LANES, min(stop * LANES, count))
    if len(allowed):
        ids = ids[np.unpackbits(allowed.view(np.uint8), bitorder="little")[ids] == 1]
    found = np.full((len(tables), k), NO_CANDIDATE)
    for row, table in zip(found, tables.astype(np.uint16), strict=True):
        costs = np.zeros((stop - start, LANES), np.uint16)
        for byte, (low, high) in enumerate(table.reshape(-1, 2, 16)):
            costs += np.add.outer(high, low).ravel().take(blocks[start:stop, byte])
        allowed_costs = costs.ravel()[ids - start * LANES].astype(np.int64)
        best = np.sort(allowed_costs << ID_BITS | ids)[:k]
        row[: len(best)] = best
    return found


def products(vectors: Vectors, rows: Ints, query: Ints) -> Ints:
    """Do what `kernels.products` does."""
    chosen = vectors[rows].astype(np.int32)
    return np.stack([chosen @ query, np.einsum("ij,ij->i", chosen, chosen)], axis=1)
