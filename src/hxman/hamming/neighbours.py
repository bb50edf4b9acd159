"""Each code's nearest others, in about linear time: among many, only likely cells are compared."""

from collections.abc import Iterator

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.layout import ID_BITS, NO_CANDIDATE, unpack
from hxman.util.arrays import Codes, Ints, pack_signs, spans

_MOST_COMPARED_IN_FULL = 100_000  # Up to so many codes, each is compared with all.
_CODES_A_CELL = 1000  # On average.
_CELLS_FILED_IN = 2  # A code near a border is then found from either side.
_CELLS_PROBED = 6  # How many cells each code looks in.
_SAMPLES_PER_CELL = 40  # For fitting the centres.
_K_MEANS_ROUNDS = 4
_QUERIES_AT_ONCE = 2048  # It bounds the memory for their tables and candidates.


def neighbours(codes: Codes, k: int) -> tuple[Ints, Ints]:
    """Return the distances and ids of each code's `k` nearest, perhaps with itself among them.

    Where they run out, the id is -1.
    """
    best = np.full((len(codes), k), NO_CANDIDATE)
    for probing, members in _cells(codes):
        blocks = CodeBlocks.of(codes[members])
        for span in spans(len(probing), _QUERIES_AT_ONCE):
            queries = probing[span]
            distances, positions = blocks.nearest(codes[queries], k)
            found = distances.astype(np.int64) << ID_BITS | members[positions]
            found[positions < 0] = NO_CANDIDATE
            merged = np.sort(np.hstack([best[queries], found]))
            is_repeat = merged[:, 1:] == merged[:, :-1]  # It was met in another cell before.
            merged[:, 1:][is_repeat] = NO_CANDIDATE
            best[queries] = np.sort(merged)[:, :k]
    return unpack(best)


def _cells(codes: Codes) -> Iterator[tuple[Ints, Ints]]:
    """Yield, for each cell, the codes that look in it and those that lie in it."""
    if len(codes) <= _MOST_COMPARED_IN_FULL:
        yield np.arange(len(codes)), np.arange(len(codes))
        return
    centres = _centres(codes, len(codes) // _CODES_A_CELL)
    nearest = _nearest_centres(centres, codes, _CELLS_PROBED)
    probing_by_cell = _by_cell(nearest, len(centres))
    members_by_cell = _by_cell(nearest[:, :_CELLS_FILED_IN], len(centres))
    for probing, members in zip(probing_by_cell, members_by_cell, strict=True):
        if len(members):
            yield probing, members


def _centres(codes: Codes, count: int) -> Codes:
    """Fit centres as k-means does, with each bit chosen by majority."""
    sample = np.random.default_rng(0).choice(codes, count * _SAMPLES_PER_CELL)
    signs = 2 * np.unpackbits(sample, axis=1, bitorder="little").view(np.int8) - 1
    centres = sample[:count].copy()
    for _ in range(_K_MEANS_ROUNDS):
        for cell, members in enumerate(_by_cell(_nearest_centres(centres, sample, 1), count)):
            if len(members):
                centres[cell] = pack_signs(signs[members].sum(axis=0))
    return centres


def _nearest_centres(centres: Codes, codes: Codes, k: int) -> Ints:
    blocks = CodeBlocks.of(centres)
    batches = (codes[span] for span in spans(len(codes), _QUERIES_AT_ONCE))
    return np.vstack([blocks.nearest(batch, k)[1] for batch in batches])


def _by_cell(cells: Ints, count: int) -> list[Ints]:
    """Return, for each cell, the rows of `cells` that name it, in order."""
    rows = np.argsort(cells.ravel(), kind="stable") // cells.shape[1]
    sizes = np.bincount(cells.ravel(), minlength=count)
    return np.split(rows, np.cumsum(sizes)[:-1])
