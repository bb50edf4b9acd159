"""The inverted index: for each term, the slots of the records that have it.

They lie packed in blobs. With a row for each, or in FTS5, SQLite would hand over half a million
matches one at a time, which takes longer than a whole search may.
"""

import json
import re
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hxman.schema.conditions import AFTER_ALL, Between, Has, Wildcard
from hxman.store.local.database import CHUNK_BITS, Database, checked, checksum, mark_of
from hxman.util.arrays import Ints

OF_EVERY_RECORD = ""
_MOST_IN_A_RANGE, _WORTH_HOLDING = 5000, 16
_MOST_HELD, _MOST_BYTES_HELD = 50_000, 200_000_000


class Reindexing(NamedTuple):
    slot: int
    postings: bytes
    """The ids of the lists that hold the slot now."""
    terms: Collection[str]


class Lists:
    """The lists of one revision that have been read, whole. Safe to share between threads."""

    def __init__(self, held: dict[int, tuple[str, bytes]] | None = None) -> None:
        self._held = held or {}
        """Each term with its list, under the term's mark."""

    def without(self, marks: Collection[int]) -> "Lists":
        held = self._held.copy()
        for mark in marks:
            held.pop(mark, None)
        size = sum(len(slots) for _, slots in held.values())
        return Lists({} if len(held) > _MOST_HELD or size > _MOST_BYTES_HELD else held)

    def slots(self, db: Database, condition: Has | Between | Wildcard) -> Ints:
        """In no order, and perhaps some twice."""
        if isinstance(condition, Has):
            return _unpacked(self.of(db, condition.terms).values())
        if len(terms := terms_in(db, condition, _MOST_IN_A_RANGE + 1)) <= _MOST_IN_A_RANGE:
            return _unpacked(self.of(db, terms).values())
        where, bounds = _where(condition)
        return _unpacked(row[0] for row in db.run(f"SELECT slots FROM postings {where}", *bounds))

    def of(self, db: Database, terms: Collection[str]) -> dict[str, bytes]:
        found = {term: self._held_list(term) for term in terms}
        chunks: dict[str, list[bytes]] = {term: [] for term, own in found.items() if own is None}
        for term, slots in db.each(chunks, "term, slots", "postings", "term") if chunks else ():
            chunks[term].append(slots)
        read = {term: b"".join(own) for term, own in chunks.items()}
        if len(self._held) > _MOST_HELD:
            self._held = {}
        for term, own in read.items():
            if len(own) >= _WORTH_HOLDING:
                self._held[mark_of(term)] = term, own
        return {term: own or read[term] for term, own in found.items()}

    def _held_list(self, term: str) -> bytes | None:
        held_term, slots = self._held.get(mark_of(term), (None, None))
        return slots if held_term == term else None


def terms_in(db: Database, condition: Between | Wildcard, most: int = -1) -> list[str]:
    where, bounds = _where(condition)
    return [
        t for (t,) in db.run(f"SELECT DISTINCT term FROM postings {where} LIMIT ?", *bounds, most)
    ]


def _where(condition: Between | Wildcard) -> tuple[str, tuple[str, ...]]:
    in_range = "WHERE term >= ? AND term < ?"
    if isinstance(condition, Between):
        return in_range, (condition.low, condition.high)
    start, glob = re.split(r"[*?]", condition.pattern)[0], condition.pattern.replace("[", "[[]")
    return f"{in_range} AND term GLOB ?", (start, start + AFTER_ALL, glob)


def _unpacked(lists: Iterable[bytes]) -> Ints:
    return np.frombuffer(b"".join(lists), "<u4").astype(np.intp)


def count_with(db: Database, term: str) -> int:
    return int(db.value("SELECT total(length(slots)) FROM postings WHERE term = ?", term)) // 4


def reindex(db: Database, changes: Sequence[Reindexing]) -> list[bytes]:
    """Only lists that gain or lose a slot are read. Returns each record's new `postings`."""
    ids, new = _list_ids(db, changes)
    gained, lost, kept = defaultdict(list), defaultdict(list), []
    for slot, postings, terms in changes:
        before = set(struct.unpack(f"<{len(postings) // 4}I", postings))
        after = set(map(ids[slot >> CHUNK_BITS].__getitem__, terms))
        for list_id in after - before:
            gained[list_id].append(slot)
        for list_id in before - after:
            lost[list_id].append(slot)
        kept.append(_packed(after))
    rows = [(key, *where, *checked(_packed(gained.pop(key)), *where)) for key, where in new.items()]
    db.run_many("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", rows)
    changed = db.each(
        sorted({*gained, *lost}), "found.id, term, chunk, slots, crc", "postings", "id"
    )
    updated, emptied, terms = [], [], [term for term, _ in new.values()]
    for key, term, chunk, slots, crc in changed.fetchall():
        fault = crc ^ checksum(slots, term, chunk)  # Carried on, for `check` to find.
        terms.append(term)
        if slots := _without(slots, lost[key]) + _packed(gained[key]):
            updated.append((slots, checksum(slots, term, chunk) ^ fault, key))
        else:
            emptied.append((key,))
    db.run_many("UPDATE postings SET slots = ?, crc = ? WHERE id = ?", updated)
    db.run_many("DELETE FROM postings WHERE id = ?", emptied)
    db.note_changed(terms)
    return kept


def _list_ids(
    db: Database, changes: Sequence[Reindexing]
) -> tuple[dict[int, dict[str, int]], dict[int, tuple[str, int]]]:
    """The ids of the lists by chunk and term; and the term and chunk of each that is new."""
    wanted: dict[int, set[str]] = defaultdict(set)
    for slot, _, terms in changes:
        wanted[slot >> CHUNK_BITS].update(terms)
    query = (
        "SELECT term, p.id FROM json_each(?) CROSS JOIN postings p ON term = value AND chunk = ?"
    )
    ids, new = {}, dict[int, tuple[str, int]]()
    first_free = 1 + (db.value("SELECT max(id) FROM postings") or 0)
    for chunk, terms in wanted.items():
        ids[chunk] = own = dict(db.run(query, json.dumps(list(terms)), chunk))
        for term in sorted(terms - own.keys()):
            own[term] = first_free + len(new)
            new[own[term]] = term, chunk
    return ids, new


def _without(slots: bytes, lost: list[int]) -> bytes:
    if not lost:
        return slots
    if not lost[1:] and (at := slots.find(_packed(lost))) % 4 == 0:
        return slots[:at] + slots[at + 4 :]
    held = np.frombuffer(slots, "<u4")
    return bytes(held[~np.isin(held, lost)].tobytes())


def _packed(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)
