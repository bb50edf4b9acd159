"""Counting items for one query, which comes back to the same conditions again and again."""

from collections.abc import Iterable

from hxman.schema.conditions import Condition, CountItems


class CachedCounts:
    """Counts the items that meet each of some conditions. The store is asked for each only once."""

    def __init__(self, count: CountItems) -> None:
        self._count = count
        self.known: dict[Condition, int] = {}
        """All that has been counted so far."""

    def __call__(self, conditions: Iterable[Condition]) -> list[int]:
        asked = list(conditions)
        if new := list(set(asked) - self.known.keys()):
            self.known.update(zip(new, self._count(new), strict=True))
        return [self.known[condition] for condition in asked]
