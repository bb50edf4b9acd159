"""The items that a store proposes for a query, fetched in steps that do not depend on k.

A store's answer is approximate, and changes with how many items it is asked for. So every search
asks for the same numbers in the same order, and a longer list of hits begins with a shorter one.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from hxman.schema.conditions import Condition

FIRST_FETCH, DEEPEST = 100, 40_000
_GROWTH = 10
_LEAST_TAKEN = 12


class Candidate(NamedTuple):
    id: int
    merit: float
    """Before its words count: its score, or its Hamming distance with a minus."""


class Candidates:
    """The answer to one question, best first."""

    def __init__(
        self,
        fetch: Callable[[Condition, int], list[Candidate]],
        with_words: Callable[[float], float],
    ) -> None:
        """`with_words` gives the most that words can make of a merit, for these items."""
        self._fetch, self._with_words = fetch, with_words
        self._queue: deque[Candidate] = deque()
        self._fetched: set[int] = set()
        self._depth = 0
        self._condition: Condition | None = None
        self._last_merit = math.inf
        self._has_more = True
        self.was_cut_short = False

    @property
    def is_spent(self) -> bool:
        return not (self._queue or self._has_more)

    def ceiling(self, hits_so_far: int) -> float:
        """What the best of its remaining items may reach."""
        merit = self._queue[0].merit if self._queue else self._last_merit
        # Words lift few items as far as they might. To look through all would take too long.
        has_had_its_chance = not self._queue and self._depth >= 4 * hits_so_far
        return merit if has_had_its_chance else self._with_words(merit)

    def take(self, among: Condition, hits_so_far: int) -> list[int]:
        """The next few, with all that tie with the last of them. Perhaps none this time."""
        if not self._queue:
            self._fetch_more(among, hits_so_far)
            return []
        wanted, taken = max(_LEAST_TAKEN, hits_so_far // 4), list[int]()
        while self._queue and (len(taken) < wanted or self._queue[0].merit == self._last_merit):
            item_id, self._last_merit = self._queue.popleft()
            taken.append(item_id)
        return taken

    def _fetch_more(self, among: Condition, hits_so_far: int) -> None:
        deepest = max(DEEPEST, 16 * hits_so_far)
        if self._depth >= deepest and among == self._condition:
            self._has_more, self.was_cut_short = False, True
            return
        # A narrower condition, which leaves out the groups that are done, brings new items anyway.
        if self._condition in (None, among) or self._depth < 4 * hits_so_far:
            self._depth = min(max(FIRST_FETCH, _GROWTH * self._depth), deepest)
        self._condition = among
        found = self._fetch(among, self._depth)
        self._has_more = len(found) >= self._depth
        new = [one for one in found if one.id not in self._fetched]
        self._fetched.update(one.id for one in new)
        self._queue.extend(sorted(new, key=lambda one: -one.merit))
