"""Reading items, sources and pictures from a store."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from hxman.core import records
from hxman.core.items import WRITTEN, Item, Kind, Listing, Source
from hxman.core.records import Record
from hxman.core.settings import ALL_FIELDS, FieldChoice, Settings, named_fields, searched_fields
from hxman.index.notes import AMONG_THE_SETTINGS, Notes, UnfinishedCopy
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import ChangedError, StoreError
from hxman.messages.notices import notice
from hxman.schema.columns import OF_ANY_TYPE
from hxman.schema.conditions import EVERYTHING, Condition, InSpace, all_of, has
from hxman.schema.known_fields import KnownFields
from hxman.schema.terms import (
    of_absent_key,
    of_content,
    of_file,
    of_key,
    of_kind,
    of_source,
    terms_of,
)
from hxman.schema.texts import Text, texts_of
from hxman.store.protocol import Rows, Snapshot, VectorField
from hxman.util.arrays import batches
from hxman.util.text import digest

# The names of blobs. Each is followed by the digest of the picture.
THUMBNAIL = "thumbnail/"
KEPT = "kept/"

TERMS_AT_ONCE = 1000
"""How many terms one question to a store may name."""


class ListedItem(NamedTuple):
    """An item, beside its listing in one source."""

    item: Item
    listing: Listing


class IndexReader:
    """A store's records as items, with the lookups that both searching and writing need."""

    def __init__(self, store: Snapshot) -> None:
        self.store = store
        self.notes = Notes(store)

    @cached_property
    def settings(self) -> Settings:
        """Only a job changes them, so they hold for as long as a writer lives."""
        return records.settings_in(self._setting_notes)

    @cached_property
    def searched(self) -> FieldChoice:
        """The user's fields whose words are indexed."""
        return searched_fields(self.settings)

    def setting(self, name: str) -> Any:
        """The value of one of the notes that lie beside the settings, or None."""
        note = self._setting_notes.get(name)
        return records.unsealed(note) if note else None

    def terms_of(self, item: Item) -> set[str]:
        return terms_of(item, self.searched)

    def texts_of(self, item: Item) -> list[Text]:
        return texts_of(item, self.searched)

    def columns(self) -> set[str]:
        """The names of the user's fields that any item has, in lower case."""
        return {present.split("\t")[1] for present in self.store.tally(OF_ANY_TYPE, EVERYTHING)}

    def known_fields(self, visible: FieldChoice = ALL_FIELDS) -> KnownFields:
        return KnownFields(self.store.count, self.columns, named_fields(self.settings), visible)

    @property
    def sources(self) -> list[Source]:
        """The folders and files that were indexed, in the order in which they were added."""
        sources = [source for source in self._sources.values() if source is not WRITTEN]
        return sorted(sources, key=lambda source: (source.number, source.path))

    def count(self, kind: Kind) -> int:
        """How many items of this kind are encoded."""
        return self.count_matching(has(of_kind(kind)))

    def count_matching(self, condition: Condition) -> int:
        [count] = self.store.count([condition])
        return count

    def holds_items_of(self, path: Path) -> bool:
        """Whether the source at this path lists any item."""
        sources = [source for source in self.sources if source.path == path]
        return any(self.count_matching(has(of_source(source))) for source in sources)

    def get(self, ids: Iterable[int]) -> Iterator[Item]:
        """The items with these ids that exist, in the order asked."""
        for batch in batches(ids):
            for record in self.store.records(batch):
                yield self.item_of(record)

    def item_of(self, record: Record) -> Item:
        try:
            return records.item_of(record, self._sources)
        except KeyError:
            # On a cluster, its source has come or gone since the list of sources was read.
            del self._sources
            raise ChangedError(notice("changed.a_source")) from None
        except TypeError as error:  # The record is sound, but has a member that we do not know.
            raise StoreError("changed.by_a_later_release") from error

    def find(self, condition: Condition) -> Iterator[Item]:
        """The items that meet a condition, the oldest first."""
        return self.get(self.store.ids(condition))

    def with_terms(self, terms: Iterable[str]) -> list[Item]:
        """The items that have one of these terms, however many the terms are."""
        items: list[Item] = []
        for batch in batches(terms, TERMS_AT_ONCE):
            items += self.find(has(*batch))
        return items

    def with_keys(self, keys: Iterable[str]) -> list[Item]:
        """The items with these keys. A stalled writer may have left two; then the last counts."""
        return self.with_terms(map(of_key, keys))

    def absent(self, key_digests: Iterable[str]) -> list[Item]:
        """The retired items that wait for a row with one of these keys to come back."""
        return self.with_terms(map(of_absent_key, key_digests))

    def by_key(self, keys: Iterable[str]) -> dict[str, Item]:
        """The item of each key that has one, even if its row is absent."""
        keys = list(keys)
        found = {item.key: item for item in self.with_keys(keys)}
        others = {digest(key): key for key in keys if key not in found}
        return found | {others[item.absent_key]: item for item in self.absent(others)}

    def listed_by(self, source: Source, condition: Condition | None = None) -> list[ListedItem]:
        """The items that a source lists; with a condition, only those that meet it."""
        return [
            ListedItem(item, listing)
            for item in self.find(condition or has(of_source(source)))
            for listing in item.listings
            if listing.source == source
        ]

    def with_content(
        self, kind: Kind, content_digest: str, vector_field: VectorField
    ) -> tuple[int, Rows] | None:
        """The id and rows of the first item encoded from this content, unless they are damaged."""
        space, _ = vector_field
        condition = all_of(has(of_content(kind, content_digest)), InSpace(space.name))
        ids = self.store.ids(condition, 1)
        if not ids:
            return None
        rows = self.store.rows(vector_field, ids).get(ids[0])
        if rows is None or rows.damage:
            return None
        return ids[0], rows

    def partners(self, items: Sequence[Item]) -> list[list[Item]]:
        """For each file its captions, and for each caption its file."""
        wanted = [_file_terms(item, "image" if item.kind == "text" else "text") for item in items]
        found: dict[str, list[Item]] = {term: [] for terms in wanted for term in terms}
        if found:
            for other in self.find(has(*found)):
                for term in found.keys() & _file_terms(other, other.kind):
                    found[term].append(other)
        partners = []
        for terms in wanted:
            by_id = {other.id: other for term in terms for other in found[term]}
            partners.append(list(by_id.values()))
        return partners

    def stored_pictures(self, names: Sequence[str]) -> dict[str, bytes]:
        """Thumbnails and kept copies, by name. One that disagrees with its checksum is left out."""
        pictures = {}
        for name, blob in self.store.blobs(names).items():
            if content := records.unsealed_picture(blob):
                pictures[name] = content
        return pictures

    def picture(self, item: Item) -> ImageFile:
        """An image's file, or the copy that the collection keeps of an uploaded one."""
        return self.picture_at(item.file, item.digest)

    def picture_at(self, file: str | Path | None, content_digest: str) -> ImageFile:
        if file:
            return ImageFile.read(Path(file))
        name = KEPT + content_digest
        content = self.stored_pictures([name]).get(name)
        if content is None:
            raise UnreadableImageError(Path("a kept picture"), notice("unreadable.copy_lost"))
        return ImageFile(Path("a kept picture"), content)

    def unfinished_copy(self) -> UnfinishedCopy:
        return self.notes.unfinished_copy()

    @cached_property
    def _setting_notes(self) -> dict[str, str]:
        return self.store.notes(AMONG_THE_SETTINGS)

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return records.sources_in(self.store.notes(records.SOURCES))


def _file_terms(item: Item, kind: Kind) -> list[str]:
    """The terms under which items of this kind are filed for the item's file."""
    if item.key:
        return []
    return [of_file(kind, listing) for listing in item.listings if listing.entry.path]
