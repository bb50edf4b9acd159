"""Items and sources, read from a store's records and notes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from hxman.core import records
from hxman.core.items import WRITTEN, Item, Kind, Listing, Skip, Source
from hxman.core.records import Record, unsealed
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import ChangedError
from hxman.schema.conditions import Condition, InSpace, all_of, has
from hxman.schema.terms import (
    of_absent_key,
    of_content,
    of_file,
    of_key,
    of_kind,
    of_source,
)
from hxman.sources.inventory import Fingerprints, FolderFingerprint
from hxman.store.protocol import Rows, Snapshot, VectorField
from hxman.util.arrays import batches
from hxman.util.text import digest

FINGERPRINTS, ENDINGS, PASSED_OVER = "survey/", "ending/", "passed over/"
THUMBNAIL, KEPT, _DELETED = "thumbnail/", "kept/", "deleted/"
UNFINISHED = "unfinished copy"


def deletion_note(source: Source, key: str) -> str:
    return f"{_DELETED}{source.key}/{digest(key)}"


class IndexReader:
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
                yield self.item_of(record)
            except KeyError:  # On a cluster, its source has come or gone since the list was read.
                del self._sources
                raise ChangedError("A source") from None

    def item_of(self, record: Record) -> Item:
        return records.item_of(record, self._sources)

    def find(self, only: Condition) -> Iterator[Item]:
        return self.get(self.store.ids(only))

    def with_keys(self, keys: Iterable[str]) -> list[Item]:
        """A key may come twice, after a writer has stalled. Then the last counts."""
        return [item for some in batches(keys, 1000) for item in self.find(has(*map(of_key, some)))]

    def by_key(self, keys: Iterable[str]) -> dict[str, Item]:
        """Also those whose row is absent."""
        keys_by_digest = {digest(key): key for key in keys}
        found = {keys_by_digest[item.absent_key]: item for item in self.absent(keys_by_digest)}
        return found | {item.key: item for item in self.with_keys(keys_by_digest.values())}

    def absent(self, key_digests: Iterable[str]) -> list[Item]:
        """Retired items that wait for a row with their key to come back."""
        terms = batches(map(of_absent_key, key_digests), 1000)
        return [item for some in terms for item in self.find(has(*some))]

    def stored_pictures(self, names: Sequence[str]) -> dict[str, bytes]:
        """Thumbnails and kept copies. One that disagrees with its checksum is left out."""
        found = {n: records.unsealed_picture(blob) for n, blob in self.store.blobs(names).items()}
        return {name: content for name, content in found.items() if content}

    def picture(self, item: Item) -> ImageFile:
        return self.picture_at(item.file, item.digest)

    def picture_at(self, file: str | Path | None, content_digest: str) -> ImageFile:
        """An image's file; or with none, the copy that the collection keeps."""
        if file:
            return ImageFile.read(Path(file))
        for content in self.stored_pictures([KEPT + content_digest]).values():
            return ImageFile(Path("a kept picture"), content)
        raise UnreadableImageError(Path("a kept picture"), "its copy is lost or damaged")

    def deleted_rows(self, source: Source) -> dict[str, str]:
        """The digests of the rows that were deleted by key, by the names of their notes."""
        notes = self.store.notes(f"{_DELETED}{source.key}/")
        return {name: unsealed(note) for name, note in notes.items()}

    def deletions_as(self, source: Source, other: Source) -> dict[str, str]:
        """Its notes of rows that were deleted by key, as those of another source."""
        notes = self.store.notes(own := f"{_DELETED}{source.key}/")
        return {f"{_DELETED}{other.key}/{n.removeprefix(own)}": note for n, note in notes.items()}

    def listed_by(
        self, source: Source, only: Condition | None = None
    ) -> list[tuple[Item, Listing]]:
        items = self.find(only or has(of_source(source)))
        return [(item, one) for item in items for one in item.listings if one.source == source]

    def with_content(
        self, kind: Kind, digest: str, vector_field: VectorField
    ) -> tuple[int, Rows] | None:
        """The id and rows of the first item that was encoded from it, unless they are damaged."""
        ids = self.store.ids(
            all_of(has(of_content(kind, digest)), InSpace(vector_field[0].name)), 1
        )
        found = self.store.rows(vector_field, ids) if ids else {}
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

    def fingerprints(self, source: Source) -> Fingerprints:
        notes = self.store.notes(FINGERPRINTS + source.key).values()
        return {
            folder: FolderFingerprint(*seen)
            for note in notes
            for folder, seen in unsealed(note).items()
        }

    def unfinished_copy(self) -> tuple[str | None, bool]:
        """Of what, if of anything; and whether that is being merged into this."""
        notes = self.store.notes(UNFINISHED).values()
        return next((tuple(unsealed(note)) for note in notes), (None, False))

    def passed_over(self) -> list[dict[str, int]]:
        """For each source."""
        return [unsealed(note) for note in self.store.notes(PASSED_OVER).values()]

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return records.sources_in(self.store.notes(records.SOURCES))
