"""Writing by key. The slow part, encoding, comes first; then one short transaction applies it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from hxman.core.items import Item, OwnPicture, Written
from hxman.core.settings import Settings
from hxman.index.feature_flags import FeatureFlags
from hxman.index.meaning_space import AWAITING_MEANING, uses_meaning
from hxman.index.pair_space import awaiting_pair_code, pair_field
from hxman.index.progress import WAITING_TEXTS
from hxman.index.reader import KEPT, THUMBNAIL
from hxman.index.stored_models import content_spaces
from hxman.index.view import IndexView
from hxman.ingest import layers, spaces
from hxman.ingest.changes import Put, has_same_descriptions
from hxman.ingest.content import Content, EverySpaceReader
from hxman.ingest.jobs import IndexJob, tidy_up
from hxman.ingest.patches import GivenPicture, Patch
from hxman.ingest.sidecars import sidecars_of
from hxman.ingest.stages.meaning import SentenceRows
from hxman.ingest.stages.pairs import pair_updates
from hxman.ingest.writer import IndexWriter, picture_names
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import AbsentError, ChangedError, HxmanError, StoreError
from hxman.messages.notices import log
from hxman.models.coding import Coders
from hxman.schema.conditions import all_of, has
from hxman.schema.descriptions import descriptions_of
from hxman.schema.terms import of_key_digest
from hxman.search.service import SearchService
from hxman.sources.pairs import MAX_KEY_LENGTH
from hxman.store.protocol import Space
from hxman.util.text import digest

Result = TypeVar("Result")

ITEMS_A_TRANSACTION = 2000
_PICTURES_A_TRANSACTION = 32
"""They are held in memory until they are written."""
_ATTEMPTS = 6
_SECONDS_BETWEEN_DOWNLOADS = 60
"""Texts that wait for a model's download would otherwise hold up every write."""


class Outcome(NamedTuple):
    """What became of one item of an `upsert`."""

    key: str | None
    status: Literal["added", "updated", "unchanged", "failed"]
    reason: str | None = None
    """Why it failed."""

    @staticmethod
    def refusing(given: object, reason: str) -> "Outcome":
        key = given.get("key") if isinstance(given, Mapping) else None
        return Outcome(None if key is None else str(key)[:MAX_KEY_LENGTH], "failed", reason)


