"""The items that a store proposes for a query, fetched in steps that do not depend on k.

A store's answer is approximate, and changes with how many items it is asked for. So every search
asks for the same numbers in the same order, and a longer list of hits begins with a shorter one.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from hxman.schema.conditions import Condition

FIRST_FETCH = 100
"""This many items are asked for first, which is enough for the first pages of most searches."""
DEEPEST = 40_000
"""No more items than this are looked through, so that a phrase that few have ends in time."""

_GROWTH = 10
"""Each fetch asks for this many times the last, since it must repeat all the last one's work."""
_DEEPEST_PER_HIT = 16
"""A search may go beyond `DEEPEST` while one in this many items is a hit."""
_DEPTH_PER_HIT = 4
"""A list has been looked through well once it was fetched this many times as deep as the hits."""
_LEAST_TAKEN = 12
"""This many records are read at a time: a little more than the default k."""
_SHARE_TAKEN = 0.25
"""Of the hits so far. A long search reads in ever larger batches."""


class Candidate(NamedTuple):
    """An item that may become a hit."""

    id: int
    merit: float
    """Before its words count: the nearness of its score, or its Hamming distance with a minus."""


class Candidates:
    """The store's answer to one question, best first, which is fetched deeper as it runs out."""

    def __init__(
        self,
        fetch: Callable[[Condition, int], list[Candidate]],
        with_words: Callable[[float], float],
    ) -> None:
        """`with_words` gives the most that words can make of a merit, for these items."""
        self._fetch = fetch
        self._with_words = with_words
        self._queue: deque[Candidate] = deque()
        self._fetched: set[int] = set()
        self._depth = 0
        self._condition: Condition | None = None
        self._last_merit = math.inf
        self._has_more = True
        self.was_cut_short = False
        """Whether the store had more items than were looked through."""

    @property
    def is_spent(self) -> bool:
        """Whether all its items have been taken."""
        return not (self._queue or self._has_more)

    def ceiling(self, hits_so_far: int) -> float:
        """Return the merit that the best of its remaining items may reach."""
        if self._queue:
            return self._with_words(self._queue[0].merit)
        # Words lift few items as far as they might. To look through all would take too long.
        if self._is_deep_enough(hits_so_far):
            return self._last_merit
        return self._with_words(self._last_merit)

    def take(self, among: Condition, hits_so_far: int) -> list[int]:
        """Return the next few ids, with all that tie with the last. After a fetch, return none."""
        if not self._queue:
            self._fetch_more(among, hits_so_far)
            return []
        wanted = max(_LEAST_TAKEN, int(_SHARE_TAKEN * hits_so_far))
        taken: list[int] = []
        while self._queue and (len(taken) < wanted or self._queue[0].merit == self._last_merit):
            candidate = self._queue.popleft()
            self._last_merit = candidate.merit
            taken.append(candidate.id)
        return taken

    def _is_deep_enough(self, hits_so_far: int) -> bool:
        return self._depth >= _DEPTH_PER_HIT * hits_so_far

    def _fetch_more(self, among: Condition, hits_so_far: int) -> None:
        deepest = max(DEEPEST, _DEEPEST_PER_HIT * hits_so_far)
        if self._depth >= deepest and among == self._condition:
            self._has_more = False
            self.was_cut_short = True
            return
        # A narrower condition, which leaves out the groups that are done, brings new items anyway.
        is_narrower = self._condition not in (None, among)
        if not (is_narrower and self._is_deep_enough(hits_so_far)):
            self._depth = min(max(FIRST_FETCH, _GROWTH * self._depth), deepest)
        self._condition = among

        found = self._fetch(among, self._depth)
        self._has_more = len(found) >= self._depth
        new = [candidate for candidate in found if candidate.id not in self._fetched]
        self._fetched.update(candidate.id for candidate in new)
        self._queue.extend(sorted(new, key=lambda candidate: -candidate.merit))
