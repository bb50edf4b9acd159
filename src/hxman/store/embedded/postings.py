"""The inverted index: for each term, the slots of the records that have it.

They lie packed in blobs. With a row for each, or in FTS5, SQLite would hand over half a million
matches one at a time, which takes longer than a whole search may.
"""

import json
import re
import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from hxman.arrays import Ints
from hxman.store.embedded.database import CHUNK_BITS, Database, checked, checksum
from hxman.terms.conditions import AFTER_ALL, Between, Has, Like

OF_EVERY_RECORD = ""


class Reindexing(NamedTuple):
    slot: int
    postings: bytes
    """The ids of the lists that hold the slot now."""
    terms: Collection[str]


def slots_with(db: Database, condition: Has | Between | Like) -> Ints:
    """In no order, and perhaps some twice."""
    in_range = "SELECT slots FROM postings WHERE term >= ? AND term < ?"
    match condition:
        case Has(terms):
            found = db.each(terms, "slots", "postings", "term")
        case Between(low, high):
            found = db.run(in_range, low, high)
        case Like(pattern):
            start, glob = re.split(r"[*?]", pattern)[0], pattern.replace("[", "[[]")
            found = db.run(f"{in_range} AND term GLOB ?", start, start + AFTER_ALL, glob)
    return np.frombuffer(b"".join([row[0] for row in found]), "<u4").astype(np.intp)


def count_with(db: Database, term: str) -> int:
    return int(db.value("SELECT total(length(slots)) FROM postings WHERE term = ?", term)) // 4


def reindex(db: Database, changes: Sequence[Reindexing]) -> list[bytes]:
    """Only lists that gain or lose a slot are read. Returns each record's new `postings`."""
    ids, new = _list_ids(db, changes)
    gained, lost, kept = defaultdict(list), defaultdict(list), []
    for slot, postings, terms in changes:
        before = set(np.frombuffer(postings, "<u4").tolist())
        after = set(map(ids[slot >> CHUNK_BITS].__getitem__, terms))
        for list_id in after - before:
            gained[list_id].append(slot)
        for list_id in before - after:
            lost[list_id].append(slot)
        kept.append(_packed(after))
    rows = [(key, *where, *checked(_packed(gained.pop(key)), *where)) for key, where in new.items()]
    db.run_many("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", rows)
    changed = db.each({*gained, *lost}, "found.id, term, chunk, slots, crc", "postings", "id")
    for key, *where, slots, crc in changed.fetchall():
        fault = crc ^ checksum(slots, *where)  # Carried on, for `check` to find.
        if key in lost:
            held = np.frombuffer(slots, "<u4")
            slots = held[~np.isin(held, lost[key])].tobytes()
        if slots := slots + _packed(gained[key]):
            crc = checksum(slots, *where) ^ fault
            db.run("UPDATE postings SET slots = ?, crc = ? WHERE id = ?", slots, crc, key)
        else:
            db.run("DELETE FROM postings WHERE id = ?", key)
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


def _packed(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)
