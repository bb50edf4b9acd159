"""Each code's nearest others, in about linear time: among many, only likely cells are compared."""

from collections.abc import Iterator

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.layout import ID_BITS, NO_CANDIDATE, unpack
from hxman.util.arrays import Codes, Ints, pack_signs, spans

_MOST_COMPARED_IN_FULL = 100_000
_CODES_A_CELL, _CELLS_FILED_IN, _CELLS_ASKED = 1000, 2, 6
_SAMPLED_A_CELL, _ROUNDS = 40, 4
_AT_ONCE = 2048


def neighbours(codes: Codes, k: int) -> tuple[Ints, Ints]:
    """Distances and places, `k` a code, itself perhaps among them; place -1 where they run out."""
    best = np.full((len(codes), k), NO_CANDIDATE)
    for asking, filed in _cells(codes):
        blocks = CodeBlocks.of(codes[filed])
        for own in (asking[span] for span in spans(len(asking), _AT_ONCE)):
            distances, places = blocks.nearest(codes[own], k)
            found = distances.astype(np.int64) << ID_BITS | filed[places]
            both = np.sort(np.hstack([best[own], np.where(places < 0, NO_CANDIDATE, found)]))
            both[:, 1:][both[:, 1:] == both[:, :-1]] = NO_CANDIDATE  # Met in another cell before.
            best[own] = np.sort(both)[:, :k]
    return unpack(best)


def _cells(codes: Codes) -> Iterator[tuple[Ints, Ints]]:
    """For each, the codes that look in it and those that lie in it."""
    if len(codes) <= _MOST_COMPARED_IN_FULL:
        yield np.arange(len(codes)), np.arange(len(codes))
        return
    centres = _centres(codes, len(codes) // _CODES_A_CELL)
    nearest = _nearest(centres, codes, _CELLS_ASKED)
    both = (_by_cell(nearest[:, :most], len(centres)) for most in (_CELLS_ASKED, _CELLS_FILED_IN))
    yield from ((asking, filed) for asking, filed in zip(*both, strict=True) if len(filed))


def _centres(codes: Codes, count: int) -> Codes:
    """As in k-means, with each bit by majority."""
    sample = np.random.default_rng(0).choice(codes, count * _SAMPLED_A_CELL)
    signs, centres = (
        2 * np.unpackbits(sample, axis=1, bitorder="little").view("i1") - 1,
        sample[:count].copy(),
    )
    for _ in range(_ROUNDS):
        for cell, members in enumerate(_by_cell(_nearest(centres, sample, 1), count)):
            if len(members):
                centres[cell] = pack_signs(signs[members].sum(axis=0))
    return centres


def _nearest(centres: Codes, codes: Codes, k: int) -> Ints:
    blocks = CodeBlocks.of(centres)
    return np.vstack([blocks.nearest(codes[span], k)[1] for span in spans(len(codes), _AT_ONCE)])


def _by_cell(cells: Ints, count: int) -> list[Ints]:
    """For each cell, the rows that name it, in order."""
    order = np.argsort(cells.ravel(), kind="stable")
    return np.split(
        order // cells.shape[1], np.cumsum(np.bincount(cells.ravel(), None, count))[:-1]
    )
