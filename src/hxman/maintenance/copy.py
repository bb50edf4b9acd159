"""Copying a collection into another store, with nothing encoded again."""

from collections.abc import Sequence

from hxman.core.items import KINDS, Item
from hxman.core.records import sealed
from hxman.index.meaning_space import MEANING_FIELD, has_meaning_space
from hxman.index.notes import FINGERPRINTS, UNFINISHED_COPY
from hxman.index.pair_space import pair_field
from hxman.index.view import IndexView
from hxman.ingest import unpacked
from hxman.ingest.changes import Put
from hxman.ingest.writer import IndexWriter, picture_names
from hxman.maintenance.merge import Merger
from hxman.messages.errors import HxmanError
from hxman.schema.conditions import EVERYTHING, any_of, beginning
from hxman.schema.terms import of_absent_key, of_any_state
from hxman.store.protocol import MAIN, NEXT, Snapshot, Space, Store, StoredModel, Writer
from hxman.util.arrays import batches
from hxman.util.progress import track

_ITEMS_AT_ONCE = 1000
_SHOWN = of_any_state(*KINDS)
_WORTH_COPYING = any_of([_SHOWN, beginning(of_absent_key(""))])
"""Of the retired items, only those whose key may come back."""


def copy_collection(original: IndexView, location: str, target: Store, *, merge: bool) -> int:
    """Copy the collection at `location`, and return how many items it has.

    Without `merge`, the target must be new or a part of the original, as a stopped copy is.
    """
    ids = original.store.ids(_WORTH_COPYING)
    with target.write() as writer:
        index = IndexWriter(writer)
        merger = None
        if merge and writer.spaces:
            merger = Merger(original, index, target.location)
        else:
            copied = set(_copied_already(original.store, writer, target.location))
            ids = [item_id for item_id in ids if item_id not in copied]

        writer.note({UNFINISHED_COPY: sealed([location, merger is not None])})
        if merger:
            merger.begin()
        else:
            _copy_spaces_and_notes(original.store, writer)
        _copy_items(original, ids, index, merger)
        if merger:
            merger.finish()
        # A copy of an unfinished copy is unfinished too.
        writer.note({UNFINISHED_COPY: original.store.notes(UNFINISHED_COPY).get(UNFINISHED_COPY)})
        unpacked.hold(index, target.location)
    return original.count_matching(_SHOWN)


def _spaces_in_use(store: Snapshot) -> dict[str, Space]:
    """The main one comes first: on a cluster, only the first space gets its cells at once."""
    in_use = {role: space for role, space in store.spaces.items() if role != NEXT}
    return {MAIN: in_use[MAIN], **in_use}


def _copied_already(original: Snapshot, copy: Writer, location: str) -> list[int]:
    """The ids that a stopped copy has left in the target. It must hold nothing else."""
    ids = sorted(copy.ids(EVERYTHING))
    has_its_spaces = copy.spaces.items() <= _spaces_in_use(original).items()
    if has_its_spaces and all(original.records(b) == copy.records(b) for b in batches(ids)):
        return ids
    raise HxmanError("copy.target_in_use", target=location)


def _copy_spaces_and_notes(original: Snapshot, copy: Writer) -> None:
    for role, space in _spaces_in_use(original).items():
        if role not in copy.spaces:
            model = StoredModel(original.model(space), space.code_bytes, space.vector_width)
            copy.add_space(role, model, original)
    notes = original.notes("")
    left_behind = FINGERPRINTS, UNFINISHED_COPY
    copy.note({name: note for name, note in notes.items() if not name.startswith(left_behind)})


def _copy_items(
    original: IndexView, ids: Sequence[int], index: IndexWriter, merger: Merger | None
) -> None:
    with track("step.copying", len(ids)) as advance:
        for batch in batches(ids, _ITEMS_AT_ONCE):
            items = [item for item in original.get(batch) if item.listings or item.absent_key]
            names = set[str]().union(*map(picture_names, items))
            index.store.put_blobs(original.store.blobs(sorted(names)))
            puts = _with_rows(original, items)
            if merger:
                merger.merge(puts)
            else:
                index.apply(puts)
            advance(len(batch))


def _with_rows(original: IndexView, items: Sequence[Item]) -> list[Put]:
    ids = [item.id for item in items]
    modalities = {modality for item in items for modality in item.modalities}
    fields = [original.vector_field(m, role) for role in original.models for m in modalities]
    if has_meaning_space(original.store):
        fields.append(MEANING_FIELD)
    if pair_codes := pair_field(original.store):
        fields.append(pair_codes)
    stored = {field: original.store.rows(field, ids) for field in fields}
    if any(rows.damage for by_id in stored.values() for rows in by_id.values()):
        raise HxmanError("copy.original_damaged")
    return [
        Put(item, {field: by_id[item.id] for field, by_id in stored.items() if item.id in by_id})
        for item in items
    ]
