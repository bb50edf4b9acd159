"""Reading the inverted index: for each term, the slots of the records that have it.

The slots lie packed in blobs. With a row for each, or in FTS5, SQLite would hand over half a
million matches one at a time, which takes longer than a whole search may.
"""

import re
from collections.abc import Collection, Generator, Iterable
from contextlib import closing

import numpy as np

from hxman.schema.conditions import AFTER_ALL, Between, Has, Wildcard, beginning
from hxman.store.local.database import Database, mark_of
from hxman.util.arrays import Ints

OF_EVERY_RECORD = ""
"""The term that every record has. Its list tells which slots are in use."""
PACKED = np.dtype("<u4")
"""The type of the numbers in a blob: slots, rows and the ids of lists."""

_MAX_TERMS_READ_BY_NAME = 5000  # A wider range is read in one pass, and is not cached.
_MIN_CACHED_BYTES = 16  # Shorter lists, such as those of keys, would only crowd the cache.
_MAX_CACHED_LISTS = 50_000
_MAX_CACHED_BYTES = 200_000_000


class PostingsCache:
    """Reads whole posting lists of one revision, and keeps them. Safe to share between threads."""

    def __init__(self, cached: dict[int, tuple[str, bytes]] | None = None) -> None:
        self._cached = cached or {}
        """Each term with its list, under the term's mark."""

    def without(self, marks: Collection[int]) -> "PostingsCache":
        """Make the cache for a later revision, in which the lists with these marks differ."""
        cached = self._cached.copy()
        for mark in marks:
            cached.pop(mark, None)
        size = sum(len(slots) for _, slots in cached.values())
        if len(cached) > _MAX_CACHED_LISTS or size > _MAX_CACHED_BYTES:
            return PostingsCache()
        return PostingsCache(cached)

    def slots(self, db: Database, condition: Has | Between | Wildcard) -> Ints:
        """Return the slots that meet a condition, in no order, and perhaps some twice."""
        if isinstance(condition, Has):
            return _unpacked(self.lists(db, condition.terms).values())
        terms = terms_in(db, condition, _MAX_TERMS_READ_BY_NAME + 1)
        if len(terms) <= _MAX_TERMS_READ_BY_NAME:
            return _unpacked(self.lists(db, terms).values())
        where, bounds = _where(condition)
        found = db.run(f"SELECT slots FROM postings {where}", *bounds)
        return _unpacked(slots for (slots,) in found)

    def lists(self, db: Database, terms: Collection[str]) -> dict[str, bytes]:
        """Return the packed slots of each term."""
        lists = {term: self._cached_list(term) for term in terms}
        missing = [term for term, slots in lists.items() if not slots]
        if not missing:
            return lists
        chunks: dict[str, list[bytes]] = {term: [] for term in missing}
        for term, slots in db.look_up(missing, "term, slots", "postings", "term"):
            chunks[term].append(slots)
        if len(self._cached) > _MAX_CACHED_LISTS:
            self._cached = {}
        for term in missing:
            lists[term] = b"".join(chunks[term])
            if len(lists[term]) >= _MIN_CACHED_BYTES:
                self._cached[mark_of(term)] = term, lists[term]
        return lists

    def count(self, db: Database, term: str) -> int:
        """Count the records that have a term."""
        return len(self._cached_list(term)) // PACKED.itemsize or count_with(db, term)

    def _cached_list(self, term: str) -> bytes:
        cached_term, slots = self._cached.get(mark_of(term), (None, b""))
        return slots if cached_term == term else b""


def terms_in(db: Database, condition: Between | Wildcard, most: int = -1) -> list[str]:
    """List the terms in a range or that fit a pattern. A `most` of -1 sets no limit."""
    where, bounds = _where(condition)
    found = db.run(f"SELECT DISTINCT term FROM postings {where} LIMIT ?", *bounds, most)
    return [term for (term,) in found]


def terms_in_order(db: Database, prefix: str, descending: bool) -> Generator[str, None, None]:
    """Yield the terms with a prefix, and read no further than they are asked for."""
    where, bounds = _where(beginning(prefix))
    direction = "DESC" if descending else "ASC"
    query = f"SELECT DISTINCT term FROM postings {where} ORDER BY term {direction}"
    with closing(db.run(query, *bounds)) as found:
        yield from (term for (term,) in found)


def count_with(db: Database, term: str) -> int:
    """Count the records that have a term, without reading its list."""
    size = db.value("SELECT total(length(slots)) FROM postings WHERE term = ?", term)
    return int(size) // PACKED.itemsize


def _where(condition: Between | Wildcard) -> tuple[str, tuple[str, ...]]:
    in_range = "WHERE term >= ? AND term < ?"
    if isinstance(condition, Between):
        return in_range, (condition.low, condition.high)
    prefix = re.split(r"[*?]", condition.pattern)[0]
    glob = condition.pattern.replace("[", "[[]")
    return f"{in_range} AND term GLOB ?", (prefix, prefix + AFTER_ALL, glob)


def _unpacked(lists: Iterable[bytes]) -> Ints:
    return np.frombuffer(b"".join(lists), PACKED).astype(np.intp)
