"""Items and sources, read from a store's records and notes, and written to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from hxman import records
from hxman.arrays import batches
from hxman.data.inventory import Seen, Survey
from hxman.errors import ChangedError
from hxman.items import KINDS, Item, Kind, Listing, Skip, Source
from hxman.records import sealed, unsealed
from hxman.store.protocol import Change, Rows, Shelf, Snapshot, Writer
from hxman.terms.conditions import Condition, InSpace, all_of, has
from hxman.terms.describing import RETIRED, of_content, of_file, of_kind, of_source, terms_of

SURVEYS, _PASSED_OVER = "survey/", "passed over/"
_RETIRED_KEPT, _RETIRED_SHARE = 1000, 1 / 10


class Catalogue:
    def __init__(self, store: Snapshot) -> None:
        self.store = store

    @property
    def sources(self) -> list[Source]:
        return sorted(self._sources.values(), key=lambda source: (source.number, source.path))

    def count(self, kind: Kind) -> int:
        return self.store.count([has(of_kind(kind))])[0]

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
        """Each image's captions, and each caption's image."""

        def files(item: Item, kind: Kind) -> list[str]:
            return [of_file(kind, one) for one in item.listings if one.entry.path]

        wanted = [files(item, "text" if item.kind == "image" else "image") for item in items]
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

    def passed_over(self) -> list[dict[str, int]]:
        """For each source."""
        return [unsealed(note) for note in self.store.notes(_PASSED_OVER).values()]

    @cached_property
    def _sources(self) -> dict[str, Source]:
        found = map(records.source_of, self.store.notes(records.SOURCES).values())
        return {source.key: source for source in found}


class Editor(Catalogue):
    store: Writer

    def save(self, items: Iterable[tuple[Item, Mapping[Shelf, Rows]]]) -> None:
        for batch in batches(items):
            self.store.put([Change(records.record_of(i), terms_of(i), rows) for i, rows in batch])

    def edit(self, edits: Iterable[tuple[int, Callable[[Item], Item]]]) -> int:
        """Change items as they are now, keeping their rows. Returns how many lost all listings."""
        retired = 0
        for batch in batches(edits):
            items = {i.id: i for i in self.get(dict(batch)) if i.listings}
            for item_id, change in batch:
                if item_id in items:
                    items[item_id] = change(items[item_id])
            self.save((item if item.listings else item.retired(), {}) for item in items.values())
            retired += sum(not item.listings for item in items.values())
        return retired

    def unlist(self, listed: Iterable[tuple[Item, Listing]]) -> int:
        """Returns how many items went, with no source left."""
        return self.edit((item.id, partial(Item.unlisted, gone=one)) for item, one in listed)

    def retire(self, items: Sequence[Item]) -> int:
        """Take items out of every source that lists them."""
        shared = [item for item in items if item.listings[1:]]
        self.drop_surveys({source for item in shared for source, _ in item.listings})
        return self.edit((item.id, Item.retired) for item in items)

    @contextmanager
    def purging(self) -> Iterator[None]:
        """Retired items spare a moved file its encoding. All but a few do so for one more run."""
        earlier = self.store.ids(has(RETIRED), newest=True)
        yield
        if earlier and self.store.finish_share():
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
        self.store.note(dict.fromkeys([_PASSED_OVER + source.key, *records.source_note(source)]))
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

    def drop_surveys(self, sources: Iterable[Source]) -> None:
        """Their next listing goes through every folder."""
        if names := [SURVEYS + source.key for source in sources]:
            self.store.note(dict.fromkeys(names))
