"""Copying a collection into another store, or bringing an earlier copy up to date.

Nothing is encoded again. A copy is overwritten only if it is of the same collection and has not
been changed since, so that no slip of the arguments can lose anything.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from hxman.core import records
from hxman.core.features import MODALITIES
from hxman.core.items import KINDS, Item
from hxman.core.records import sealed
from hxman.index.click_model import BLOB_PREFIX
from hxman.index.notes import (
    AMONG_THE_SETTINGS,
    CLICK_MODEL,
    FINGERPRINTS,
    LAST_COPY,
    LINEAGE,
    STALE_WORDS,
    UNFINISHED_COPY,
)
from hxman.index.reader import IndexReader
from hxman.index.view import IndexView
from hxman.ingest import unpacked
from hxman.ingest.changes import Delete, Put, RowsByField, Update
from hxman.ingest.configuration import index_stale_words
from hxman.ingest.writer import IndexWriter, picture_names
from hxman.maintenance.merge import Merger
from hxman.messages.errors import HxmanError
from hxman.schema.conditions import EVERYTHING, any_of, beginning
from hxman.schema.terms import of_absent_key, of_any_state
from hxman.store.protocol import MAIN, NEXT, Rows, Snapshot, Space, Store, StoredModel, Writer
from hxman.util.arrays import batches
from hxman.util.progress import track

_ITEMS_AT_ONCE = 1000
_SHOWN = of_any_state(*KINDS)
_WORTH_COPYING = any_of([_SHOWN, beginning(of_absent_key(""))])
"""Of the retired items, only those whose key may come back."""
_OF_ONE_STORE = FINGERPRINTS, UNFINISHED_COPY, LAST_COPY, STALE_WORDS
"""How the names of the notes begin that are not copied."""


def copy_collection(original: IndexView, location: str, target: Store, *, merge: bool) -> int:
    """Copy the collection at `location`, and return how many items it has."""
    ids = original.store.ids(_WORTH_COPYING)
    with target.write() as writer:
        if merge and writer.spaces:
            merger = Merger(original, IndexWriter(writer), target.location)
            writer.note({UNFINISHED_COPY: sealed([location, True]), LAST_COPY: None})
            merger.begin()
            for items in _batches_of(original, ids, writer):
                rows = _rows_of(original.store, items)
                _check_undamaged(rows)
                merger.merge([Put(item, _filled(rows[item.id])) for item in items])
            _copy_annotations(original.store, writer, set(writer.blob_names(records.ANNOTATIONS)))
            merger.finish()
        else:
            _check_may_overwrite(original, location, writer, target.location)
            writer.note({UNFINISHED_COPY: sealed([location, False])})
            writer.note({LAST_COPY: sealed([location, None])})
            _mirror(original, ids, writer)
            writer.note({LAST_COPY: sealed([location, _digest_of(writer)])})
        # A copy of an unfinished copy is unfinished too.
        writer.note({UNFINISHED_COPY: original.store.notes(UNFINISHED_COPY).get(UNFINISHED_COPY)})
        unpacked.hold(IndexWriter(writer), target.location)
    return original.count_matching(_SHOWN)


def _check_may_overwrite(original: IndexView, location: str, copy: Writer, target: str) -> None:
    if not copy.spaces:
        return
    notes = IndexReader(copy).notes
    copied_from, digest_then = notes.value(LAST_COPY, (None, None))
    lineage = original.notes.value(LINEAGE)
    # A collection from before format 6 has no lineage, and is known by its place.
    is_its_copy = notes.value(LINEAGE) == lineage and (lineage or copied_from == location)
    if copied_from and is_its_copy:
        if digest_then not in (None, _digest_of(copy)):
            raise HxmanError("copy.target_changed", target=target)
        if original.unfinished_copy().original:
            raise HxmanError("copy.original_unfinished", target=target)
    elif not _is_a_copy_by_an_earlier_release(original, copy, target):
        raise HxmanError("copy.target_in_use", target=target)


def _is_a_copy_by_an_earlier_release(original: IndexView, copy: Writer, target: str) -> bool:
    """Such a copy has no note that says so, and holds nothing that its original lacks."""
    source_of_the_original, _ = original.notes.value(LAST_COPY, (None, None))
    if source_of_the_original == target or copy.notes(AMONG_THE_SETTINGS):
        return False
    has_its_spaces = copy.spaces.items() <= _spaces_in_use(original.store).items()
    ids = batches(copy.ids(EVERYTHING))
    return has_its_spaces and all(original.store.records(b) == copy.records(b) for b in ids)


def _digest_of(store: Snapshot) -> str:
    """Return a digest of all that a user can write to a collection."""
    hashed = hashlib.sha256(repr(sorted(store.notes(AMONG_THE_SETTINGS).items())).encode())
    for batch in batches(sorted(store.ids(_WORTH_COPYING))):
        hashed.update(repr(store.records(batch)).encode())
    return hashed.hexdigest()


def _mirror(original: IndexView, ids: Sequence[int], copy: Writer) -> None:
    """What has gone is deleted last, so that a stopped run leaves a copy that lacks nothing."""
    notes = original.store.notes("")
    notes = {name: note for name, note in notes.items() if not name.startswith(_OF_ONE_STORE)}
    clicks = [name] if (name := original.setting(CLICK_MODEL)) else []
    if not copy.spaces:
        _add_spaces(original.store, copy)
    copy.put_blobs(original.store.blobs(clicks))
    if IndexReader(copy).searched != original.searched and copy.ids(EVERYTHING, 1):
        copy.note({STALE_WORDS: sealed(True)})
    copy.note({**notes, records.SETTINGS: notes.get(records.SETTINGS)})
    _take_over_spaces(original.store, copy)

    index = IndexWriter(copy)
    for items in _batches_of(original, ids, copy):
        with index.transaction_if(any(item.key for item in items)):
            index.apply(_changes(original.store, items, index))
    _delete_all_but(set(ids), index)
    saved = _copy_annotations(original.store, copy)
    copy.put_blobs(dict.fromkeys(set(copy.blob_names(records.ANNOTATIONS)) - saved))
    index_stale_words(copy)
    gone = [
        name for name in copy.notes("") if not (name in notes or name.startswith(_OF_ONE_STORE))
    ]
    copy.note(dict.fromkeys(gone))
    copy.put_blobs(dict.fromkeys(set(copy.blob_names(BLOB_PREFIX)) - set(clicks)))


def _copy_annotations(original: Snapshot, copy: Writer, kept: Collection[str] = ()) -> set[str]:
    """Copy the saved annotations but those `kept`, and return their names. Some have no item."""
    names = [name for name in original.blob_names(records.ANNOTATIONS) if name not in kept]
    for batch in batches(names):
        copy.put_blobs(dict(original.blobs(batch).items() - copy.blobs(batch).items()))
    return set(names)


def _spaces_in_use(store: Snapshot) -> dict[str, Space]:
    """The main one comes first: on a cluster, only the first space gets its cells at once."""
    in_use = {role: space for role, space in store.spaces.items() if role != NEXT}
    return {MAIN: in_use[MAIN], **in_use}


def _model_of(store: Snapshot, space: Space) -> StoredModel:
    return StoredModel(store.model(space), space.code_bytes, space.vector_width)


def _add_spaces(original: Snapshot, copy: Writer) -> None:
    for role, space in _spaces_in_use(original).items():
        copy.add_space(role, _model_of(original, space), original)


def _take_over_spaces(original: Snapshot, copy: Writer) -> None:
    """After a refit or a training, each new space is filled before it takes the old one's place."""
    wanted = _spaces_in_use(original)
    for role, space in wanted.items():
        if copy.spaces.get(role) == space:
            continue
        holder = next((other for other, held in copy.spaces.items() if held == space), NEXT)
        if holder == NEXT:
            copy.add_space(NEXT, _model_of(original, space))
            _fill(original, space, IndexWriter(copy))
        roles = {other: other for other in copy.spaces if other not in (holder, NEXT)}
        copy.assign({**roles, role: holder})
    if copy.spaces.keys() != wanted.keys():
        copy.assign({role: role for role in wanted})


