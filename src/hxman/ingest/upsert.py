"""Writing by key. The slow part, encoding, comes first; then one short turn makes it count."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from hxman.core.items import Item
from hxman.index.feature_flags import FeatureFlags
from hxman.index.progress import WAITING_TEXTS
from hxman.index.reader import KEPT, THUMBNAIL
from hxman.index.view import IndexView
from hxman.ingest import spaces
from hxman.ingest.jobs import IndexJob, tidy_up
from hxman.ingest.patches import Patch, as_dictionary
from hxman.ingest.writer import IndexWriter, pictures_of
from hxman.messages.errors import AbsentError, ChangedError, HxmanError, StoreError
from hxman.messages.notices import log
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.sources.pairs import MAX_KEY_LENGTH, checked_key
from hxman.store.protocol import Rows, Space, VectorField
from hxman.util.arrays import batches
from hxman.util.text import digest

Result = TypeVar("Result")

_ITEMS_A_TURN, _PICTURES_A_TURN = 2000, 32
_ATTEMPTS = 5
_SECONDS_BETWEEN_TRIES = 60
"""Of texts that wait for a download, which would otherwise hold up every write."""


class Outcome(NamedTuple):
    """What became of one item of a write."""

    key: str | None
    status: Literal["added", "updated", "unchanged", "failed"]
    reason: str | None = None

    @staticmethod
    def refusing(given: object, reason: str) -> "Outcome":
        key = given.get("key") if isinstance(given, Mapping) else None
        return Outcome(None if key is None else str(key)[:MAX_KEY_LENGTH], "failed", reason)


class _Prepared(NamedTuple):
    """What a batch of writes needs, made before its turn."""

    rows: dict[str, dict[VectorField, Rows]]
    """By the digest of the picture or text."""
    waiting: set[str]
    """The digests of texts that cannot be encoded just now."""
    pictures: dict[str, bytes]


class Upserter:
    """Safe to share between threads."""

    def __init__(self, reader: SearchService) -> None:
        self._reader, self._store, self._coders = reader, reader.store, Coders()
        self._has_left_work = False
        self._next_try_at_waiting = 0.0

    def get(self, key: object) -> dict[str, Any] | None:
        wanted = checked_key(key)
        with suppress(AbsentError):
            for item in self._reader.ask(lambda view: view.with_keys([wanted]))[-1:]:
                return as_dictionary(item)
        return None

    def upsert(self, items: Iterable[object]) -> list[Outcome]:
        """One that has failed already is given as its outcome."""
        outcomes: list[Outcome] = []
        for batch in _checked_batches(items):
            edits = [one for one in batch if isinstance(one, Patch)]
            done = iter(self._upsert(edits) if edits else ())
            outcomes += [next(done) if isinstance(one, Patch) else one for one in batch]
        return outcomes

    def delete(self, keys: Iterable[object]) -> list[str]:
        """Returns those that there were."""

        def erase(keys: Sequence[str]) -> list[str]:
            with self._store.transaction() as writer:
                items = IndexWriter(writer).erase(keys)
            return list(dict.fromkeys(item.key for item in items))

        wanted, gone = list(dict.fromkeys(map(checked_key, keys))), list[str]()
        with suppress(AbsentError):
            for batch in batches(wanted, _ITEMS_A_TURN):
                gone += _until_it_holds(partial(erase, batch))
        return gone

    def tidy_up(self) -> None:
        """If writes have made that due. It may take as long as a pass over all items."""

        def is_due(view: IndexView) -> bool:
            if (
                time.monotonic() >= self._next_try_at_waiting
                and view.store.count([WAITING_TEXTS])[0]
            ):
                self._next_try_at_waiting = time.monotonic() + _SECONDS_BETWEEN_TRIES
                return True
            return any(spaces.is_refit_due(view.store, m)[0] for m in view.models.values())

        has_left_work, self._has_left_work = self._has_left_work, False
        try:
            if has_left_work or self._reader.ask(is_due) or self._store.is_untidy():
                tidy_up(self._store)
        except (HxmanError, OSError) as error:  # The writes stand all the same.
            log.debug("Tidying up is left for later: %s", error)

    def _upsert(self, edits: Sequence[Patch]) -> list[Outcome]:
        try:
            return _until_it_holds(partial(self._try, edits))
        except AbsentError:
            IndexJob().on(self._store, self._coders)
        return _until_it_holds(partial(self._try, edits))

    def _try(self, edits: Sequence[Patch]) -> list[Outcome]:
        prepared = self._prepared(edits)
        with self._store.transaction() as writer:
            editor = IndexWriter(writer)
            keys = {edit.key for edit in edits}
            stored = editor.with_keys(keys)
            before = {item.key: item for item in stored}
            returning = editor.by_key(keys - before.keys()) if keys - before.keys() else {}
            outcomes, after = _applied(edits, before | returning)
            if after.keys() - before.keys():
                _check_takes_new_items(editor)
            saved: list[tuple[Item, dict[VectorField, Rows]]] = []
            for key, item in after.items():
                if key in before and item.digest == before[key].digest and item.order:
                    saved.append((item, {}))
                elif item.digest in prepared.rows or item.digest in prepared.waiting:
                    saved.append(self._with_new_rows(item, prepared, {*writer.spaces.values()}))
                elif key in returning:  # With a picture or a text that was written long ago.
                    saved.append((item, {}))
                    self._has_left_work = True
                else:
                    raise ChangedError(self._store.location)
            # Also for an item that is unchanged, whose copy may have been damaged.
            editor.put_pictures(_missing_pictures(editor, prepared, (before | after).values()))
            editor.save(saved)
            if twice := [item.id for item in stored if item is not before[item.key]]:
                writer.delete(twice)
            editor.drop_pictures(
                picture
                for key, new in after.items()
                if (old := before.get(key) or returning.get(key))
                if (pictures_of(old), old.is_kept) != (pictures_of(new), new.is_kept)
                for picture in pictures_of(old)
            )
        return outcomes

    def _with_new_rows(
        self, item: Item, prepared: _Prepared, current: set[Space]
    ) -> tuple[Item, dict[VectorField, Rows]]:
        if item.digest in prepared.waiting:
            return replace(item.holding(""), order=0), {}
        rows = prepared.rows[item.digest]
        if {space for space, _ in rows} != current:
            raise ChangedError(self._store.location)
        return item, rows

    def _prepared(self, edits: Sequence[Patch]) -> _Prepared:
        new = {edit.picture.file.digest: edit.picture for edit in edits if edit.picture}
        if not (new or any(edit.text for edit in edits)):
            return _Prepared({}, set(), {})
        with self._reader.view(every_space=True) as view:
            worded = [edit for edit in edits if edit.text and not edit.picture]
            files = {
                item.key for item in view.with_keys(e.key for e in worded) if item.kind != "text"
            }
            texts = {digest(e.text): e.text for e in worded if e.text and e.key not in files}
            images = {own: picture.file for own, picture in new.items()}
            rows = spaces.in_every_space(view, view.models, self._coders, images)
            rows |= spaces.in_every_space(view, view.models, self._coders, texts)
            wants_thumbnails = bool(new) and "thumbnails" in FeatureFlags.of(view.store)
        pictures = {THUMBNAIL + own: one.thumbnail for own, one in new.items() if wants_thumbnails}
        given = (edit.picture for edit in edits if edit.picture and edit.picture.copy)
        pictures |= {KEPT + one.file.digest: one.copy for one in given}
        return _Prepared(rows, texts.keys() - rows.keys(), pictures)


def _missing_pictures(
    editor: IndexWriter, prepared: _Prepared, items: Iterable[Item]
) -> dict[str, bytes]:
    names = set()
    for item in items:
        names.add(THUMBNAIL + item.digest)
        if item.is_kept:
            names.add(KEPT + item.digest)
    wanted = {name: own for name, own in prepared.pictures.items() if name in names}
    held = editor.stored_pictures(list(wanted))
    return {name: own for name, own in wanted.items() if held.get(name) != own}


def _check_takes_new_items(editor: IndexWriter) -> None:
    """A copy keeps its original's ids, so none may be given out before it is whole."""
    original, is_merge = editor.unfinished_copy()
    if original and not is_merge:
        raise StoreError(f"This is an unfinished copy of {original}; finish the copy first.")


