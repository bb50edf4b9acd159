"""Changing the inverted index.

A posting list holds the slots of one term within one chunk. Each record names the lists that hold
it, so a change reads and rewrites only the lists that gain or lose a slot.
"""

import json
import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from hxman.store.local.database import CHUNK_BITS, Database, checksum
from hxman.store.local.postings import PACKED
from hxman.util.arrays import Ints

_SLOT_BITS = 32  # A posting is one integer, `list id << 32 | slot`, so that NumPy can sort it.
_MAX_SLOTS_CUT_OUT = 8  # Searching a list's bytes for so few is quicker than a call of NumPy.
_LIST_IDS = """
SELECT term, postings.id FROM json_each(?) CROSS JOIN postings ON term = value AND chunk = ?
"""


class TermUpdate(NamedTuple):
    """A change of the terms of the record in a slot."""

    slot: int
    list_ids: bytes
    """The packed ids of the lists that hold the slot now."""
    terms: Collection[str]
    """All its terms, or only the added ones if `lost` is given."""
    lost: Collection[str] | None = None
    """The only terms that it is to lose. None stands for all but `terms`."""


def update_postings(db: Database, updates: Sequence[TermUpdate]) -> list[bytes]:
    """Put each slot in the lists of its terms. Return each one's new `list_ids`."""
    ids_by_chunk, new_lists = _find_lists(db, updates)
    list_ids = []
    for update in updates:
        id_of = ids_by_chunk[update.slot >> CHUNK_BITS]
        ids = {id_of[term] for term in update.terms}
        if update.lost is not None:
            ids |= _unpacked(update.list_ids) - {id_of.get(term) for term in update.lost}
        list_ids.append(_packed(ids))

    slots = np.array([update.slot for update in updates], np.int64)
    before = _sorted_postings(slots, [update.list_ids for update in updates])
    after = _sorted_postings(slots, list_ids)
    gained = _slots_by_list(_difference(after, before))
    lost = _slots_by_list(_difference(before, after))

    new_rows = []
    for list_id, term, chunk in new_lists:
        content = gained.pop(list_id, b"")
        new_rows.append((list_id, term, chunk, content, checksum(content, f"{term}\t{chunk}")))
    db.run_many("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", new_rows)
    db.note_changed([term for _, term, _ in new_lists])
    _rewrite_lists(db, gained, lost)
    return list_ids


def _find_lists(
    db: Database, updates: Sequence[TermUpdate]
) -> tuple[dict[int, dict[str, int]], list[tuple[int, str, int]]]:
    """Return the lists' ids by chunk and term, and the id, term and chunk of each that is new."""
    terms_by_chunk: dict[int, set[str]] = defaultdict(set)
    lost_by_chunk: dict[int, set[str]] = defaultdict(set)
    for update in updates:
        terms_by_chunk[update.slot >> CHUNK_BITS].update(update.terms)
        if update.lost:
            lost_by_chunk[update.slot >> CHUNK_BITS].update(update.lost)
    ids_by_chunk = {}
    new_lists = []
    next_id = 1 + db.value("SELECT coalesce(max(id), 0) FROM postings")
    for chunk, terms in terms_by_chunk.items():
        in_order = sorted(terms | lost_by_chunk[chunk])  # Neighbours share SQLite's pages.
        id_of = dict(db.run(_LIST_IDS, json.dumps(in_order), chunk))
        for term in in_order:
            if term not in id_of and term in terms:
                id_of[term] = next_id
                new_lists.append((next_id, term, chunk))
                next_id += 1
        ids_by_chunk[chunk] = id_of
    return ids_by_chunk, new_lists


def _sorted_postings(slots: Ints, list_ids: Sequence[bytes]) -> Ints:
    counts = [len(packed) // PACKED.itemsize for packed in list_ids]
    lists = np.frombuffer(b"".join(list_ids), PACKED).astype(np.int64)
    return np.sort(lists << _SLOT_BITS | np.repeat(slots, counts))


def _difference(postings: Ints, others: Ints) -> Ints:
    """Return the postings that are not among the others. Both are sorted."""
    if not len(others):
        return postings
    nearest = others.take(np.searchsorted(others, postings), mode="clip")
    missing: Ints = postings[nearest != postings]
    return missing


def _slots_by_list(postings: Ints) -> dict[int, bytes]:
    """Group sorted postings by their list, and pack each group's slots."""
    if not len(postings):
        return {}
    list_ids, starts = np.unique(postings >> _SLOT_BITS, return_index=True)
    slots = postings.astype(PACKED).tobytes()  # The cast keeps the low bits.
    offsets = [*(starts * PACKED.itemsize).tolist(), len(slots)]
    groups = zip(list_ids.tolist(), offsets, offsets[1:], strict=False)
    return {list_id: slots[start:stop] for list_id, start, stop in groups}


def _rewrite_lists(db: Database, gained: dict[int, bytes], lost: dict[int, bytes]) -> None:
    list_ids = sorted(gained.keys() | lost.keys())
    found = db.look_up(list_ids, "found.id, term, chunk, slots, crc", "postings", "id").fetchall()
    updated = []
    emptied = []
    for list_id, term, chunk, old_slots, stored_checksum in found:
        slots = _without(old_slots, lost.get(list_id, b"")) + gained.get(list_id, b"")
        if not slots:
            emptied.append((list_id,))
            continue
        key = f"{term}\t{chunk}"
        # A damaged list stays at odds with its checksum, for `check` to find.
        fault = stored_checksum ^ checksum(old_slots, key)
        updated.append((slots, checksum(slots, key) ^ fault, list_id))
    db.run_many("UPDATE postings SET slots = ?, crc = ? WHERE id = ?", updated)
    db.run_many("DELETE FROM postings WHERE id = ?", emptied)
    db.note_changed([term for _, term, _, _, _ in found])


def _without(slots: bytes, lost: bytes) -> bytes:
    """Take some packed slots out of a list."""
    if not lost:
        return slots
    size = PACKED.itemsize
    if len(lost) > _MAX_SLOTS_CUT_OUT * size:
        return _filtered(slots, lost)
    for start in range(0, len(lost), size):
        offset = slots.find(lost[start : start + size])
        if offset % size:  # It is absent, or the bytes that match belong to two slots.
            return _filtered(slots, lost)
        slots = slots[:offset] + slots[offset + size :]
    return slots


def _filtered(slots: bytes, lost: bytes) -> bytes:
    numbers = np.frombuffer(slots, PACKED)
    kept = numbers[~np.isin(numbers, np.frombuffer(lost, PACKED))]
    return bytes(kept.tobytes())


def _packed(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _unpacked(packed: bytes) -> set[int]:
    return set(struct.unpack(f"<{len(packed) // PACKED.itemsize}I", packed))