def _fill(original: Snapshot, space: Space, index: IndexWriter) -> None:
    for batch in batches(index.store.ids(EVERYTHING), _ITEMS_AT_ONCE):
        for vector_field in product([space], MODALITIES):
            rows = original.rows(vector_field, batch)
            if any(of_item.damage for of_item in rows.values()):
                raise HxmanError("copy.original_damaged")
            index.apply(Update(i, lambda item: item, {vector_field: rows[i]}) for i in rows)


def _batches_of(original: IndexView, ids: Sequence[int], copy: Writer) -> Iterator[list[Item]]:
    """Yield the original's items, once the copy has their pictures."""
    with track("step.copying", len(ids)) as advance:
        for batch in batches(ids, _ITEMS_AT_ONCE):
            items = [item for item in original.get(batch) if item.listings or item.absent_key]
            names = sorted(set[str]().union(*map(picture_names, items)))
            held = IndexReader(copy).stored_pictures(names)
            copy.put_blobs(original.store.blobs([name for name in names if name not in held]))
            yield items
            advance(len(batch))


def _changes(original: Snapshot, items: Sequence[Item], index: IndexWriter) -> list[Put]:
    """Return a put for each item whose record or rows differ in the copy."""
    ids = [item.id for item in items]
    rows = _rows_of(original, items)
    held_rows = _rows_of(index.store, items)
    held = {record.id: record for record in index.store.records(ids)}
    puts = []
    _check_undamaged(rows)
    for item in items:
        if item.id not in held:
            puts.append(Put(item, _filled(rows[item.id])))
            continue
        changed_rows = {
            vector_field: new
            for vector_field, new in rows[item.id].items()
            if not _are_alike(new, held_rows[item.id][vector_field])
        }
        if records.record_of(item) != held[item.id]:
            # The writer would drop the rows that were made of a title which has changed.
            puts.append(Put(item, rows[item.id], replaces=index.item_of(held[item.id])))
        elif changed_rows:
            puts.append(Put(item, changed_rows, replaces=item))
    return puts