def _checked_batches(items: Iterable[object]) -> Iterator[list[Patch | Outcome]]:
    batch, pictures = list[Patch | Outcome](), 0
    for given in items:
        batch.append(own := given if isinstance(given, Outcome) else _checked(given))
        pictures += isinstance(own, Patch) and bool(own.picture)
        if len(batch) == _ITEMS_A_TURN or pictures == _PICTURES_A_TURN:
            yield batch
            batch, pictures = [], 0
    yield batch


def _checked(given: object) -> Patch | Outcome:
    try:
        return Patch.of(given)
    except HxmanError as error:
        return Outcome.refusing(given, str(error))


def _applied(
    edits: Sequence[Patch], before: Mapping[str, Item]
) -> tuple[list[Outcome], dict[str, Item]]:
    """Each one's outcome, and the items that have changed."""
    outcomes, after = [], dict[str, Item]()
    for edit in edits:
        old = after.get(edit.key) or before.get(edit.key)
        try:
            new = edit.applied(old)
        except HxmanError as error:
            outcomes.append(Outcome(edit.key, "failed", str(error)))
            continue
        # True equals 1, and 1 equals 1.0, but a user would see the difference.
        if old and new == old and repr(new.variants) == repr(old.variants):
            outcomes.append(Outcome(edit.key, "unchanged"))
        else:
            outcomes.append(Outcome(edit.key, "updated" if old and old.listings else "added"))
            after[edit.key] = new
    return outcomes, after


def _until_it_holds(attempt: Callable[[], Result]) -> Result:
    """A run may replace a space between the encoding and the turn."""
    for _ in range(_ATTEMPTS):
        with suppress(ChangedError):
            return attempt()
    return attempt()
