"""Items and sources, read from a store's records and notes, and written to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from hxman import records
from hxman.arrays import batches
from hxman.data.images import ImageFile, UnreadableImageError
from hxman.data.inventory import Seen, Survey
from hxman.data.parquet import UNPACKED
from hxman.errors import ChangedError
from hxman.items import KINDS, WRITTEN, Entry, Item, Kind, Listing, Skip, Source
from hxman.records import sealed, unsealed
from hxman.store.protocol import Change, Rows, Shelf, Snapshot, Writer
from hxman.terms.conditions import Condition, InSpace, all_of, has
from hxman.terms.describing import (
    RETIRED,
    of_content,
    of_file,
    of_key,
    of_kind,
    of_source,
    terms_of,
)
from hxman.text import digest

SURVEYS, _PASSED_OVER = "survey/", "passed over/"
THUMBNAIL, KEPT, _DELETED = "thumbnail/", "kept/", "deleted/"
_PICTURES_DROPPED = f"{SURVEYS}retired"
UNFINISHED = "unfinished copy"
_RETIRED_KEPT, _RETIRED_SHARE = 1000, 1 / 10


def origin_of(entry: Entry) -> str:
    """The same for a table's entry and for whatever writing by key has made of it."""
    on_any_machine = replace(entry, path=entry.path.rpartition(UNPACKED)[2], linked_to="")
    return entry.edited_from or digest(records.spelled(on_any_machine))


def as_written(entry: Entry, item: Item | None) -> Entry:
    """What was written by key stands until its row changes. A field that the row lacks stays."""
    if not (item and item.key):
        return entry
    source, own = item.listings[0]
    if own.edited_from and own.edited_from == origin_of(entry):
        return own
    rows = [{n: v for n, v in row.items() if n not in entry.own_fields} for row in entry.rows]
    names = item.fields if source is WRITTEN else own.own_fields
    kept = {name: item.fields[name] for name in names if not any(name in row for row in rows)}
    if not (kept or entry.own_fields):
        return entry
    joined = tuple(filter(None, (row | kept for row in rows or [{}])))
    return replace(entry, rows=joined, own_fields=tuple(kept), edited_from=origin_of(entry))