class Upserter:
    """Writes items by their keys. Safe to share between threads."""

    def __init__(self, service: SearchService) -> None:
        self._service = service
        self._store = service.store
        self._coders = Coders()
        self._has_left_work = False
        self._next_download_at = 0.0
        self._next_meaning_check_at = 0.0
        self._next_pair_check_at = 0.0

    def upsert(self, items: Iterable[object]) -> list[Outcome]:
        """An item that has been refused already may be given as its outcome."""
        outcomes: list[Outcome] = []
        for batch in _checked_batches(items):
            patches = [patch for patch in batch if isinstance(patch, Patch)]
            written = iter(self._upsert(patches) if patches else ())
            outcomes += [next(written) if isinstance(patch, Patch) else patch for patch in batch]
        return outcomes

    def tidy_up(self) -> None:
        """Do what writes have made due, if anything. It may take a pass over all items."""
        has_left_work = self._has_left_work
        self._has_left_work = False
        try:
            if has_left_work or self._service.ask(self._is_due) or self._store.needs_maintenance():
                tidy_up(self._store)
        except (HxmanError, OSError) as error:  # The writes stand all the same.
            log.debug("Tidying up is left for later: %s", error)

    def _is_due(self, view: IndexView) -> bool:
        if time.monotonic() >= self._next_download_at and view.count_matching(WAITING_TEXTS):
            self._next_download_at = time.monotonic() + _SECONDS_BETWEEN_DOWNLOADS
            return True
        if time.monotonic() >= self._next_meaning_check_at and uses_meaning(view.store):
            self._next_meaning_check_at = time.monotonic() + _SECONDS_BETWEEN_DOWNLOADS
            if view.count_matching(AWAITING_MEANING):
                return True
        if time.monotonic() >= self._next_pair_check_at and pair_field(view.store):
            self._next_pair_check_at = time.monotonic() + _SECONDS_BETWEEN_DOWNLOADS
            if view.count_matching(awaiting_pair_code(view.store)):
                return True
        return any(spaces.refit_need(view.store, model).is_due for model in view.models.values())

    def _upsert(self, patches: Sequence[Patch]) -> list[Outcome]:
        attempt = partial(self._read_and_write, patches)
        try:
            return until_it_holds(attempt)
        except AbsentError:  # The first write makes the collection.
            IndexJob().on(self._store, self._coders)
        return until_it_holds(attempt)

    def _read_and_write(self, patches: Sequence[Patch]) -> list[Outcome]:
        contents = self._read(patches)
        with self._store.transaction() as writer:
            write = _Write(IndexWriter(writer), contents, self._store.location)
            outcomes = write.apply(patches)
            has_pair_codes = pair_field(writer) is not None
        self._has_left_work |= write.has_left_work
        recoded = [patch.key for patch in patches if patch.picture or patch.text is not None]
        if has_pair_codes and recoded:
            try:
                self._make_pair_codes(recoded)
            except (HxmanError, OSError) as error:  # The writes stand all the same.
                log.debug("Pair codes are left for later: %s", error)
                self._has_left_work = True
        return outcomes

    def _make_pair_codes(self, keys: Sequence[str]) -> None:
        """Until they have them, the pictures are found by their own codes."""
        with self._service.view() as view:
            vector_field = pair_field(view.store)
            if vector_field is None:
                return
            written = has(*(of_key_digest(digest(key)) for key in keys))
            ids = view.store.ids(all_of(written, awaiting_pair_code(view.store)))
            if not ids:
                return
            updates = pair_updates(view, self._coders(view.model), ids)
        with self._store.transaction() as writer:
            if pair_field(writer) == vector_field:
                IndexWriter(writer).apply(updates)

    def _read(self, patches: Sequence[Patch]) -> "_Contents":
        contents = _Contents()
        pictures = {_identity(patch.picture): patch.picture for patch in patches if patch.picture}
        worded = [patch for patch in patches if patch.text and not patch.picture]
        if not (pictures or worded):
            return contents
        with self._service.view(every_space=True) as view:
            reader = EverySpaceReader(view, view.models, self._coders)
            if pictures:
                # The name of an upload is made from its key, and must not be read as a date.
                files = [
                    picture.file if picture.path else replace(picture.file, path=Path("-"))
                    for picture in pictures.values()
                ]
                sidecars = sidecars_of(p.file.path for p in pictures.values() if p.path)
                thumbnails = "thumbnails" in FeatureFlags.of(view.store)
                read = reader.images(files, sidecars, thumbnails=thumbnails)
                contents.of_pictures = dict(zip(pictures, read, strict=True))
            # Beside a picture a text gets no row of its own.
            stored = view.with_keys(patch.key for patch in patches if patch.text or patch.picture)
            with_a_file = {item.key for item in stored if item.kind != "text"}
            texts = list(dict.fromkeys(p.text or "" for p in worded if p.key not in with_a_file))
            contents.by_digest = dict(zip(map(digest, texts), reader.texts(texts), strict=True))
            if uses_meaning(view.store):
                contents.sentences.encode(_described_anew(stored, patches, contents, view.settings))
        for content in contents.of_pictures.values():
            if not content.failure:
                contents.by_digest[content.digest] = content
        return contents


@dataclass
class _Contents:
    """What was read for a batch of patches, before its transaction."""

    of_pictures: dict[tuple[str, str], Content] = field(default_factory=dict)
    """By path and digest, since the same bytes may lie beside different sidecars."""
    by_digest: dict[str, Content] = field(default_factory=dict)
    sentences: SentenceRows = field(default_factory=SentenceRows)


