"""The one writer: it applies changes to a store, in short transactions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from hxman.core import records
from hxman.core.items import Item, Source
from hxman.index.notes import HAS_ANNOTATIONS
from hxman.index.reader import KEPT, TERMS_AT_ONCE, THUMBNAIL, IndexReader
from hxman.ingest import layers
from hxman.ingest.changes import (
    Delete,
    IndexChange,
    Put,
    RowsByField,
    Update,
    has_same_descriptions,
    is_same_pair,
)
from hxman.schema.conditions import has
from hxman.schema.term_edits import terms_after_edit
from hxman.schema.terms import of_content, of_item, of_own_picture, place_digest
from hxman.store.protocol import MEANING, PAIR, Change, Rows, Space, VectorField, Writer
from hxman.util.arrays import batches

_CHANGES_AT_ONCE = 2000
"""Writes by key wait while a batch is applied, so a batch should take well under a second."""


class IndexWriter(IndexReader):
    """Reads what it has written. It keeps all that is stored of an item in step."""

    store: Writer

    def apply(self, changes: Iterable[IndexChange]) -> int:
        """Apply changes a batch at a time. Returns how many items were retired by them."""
        return sum(self._apply(batch) for batch in batches(changes, _CHANGES_AT_ONCE))

    def transaction_if(self, has_keys: bool) -> AbstractContextManager[None]:
        """While a job runs, others change only items with keys, and annotations.

        Otherwise a transaction would only make the partitions of a job wait for each other.
        """
        return self.store.transaction() if self._may_be_changed(has_keys) else nullcontext()

    def _may_be_changed(self, has_keys: bool) -> bool:
        return has_keys or self.notes.value(HAS_ANNOTATIONS, False)

    def put_pictures(self, pictures: Mapping[str, bytes]) -> None:
        if pictures:
            blobs = {name: records.sealed_picture(content) for name, content in pictures.items()}
            self.store.put_blobs(blobs)

    def drop_pictures(self, digests: Iterable[str]) -> None:
        """Delete those of these pictures that no item shows, and that no user's layer holds."""
        for batch in batches(set(digests) - {""}, TERMS_AT_ONCE):
            terms = [of_content(kind, digest) for digest in batch for kind in ("image", "video")]
            terms += map(of_own_picture, batch)
            names = {prefix + digest for digest in batch for prefix in (THUMBNAIL, KEPT)}
            with self.store.transaction():
                for item in self.find(has(*terms)):
                    names -= picture_names(item)
                self.store.put_blobs(dict.fromkeys(names))

    def enrol(self, source: Source) -> Source:
        """Note a source with its rules. Returns it with its key."""
        known = next((other for other in self.sources if other.path == source.path), None)
        if known is None:
            source = records.enrolled(source, self.sources)
        else:
            source = replace(source, key=known.key, number=known.number)
        if known is None or records.source_note(source) != records.source_note(known):
            self.store.note(records.source_note(source))
        self._sources[source.key] = source
        return source

    def strike_off(self, source: Source) -> None:
        """Take a source that lists no more items off the list."""
        self.store.note(dict.fromkeys(records.source_note(source)))
        del self._sources[source.key]

    def _apply(self, changes: Sequence[IndexChange]) -> int:
        updates = [change for change in changes if isinstance(change, Update)]
        puts = [change for change in changes if isinstance(change, Put)]
        deleted = [change.item for change in changes if isinstance(change, Delete)]
        updated = self._items_of(updates)
        touched = [*updated, *(put.item for put in puts), *deleted]
        has_keys = any(item.key_digest for item in touched)
        with self.transaction_if(has_keys):
            if self._may_be_changed(has_keys):  # They may have been written since they were read.
                updated = self._items_of(updates)
            resolved = _as_puts(updates, updated)
            self._put([*puts, *resolved])
            self._delete(deleted)
            self.drop_pictures(_spare_digests([*puts, *resolved], deleted))
        return sum(_is_retired_by(put) for put in resolved)

    def _items_of(self, updates: Sequence[Update]) -> list[Item]:
        items = self.get(dict.fromkeys(update.id for update in updates))
        return [item for item in items if item.listings or item.absent_key]

    def _put(self, puts: Sequence[Put]) -> None:
        """Blobs go first: on a cluster a crash may then leave one too many, but none too few."""
        if not puts:
            return
        pictures: dict[str, bytes] = {}
        spares: dict[str, bytes | None] = {}
        changes = []
        spaces = self.store.spaces
        for put in puts:
            record = records.record_of(put.item)
            changes.append(Change(record, self._terms_after(put), _rows(put, spaces)))
            pictures |= put.pictures
            spares |= records.spare_of(put.item, record)
            spares |= saved_annotations(put.item)
        if any(put.item.annotations for put in puts):
            self.store.note({HAS_ANNOTATIONS: records.sealed(True)})
        self.put_pictures(pictures)
        if spares:
            self.store.put_blobs(spares)
        self.store.put(changes)

    def _terms_after(self, put: Put) -> Collection[str]:
        """Give a difference only for a keyed item. Others may have changed since they were read."""
        if put.replaces and put.item.key and put.item.id:
            return terms_after_edit(put.replaces, put.item, self.searched)
        return self.terms_of(put.item)

    def _delete(self, items: Sequence[Item]) -> None:
        """The spare records go first, or `check` would restore an item after a crash."""
        if not items:
            return
        spares = [records.SPARE + item.key_digest for item in items if item.key_digest]
        spares += [annotations_name(item) for item in items if item.key and item.annotations]
        if spares:
            self.store.put_blobs(dict.fromkeys(spares))
        self.store.delete([item.id for item in items])


