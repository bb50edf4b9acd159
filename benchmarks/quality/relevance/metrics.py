"""The scores of one query. Each takes its hits' identities, the best first, and its gains."""

from math import log2

from benchmarks.quality.relevance.task import K

# So many of the first ten make a screenful that looks right.
_ENOUGH_RIGHT = 8


def ndcg_at_10(ranked, gains):
    """Return the discounted gain of the first ten, as a share of the best possible."""
    ideal = _discounted(sorted(gains.values(), reverse=True))
    if not ideal:
        return 0.0
    return _discounted([gains.get(identity, 0) for identity in ranked]) / ideal


def recall_at_1(ranked, gains):
    """Return 1 if the first hit is right."""
    return float(_right(ranked[:1], gains))


def precision_at_10(ranked, gains):
    """Return the share of the first ten places that hold a right hit."""
    return _right(ranked[:K], gains) / K


def eight_of_10(ranked, gains):
    """Return 1 if eight of the first ten are right; or if fewer exist, and they all come first."""
    if _right(ranked[:K], gains) >= _ENOUGH_RIGHT:
        return 1.0
    return float(_right(ranked[: len(gains)], gains) == len(gains))


def _discounted(gains):
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains[:K], 1))


def _right(ranked, gains):
    return sum(gains.get(identity, 0) > 0 for identity in ranked)
