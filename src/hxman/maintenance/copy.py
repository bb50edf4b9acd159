"""Copying a collection into another store, with nothing encoded again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hxman.core.items import KINDS, WRITTEN, Item, Listing, Source
from hxman.core.records import sealed
from hxman.index.feature_flags import FeatureFlags, FlagChanges
from hxman.index.reader import FINGERPRINTS, KEPT, THUMBNAIL, UNFINISHED, IndexReader
from hxman.index.stored_models import model_in
from hxman.index.view import IndexView
from hxman.ingest import spaces, unpacked
from hxman.ingest.writer import IndexWriter, pictures_of
from hxman.messages.errors import HxmanError
from hxman.models.model import Model
from hxman.schema.conditions import EVERYTHING, any_of, beginning, has
from hxman.schema.terms import of_absent_key, of_any_state, of_content, of_file, of_key_digest
from hxman.store.protocol import MAIN, NEXT, Rows, Snapshot, Store, StoredModel, VectorField
from hxman.util.arrays import batches
from hxman.util.progress import track

_AT_ONCE = 1000


def copy_collection(original: IndexView, location: str, target: Store, *, merge: bool) -> int:
    """Without `merge`, the target is new, or a part of the original, as a stopped copy is."""
    store, shown = original.store, of_any_state(*KINDS)
    ids = store.ids(any_of([shown, beginning(of_absent_key(""))]))
    own = {role: space for role, space in store.spaces.items() if role != NEXT}
    with target.write() as writer:
        editor, done = IndexWriter(writer), set(writer.ids(EVERYTHING))
        if (
            merger := _Merger(original, editor, target.location)
            if merge and writer.spaces
            else None
        ):
            done = set()
        elif not (writer.spaces.items() <= own.items() and _agree(store, writer, sorted(done))):
            raise HxmanError(
                f"{target.location} is neither new nor an earlier copy that only lacks items; "
                "copy to a new name, or add --merge, which removes nothing."
            )
        writer.note({UNFINISHED: sealed([location, bool(merger)])})
        if merger:
            merger.begin()
        else:
            for role, space in own.items():
                if role not in writer.spaces:
                    writer.add_space(role, StoredModel(store.model(space), *space[1:]), store)
            notes = store.notes("").items()
            writer.note(
                {n: note for n, note in notes if not n.startswith((FINGERPRINTS, UNFINISHED))}
            )
        with track("Copying", len(ids) - len(done)) as advance:
            for batch in batches((item for item in ids if item not in done), _AT_ONCE):
                items = [item for item in original.get(batch) if item.listings or item.absent_key]
                digests = [own for item in items for own in pictures_of(item)]
                names = [size + own for own in digests for size in (THUMBNAIL, KEPT)]
                writer.put_blobs(store.blobs(names))
                (merger.save if merger else editor.save)(_with_rows(original, items))
                advance(len(batch))
        if merger:
            merger.finish()
        writer.note({UNFINISHED: store.notes(UNFINISHED).get(UNFINISHED)})
        unpacked.hold(editor, target.location)
    return store.count([shown])[0]


def _with_rows(
    original: IndexView, items: Sequence[Item]
) -> list[tuple[Item, Mapping[VectorField, Rows]]]:
    modalities, ids = {m for item in items for m in item.modalities}, [item.id for item in items]
    vector_fields = [
        original.vector_field(modality, role) for role in original.models for modality in modalities
    ]
    rows = {vector_field: original.store.rows(vector_field, ids) for vector_field in vector_fields}
    if any(one.damage for own in rows.values() for one in own.values()):
        raise HxmanError("The original is damaged; run hxman check on it, and copy again.")
    return [
        (i, {vector_field: own[i.id] for vector_field, own in rows.items() if i.id in own})
        for i in items
    ]


def _agree(original: Snapshot, copy: Snapshot, ids: list[int]) -> bool:
    return all(original.records(batch) == copy.records(batch) for batch in batches(ids))


class _Merger:
    """An item takes the place of one with its key, its file or its row. Others get new ids."""

    def __init__(self, original: IndexView, editor: IndexWriter, location: str) -> None:
        self._original, self._editor = original, editor
        self._model, self._sources = model_in(editor.store), {WRITTEN: WRITTEN}
        is_same = editor.store.spaces[MAIN] == original.store.spaces[MAIN]
        if not (is_same or _differ_in_their_fit_alone(self._model, original.model)):
            raise HxmanError(
                f"{location} has another model or backbone; "
                "move one of the two to the other's with --model, and merge again."
            )

    def begin(self) -> None:
        editor, known = self._editor, {source: source for source in self._editor.sources}
        extras = FlagChanges(frozenset(FeatureFlags.of(self._original.store).on) - {"thumbnails"})
        editor.store.note(extras.applied(FeatureFlags.of(editor.store)).note)
        for source in self._original.sources:
            self._sources[source] = own = known.get(source) or editor.enrol(source)
            editor.store.note(self._original.deletions_as(source, own))
        editor.drop_fingerprints(self._sources.values())

    def save(self, given: Sequence[tuple[Item, Mapping[VectorField, Rows]]]) -> None:
        editor, main = self._editor, self._original.store.spaces[MAIN]
        space, items = editor.store.spaces[MAIN], [self._relisted(item) for item, _ in given]
        with editor.store.transaction():
            held = {place: item for item in _counterparts(editor, items) for place in _places(item)}
            saved: list[tuple[Item, Mapping[VectorField, Rows]]] = []
            for item, (_, rows) in zip(items, given, strict=True):
                old = next(filter(None, map(held.get, _places(item))), None)
                if old and not item.listings:  # An absent row takes nothing's place.
                    continue
                if old and item.is_waiting and item.kind != "text":
                    item = replace(old, listings=item.listings)
                for listing in () if not old or old.key else old.listings:
                    item = item if listing.source in dict(item.listings) else item.listed(listing)
                if old and old.digest == item.digest and old.parts == item.parts:
                    saved.append((replace(item, id=old.id, order=old.order), {}))
                    continue
                own = {
                    (space, m): spaces.recoded(self._model, m, r)
                    for (s, m), r in rows.items()
                    if s == main
                }
                saved.append((replace(item, id=old.id if old else 0, order=0), own))
            editor.save(saved)

    def finish(self) -> None:
        model = spaces.refitted_if_due(self._editor.store, self._model)
        spaces.keep_backbone_space(self._editor, model)

    def _relisted(self, item: Item) -> Item:
        return replace(item, listings=tuple(Listing(self._sources[s], e) for s, e in item.listings))


def _differ_in_their_fit_alone(first: Model, second: Model) -> bool:
    return first.is_untrained and second.is_untrained and first.can_recode(second)


def _counterparts(catalogue: IndexReader, items: Sequence[Item]) -> list[Item]:
    plain = [item for item in items if not item.key_digest]
    terms = [of_content("text", item.digest) for item in plain if item.kind == "text"]
    terms += [of_file(i.kind, one) for i in plain if i.kind != "text" for one in i.listings]
    key_digests = [item.key_digest for item in items if item.key_digest]
    terms += map(of_key_digest, key_digests)
    return [*catalogue.absent(key_digests), *catalogue.find(has(*terms))]


def _places(item: Item) -> list[str | tuple[Source, object]]:
    if item.key_digest:
        return [f"key {item.key_digest}"]
    if item.kind == "text":
        return [(source, entry.identity) for source, entry in item.listings]
    return [of_file(item.kind, listing) for listing in item.listings]
