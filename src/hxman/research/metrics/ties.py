"""One query's scores as expected values over every order of its tied items.

A ranking is given as groups of tied items, best first: how many items each has (`sizes`),
and how many of them are relevant (`hits`). After McSherry and Najork, ECIR 2008.
"""

import math

import numpy as np

from hxman.hamming.compiling import compiled
from hxman.util.arrays import Bools, Floats, Ints


@compiled
def groups_by_distance(distances: Ints, relevant: Bools, bits: int) -> tuple[Ints, Ints]:
    """Make a group for each Hamming distance, empty or not. Counting needs no sort."""
    counts = np.zeros((bits + 1, 2), np.int64)
    for i in range(len(distances)):
        counts[distances[i], np.uint8(relevant[i])] += 1
    return counts[:, 0] + counts[:, 1], counts[:, 1].copy()


@compiled
def groups_by_score(descending: Floats, relevant: Bools) -> tuple[Ints, Ints]:
    """Make a group for each run of equal scores."""
    sizes = np.zeros(len(descending), np.int64)
    hits = np.zeros(len(descending), np.int64)
    group = 0
    for i in range(len(descending)):
        if i and descending[i] != descending[i - 1]:
            group += 1
        sizes[group] += 1
        hits[group] += relevant[i]
    return sizes[: group + 1], hits[: group + 1]


@compiled
def _precision_sum(size: int, hits: int, before: int, hits_before: int, harmonic: Floats) -> float:
    """The expected sum of the precisions at one group's relevant items.

    Place j of the group is relevant with chance hits / size. If it is, each of the j - 1 places
    before it is relevant with chance `others`. The sum over j closes with harmonic numbers.
    """
    if hits == 0:
        return 0.0
    others = (hits - 1) / (size - 1) if size > 1 else 0.0
    inverse_ranks: float = harmonic[before + size] - harmonic[before]
    return hits / size * (others * size + (hits_before + 1 - others * (before + 1)) * inverse_ranks)


@compiled
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@compiled
def at_cutoff(sizes: Ints, hits: Ints, k: int, harmonic: Floats) -> tuple[float, float, float]:
    """Return AP, precision, and the chance of any relevant item, within the first `k` results.

    `k` is at most the number of items, and `harmonic[n]` is 1 + 1/2 + ... + 1/n.
    """
    group = 0
    before = 0
    hits_before = 0
    total = 0.0
    while before + sizes[group] < k:
        total += _precision_sum(sizes[group], hits[group], before, hits_before, harmonic)
        before += sizes[group]
        hits_before += hits[group]
        group += 1

    # The cut takes part of this group. How many relevant items it gets is hypergeometric.
    size = sizes[group]
    relevant = hits[group]
    taken = k - before
    average_precision = 0.0
    nothing = 0.0
    for got in range(max(0, taken - (size - relevant)), min(taken, relevant) + 1):
        ways = _log_choose(relevant, got) + _log_choose(size - relevant, taken - got)
        chance = math.exp(ways - _log_choose(size, taken))
        if hits_before + got == 0:
            nothing = chance
        else:
            last = _precision_sum(taken, got, before, hits_before, harmonic)
            average_precision += chance * (total + last) / (hits_before + got)
    return average_precision, (hits_before + relevant * taken / size) / k, 1 - nothing
