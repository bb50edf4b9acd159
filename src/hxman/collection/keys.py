"""Writing by key. The slow part, encoding, comes first; then one short turn makes it count."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from hxman.arrays import batches
from hxman.collection import spaces
from hxman.collection.catalogue import KEPT, THUMBNAIL, Editor
from hxman.collection.edits import Edit, as_dictionary
from hxman.collection.extras import Extras
from hxman.collection.reader import Reader
from hxman.collection.runs import Run, tidy_up
from hxman.collection.view import View
from hxman.data.pairs import MAX_KEY_LENGTH, checked_key
from hxman.errors import AbsentError, ChangedError, HxmanError, StoreError
from hxman.items import Item
from hxman.model.coding import Coders
from hxman.progress import log
from hxman.store.protocol import Rows, Shelf
from hxman.text import digest

Result = TypeVar("Result")

_ITEMS_A_TURN, _PICTURES_A_TURN = 2000, 32
_ATTEMPTS = 5


class Outcome(NamedTuple):
    """What became of one item of a write."""

    key: str | None
    status: Literal["added", "updated", "unchanged", "failed"]
    reason: str | None = None

    @staticmethod
    def refusing(given: object, reason: str) -> "Outcome":
        key = given.get("key") if isinstance(given, Mapping) else None
        return Outcome(None if key is None else str(key)[:MAX_KEY_LENGTH], "failed", reason)


class Keys:
    """Safe to share between threads."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._store, self._coders = reader, reader.store, Coders()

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
            edits = [one for one in batch if isinstance(one, Edit)]
            done = iter(self._upsert(edits) if edits else ())
            outcomes += [next(done) if isinstance(one, Edit) else one for one in batch]
        return outcomes

    def delete(self, keys: Iterable[object]) -> list[str]:
        """Returns those that there were."""

        def erase(keys: Sequence[str]) -> list[str]:
            with self._store.turn() as writer:
                (editor := Editor(writer)).erase(items := editor.with_keys(keys))
                editor.drop_pictures(item.digest for item in items if item.kind != "text")
            return list(dict.fromkeys(item.key for item in items))

        wanted, gone = list(dict.fromkeys(map(checked_key, keys))), list[str]()
        with suppress(AbsentError):
            for batch in batches(wanted, _ITEMS_A_TURN):
                gone += _until_it_holds(partial(erase, batch))
        return gone

    def tidy_up(self) -> None:
        """If writes have made that due. It may take as long as a pass over all items."""

        def is_due(view: View) -> bool:
            return any(spaces.is_refit_due(view.store, m)[0] for m in view.models.values())

        try:
            if self._reader.ask(is_due) or self._store.is_untidy():
                tidy_up(self._store)
        except (HxmanError, OSError) as error:  # The writes stand all the same.
            log.debug("Tidying up is left for later: %s", error)

    def _upsert(self, edits: Sequence[Edit]) -> list[Outcome]:
        try:
            return _until_it_holds(partial(self._try, edits))
        except AbsentError:
            Run().on(self._store, self._coders)
        return _until_it_holds(partial(self._try, edits))

    def _try(self, edits: Sequence[Edit]) -> list[Outcome]:
        rows, pictures = self._prepared(edits)
        with self._store.turn() as writer:
            editor = Editor(writer)
            stored = editor.with_keys({edit.key for edit in edits})
            before = {item.key: item for item in stored}
            outcomes, after = _applied(edits, before)
            if after.keys() - before.keys():
                _check_takes_new_items(editor)
            shelves = {*writer.spaces.values()} if rows else set()
            saved = []
            for key, item in after.items():
                is_renewed = (
                    key not in before or item.digest != before[key].digest or not item.order
                )
                own = rows.get(item.digest, {}) if is_renewed else {}
                if is_renewed and not (own and {space for space, _ in own} == shelves):
                    raise ChangedError(self._store.location)
                saved.append((item, own))
            kept = {KEPT + item.digest for item in after.values() if item.is_kept}
            shown = {THUMBNAIL + item.digest for item in after.values()}
            if pictures := {name: own for name, own in pictures.items() if name in kept | shown}:
                writer.put_pictures(pictures)
            editor.save(saved)
            if twice := [item.id for item in stored if item is not before[item.key]]:
                writer.delete(twice)
            editor.drop_pictures(
                old.digest
                for key, new in after.items()
                if (old := before.get(key)) and old.kind != "text"
                if (old.digest, old.is_kept) != (new.digest, new.is_kept)
            )
        return outcomes

    def _prepared(
        self, edits: Sequence[Edit]
    ) -> tuple[dict[str, dict[Shelf, Rows]], dict[str, bytes]]:
        """The rows that they will need, by digest; and the pictures to keep."""
        new = {edit.picture.file.digest: edit.picture for edit in edits if edit.picture}
        if not (new or any(edit.text for edit in edits)):
            return {}, {}
        with self._reader.view(every_space=True) as view:
            worded = [edit for edit in edits if edit.text and not edit.picture]
            files = {
                item.key for item in view.with_keys(e.key for e in worded) if item.kind != "text"
            }
            texts = {digest(e.text): e.text for e in worded if e.text and e.key not in files}
            images = {own: picture.file for own, picture in new.items()}
            rows = spaces.in_every_space(view, view.models, self._coders, images)
            rows |= spaces.in_every_space(view, view.models, self._coders, texts)
            wants_thumbnails = bool(new) and "thumbnails" in Extras.of(view.store)
        pictures = {THUMBNAIL + own: one.thumbnail for own, one in new.items() if wants_thumbnails}
        given = (edit.picture for edit in edits if edit.picture and edit.picture.copy)
        return rows, pictures | {KEPT + one.file.digest: one.copy for one in given}


def _check_takes_new_items(editor: Editor) -> None:
    """A copy keeps its original's ids, so none may be given out before it is whole."""
    original, is_merge = editor.unfinished_copy()
    if original and not is_merge:
        raise StoreError(f"This is an unfinished copy of {original}; finish the copy first.")


def _checked_batches(items: Iterable[object]) -> Iterator[list[Edit | Outcome]]:
    batch, pictures = list[Edit | Outcome](), 0
    for given in items:
        batch.append(own := given if isinstance(given, Outcome) else _checked(given))
        pictures += isinstance(own, Edit) and bool(own.picture)
        if len(batch) == _ITEMS_A_TURN or pictures == _PICTURES_A_TURN:
            yield batch
            batch, pictures = [], 0
    yield batch


def _checked(given: object) -> Edit | Outcome:
    try:
        return Edit.of(given)
    except HxmanError as error:
        return Outcome.refusing(given, str(error))


def _applied(
    edits: Sequence[Edit], before: Mapping[str, Item]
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
            outcomes.append(Outcome(edit.key, "updated" if old else "added"))
            after[edit.key] = new
    return outcomes, after


def _until_it_holds(attempt: Callable[[], Result]) -> Result:
    """A run may replace a space between the encoding and the turn."""
    for _ in range(_ATTEMPTS):
        with suppress(ChangedError):
            return attempt()
    return attempt()