class _Write:
    """One batch of patches, within its transaction."""

    def __init__(self, index: IndexWriter, contents: _Contents, location: str) -> None:
        self._index = index
        self._contents = contents
        self._location = location
        self.has_left_work = False
        """Whether an item was saved without its vectors."""

    def apply(self, patches: Sequence[Patch]) -> list[Outcome]:
        index = self._index
        keys = {patch.key for patch in patches}
        stored = index.with_keys(keys)
        before = {item.key: item for item in stored}
        doubles = [item.id for item in stored if item is not before[item.key]]
        new_keys = {digest(key): key for key in keys - before.keys()}
        before |= {new_keys[item.absent_key]: item for item in index.absent(new_keys)}

        after: dict[str, Item] = {}
        outcomes = []
        for patch in patches:
            old = after.get(patch.key) or before.get(patch.key)
            try:
                new = _patched(old, patch, self._contents, index.settings)
            except HxmanError as error:
                outcomes.append(Outcome(patch.key, "failed", str(error)))
                continue
            outcomes.append(Outcome(patch.key, _status(old, new)))
            if outcomes[-1].status != "unchanged":
                after[patch.key] = new

        if any(outcome.status == "added" for outcome in outcomes):
            self._check_takes_new_items()
        puts = [self._put(before.get(key), item) for key, item in after.items()]
        if uses_meaning(index.store):
            puts = [self._with_meaning(put) for put in puts]
        index.put_pictures(self._missing_pictures(patches, (before | after).values()))
        index.apply(puts)
        if doubles:
            index.store.delete(doubles)
        return outcomes

    def _put(self, old: Item | None, new: Item) -> Put:
        if old and old.listings and new.digest == old.digest and new.order:
            return Put(new, replaces=old)
        content = self._contents.by_digest.get(new.digest)
        if content is None and old and not old.listings:
            self.has_left_work = True  # It comes back with a picture or text written long ago.
            return Put(new, replaces=old)
        if content is None:  # It has been changed since the reading.
            raise ChangedError(self._location)
        if content.failure:  # A text that must wait for its model.
            return Put(replace(new.with_new_content(""), order=0), replaces=old)
        if {space for space, _ in content.rows} != self._spaces:
            raise ChangedError(self._location)
        return Put(new, content.rows, replaces=old)

    def _with_meaning(self, put: Put) -> Put:
        if _keeps_meaning(put.replaces, put.item):
            return put
        sentences = self._contents.sentences
        rows = sentences.of(put.item)
        if not (rows or sentences.lacks_model) and descriptions_of(put.item):
            self.has_left_work = True  # It has been changed since the reading.
        return replace(put, rows={**put.rows, **rows})

    @cached_property
    def _spaces(self) -> set[Space]:
        return set(content_spaces(self._index.store).values())

    def _missing_pictures(
        self, patches: Sequence[Patch], items: Iterable[Item]
    ) -> dict[str, bytes]:
        """Also those of an item that is unchanged, so that a write mends a damaged copy."""
        made = {}
        for given in (patch.picture for patch in patches if patch.picture):
            content = self._contents.of_pictures[_identity(given)]
            made[THUMBNAIL + content.digest] = content.thumbnail
            if given.copy:
                made[KEPT + content.digest] = given.copy
        if not made:
            return {}
        names = set[str]().union(*map(picture_names, items))
        wanted = {name: made[name] for name in made.keys() & names if made[name]}
        held = self._index.stored_pictures(list(wanted))
        return {name: wanted[name] for name in wanted if held.get(name) != wanted[name]}

    def _check_takes_new_items(self) -> None:
        """A copy keeps its original's ids, so none may be given out before it is whole."""
        copy = self._index.unfinished_copy()
        if copy.original and not copy.is_merge:
            raise StoreError("upsert.unfinished_copy", original=copy.original)


def _patched(item: Item | None, patch: Patch, contents: _Contents, settings: Settings) -> Item:
    picture = None
    if given := patch.picture:
        content = contents.of_pictures[_identity(given)]
        if content.failure:
            is_transient = content.is_transient
            raise UnreadableImageError(given.file.path, content.failure, is_transient=is_transient)
        picture = OwnPicture(given.path, content.digest, content.metadata)
    if item is None or not item.listings:
        item = layers.alone(item or Item("text", ""), patch.key)
    written = Written(picture, patch.text, patch.fields, patch.labels)
    item = layers.written_to(item, written, settings)
    if item.kind == "text" and not item.text:
        raise HxmanError("upsert.empty_item", key=patch.key)
    return item


def _described_anew(
    stored: Iterable[Item], patches: Sequence[Patch], contents: _Contents, settings: Settings
) -> list[Item]:
    """Foresee the items that will need new sentence vectors, as the patches will leave them."""
    before = {item.key: item for item in stored}
    after: dict[str, Item] = {}
    for patch in patches:
        if patch.text or patch.picture:
            old = after.get(patch.key) or before.get(patch.key)
            with suppress(HxmanError):  # The transaction reports it.
                after[patch.key] = _patched(old, patch, contents, settings)
    return [item for key, item in after.items() if not _keeps_meaning(before.get(key), item)]


def _keeps_meaning(old: Item | None, new: Item) -> bool:
    """An item with new content has no order yet, and loses all its rows."""
    return old is not None and new.order != 0 and has_same_descriptions(old, new)


def _identity(picture: GivenPicture) -> tuple[str, str]:
    return picture.path, picture.file.digest


def _status(old: Item | None, new: Item) -> Literal["added", "updated", "unchanged"]:
    if old is None or not old.listings:
        return "added"
    # True equals 1, and 1 equals 1.0, but a user would see the difference.
    is_same = new == old and repr(new.variants) == repr(old.variants)
    return "unchanged" if is_same else "updated"


def _checked_batches(items: Iterable[object]) -> Iterator[list[Patch | Outcome]]:
    batch: list[Patch | Outcome] = []
    pictures = 0
    for given in items:
        checked = given if isinstance(given, Outcome) else _checked(given)
        batch.append(checked)
        if isinstance(checked, Patch) and checked.picture:
            pictures += 1
        if len(batch) == ITEMS_A_TRANSACTION or pictures == _PICTURES_A_TRANSACTION:
            yield batch
            batch = []
            pictures = 0
    yield batch


def _checked(given: object) -> Patch | Outcome:
    try:
        return Patch.of(given)
    except HxmanError as error:
        return Outcome.refusing(given, str(error))


def until_it_holds(attempt: Callable[[], Result]) -> Result:
    """Try again where a job has replaced a space between the reading and the transaction."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(ChangedError):
            return attempt()
    return attempt()
