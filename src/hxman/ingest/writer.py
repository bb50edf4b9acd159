"""Writing items and sources to a store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from hxman.core import records
from hxman.core.items import KINDS, WRITTEN, Item, Listing, Skip, Source
from hxman.core.records import sealed
from hxman.index.reader import (
    ENDINGS,
    FINGERPRINTS,
    KEPT,
    PASSED_OVER,
    THUMBNAIL,
    IndexReader,
    deletion_note,
)
from hxman.ingest import layers
from hxman.schema.conditions import Not, all_of, has
from hxman.schema.terms import (
    HAS_LAYERS,
    RETIRED,
    of_content,
    of_own_picture,
    terms_of,
)
from hxman.sources.inventory import Fingerprints, FolderFingerprint
from hxman.store.protocol import Change, Rows, VectorField, Writer
from hxman.util.arrays import batches
from hxman.util.text import digest

_LAST_PURGE = f"{FINGERPRINTS}purged"
_RETIRED_KEPT, _RETIRED_SHARE = 1000, 1 / 10


class IndexWriter(IndexReader):
    store: Writer

    def save(self, items: Iterable[tuple[Item, Mapping[VectorField, Rows]]]) -> None:
        for batch in batches(items):
            spares: dict[str, bytes] = {}
            for item, _ in batch:
                spares |= records.spare_of(item)
            with self.turn_if(bool(spares)):
                if spares:
                    self.store.put_blobs(spares)
                self.store.put([Change(records.record_of(i), terms_of(i), r) for i, r in batch])

    def delete(self, items: Sequence[Item]) -> None:
        """For good, with their spare records."""
        if spares := [records.SPARE + item.key_digest for item in items if item.key_digest]:
            self.store.put_blobs(dict.fromkeys(spares))
        if items:
            self.store.delete([item.id for item in items])

    def put_pictures(self, pictures: Mapping[str, bytes]) -> None:
        if pictures:
            self.store.put_blobs({n: records.sealed_picture(own) for n, own in pictures.items()})

    def edit(self, edits: Iterable[tuple[int, Callable[[Item], Item]]]) -> int:
        """Change items as they are now. Returns how many were retired, for want of a listing.

        One whose content changes thereby has no rows until `pending.encode` gives it some.
        """
        retired = 0
        for batch in batches(edits, 1000):
            with self.store.transaction():
                before = {i.id: i for i in self.get(dict(batch)) if i.listings or i.absent_key}
                after = dict(before)
                for item_id, change in batch:
                    if item_id in after:
                        after[item_id] = _changed(after[item_id], change)
                self.save((item, {}) for item in after.values())
                self.drop_pictures(
                    i.digest for i in before.values() if i.digest != after[i.id].digest
                )
            retired += sum(bool(i.listings) and not after[i.id].listings for i in before.values())
        return retired

    def amend(
        self,
        seen: Sequence[Item],
        change: Callable[[Item], tuple[Item, Mapping[VectorField, Rows]]],
    ) -> None:
        """Save what was made from their content, unless that was deleted or replaced by key."""
        digests, any_key = {item.id: item.digest for item in seen}, any(item.key for item in seen)
        with self.turn_if(any_key):
            items = self.get(digests) if any_key else seen
            self.save([change(item) for item in items if item.digest == digests[item.id]])

    def turn_if(self, any_has_a_key: bool) -> AbstractContextManager[None]:
        """Parts of a split run would wait for each other's turns."""
        return self.store.transaction() if any_has_a_key else nullcontext()

    def erase(self, keys: Sequence[str]) -> list[Item]:
        """Delete all that is kept under these keys, in a turn. Returns the items that showed."""
        items = self.with_keys(keys)
        self.hold_back_rows(items)
        everything = [*items, *self.absent(map(digest, keys))]
        self.delete(everything)
        self.drop_pictures(own for item in everything for own in pictures_of(item))
        return items

    def hold_back_rows(self, items: Iterable[Item]) -> None:
        """Their tables bring none of these keys back until its row changes."""
        notes = {
            deletion_note(source, item.key): sealed(layers.digest_of_its_row(item))
            for item in items
            for source, _ in item.listings
            if source is not WRITTEN
        }
        if notes:
            self.store.note(notes)

    def drop_pictures(self, digests: Iterable[str]) -> None:
        """Those that no item shows, and that no user's layer holds."""
        for batch in batches({*digests} - {""}, 1000):
            with self.store.transaction():
                contents = (of_content(kind, one) for one in batch for kind in ("image", "video"))
                used = set()
                for item in self.find(has(*contents, *map(of_own_picture, batch))):
                    if item.listings:
                        used.add(THUMBNAIL + item.digest)
                    if item.is_kept:
                        used.add(KEPT + item.digest)
                    if own := item.own_picture:
                        used.update([THUMBNAIL + own.digest, KEPT + own.digest])
                names = {size + one for one in batch for size in (THUMBNAIL, KEPT)}
                self.store.put_blobs(dict.fromkeys(names - used))

    def unlist(self, listed: Iterable[tuple[Item, Listing]]) -> int:
        """Returns how many items went, with no source left."""
        return self.edit((item.id, partial(Item.unlisted, gone=one)) for item, one in listed)

    def retire(self, items: Sequence[Item]) -> int:
        """Take items out of every source that lists them, unless they were written by key since."""

        def retired(seen: Item, now: Item) -> Item:
            return now if now.key and now != seen else replace(now, listings=())

        shared = [item for item in items if item.listings[1:]]
        self.drop_fingerprints({source for item in shared for source, _ in item.listings})
        return self.edit((item.id, partial(retired, item)) for item in items)

    @contextmanager
    def purging(self) -> Iterator[None]:
        """Retired items spare a moved file its encoding. All but a few do so for one more run."""
        needless = all_of(has(RETIRED), Not(has(HAS_LAYERS)))
        earlier = self.store.ids(needless, newest=True)
        yield
        if not self.store.spaces or not self.store.finish_partition():
            return
        retired = self.store.ids(has(RETIRED), newest=True)
        purge = {_LAST_PURGE: sealed(digest(str(retired)))}
        if (retired or self.store.notes(_LAST_PURGE)) and self.store.notes(_LAST_PURGE) != purge:
            for batch in batches(retired, 1000):
                self._strip(batch)
            self.store.note(purge)
        kept = max(_RETIRED_KEPT, int(_RETIRED_SHARE * sum(map(self.count, KINDS))))
        for batch in batches(earlier[kept:], 1000):
            with self.store.transaction():
                self.delete(
                    [item for item in self.get(batch) if not (item.listings or item.layers)]
                )

    def _strip(self, ids: Sequence[int]) -> None:
        """Retired items keep their vectors, but no picture and none of the words found in them."""
        with self.store.transaction():
            items = [item for item in self.get(ids) if not item.listings]
            stripped = [(item, _without_words(item)) for item in items]
            self.save((after, {}) for before, after in stripped if after != before)
            self.drop_pictures(item.digest for item in items if item.kind != "text")

    def enrol(self, source: Source) -> Source:
        """Note a source with its rules. Returns it with its key."""
        known = next((one for one in self.sources if one.path == source.path), None)
        if known is None:
            source = records.enrolled(source, self.sources)
        else:
            source = replace(source, key=known.key, number=known.number)
        if records.source_note(source) != (known and records.source_note(known)):
            self.store.note(records.source_note(source))
        self._sources[source.key] = source
        return source

    def forget(self, source: Source) -> int:
        self.drop_fingerprints([source])
        gone = self.unlist(self.listed_by(source))
        self.change_skips(source, [], self.skips(source))
        with self.store.transaction():
            notes = PASSED_OVER + source.key, ENDINGS + source.key, *self.deleted_rows(source)
            self.store.note(dict.fromkeys([*notes, *records.source_note(source)]))
        del self._sources[source.key]
        return gone

    def change_skips(self, source: Source, new: Iterable[Skip], old: Iterable[Skip] = ()) -> None:
        before, after = records.skip_notes(source, old), records.skip_notes(source, new)
        if before != after:
            self.store.note(dict.fromkeys(before) | after)

    def put_fingerprints(
        self, source: Source, fingerprints: Fingerprints | None, passed_over: Mapping[str, int]
    ) -> None:
        notes = {FINGERPRINTS: fingerprints, PASSED_OVER: passed_over}
        self.store.note({name + source.key: sealed(v) if v else None for name, v in notes.items()})

    def unsettle(self, source: Source, folders: Iterable[str]) -> None:
        """Its next listing goes through these."""
        if (
            new := (old := dict(self.fingerprints(source)))
            | dict.fromkeys(folders, FolderFingerprint(""))
        ) != old:
            self.store.note({FINGERPRINTS + source.key: sealed(new)})

    def drop_fingerprints(self, sources: Iterable[Source]) -> None:
        """Their next listing goes through every folder."""
        if names := [FINGERPRINTS + source.key for source in sources]:
            self.store.note(dict.fromkeys(names))


def pictures_of(item: Item) -> list[str]:
    """The digests under which the collection may keep pictures for it."""
    digests = [] if item.kind == "text" else [item.digest]
    return [*digests, item.own_picture.digest] if item.own_picture else digests


def _changed(item: Item, change: Callable[[Item], Item]) -> Item:
    changed = change(item)
    if changed.listings:
        return changed
    return layers.without_row(replace(changed, listings=item.listings))


def _without_words(item: Item) -> Item:
    if any(part.text for part in item.parts):  # Its rows go by its parts.
        return item.emptied()
    # Saved tags are the user's choice, and come back with the key.
    return replace(item, writing=(), examined=(), tags=item.tags if item.absent_key else ())