class Catalogue:
    def __init__(self, store: Snapshot) -> None:
        self.store = store

    @property
    def sources(self) -> list[Source]:
        own = (source for source in self._sources.values() if source is not WRITTEN)
        return sorted(own, key=lambda source: (source.number, source.path))

    def count(self, kind: Kind) -> int:
        return self.store.count([has(of_kind(kind))])[0]

    def holds_items_of(self, path: Path) -> bool:
        own = [has(of_source(source)) for source in self.sources if source.path == path]
        return bool(own and self.store.count(own)[0])

    def get(self, ids: Iterable[int]) -> Iterator[Item]:
        """Those that exist, in turn."""
        for record in (record for batch in batches(ids) for record in self.store.records(batch)):
            try:
                yield records.item_of(record, self._sources)
            except KeyError:  # On a cluster, its source has come or gone since the list was read.
                del self._sources
                raise ChangedError("A source") from None

    def find(self, only: Condition) -> Iterator[Item]:
        return self.get(self.store.ids(only))

    def with_keys(self, keys: Iterable[str]) -> list[Item]:
        """A key may come twice, after a writer has stalled. Then the last counts."""
        return [item for some in batches(keys, 1000) for item in self.find(has(*map(of_key, some)))]

    def picture(self, item: Item) -> ImageFile:
        return self.picture_at(item.file, item.digest)

    def picture_at(self, file: str | Path | None, content_digest: str) -> ImageFile:
        """An image's file; or with none, the copy that the collection keeps."""
        if file:
            return ImageFile.read(Path(file))
        for content in self.store.pictures([KEPT + content_digest]).values():
            return ImageFile(Path("a kept picture"), content)
        raise UnreadableImageError(Path("a kept picture"), "its copy is lost")

    def deleted_rows(self, source: Source) -> dict[str, str]:
        """The names of the notes of those that were deleted by key, by their entries' digests."""
        notes = self.store.notes(f"{_DELETED}{source.key}/")
        return {unsealed(note): name for name, note in notes.items()}

    def deletions_as(self, source: Source, other: Source) -> dict[str, str]:
        """Its notes of rows that were deleted by key, as those of another source."""
        notes = self.store.notes(own := f"{_DELETED}{source.key}/")
        return {f"{_DELETED}{other.key}/{n.removeprefix(own)}": note for n, note in notes.items()}

    def listed_by(
        self, source: Source, only: Condition | None = None
    ) -> list[tuple[Item, Listing]]:
        items = self.find(only or has(of_source(source)))
        return [(item, one) for item in items for one in item.listings if one.source == source]

    def with_content(self, kind: Kind, digest: str, shelf: Shelf) -> tuple[int, Rows] | None:
        """The id and rows of the first item that was encoded from it, unless they are damaged."""
        ids = self.store.ids(all_of(has(of_content(kind, digest)), InSpace(shelf[0].name)), 1)
        found = self.store.rows(shelf, ids) if ids else {}
        return next((one for one in found.items() if not one[1].damage), None)

    def partners(self, items: Sequence[Item]) -> list[list[Item]]:
        """Each file's captions, and each caption's file."""

        def files(item: Item, kind: Kind) -> list[str]:
            return [of_file(kind, one) for one in item.listings if one.entry.path and not item.key]

        wanted = [files(item, "image" if item.kind == "text" else "text") for item in items]
        found: dict[str, list[Item]] = {term: [] for terms in wanted for term in terms}
        for other in self.find(has(*found)) if found else ():
            for term in files(other, other.kind):
                found.get(term, []).append(other)
        return [list({o.id: o for t in terms for o in found[t]}.values()) for terms in wanted]

    def skips(self, source: Source) -> list[Skip]:
        notes = self.store.notes(f"{records.SKIPS}{source.key}/").values()
        return sorted(Skip(*unsealed(note)) for note in notes)

    def survey(self, source: Source) -> Survey:
        notes = self.store.notes(SURVEYS + source.key).values()
        return {folder: Seen(*seen) for note in notes for folder, seen in unsealed(note).items()}

    def unfinished_copy(self) -> tuple[str | None, bool]:
        """Of what, if of anything; and whether that is being merged into this."""
        notes = self.store.notes(UNFINISHED).values()
        return next((tuple(unsealed(note)) for note in notes), (None, False))

    def passed_over(self) -> list[dict[str, int]]:
        """For each source."""
        return [unsealed(note) for note in self.store.notes(_PASSED_OVER).values()]

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return records.sources_in(self.store.notes(records.SOURCES))