def _rows_of(store: Snapshot, items: Sequence[Item]) -> dict[int, RowsByField]:
    """Return each item's rows in every vector field, even where it has none."""
    ids = [item.id for item in items]
    vector_fields = list(product(_spaces_in_use(store).values(), MODALITIES))
    stored = {field: store.rows(field, ids) for field in vector_fields}
    nothing = {field: Rows.none(field[0]) for field in vector_fields}
    return {i: {field: stored[field].get(i, nothing[field]) for field in stored} for i in ids}


def _check_undamaged(rows: Mapping[int, RowsByField]) -> None:
    if any(of_field.damage for of_item in rows.values() for of_field in of_item.values()):
        raise HxmanError("copy.original_damaged")


def _filled(rows: RowsByField) -> RowsByField:
    return {field: of_field for field, of_field in rows.items() if len(of_field.codes)}


def _are_alike(new: Rows, held: Rows) -> bool:
    has_same_codes = np.array_equal(new.codes, held.codes)
    return has_same_codes and np.array_equal(new.vectors, held.vectors) and not held.damage


def _delete_all_but(kept: set[int], index: IndexWriter) -> None:
    gone = [item_id for item_id in index.store.ids(EVERYTHING) if item_id not in kept]
    for batch in batches(gone, _ITEMS_AT_ONCE):
        items = list(index.get(batch))
        index.apply(map(Delete, items))
        # A key that was deleted and written again has a new id, and shares its spare record.
        rewritten = index.by_key(item.key for item in items if item.key).values()
        index.apply(Put(item, replaces=item) for item in rewritten)