def annotations_name(item: Item) -> str:
    """The name of the blob that holds the second copy of a listed item's annotations."""
    return records.ANNOTATIONS + place_digest(item)


def saved_annotations(item: Item) -> dict[str, bytes]:
    """That blob, if the item has annotations. It stays when the item's file goes."""
    if not (item.annotations and item.listings):
        return {}
    saved = records.SavedAnnotations(item.annotations, item.kind, of_item(item), bool(item.key))
    return {annotations_name(item): records.annotations_blob(saved)}


def picture_names(item: Item) -> set[str]:
    """The names of the pictures that the collection keeps for an item's sake."""
    names = set()
    if item.listings and item.kind != "text":
        names.add(THUMBNAIL + item.digest)
    if item.is_kept:
        names.add(KEPT + item.digest)
    if item.own_picture:
        names.update([THUMBNAIL + item.own_picture.digest, KEPT + item.own_picture.digest])
    return names


def _as_puts(updates: Sequence[Update], items: Sequence[Item]) -> list[Put]:
    """One put for each item, however many of the updates concern it."""
    before = {item.id: item for item in items}
    puts: dict[int, Put] = {}
    for update in updates:
        if update.id not in before:
            continue
        so_far = puts.get(update.id) or Put(before[update.id], replaces=before[update.id])
        if update.only_if and not update.only_if(so_far.item):
            continue
        item = update.edit(so_far.item)
        if not item.listings:
            item = layers.without_row(replace(item, listings=so_far.item.listings))
        puts[update.id] = replace(so_far, item=item, rows={**so_far.rows, **update.rows})
    return list(puts.values())


def _rows(put: Put, spaces: Mapping[str, Space]) -> RowsByField:
    """A put's rows. What was made of an item's captions goes in the same step as they do."""
    if not put.item.order:  # It loses all its rows anyway.
        return put.rows
    old = put.replaces
    dropped: dict[VectorField, Rows] = {}
    if MEANING in spaces and not (old and has_same_descriptions(old, put.item)):
        dropped[spaces[MEANING], "text"] = Rows.none(spaces[MEANING])
    if PAIR in spaces and not (old and is_same_pair(old, put.item)):
        dropped[spaces[PAIR], "image"] = Rows.none(spaces[PAIR])
    return {**dropped, **put.rows}


def _is_retired_by(put: Put) -> bool:
    return bool(put.replaces and put.replaces.listings and not put.item.listings)


def _spare_digests(puts: Sequence[Put], deleted: Sequence[Item]) -> set[str]:
    """The digests of the pictures that these items had and have no more."""
    names: set[str] = set()
    for item in deleted:
        names |= picture_names(item)
    for put in puts:
        # A retired item's pictures go at the end of the job, unless its file has only moved.
        if put.replaces and put.item.listings:
            names |= picture_names(put.replaces) - picture_names(put.item)
    return {name.partition("/")[2] for name in names}