class Editor(Catalogue):
    store: Writer

    def save(self, items: Iterable[tuple[Item, Mapping[Shelf, Rows]]]) -> None:
        for batch in batches(items):
            self.store.put([Change(records.record_of(i), terms_of(i), rows) for i, rows in batch])

    def edit(self, edits: Iterable[tuple[int, Callable[[Item], Item]]]) -> int:
        """Change items as they are now, keeping their rows. Returns how many lost all listings."""
        retired = 0
        for batch in batches(edits, 1000):
            with self.store.turn():
                items = {i.id: i for i in self.get(dict(batch)) if i.listings}
                for item_id, change in batch:
                    if item_id in items:
                        items[item_id] = change(items[item_id])
                self.save((i if i.listings else i.retired(), {}) for i in items.values())
            retired += sum(not item.listings for item in items.values())
        return retired

    def amend(
        self, seen: Sequence[Item], change: Callable[[Item], tuple[Item, Mapping[Shelf, Rows]]]
    ) -> None:
        """Save what was made from their content, unless that was deleted or replaced by key."""
        digests, any_key = {item.id: item.digest for item in seen}, any(item.key for item in seen)
        with self.turn_if(any_key):
            items = self.get(digests) if any_key else seen
            self.save([change(item) for item in items if item.digest == digests[item.id]])

    def turn_if(self, any_has_a_key: bool) -> AbstractContextManager[None]:
        """Parts of a split run would wait for each other's turns."""
        return self.store.turn() if any_has_a_key else nullcontext()

    def erase(self, items: Sequence[Item]) -> None:
        """Delete items with keys, in a turn. A table brings none back until its row changes."""
        if notes := {
            f"{_DELETED}{source.key}/{digest(entry.key)}": sealed(origin_of(entry))
            for item in items
            for source, entry in item.listings
            if source is not WRITTEN
        }:
            self.store.note(notes)
        if items:
            self.store.delete([item.id for item in items])

    def drop_pictures(self, digests: Iterable[str]) -> None:
        """Those that no item shows."""
        for batch in batches({*digests} - {""}, 1000):
            with self.store.turn():
                contents = (of_content(kind, one) for one in batch for kind in ("image", "video"))
                items = [item for item in self.find(has(*contents)) if item.listings]
                used = {THUMBNAIL + i.digest for i in items} | {
                    KEPT + i.digest for i in items if i.is_kept
                }
                names = {size + one for one in batch for size in (THUMBNAIL, KEPT)}
                self.store.put_pictures(dict.fromkeys(names - used))

    def unlist(self, listed: Iterable[tuple[Item, Listing]]) -> int:
        """Returns how many items went, with no source left."""
        return self.edit((item.id, partial(Item.unlisted, gone=one)) for item, one in listed)

    def retire(self, items: Sequence[Item]) -> int:
        """Take items out of every source that lists them, unless they were written by key since."""

        def retired(seen: Item, now: Item) -> Item:
            return now if now.key and now != seen else now.retired()

        shared = [item for item in items if item.listings[1:]]
        self.drop_surveys({source for item in shared for source, _ in item.listings})
        return self.edit((item.id, partial(retired, item)) for item in items)

    @contextmanager
    def purging(self) -> Iterator[None]:
        """Retired items spare a moved file its encoding. All but a few do so for one more run."""
        earlier = self.store.ids(has(RETIRED), newest=True)
        yield
        if not self.store.spaces or not self.store.finish_share():
            return
        notes = self.store.notes(_PICTURES_DROPPED)
        retired = self.store.ids(has(RETIRED), newest=True)
        if retired and notes != (now := {_PICTURES_DROPPED: sealed(digest(str(retired)))}):
            self.drop_pictures(item.digest for item in self.get(retired) if item.kind != "text")
            self.store.note(now)
        kept = max(_RETIRED_KEPT, int(_RETIRED_SHARE * sum(map(self.count, KINDS))))
        for batch in batches(earlier[kept:]):
            self.store.delete(batch)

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
        self.drop_surveys([source])
        gone = self.unlist(self.listed_by(source))
        self.change_skips(source, [], self.skips(source))
        with self.store.turn():
            notes = _PASSED_OVER + source.key, *self.deleted_rows(source).values()
            self.store.note(dict.fromkeys([*notes, *records.source_note(source)]))
        del self._sources[source.key]
        return gone

    def change_skips(self, source: Source, new: Iterable[Skip], old: Iterable[Skip] = ()) -> None:
        before, after = records.skip_notes(source, old), records.skip_notes(source, new)
        if before != after:
            self.store.note(dict.fromkeys(before) | after)

    def put_survey(
        self, source: Source, survey: Survey | None, passed_over: Mapping[str, int]
    ) -> None:
        notes = {SURVEYS: survey, _PASSED_OVER: passed_over}
        self.store.note({name + source.key: sealed(v) if v else None for name, v in notes.items()})

    def unsettle(self, source: Source, folders: Iterable[str]) -> None:
        """Its next listing goes through these."""
        if (new := (old := dict(self.survey(source))) | dict.fromkeys(folders, Seen(""))) != old:
            self.store.note({SURVEYS + source.key: sealed(new)})

    def drop_surveys(self, sources: Iterable[Source]) -> None:
        """Their next listing goes through every folder."""
        if names := [SURVEYS + source.key for source in sources]:
            self.store.note(dict.fromkeys(names))
